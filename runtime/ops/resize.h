/* Where tern_op_resize samples its input, which all backends must agree on. */
#pragma once

#include <math.h>

#include "runtime/ops/ops.h"

static inline bool tern_resize_leaves_alone(const tern_node *node, int axis)
{
    const tern_resize_attrs *attrs = node->attrs;

    return attrs->dims[axis] == node->inputs[0]->type.dims[axis] &&
           attrs->step[axis] == attrs->divisor[axis] && attrs->offset[axis] == 0 &&
           attrs->stretch[axis] <= 1;
}

/* Where output `index` lies along the input's axis, before it is clamped to the edge. */
static inline double tern_resize_coordinate(const tern_resize_attrs *attrs, int axis, int64_t index)
{
    return ((double)index * attrs->step[axis] + attrs->offset[axis]) / attrs->divisor[axis];
}

static inline double tern_resize_round(tern_nearest_rule rule, double at)
{
    switch (rule) {
    case TERN_NEAREST_FLOOR:
        return floor(at);
    case TERN_NEAREST_CEIL:
        return ceil(at);
    case TERN_NEAREST_HALF_DOWN:
        return ceil(at - 0.5);
    default:
        return floor(at + 0.5);
    }
}
