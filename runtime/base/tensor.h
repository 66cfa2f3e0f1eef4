/* The inside of tern_tensor. */
#pragma once

#include "runtime/base/blob.h"
#include "runtime/base/type.h"

struct tern_tensor {
    tern_type type;
    void *data;
    size_t capacity;
    tern_blob *memory; /* NULL if imported. */
};

/* Gives the tensor a checked type. Its own memory grows to fit, losing the contents; imported
 * memory that is too small is an error. */
TERN_MUST_USE tern_status tern_tensor_retype(tern_tensor *tensor, const tern_type *type,
                                             tern_error *err);
