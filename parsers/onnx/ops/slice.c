/* Cutting, joining and padding. */
#include "parsers/onnx/ops/compose.h"

static tern_value *lower_concat(tern_builder *b, const tern_onnx_call *c)
{
    const int axis = tern_onnx_axis(c, "axis", 1, c->in[0]->type.rank);

    return tern_emit_concat(b, c->n_inputs, c->in, axis);
}

static tern_value *lower_split(tern_builder *b, const tern_onnx_call *c)
{
    const int parts = c->node->n_outputs;
    const int axis = tern_onnx_axis(c, "axis", 0, c->in[0]->type.rank);
    const int64_t length = c->in[0]->type.dims[axis];
    int64_t *sizes = tern_builder_alloc(b, (size_t)parts, sizeof *sizes);
    const int given = sizes ? tern_onnx_list(c, "split", 1, sizes, parts) : 0;
    int64_t start = 0;

    if (given && given != parts)
        tern_builder_fail(b, TERN_BAD_MODEL, "has %d sizes for %d outputs", given, parts);
    if (!given && c->opset < 18 && length % parts)
        tern_builder_fail(b, TERN_INVALID, "cannot split %" PRId64 " into %d equal parts", length,
                          parts);
    for (int i = 0; tern_builder_ok(b) && i < parts; i++) {
        const int64_t size =
            given ? sizes[i] : tern_min(tern_ceil_div(length, parts), length - start);

        if (size < 0 || size > length - start || (i == parts - 1 && size != length - start))
            return tern_builder_fail(b, TERN_INVALID,
                                     "the sizes do not add up to the axis's length of %" PRId64,
                                     length);
        c->out[i] = tern_emit_narrow(b, c->in[0], axis, start, size);
        start += size;
    }
    return tern_builder_ok(b) ? c->out[0] : failed(b);
}

/* Reads a list of axes, by default the first `count`. Returns how many there are. */
static int read_axes(const tern_onnx_call *c, int input, int count, int64_t *axes)
{
    const int rank = c->in[0]->type.rank;
    int listed = tern_onnx_list(c, "axes", input, axes, TERN_MAX_RANK);

    if (!listed && !c->in[input]) {
        for (; listed < count; listed++)
            axes[listed] = listed;
    }
    tern_onnx_axes(c->b, listed, axes, rank);
    for (int i = 0; i < listed; i++)
        axes[i] = tern_builder_axis(c->b, axes[i], rank);
    return listed;
}

static tern_value *lower_slice(tern_builder *b, const tern_onnx_call *c)
{
    const tern_type *type = &c->in[0]->type;
    tern_slice_attrs slice = tern_slice_whole(type);
    int64_t starts[TERN_MAX_RANK];
    int64_t ends[TERN_MAX_RANK];
    int64_t axes[TERN_MAX_RANK];
    int64_t steps[TERN_MAX_RANK] = {1, 1, 1, 1, 1, 1, 1, 1};
    const int count = tern_onnx_list(c, "starts", 1, starts, TERN_MAX_RANK);

    if (tern_onnx_list(c, "ends", 2, ends, TERN_MAX_RANK) != count ||
        read_axes(c, 3, count, axes) != count ||
        (c->in[4] && tern_builder_ints(b, c->in[4], steps, TERN_MAX_RANK) != count))
        return tern_builder_fail(b, TERN_INVALID, "starts, ends, axes and steps differ in length");

    for (int i = 0; tern_builder_ok(b) && i < count; i++) {
        const int64_t length = type->dims[axes[i]];

        if (steps[i] == 0)
            return tern_builder_fail(b, TERN_INVALID, "a step is 0");
        /* Unlike in Python, a start before the first entry stays on it when going backwards. */
        tern_slice_set_axis(&slice, (int)axes[i], length, tern_max(starts[i], -length), ends[i],
                            steps[i]);
    }
    return tern_emit_slice(b, c->in[0], &slice);
}

/* Negative amounts crop, before anything is added. */
static tern_value *pad_or_crop(tern_builder *b, tern_value *x, tern_pad_attrs attrs,
                               tern_value *fill)
{
    tern_slice_attrs slice = tern_slice_whole(&x->type);
    bool pads = false;

    for (int i = 0; i < x->type.rank; i++) {
        const int64_t length = x->type.dims[i];
        int64_t total;

        if (!tern_checked_add(attrs.before[i], attrs.after[i], &total) || total < -length ||
            total > INT64_MAX - length)
            return tern_builder_fail(b, TERN_INVALID, "the pads do not fit axis %d of %s", i,
                                     tern_type_format(&x->type).text);
        slice.start[i] = -tern_clamp(attrs.before[i], -length, 0);
        slice.count[i] =
            tern_max(length - slice.start[i] + tern_clamp(attrs.after[i], -length, 0), 0);
        attrs.before[i] = tern_clamp(attrs.before[i], 0, length + total);
        attrs.after[i] = length + total - attrs.before[i] - slice.count[i];
        pads = pads || attrs.before[i] || attrs.after[i];
    }
    x = tern_emit_slice(b, x, &slice);
    return pads ? tern_emit(b, &tern_op_pad, &attrs, fill ? 2 : 1, (tern_value *[]){x, fill}) : x;
}

/* NULL for 0, which is the form that can be folded into a convolution. */
static tern_value *read_fill(tern_builder *b, const tern_onnx_call *c)
{
    tern_value *fill = c->in[2];

    if (!fill) {
        const float value = tern_onnx_float(c, "value", 0);

        return value == 0 ? NULL : scalar_like(b, c->in[0], value);
    }
    if (tern_type_count(&fill->type) == 0)
        return NULL;
    return fill->is_constant && tern_builder_float(b, fill, 0) == 0 ? NULL : fill;
}

static tern_value *lower_pad(tern_builder *b, const tern_onnx_call *c)
{
    /* The words are in the order of tern_pad_mode. */
    tern_pad_attrs attrs = {
        .mode = tern_onnx_choice(c, "mode", "constant reflect symmetric edge wrap")};
    int64_t pads[2 * TERN_MAX_RANK];
    int64_t axes[TERN_MAX_RANK];
    const int n_pads =
        tern_onnx_list(c, c->opset < 2 ? "paddings" : "pads", 1, pads, 2 * TERN_MAX_RANK);
    const int n_axes = read_axes(c, 3, c->in[0]->type.rank, axes);

    if (n_pads != 2 * n_axes)
        return tern_builder_fail(b, TERN_INVALID, "has %d pads for %d axes", n_pads, n_axes);
    for (int i = 0; i < n_axes; i++) {
        attrs.before[axes[i]] = pads[i];
        attrs.after[axes[i]] = pads[n_axes + i];
    }
    return pad_or_crop(b, c->in[0], attrs,
                       attrs.mode == TERN_PAD_CONSTANT ? read_fill(b, c) : NULL);
}

static tern_value *lower_center_crop_pad(tern_builder *b, const tern_onnx_call *c)
{
    tern_pad_attrs attrs = {0};
    int64_t dims[TERN_MAX_RANK];
    int64_t axes[TERN_MAX_RANK];
    const int n_dims = tern_builder_ints(b, c->in[1], dims, TERN_MAX_RANK);
    const int n_axes = read_axes(c, 2, c->in[0]->type.rank, axes);

    if (n_dims != n_axes)
        return tern_builder_fail(b, TERN_INVALID, "has %d lengths for %d axes", n_dims, n_axes);
    for (int i = 0; i < n_axes; i++) {
        if (dims[i] < 0)
            return tern_builder_fail(b, TERN_INVALID, "the length %" PRId64 " is negative",
                                     dims[i]);

        const int64_t growth = dims[i] - c->in[0]->type.dims[axes[i]];
        attrs.before[axes[i]] = growth / 2;
        attrs.after[axes[i]] = growth - growth / 2;
    }
    return pad_or_crop(b, c->in[0], attrs, NULL);
}

const tern_onnx_op tern_onnx_slice_ops[] = {
    {"CenterCropPad", lower_center_crop_pad, 2, 2, 1},
    {"Concat", lower_concat, 1, TERN_ONNX_MANY, 1},
    {"Pad", lower_pad, 1, 4, 1},
    {"Slice", lower_slice, 1, 5, 1},
    {"Split", lower_split, 1, 2, TERN_ONNX_MANY},
    {0},
};
