/* A model that splits its channel axis only to pick from it, as a channel shuffle or a joint
 * projection does, gets a slice of that axis. A reshape needs dense memory; such a slice can read
 * and write views. */
#include "runtime/passes/rewrite.h"

/* The first of the trailing axes of `split` that make up a row of `length`, or -1. */
static int first_axis_of_row(const tern_type *split, int64_t length)
{
    int axis = split->rank - 1;

    while (axis >= 0 && tern_type_span(split, axis, split->rank) < length)
        axis--;
    return axis >= 0 && tern_type_span(split, axis, split->rank) == length ? axis : -1;
}

tern_value *tern_rule_slice_channels(tern_builder *b, tern_node *node)
{
    const tern_node *reshape =
        node->op == &tern_op_slice ? tern_value_made_by(node->inputs[0], &tern_op_reshape) : NULL;

    if (!reshape || tern_type_count(&node->outputs[0]->type) == 0)
        return NULL;

    const tern_slice_attrs *given = node->attrs;
    const tern_type *split = &node->inputs[0]->type;
    tern_value *x = reshape->inputs[0];
    const int first = first_axis_of_row(split, tern_type_row_length(&x->type));
    if (first < 0 || first == split->rank - 1)
        return NULL;

    const int last = x->type.rank - 1;
    tern_slice_attrs slice = tern_slice_whole(&x->type);
    slice.count[last] = 1;
    for (int axis = 0; axis < split->rank; axis++) {
        const int64_t stride = tern_type_span(split, axis + 1, split->rank);
        const bool several = given->count[axis] > 1;

        if (axis < first) {
            if (given->count[axis] != split->dims[axis] || given->start[axis] != 0)
                return NULL;
            continue;
        }
        if (several && slice.count[last] > 1)
            return NULL;
        slice.start[last] += given->start[axis] * stride;
        if (several) {
            slice.count[last] = given->count[axis];
            slice.step[last] = given->step[axis] * stride;
        }
    }
    return tern_emit_reshape_as(b, tern_emit_slice(b, x, &slice), node->outputs[0]);
}
