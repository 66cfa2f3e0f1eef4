/* The table of gRPC methods, and what their handlers see of a message. */
#pragma once

#include "api/core/message.h"

typedef enum {
    TERN_METHOD_UNARY,
    TERN_METHOD_STREAM, /* Any number of requests, each with one response, in order. */
    TERN_METHOD_WATCH,  /* One request, which is answered again whenever its answer changes. */
} tern_method_kind;

typedef struct {
    const char *path;
    const tern_operation *operation;
    tern_handler handler; /* Instead of an operation. */
    tern_method_kind kind;
    tern_clearance clearance;
    /* Optional: writes a response that reports a failed request, so that its stream can go on. */
    void (*report_failure)(const char *id, const char *text, tern_buffer *out);
} tern_method;

/* Every call that a method's handler gets is one of these. Its body and reply are one message. */
typedef struct {
    tern_call call;
    const tern_method *method;
    const char *id; /* For report_failure. The handler sets it on the loop. */
} tern_grpc_call;

const tern_method *tern_method_find(const char *path, size_t length);
/* The handler of every method. */
tern_status tern_method_handle(tern_call *call, tern_error *err);

extern const tern_operation tern_health_check;
extern const tern_operation tern_health_watch;
extern const tern_operation tern_reflection_info;
