/* NumPy's .npy files. NumPy has no bfloat16, so that is written, and read, as the raw type "V2". */
#pragma once

#include "runtime/base/tensor.h"

/* By the first bytes of a file. */
bool tern_is_npy(const void *head, size_t bytes);
/* Takes versions 1 to 3, either byte order and Fortran order. The caller owns the tensor. */
TERN_MUST_USE tern_status tern_npy_parse(const void *data, size_t bytes, tern_tensor **out,
                                         tern_error *err);
/* Brings an array to the `declared` type where its meaning is plain: floats of another width,
 * int32 or int64 whose values fit, and a lone row without its batch dimension. It may replace
 * `*array`, and leaves any other mismatch for the caller to find. */
TERN_MUST_USE tern_status tern_npy_fit(tern_tensor **array, const tern_type *declared,
                                       tern_error *err);
/* The messages of these two name the file. */
TERN_MUST_USE tern_status tern_npy_read(const char *path, tern_tensor **out, tern_error *err);
TERN_MUST_USE tern_status tern_npy_write(const char *path, const tern_tensor *tensor,
                                         tern_error *err);
