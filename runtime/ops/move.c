/* Operators that read one tensor in another order or shape, or as another type. */
#include <string.h>

#include "runtime/ops/attributes.h"
#include "runtime/ops/infer.h"
#include "runtime/ops/requant.h"
#include "runtime/ops/walk.h"

static tern_status view_reference(const tern_node *node, const tern_buffers *buffers,
                                  tern_error *err)
{
    (void)err;
    if (buffers->outputs[0] != buffers->inputs[0])
        memcpy(buffers->outputs[0], buffers->inputs[0], tern_type_bytes(tern_output_type(node, 0)));
    return TERN_OK;
}

static tern_status copy_from(const tern_node *node, const tern_buffers *buffers, tern_layout from)
{
    const tern_type *out = tern_output_type(node, 0);

    tern_copy_strided(out, buffers->outputs[0], tern_layout_dense(out), buffers->inputs[0], from);
    return TERN_OK;
}

static tern_status retag_infer(const tern_node *node, tern_type *out, tern_error *err)
{
    const tern_requant *tag = node->attrs;
    const tern_type *x = tern_input_type(node, 0);

    if (tern_dtype_size(tag->dtype) != tern_dtype_size(x->dtype))
        return tern_fail(err, TERN_BAD_MODEL, "%s cannot be read as %s, which has another size",
                         tern_dtype_name(x->dtype), tern_dtype_name(tag->dtype));
    TERN_TRY(tern_check_no_strings(x->dtype, tag->dtype, err));
    *out = tern_requant_type(tag, x);
    if (tag->scale == 0)
        out->quant = (tern_quant){0};
    return TERN_OK;
}

const tern_op tern_op_retag = {
    .name = "retag",
    .summary = "Reads the same bytes with another element type or quantisation.",
    .operands = "x",
    .flags = TERN_OP_ELEMENTWISE | TERN_OP_VIEW | TERN_OP_TAKES_HALVES,
    .attrs = tern_requant_table,
    .attrs_size = sizeof(tern_requant),
    .min_inputs = 1,
    .max_inputs = 1,
    .n_outputs = 1,
    .infer = retag_infer,
    .reference = view_reference,
};

/* The elements of input 0 in the shape that the attributes give, still without quantisation. */
static tern_status read_shape(const tern_node *node, tern_type *out, tern_error *err)
{
    const tern_shape_attrs *shape = node->attrs;

    TERN_TRY(tern_check_range(shape->rank, 0, TERN_MAX_RANK, "rank", err));
    *out = tern_type_make(tern_input_type(node, 0)->dtype, (int)shape->rank, shape->dims);
    return tern_type_check(out, INT64_MAX, err);
}

/* Finds the axis of `out` that has the channels of `x`. */
static tern_status reshape_channels(const tern_type *x, tern_type *out, tern_error *err)
{
    const int64_t outer = tern_type_span(x, 0, x->quant.axis);

    for (int axis = 0; axis < out->rank; axis++) {
        if (out->dims[axis] == x->quant.channels && tern_type_span(out, 0, axis) == outer) {
            out->quant.axis = axis;
            return TERN_OK;
        }
    }
    if (x->quant.channels > 1)
        return tern_check_per_tensor(x, err);
    out->quant = (tern_quant){.scale = x->quant.scales[0], .zero_point = x->quant.zero_points[0]};
    return TERN_OK;
}

static tern_status reshape_infer(const tern_node *node, tern_type *out, tern_error *err)
{
    const tern_type *x = tern_input_type(node, 0);

    TERN_TRY(read_shape(node, out, err));
    if (tern_type_count(out) != tern_type_count(x))
        return tern_fail(err, TERN_INVALID, "%s cannot be reshaped to %s", tern_type_format(x).text,
                         tern_type_format(out).text);
    out->quant = x->quant;
    return x->quant.channels ? reshape_channels(x, out, err) : TERN_OK;
}

static tern_status reshape_settle(const tern_node *node, void *attrs, tern_error *err)
{
    const tern_type *x = tern_input_type(node, 0);
    tern_shape_attrs *shape = attrs;
    int64_t *rest = NULL;
    int64_t known = 1;

    for (int axis = 0; axis < shape->rank; axis++) {
        int64_t *length = &shape->dims[axis];

        if (*length == 0 && axis < x->rank)
            *length = x->dims[axis];
        if (*length == -1 && !rest)
            rest = length;
        else if (*length < 0 || !tern_checked_mul(known, *length, &known))
            return tern_fail(err, TERN_BAD_MODEL, "dims[%d] cannot be %" PRId64, axis, *length);
    }
    if (rest)
        *rest = known ? tern_type_count(x) / known : 0;
    return TERN_OK;
}

static const tern_attr shape_attrs[] = {
    {"dims", TERN_ATTR_INT64, TERN_FIELDS(tern_shape_attrs, rank, dims), TERN_ATTR_COUNTED,
     .flags = TERN_ATTR_REQUIRED | TERN_ATTR_IN_RESULT},
    {0},
};

const tern_op tern_op_reshape = {
    .name = "reshape",
    .summary = "Gives the same elements another shape.",
    .operands = "x. In dims, 0 keeps x's length there, and one -1 takes what is left.",
    .flags = TERN_OP_VIEW | TERN_OP_TAKES_HALVES | TERN_OP_MOVES,
    .attrs = shape_attrs,
    .attrs_size = sizeof(tern_shape_attrs),
    .min_inputs = 1,
    .max_inputs = 1,
    .n_outputs = 1,
    .settle = reshape_settle,
    .infer = reshape_infer,
    .reference = view_reference,
};

static tern_status broadcast_infer(const tern_node *node, tern_type *out, tern_error *err)
{
    const tern_type *x = tern_input_type(node, 0);

    TERN_TRY(read_shape(node, out, err));
    TERN_TRY(tern_check_broadcasts_to(x, out, err));
    out->quant = x->quant;
    if (x->quant.channels == 0)
        return TERN_OK;
    out->quant.axis = tern_follow_broadcast(x, x->quant.axis, out);
    return out->quant.axis < 0 ? tern_check_per_tensor(x, err) : TERN_OK;
}

static tern_status broadcast_reference(const tern_node *node, const tern_buffers *buffers,
                                       tern_error *err)
{
    (void)err;
    return copy_from(node, buffers,
                     tern_layout_broadcast(tern_input_type(node, 0), tern_output_type(node, 0)));
}

static int broadcast_follow(const tern_node *node, int input, int axis, int output)
{
    return tern_follow_broadcast(tern_input_type(node, input), axis,
                                 tern_output_type(node, output));
}

static tern_status broadcast_settle(const tern_node *node, void *attrs, tern_error *err)
{
    const tern_type *x = tern_input_type(node, 0);
    tern_shape_attrs *shape = attrs;

    TERN_TRY(tern_check_rank(x, 0, (int)shape->rank, "the input", err));
    for (int axis = 0; axis < x->rank; axis++) {
        int64_t *length = &shape->dims[shape->rank - x->rank + axis];

        if (*length == -1)
            *length = x->dims[axis];
    }
    return TERN_OK;
}

const tern_op tern_op_broadcast = {
    .name = "broadcast",
    .summary = "Repeats a tensor to a larger shape.",
    .operands = "x. In dims, -1 keeps x's length there.",
    .flags = TERN_OP_TAKES_HALVES | TERN_OP_MOVES,
    .attrs = shape_attrs,
    .attrs_size = sizeof(tern_shape_attrs),
    .min_inputs = 1,
    .max_inputs = 1,
    .n_outputs = 1,
    .settle = broadcast_settle,
    .infer = broadcast_infer,
    .reference = broadcast_reference,
    .follow_axis = broadcast_follow,
};

static int transpose_follow(const tern_node *node, int input, int axis, int output)
{
    const tern_transpose_attrs *attrs = node->attrs;

    (void)output;
    for (int i = 0; i < tern_input_type(node, input)->rank; i++) {
        if (attrs->perm[i] == axis)
            return i;
    }
    return -1;
}

static tern_status transpose_infer(const tern_node *node, tern_type *out, tern_error *err)
{
    const tern_transpose_attrs *attrs = node->attrs;
    const tern_type *x = tern_input_type(node, 0);

    *out = *x;
    for (int axis = 0; axis < x->rank; axis++) {
        TERN_TRY(tern_check_axis(x, attrs->perm[axis], err));
        if (transpose_follow(node, 0, axis, 0) < 0)
            return tern_fail(err, TERN_BAD_MODEL, "the permutation leaves out axis %d", axis);
        out->dims[axis] = x->dims[attrs->perm[axis]];
    }
    if (x->quant.channels)
        out->quant.axis = transpose_follow(node, 0, x->quant.axis, 0);
    return TERN_OK;
}

static tern_status transpose_reference(const tern_node *node, const tern_buffers *buffers,
                                       tern_error *err)
{
    const tern_transpose_attrs *attrs = node->attrs;
    const tern_type *x = tern_input_type(node, 0);
    const tern_layout dense = tern_layout_dense(x);
    tern_layout from = {0};

    (void)err;
    for (int axis = 0; axis < x->rank; axis++)
        from.strides[axis] = dense.strides[attrs->perm[axis]];
    return copy_from(node, buffers, from);
}

static const tern_attr transpose_attrs[] = {
    {"perm", TERN_ATTR_AXIS, TERN_FIELD(tern_transpose_attrs, perm), TERN_ATTR_PER_AXIS,
     .flags = TERN_ATTR_REQUIRED},
    {0},
};

const tern_op tern_op_transpose = {
    .name = "transpose",
    .summary = "Reorders the axes.",
    .operands = "x. Axis i of the result is x's axis perm[i].",
    .flags = TERN_OP_TAKES_HALVES | TERN_OP_MOVES,
    .attrs = transpose_attrs,
    .attrs_size = sizeof(tern_transpose_attrs),
    .min_inputs = 1,
    .max_inputs = 1,
    .n_outputs = 1,
    .infer = transpose_infer,
    .reference = transpose_reference,
    .follow_axis = transpose_follow,
};

static bool slice_fits(int64_t start, int64_t count, int64_t step, int64_t length)
{
    int64_t last;

    if (count <= 0)
        return count == 0;
    return start >= 0 && start < length && tern_checked_mul(count - 1, step, &last) &&
           tern_checked_add(last, start, &last) && last >= 0 && last < length;
}

/* A run of neighbouring channels can share the arrays of the whole. */
static tern_status slice_channels(const tern_slice_attrs *slice, const tern_type *x,
                                  tern_quant *quant, tern_error *err)
{
    const int axis = quant->axis;

    if (slice->count[axis] == 0 || (slice->count[axis] > 1 && slice->step[axis] != 1))
        return tern_check_per_tensor(x, err);
    quant->channels = (int32_t)slice->count[axis];
    quant->scales += slice->start[axis];
    quant->zero_points += slice->start[axis];
    quant->scale = quant->scales[0];
    quant->zero_point = quant->zero_points[0];
    return TERN_OK;
}

static tern_status slice_infer(const tern_node *node, tern_type *out, tern_error *err)
{
    const tern_slice_attrs *slice = node->attrs;
    const tern_type *x = tern_input_type(node, 0);

    *out = *x;
    for (int axis = 0; axis < x->rank; axis++) {
        if (slice->step[axis] == 0)
            return tern_fail(err, TERN_BAD_MODEL, "the step along axis %d is 0", axis);
        if (!slice_fits(slice->start[axis], slice->count[axis], slice->step[axis], x->dims[axis]))
            return tern_fail(err, TERN_INVALID,
                             "%" PRId64 " entries from %" PRId64 " in steps of %" PRId64
                             " do not fit axis %d of %s",
                             slice->count[axis], slice->start[axis], slice->step[axis], axis,
                             tern_type_format(x).text);
        out->dims[axis] = slice->count[axis];
    }
    return x->quant.channels ? slice_channels(slice, x, &out->quant, err) : TERN_OK;
}

static tern_status slice_reference(const tern_node *node, const tern_buffers *buffers,
                                   tern_error *err)
{
    const tern_slice_attrs *slice = node->attrs;
    const tern_type *x = tern_input_type(node, 0);
    tern_layout from = tern_layout_dense(x);

    (void)err;
    for (int axis = 0; axis < x->rank; axis++) {
        from.start += slice->start[axis] * from.strides[axis];
        if (slice->count[axis] > 1)
            from.strides[axis] *= slice->step[axis];
    }
    return copy_from(node, buffers, from);
}

static int slice_follow(const tern_node *node, int input, int axis, int output)
{
    const tern_slice_attrs *slice = node->attrs;
    const bool whole = slice->count[axis] == tern_input_type(node, input)->dims[axis];

    (void)output;
    return whole && slice->step[axis] == 1 ? axis : -1;
}

static tern_status slice_settle(const tern_node *node, void *attrs, tern_error *err)
{
    const tern_type *x = tern_input_type(node, 0);
    tern_slice_attrs *slice = attrs;

    for (int axis = 0; axis < x->rank; axis++) {
        const int64_t step = slice->step[axis];

        if (step == 0)
            return tern_fail(err, TERN_BAD_MODEL, "the step along axis %d is 0", axis);
        if (slice->start[axis] < 0)
            slice->start[axis] += x->dims[axis];

        const int64_t left = step > 0 ? x->dims[axis] - slice->start[axis] : slice->start[axis] + 1;
        if (slice->count[axis] == -1)
            slice->count[axis] = left > 0 ? 1 + (left - 1) / imaxabs(step) : 0;
    }
    return TERN_OK;
}

static const tern_attr slice_attrs[] = {
    {"start", TERN_ATTR_INT64, TERN_FIELD(tern_slice_attrs, start), TERN_ATTR_PER_AXIS},
    {"count", TERN_ATTR_INT64, TERN_FIELD(tern_slice_attrs, count), TERN_ATTR_PER_AXIS,
     .flags = TERN_ATTR_IN_RESULT, .fallback = -1},
    {"step", TERN_ATTR_INT64, TERN_FIELD(tern_slice_attrs, step), TERN_ATTR_PER_AXIS,
     .fallback = 1},
    {0},
};

const tern_op tern_op_slice = {
    .name = "slice",
    .summary = "Takes evenly spaced entries along each axis.",
    .operands =
        "x. A negative start counts from the end, and a count of -1 takes all that is left.",
    .flags = TERN_OP_TAKES_HALVES | TERN_OP_MOVES,
    .attrs = slice_attrs,
    .attrs_size = sizeof(tern_slice_attrs),
    .min_inputs = 1,
    .max_inputs = 1,
    .n_outputs = 1,
    .settle = slice_settle,
    .infer = slice_infer,
    .reference = slice_reference,
    .follow_axis = slice_follow,
};
