/* Convolutions. */
#include "parsers/onnx/ops/window.h"

tern_conv_attrs tern_onnx_conv_attrs(const tern_onnx_call *c, const tern_value *x,
                                     const tern_value *weights, int rank)
{
    tern_onnx_window w = tern_onnx_read_window(c, rank, weights->type.dims + 1, "kernel_shape");

    tern_onnx_auto_pad_window(c->b, &w, x->type.dims + 1);
    return (tern_conv_attrs){.window = w.window, .groups = tern_onnx_count(c, "group", 1)};
}

tern_value *tern_onnx_conv(tern_builder *b, const tern_onnx_call *c)
{
    const int rank = c->in[0]->type.rank;

    if (!tern_onnx_check_rank(b, c->in[1], "W", rank, rank))
        return failed(b);

    tern_value *x = tern_onnx_channels_last(b, c->in[0]);
    tern_value *weights = tern_onnx_channels_last(b, c->in[1]);
    const tern_conv_attrs attrs = tern_onnx_conv_attrs(c, x, weights, rank);
    tern_value *y = tern_emit(b, &tern_op_conv, &attrs, 3, (tern_value *[]){x, weights, c->in[2]});
    return tern_onnx_channels_first(b, y, rank);
}

/* [in, out / groups, kernel...] as [out, in / groups, kernel...]. */
static tern_value *swap_channels(tern_builder *b, tern_value *weights, int64_t groups)
{
    tern_type type = weights->type;

    if (groups == 1)
        return tern_emit_move_axis(b, weights, 0, 1);
    if (type.dims[0] % groups || type.dims[0] == 0)
        return tern_builder_fail(b, TERN_BAD_MODEL,
                                 "%" PRId64 " groups do not divide the weights %s", groups,
                                 tern_type_format(&type).text);

    const int64_t inputs = type.dims[0] / groups;
    const int64_t taps = tern_type_span(&type, 2, type.rank);
    weights = tern_emit_reshape(b, weights, DIMS(groups, inputs, type.dims[1], taps));
    type.dims[0] = groups * type.dims[1];
    type.dims[1] = inputs;
    return tern_emit_reshape(b, tern_emit_move_axis(b, weights, 1, 2), type.rank, type.dims);
}

/* Sets an axis's pads so that `length` entries grow to `wanted`. */
static void crop_to(tern_builder *b, tern_onnx_window *w, int axis, int64_t length, int32_t extra,
                    double wanted)
{
    const double full = (double)(length - 1) * w->window.stride[axis] +
                        (double)tern_onnx_window_extent(w, axis) + extra;

    if (fabs(full - wanted) > INT32_MAX) {
        tern_builder_fail(b, TERN_INVALID, "cannot crop a length of %.0f to %.0f", full, wanted);
        return;
    }

    const int32_t total = (int32_t)(full - wanted);
    const int32_t half = w->auto_pad == TERN_ONNX_PADS_SAME_UPPER ? total / 2 : total - total / 2;
    w->window.pad_before[axis] = total < 0 ? 0 : half;
    w->window.pad_after[axis] = total - w->window.pad_before[axis];
}

static void pad_transposed(const tern_onnx_call *c, tern_onnx_window *w, const int64_t *lengths)
{
    const bool same =
        w->auto_pad == TERN_ONNX_PADS_SAME_UPPER || w->auto_pad == TERN_ONNX_PADS_SAME_LOWER;
    int32_t extra[TERN_MAX_SPATIAL];
    int64_t shape[TERN_MAX_RANK];
    const int count = tern_onnx_ints(c, "output_shape", shape, TERN_MAX_RANK);

    tern_onnx_read_spatial(c, w, "output_padding", 0, extra);
    if (count && count < w->n_axes - w->first)
        tern_builder_fail(c->b, TERN_BAD_MODEL, "output_shape has only %d entries", count);
    for (int i = w->first; tern_builder_ok(c->b) && i < w->n_axes; i++) {
        /* Some files put the batch and the channels in front. */
        if (count)
            crop_to(c->b, w, i, lengths[i], extra[i], (double)shape[count - w->n_axes + i]);
        else if (same)
            crop_to(c->b, w, i, lengths[i], extra[i], (double)lengths[i] * w->window.stride[i]);
        w->window.pad_after[i] =
            (int32_t)tern_max((int64_t)w->window.pad_after[i] - extra[i], INT32_MIN);
    }
}

static tern_value *lower_conv_transpose(tern_builder *b, const tern_onnx_call *c)
{
    const int rank = c->in[0]->type.rank;
    const int32_t groups = tern_onnx_count(c, "group", 1);
    tern_value *x = tern_onnx_channels_last(b, c->in[0]);

    if (!tern_onnx_check_rank(b, c->in[1], "W", rank, rank))
        return failed(b);

    tern_value *weights = tern_onnx_channels_last(b, swap_channels(b, c->in[1], groups));
    tern_onnx_window w = tern_onnx_read_window(c, rank, weights->type.dims + 1, "kernel_shape");
    pad_transposed(c, &w, x->type.dims + 1);

    const tern_conv_attrs attrs = {.window = w.window, .groups = groups};
    tern_value *y =
        tern_emit(b, &tern_op_conv_transpose, &attrs, 3, (tern_value *[]){x, weights, c->in[2]});
    return tern_onnx_channels_first(b, y, rank);
}

/* Adds each block's entries back where a window over the image would have taken them from. */
static tern_value *lower_col2im(tern_builder *b, const tern_onnx_call *c)
{
    tern_value *x = c->in[0];
    int64_t dims[2 + TERN_MAX_SPATIAL] = {x->type.dims[0], -1};
    int64_t lengths[TERN_MAX_SPATIAL] = {1, 1, 1};
    int64_t block[TERN_MAX_SPATIAL] = {1, 1, 1};
    int64_t counts[TERN_MAX_SPATIAL];
    const int own = tern_builder_ints(b, c->in[1], dims + 2, TERN_MAX_SPATIAL);
    const int first = own == 1;

    if (own == 0 || tern_builder_ints(b, c->in[2], block + first, own) != own)
        return tern_builder_fail(b, TERN_INVALID, "image_shape and block_shape differ in length");

    const tern_onnx_window w = tern_onnx_read_window(c, 2 + own, block, "block_shape");
    tern_value *image = tern_emit_fill(b, TERN_BOOL, own, dims + 2, 0); /* Checks the lengths. */
    if (!tern_onnx_check_rank(b, x, "the input", 3, 3))
        return failed(b);
    for (int i = 0; i < w.n_axes; i++) {
        lengths[i] = i < first ? 1 : dims[2 + i - first];
        counts[i] = (lengths[i] + w.window.pad_before[i] + w.window.pad_after[i] -
                     tern_onnx_window_extent(&w, i)) /
                        w.window.stride[i] +
                    1;
    }

    const int64_t pixels = tern_type_count(&image->type);
    const tern_scatter_attrs attrs = {1, TERN_SCATTER_ADD};
    tern_value *positions = flatten(b, tern_onnx_window_positions(b, &w, lengths, counts));
    tern_value *rows = tern_emit_reshape(b, x, DIMS(-1, positions->type.dims[0]));
    tern_value *inputs[] = {
        tern_emit_fill(b, x->type.dtype, DIMS(rows->type.dims[0], pixels + 1), 0),
        tern_emit_broadcast(b, positions, 2, rows->type.dims),
        rows,
    };
    tern_value *sums = tern_emit(b, &tern_op_scatter_elements, &attrs, 3, inputs);
    return tern_emit_reshape(b, tern_emit_narrow(b, sums, 1, 0, pixels), 2 + own, dims);
}

const tern_onnx_op tern_onnx_conv_ops[] = {
    {"Col2Im", lower_col2im, 3, 3, 1},
    {"Conv", tern_onnx_conv, 2, 3, 1},
    {"ConvTranspose", lower_conv_transpose, 2, 3, 1},
    {0},
};
