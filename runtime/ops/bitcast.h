/* Reading the bytes of a tensor as elements of another size. */
#pragma once

#include "runtime/ops/ops.h"

/* (x): the same bytes as a plain type. Smaller elements add a last axis, and larger ones use it up:
 * complex64[N] and float32[N,2] become each other. Attributes: tern_cast_attrs. */
extern const tern_op tern_op_bitcast;
