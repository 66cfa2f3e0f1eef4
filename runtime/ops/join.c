/* Operators that place their inputs inside a larger tensor: concat and pad. */
#include <limits.h>

#include "runtime/ops/attributes.h"
#include "runtime/ops/infer.h"
#include "runtime/ops/walk.h"

static tern_status concat_infer(const tern_node *node, tern_type *out, tern_error *err)
{
    const int axis = ((const tern_axis_attrs *)node->attrs)->axis;
    const tern_type *first = tern_input_type(node, 0);

    TERN_TRY(tern_check_axis(first, axis, err));
    if (first->quant.axis == axis)
        TERN_TRY(tern_check_per_tensor(first, err));

    *out = *first;
    for (int i = 1; i < node->n_inputs; i++) {
        const tern_type *x = tern_input_type(node, i);
        tern_type wanted = *first;

        if (!x)
            return tern_fail(err, TERN_BAD_MODEL, "input %d is missing", i);
        TERN_TRY(tern_check_same_elements(first, x, err));
        wanted.dims[axis] = x->dims[axis];
        if (!tern_type_same_shape(x, &wanted))
            return tern_fail(err, TERN_INVALID, "%s and %s cannot be joined along axis %d",
                             tern_type_format(first).text, tern_type_format(x).text, axis);
        if (!tern_checked_add(out->dims[axis], x->dims[axis], &out->dims[axis]))
            return tern_fail(err, TERN_LIMIT, "the length of axis %d overflows", axis);
    }
    return TERN_OK;
}

static tern_status concat_reference(const tern_node *node, const tern_buffers *buffers,
                                    tern_error *err)
{
    const int axis = ((const tern_axis_attrs *)node->attrs)->axis;
    tern_layout to = tern_layout_dense(tern_output_type(node, 0));

    (void)err;
    for (int i = 0; i < node->n_inputs; i++) {
        const tern_type *x = tern_input_type(node, i);

        tern_copy_strided(x, buffers->outputs[0], to, buffers->inputs[i], tern_layout_dense(x));
        to.start += x->dims[axis] * to.strides[axis];
    }
    return TERN_OK;
}

static int concat_follow(const tern_node *node, int input, int axis, int output)
{
    (void)input;
    (void)output;
    return axis == ((const tern_axis_attrs *)node->attrs)->axis ? -1 : axis;
}

const tern_op tern_op_concat = {
    .name = "concat",
    .summary = "Joins tensors along an axis.",
    .operands = "x...",
    .flags = TERN_OP_TAKES_HALVES | TERN_OP_MOVES,
    .attrs = tern_axis_table,
    .attrs_size = sizeof(tern_axis_attrs),
    .min_inputs = 1,
    .max_inputs = INT_MAX,
    .n_outputs = 1,
    .infer = concat_infer,
    .reference = concat_reference,
    .follow_axis = concat_follow,
};

static tern_status check_fill(const tern_type *x, const tern_type *fill, tern_error *err)
{
    if (tern_type_count(fill) != 1)
        return tern_fail(err, TERN_INVALID, "the fill is %s, and must have one element",
                         tern_type_format(fill).text);
    if (fill->dtype == x->dtype && !tern_type_is_quantised(fill))
        return TERN_OK;
    return tern_check_same_elements(x, fill, err);
}

static tern_status pad_infer(const tern_node *node, tern_type *out, tern_error *err)
{
    const tern_pad_attrs *pad = node->attrs;
    const tern_type *x = tern_input_type(node, 0);

    TERN_TRY(tern_check_range(pad->mode, 0, TERN_PAD_WRAP, "padding mode", err));
    TERN_TRY(tern_check_per_tensor(x, err));
    if (tern_input_type(node, 1))
        TERN_TRY(check_fill(x, tern_input_type(node, 1), err));

    *out = *x;
    for (int axis = 0; axis < x->rank; axis++) {
        int64_t *length = &out->dims[axis];

        TERN_TRY(tern_check_range(pad->before[axis], 0, INT64_MAX, "padding", err));
        TERN_TRY(tern_check_range(pad->after[axis], 0, INT64_MAX, "padding", err));
        if (!tern_checked_add(*length, pad->before[axis], length) ||
            !tern_checked_add(*length, pad->after[axis], length))
            return tern_fail(err, TERN_LIMIT, "the length of axis %d overflows", axis);
        if (pad->mode != TERN_PAD_CONSTANT && x->dims[axis] == 0 && *length > 0)
            return tern_fail(err, TERN_INVALID, "axis %d of %s has no entries to pad with", axis,
                             tern_type_format(x).text);
    }
    return TERN_OK;
}

static int64_t wrap(int64_t index, int64_t period)
{
    return (index % period + period) % period;
}

/* The entry that stands at `index`, which is outside 0..length-1. */
static int64_t source_index(tern_pad_mode mode, int64_t index, int64_t length)
{
    if (mode == TERN_PAD_EDGE || length == 1)
        return tern_clamp(index, 0, length - 1);
    if (mode == TERN_PAD_WRAP)
        return wrap(index, length);

    const int repeats_edge = mode == TERN_PAD_SYMMETRIC;
    const int64_t period = 2 * (length - 1 + repeats_edge);
    const int64_t phase = wrap(index, period);
    return phase < length ? phase : period - repeats_edge - phase;
}

/* Fills `count` entries from `first` along `axis`, counted from the start of `filled`. */
static void fill_margin(const tern_node *node, const tern_buffers *buffers, const tern_type *filled,
                        tern_layout layout, int axis, int64_t first, int64_t count)
{
    const tern_pad_mode mode = (tern_pad_mode)((const tern_pad_attrs *)node->attrs)->mode;
    void *out = buffers->outputs[0];
    tern_type margin = *filled;
    tern_layout to = layout;

    to.start += first * layout.strides[axis];
    if (mode == TERN_PAD_CONSTANT) {
        const void *fill = tern_input_data(node, buffers, 1);
        int64_t zero = 0;

        if (tern_type_is_quantised(filled))
            tern_store_int(&zero, filled->dtype, 0, filled->quant.zero_point);
        margin.dims[axis] = count;
        tern_copy_strided(&margin, out, to, fill ? fill : &zero, (tern_layout){0});
        return;
    }

    margin.dims[axis] = 1;
    for (int64_t index = first; index < first + count && !tern_checkpoint(); index++) {
        tern_layout from = layout;

        from.start += source_index(mode, index, filled->dims[axis]) * layout.strides[axis];
        tern_copy_strided(&margin, out, to, out, from);
        to.start += layout.strides[axis];
    }
}

/* Copies x to the middle, then grows the filled part one axis at a time. */
static tern_status pad_reference(const tern_node *node, const tern_buffers *buffers,
                                 tern_error *err)
{
    const tern_pad_attrs *pad = node->attrs;
    const tern_type *out = tern_output_type(node, 0);
    tern_type filled = *tern_input_type(node, 0);
    tern_layout layout = tern_layout_dense(out);

    (void)err;
    for (int axis = 0; axis < out->rank; axis++)
        layout.start += pad->before[axis] * layout.strides[axis];
    tern_copy_strided(&filled, buffers->outputs[0], layout, buffers->inputs[0],
                      tern_layout_dense(&filled));

    for (int axis = out->rank - 1; axis >= 0; axis--) {
        fill_margin(node, buffers, &filled, layout, axis, -pad->before[axis], pad->before[axis]);
        fill_margin(node, buffers, &filled, layout, axis, filled.dims[axis], pad->after[axis]);
        layout.start -= pad->before[axis] * layout.strides[axis];
        filled.dims[axis] = out->dims[axis];
    }
    return TERN_OK;
}

static int pad_follow(const tern_node *node, int input, int axis, int output)
{
    const tern_pad_attrs *pad = node->attrs;

    (void)output;
    return input == 0 && pad->before[axis] == 0 && pad->after[axis] == 0 ? axis : -1;
}

static const char *const pad_names[] = {
    [TERN_PAD_CONSTANT] = "pad",
    [TERN_PAD_REFLECT] = "reflect_pad",
    [TERN_PAD_SYMMETRIC] = "symmetric_pad",
    [TERN_PAD_EDGE] = "edge_pad",
    [TERN_PAD_WRAP] = "wrap_pad",
};

static const tern_attr pad_attrs[] = {
    {"kind", TERN_ATTR_CHOICE, TERN_FIELD(tern_pad_attrs, mode), TERN_CHOICES(pad_names),
     .flags = TERN_ATTR_NAMES_NODE},
    {"before", TERN_ATTR_INT64, TERN_FIELD(tern_pad_attrs, before), TERN_ATTR_PER_AXIS},
    {"after", TERN_ATTR_INT64, TERN_FIELD(tern_pad_attrs, after), TERN_ATTR_PER_AXIS,
     .flags = TERN_ATTR_IN_RESULT},
    {0},
};

const tern_op tern_op_pad = {
    .name = "pad",
    .summary = "Extends each axis with a constant, a reflection, its edge or its other end.",
    .operands = "x, fill?",
    .flags = TERN_OP_TAKES_HALVES | TERN_OP_MOVES,
    .attrs = pad_attrs,
    .attrs_size = sizeof(tern_pad_attrs),
    .min_inputs = 1,
    .max_inputs = 2,
    .n_outputs = 1,
    .infer = pad_infer,
    .reference = pad_reference,
    .follow_axis = pad_follow,
};
