/* NumPy's .npy files. NumPy has no bfloat16, so that is written, and read, as the raw type "V2". */
#pragma once

#include "runtime/base/tensor.h"

/* Takes versions 1 to 3, either byte order and Fortran order. The caller owns the tensor. */
TERN_MUST_USE tern_status tern_npy_parse(const void *data, size_t bytes, tern_tensor **out,
                                         tern_error *err);
/* The messages of these two name the file. */
TERN_MUST_USE tern_status tern_npy_read(const char *path, tern_tensor **out, tern_error *err);
TERN_MUST_USE tern_status tern_npy_write(const char *path, const tern_tensor *tensor,
                                         tern_error *err);
