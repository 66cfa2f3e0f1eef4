/* Protobuf messages in a call's memory. Apart from inference, each operation of a protocol is one
 * function from message to message, which serves both REST and gRPC. */
#pragma once

#include <protobuf-c/protobuf-c.h>

#include "api/core/call.h"

#define TERN_ALL_FIELDS UINT32_MAX

typedef struct {
    const ProtobufCMessageDescriptor *request;
    const ProtobufCMessageDescriptor *response;
    /* Fills an empty response, which is written out as soon as this returns. If it defers the call,
     * that response is sent if the call completes well. */
    tern_status (*run)(tern_call *call, const void *request, void *response, tern_error *err);
} tern_operation;

/* These return NULL when out of memory; see tern_call_no_memory. */
void *tern_message_create(tern_call *call, const ProtobufCMessageDescriptor *type);
/* An array of pointers to `count` empty messages, for a repeated field. */
void *tern_message_create_list(tern_call *call, const ProtobufCMessageDescriptor *type,
                               size_t count);
/* A copy of text that may not be UTF-8, for a string field. */
char *tern_message_text(tern_call *call, const char *text);

/* `out` points to a pointer to the message's struct. */
TERN_MUST_USE tern_status tern_message_unpack(tern_call *call,
                                              const ProtobufCMessageDescriptor *type,
                                              const void *data, size_t bytes, void *out,
                                              tern_error *err);
/* Unpacks from the call's body only the fields numbered up to `last_field`, and steps over the
 * others, however large they are. */
TERN_MUST_USE tern_status tern_message_unpack_body(tern_call *call,
                                                   const ProtobufCMessageDescriptor *type,
                                                   uint32_t last_field, void *out, tern_error *err);
void tern_message_pack(const void *message, tern_buffer *out);
