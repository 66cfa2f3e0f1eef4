/* HTTP/1.1: libmicrohttpd, driven by the libuv loop. */
#pragma once

#include "api/net/listener.h"

typedef struct tern_http tern_http;

/* For listeners whose transport is a tern_http. The second serves health and metrics alone. */
extern const tern_listener_ops tern_http_listener;
extern const tern_listener_ops tern_http_monitoring_listener;

TERN_MUST_USE tern_status tern_http_create(tern_peers *peers, tern_http **out, tern_error *err);
/* Once its connections are gone. Accepts NULL. */
void tern_http_destroy(tern_http *http);
