/* The state that the two halves of the REST codec share. */
#pragma once

#include "api/oip/infer.h"
#include "api/oip/rest.h"

typedef struct {
    tern_oip_inference oip;
    const char *id;     /* NULL if the request has none. */
    bool binary_output; /* For the outputs that do not say. */
    tern_json json;
    size_t binary_position; /* In the body: where the next binary tensor starts. */
} tern_oip_rest_inference;

TERN_MUST_USE tern_status tern_oip_rest_encode(tern_inference *inference, tern_error *err);
