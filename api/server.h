/* The network face, as the daemon starts and stops it. All on the loop's thread. */
#pragma once

#include <uv.h>

#include "api/service.h"

typedef struct tern_server tern_server;

/* Borrowed for the call; the server copies what it keeps. */
typedef struct {
    /* PEM text, not paths. No certificate means plain text. */
    const char *tls_certificate;
    const char *tls_key;
    const char *tls_client_ca; /* If set, clients must present a certificate that it signed. */
    /* With any tokens, every route but health needs one. With any control tokens, model control
     * needs one of those. */
    int n_tokens;
    const char *const *tokens;
    int n_control_tokens;
    const char *const *control_tokens;
} tern_access;

typedef struct {
    /* Listening sockets, TCP or Unix, or -1. The server takes them over, also if it fails. */
    int http_fd;
    int grpc_fd;
    int metrics_fd; /* A further HTTP port with metrics and health alone, as Triton has. */
    tern_access access;
    bool tls_grpc_only;       /* HTTP stays plain, as in TensorFlow Serving and Triton. */
    const char *metrics_path; /* Besides /metrics; NULL for TensorFlow Serving's usual one. */
    bool cors;
    bool access_log;
    bool prefer_tflite_model; /* TensorFlow Serving's names for TFLite outputs. */
    bool tensor_content;      /* gRPC Predict replies use tensor_content. */
    bool shared_memory;
    bool web_page;
    /* Limits. Each refusal names the setting, which is the field's name with dashes. */
    int64_t max_body_bytes; /* Also after inflating, and for a gRPC message. */
    int64_t max_header_bytes;
    int64_t max_connections;
    int64_t max_streams;        /* Per gRPC connection. */
    int64_t max_inflight_bytes; /* Held by all requests together. */
    int64_t max_image_pixels;
    int64_t max_json_depth;
    int64_t receive_timeout_ms; /* To send one whole request. */
    int64_t idle_timeout_ms;
    int64_t request_timeout_ms; /* The deadline of a request that brings none; 0 for none. */
} tern_server_settings;

TERN_MUST_USE tern_status tern_server_create(uv_loop_t *loop, tern_service *service,
                                             const tern_server_settings *settings,
                                             tern_server **out, tern_error *err);
/* New certificates and tokens, for new connections and requests. A failure keeps the old ones. */
TERN_MUST_USE tern_status tern_server_set_access(tern_server *server, const tern_access *access,
                                                 tern_error *err);
/* Call when tern_service_is_ready or a model's state changes, for those who watch health. */
void tern_server_health_changed(tern_server *server);
/* Stops accepting, announces GOAWAY, and closes each connection once its requests are answered.
 * After `timeout_ms` it cancels what is left. Calls `done` when every request has finished and
 * every handle is closed; the server is then freed. */
void tern_server_shut_down(tern_server *server, int64_t timeout_ms, void (*done)(void *user),
                           void *user);
