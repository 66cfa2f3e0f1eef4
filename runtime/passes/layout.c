/* Transposes sink through the graph until they meet and cancel, so that a channels-first model runs
 * like its channels-last twin. Each rule turns op(transpose(u)) into transpose(op(u)). */
#include "runtime/passes/layout.h"

#include <string.h>

/* The transpose that is being moved past a node. Axis i outside is axis perm[i] inside. */
typedef struct {
    int rank;
    const int32_t *perm;
    int32_t inverse[TERN_MAX_RANK];
} layout;

static const int32_t *perm_of(const tern_node *transpose)
{
    return ((const tern_transpose_attrs *)transpose->attrs)->perm;
}

static layout layout_of(const tern_node *transpose)
{
    layout l = {.rank = transpose->outputs[0]->type.rank, .perm = perm_of(transpose)};

    for (int i = 0; i < l.rank; i++)
        l.inverse[l.perm[i]] = i;
    return l;
}

/* Reorders an array of attributes that has one 8-byte entry per axis. */
static void move_entries(const layout *l, void *entries)
{
    int64_t before[TERN_MAX_RANK];

    memcpy(before, entries, sizeof before);
    for (int i = 0; i < l->rank; i++)
        memcpy((int64_t *)entries + l->perm[i], &before[i], sizeof *before);
}

static tern_value *move_inside(tern_builder *b, const layout *l, tern_value *x)
{
    if (tern_type_count(&x->type) == 1 && x->type.rank < l->rank)
        return x;
    x = tern_emit_unsqueeze(b, x, (1u << (l->rank - x->type.rank)) - 1);
    return tern_emit_merged_transpose(b, x, l->inverse);
}

/* The transpose behind the largest input that has the result's rank. */
static const tern_node *leading_transpose(const tern_node *node)
{
    const tern_node *best = NULL;

    for (int i = 0; i < node->n_inputs; i++) {
        const tern_value *input = node->inputs[i];
        const tern_node *transpose = tern_value_made_by(input, &tern_op_transpose);

        if (transpose && input->type.rank == node->outputs[0]->type.rank &&
            (!best || tern_type_count(&input->type) > tern_type_count(&best->outputs[0]->type)))
            best = transpose;
    }
    return best;
}

static bool is_channels_last(const layout *l)
{
    return l->rank >= 4 && l->perm[0] == 0 && l->perm[1] == l->rank - 1;
}

/* Inputs that come without a transpose need a new one. That pays if they are small, or if it keeps
 * a convolutional network channels-last without leaving the old one behind. */
static bool pays_for_others(const tern_node *node, const tern_node *transpose, const layout *l)
{
    const tern_value *moved = transpose->outputs[0];
    int64_t added = 0;

    for (int i = 0; i < node->n_inputs; i++) {
        const tern_value *input = node->inputs[i];

        if (!input->is_constant && !tern_value_made_by(input, &tern_op_transpose))
            added += tern_type_count(&input->type);
    }
    return 4 * added <= tern_type_count(&moved->type) ||
           (is_channels_last(l) && tern_value_sole_reader(moved) &&
            added <= 4 * tern_type_count(&moved->type));
}

/* For element-wise nodes and Concat, all of whose inputs share the result's axes. */
static tern_value *sink_through_all(tern_builder *b, const tern_node *node)
{
    const tern_node *transpose = leading_transpose(node);

    if (!transpose)
        return NULL;

    const layout l = layout_of(transpose);
    tern_value **inputs = pays_for_others(node, transpose, &l) ? tern_copy_inputs(b, node) : NULL;
    if (!inputs)
        return NULL;
    for (int i = 0; i < node->n_inputs; i++)
        inputs[i] = move_inside(b, &l, inputs[i]);

    tern_axis_attrs concat;
    if (node->op == &tern_op_concat)
        concat.axis = l.perm[((const tern_axis_attrs *)node->attrs)->axis];
    return tern_emit_transpose(
        b, tern_emit_like(b, node, node->op == &tern_op_concat ? &concat : NULL, inputs), l.perm);
}

typedef union {
    tern_slice_attrs slice;
    tern_pad_attrs pad;
    tern_resize_attrs resize;
    tern_shape_attrs broadcast;
    tern_reduce_attrs reduce;
    tern_arg_reduce_attrs arg_reduce;
    tern_softmax_attrs softmax;
    tern_gather_attrs gather;
} axis_attrs;

static uint32_t move_axis_set(const layout *l, uint32_t axes)
{
    uint32_t moved = 0;

    for (int i = 0; i < l->rank; i++)
        moved |= (axes >> i & 1) << l->perm[i];
    return moved;
}

/* An operator that works along the last axis is fastest left there. */
static bool move_axis(const layout *l, int32_t *axis)
{
    const bool leaves_last = *axis == l->rank - 1 && l->perm[*axis] != *axis;

    *axis = l->perm[*axis];
    return !leaves_last;
}

/* Rewrites the attributes of an operator on one tensor for the layout, if it is such a one. */
static bool move_attrs(const tern_node *node, const layout *l, axis_attrs *attrs)
{
    const tern_op *op = node->op;

    if (op->attrs_size > sizeof *attrs || node->outputs[0]->type.rank != l->rank)
        return false;
    memcpy(attrs, node->attrs, op->attrs_size);
    if (op == &tern_op_slice) {
        move_entries(l, attrs->slice.start);
        move_entries(l, attrs->slice.count);
        move_entries(l, attrs->slice.step);
    } else if (op == &tern_op_pad) {
        move_entries(l, attrs->pad.before);
        move_entries(l, attrs->pad.after);
    } else if (op == &tern_op_resize) {
        move_entries(l, attrs->resize.dims);
        move_entries(l, attrs->resize.step);
        move_entries(l, attrs->resize.offset);
        move_entries(l, attrs->resize.divisor);
        move_entries(l, attrs->resize.stretch);
    } else if (op == &tern_op_broadcast) {
        move_entries(l, attrs->broadcast.dims);
    } else if (op == &tern_op_reduce) {
        attrs->reduce.axes = move_axis_set(l, attrs->reduce.axes);
    } else if (op == &tern_op_arg_reduce) {
        return move_axis(l, &attrs->arg_reduce.axis);
    } else if (op == &tern_op_softmax) {
        return move_axis(l, &attrs->softmax.axis);
    } else if (op == &tern_op_gather) {
        attrs->gather.axis = l->perm[attrs->gather.axis];
        return attrs->gather.batch_dims == 0;
    } else {
        return false;
    }
    return true;
}

static tern_value *sink_through_first(tern_builder *b, const tern_node *node,
                                      const tern_node *transpose)
{
    const layout l = layout_of(transpose);
    axis_attrs attrs;
    tern_value **inputs = move_attrs(node, &l, &attrs) ? tern_copy_inputs(b, node) : NULL;

    if (!inputs)
        return NULL;
    inputs[0] = transpose->inputs[0];
    return tern_emit_transpose(b, tern_emit_like(b, node, &attrs, inputs), l.perm);
}

tern_value *tern_rule_sink_transposes(tern_builder *b, tern_node *node)
{
    const tern_node *transpose = tern_value_made_by(tern_node_input(node, 0), &tern_op_transpose);

    if (node->op->flags & TERN_OP_ELEMENTWISE || node->op == &tern_op_concat)
        return sink_through_all(b, node);
    if (!transpose)
        return NULL;
    if (node->op == &tern_op_transpose)
        return tern_emit_merged_transpose(b, node->inputs[0], perm_of(node));
    if (node->op == &tern_op_reshape)
        return tern_sink_through_reshape(b, transpose, &node->outputs[0]->type);
    return sink_through_first(b, node, transpose);
}

/* The transpose that only `value` reads, through a reshape. */
static const tern_node *transpose_behind_reshape(const tern_value *value)
{
    const tern_node *reshape = tern_value_made_by(value, &tern_op_reshape);

    if (!reshape || !tern_value_sole_reader(value) || !tern_value_sole_reader(reshape->inputs[0]))
        return NULL;
    return tern_value_made_by(reshape->inputs[0], &tern_op_transpose);
}

/* A Pad of a graph input comes before the first transpose; behind it, a convolution can absorb it.
 */
static tern_value *rise_above_pad(tern_builder *b, const tern_node *node, const tern_node *pad)
{
    layout back = layout_of(node);
    tern_pad_attrs attrs = *(const tern_pad_attrs *)pad->attrs;
    tern_value **inputs = tern_copy_inputs(b, pad);

    if (!inputs)
        return NULL;
    inputs[0] = tern_emit_merged_transpose(b, inputs[0], perm_of(node));
    back.perm = back.inverse;
    move_entries(&back, attrs.before);
    move_entries(&back, attrs.after);
    return tern_emit_like(b, pad, &attrs, inputs);
}

static tern_value *settle_transpose(tern_builder *b, const tern_node *node)
{
    tern_value *x = node->inputs[0];
    const tern_node *earlier = transpose_behind_reshape(x);

    if (tern_transpose_is_free(&x->type, perm_of(node)))
        return tern_emit_reshape_as(b, x, node->outputs[0]);
    if (tern_value_made_by(x, &tern_op_pad) && tern_value_sole_reader(x))
        return rise_above_pad(b, node, x->producer);
    return earlier ? tern_merge_across_reshape(b, earlier, node) : NULL;
}

/* A dense layer on a flattened, transposed tensor takes the transpose into its weights. */
static tern_value *settle_in_weights(tern_builder *b, const tern_node *node)
{
    const tern_matmul_attrs *attrs = node->attrs;
    const tern_node *transpose = transpose_behind_reshape(node->inputs[0]);
    const tern_type *x = &node->inputs[0]->type;
    tern_value *weights = node->inputs[1];

    if (!transpose || attrs->transpose_a || !weights->is_constant || weights->type.rank != 2 ||
        x->rank != 2 || perm_of(transpose)[0] != 0 ||
        transpose->outputs[0]->type.dims[0] != x->dims[0])
        return NULL;

    const layout l = layout_of(transpose);
    tern_type split = transpose->outputs[0]->type;
    tern_matmul_attrs by_rows = *attrs;
    tern_value **inputs = tern_copy_inputs(b, node);
    if (!inputs)
        return NULL;
    if (!attrs->transpose_b)
        weights = tern_emit_move_axis(b, weights, 1, 0);
    by_rows.transpose_b = true;
    split.dims[0] = weights->type.dims[0];
    inputs[0] = tern_emit_reshape_as(b, transpose->inputs[0], node->inputs[0]);
    inputs[1] =
        tern_emit_transpose(b, tern_emit_reshape(b, weights, split.rank, split.dims), l.inverse);
    inputs[1] = tern_emit_reshape_as(b, inputs[1], weights);
    return tern_emit_like(b, node, &by_rows, inputs);
}

/* What is left after sinking is made as cheap as it can be. */
tern_value *tern_rule_settle_transposes(tern_builder *b, tern_node *node)
{
    if (node->op == &tern_op_transpose)
        return settle_transpose(b, node);
    return node->op == &tern_op_matmul ? settle_in_weights(b, node) : NULL;
}
