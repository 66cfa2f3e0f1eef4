/* Determinants. */
#pragma once

#include "runtime/ops/ops.h"

/* (x [..., M, M]) -> [...]. No attributes. */
extern const tern_op tern_op_determinant;
