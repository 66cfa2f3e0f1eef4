/* The gRPC port: moves bytes between sockets and their sessions. */
#pragma once

#include "api/net/listener.h"

typedef struct tern_grpc tern_grpc;

/* For a listener whose transport is a tern_grpc. */
extern const tern_listener_ops tern_grpc_listener;

TERN_MUST_USE tern_status tern_grpc_create(tern_peers *peers, tern_grpc **out, tern_error *err);
void tern_grpc_health_changed(tern_grpc *grpc);
/* Announces GOAWAY on every connection. */
void tern_grpc_drain(tern_grpc *grpc);
/* Once its connections are gone. Accepts NULL. */
void tern_grpc_destroy(tern_grpc *grpc);
