/* ONNX's element types, which the format knows by number. */
#pragma once

#include "runtime/base/type.h"

typedef struct {
    tern_dtype dtype; /* Integers of fewer than 8 bits are held in 8. */
    int bits;
} tern_onnx_format;

/* Fails, naming the type, if Tern lacks it. */
TERN_MUST_USE tern_status tern_onnx_format_of(int64_t number, tern_onnx_format *out,
                                              tern_error *err);
