/* The rounding that dynamic-range quantisation applies to activations. */
#pragma once

#include "runtime/graph/op.h"

/* (float32 x) -> float32: x as it would come back from int8, with a scale chosen from the range of
 * each block. A block is all that shares its indices before `axis`. */
extern const tern_op tern_op_coarsen;
typedef struct {
    int32_t axis;
    int32_t asymmetric; /* Chooses a zero point too. */
} tern_coarsen_attrs;

typedef struct {
    float scale; /* Unless it is a normal number, the block is left as it is. */
    float inverse;
    float lowest; /* In steps from 0. */
    float highest;
} tern_coarsen_grid;

/* For a block whose range, with 0, is from `low` to `high`. */
tern_coarsen_grid tern_coarsen_grid_for(float low, float high, bool asymmetric);
