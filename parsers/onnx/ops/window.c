#include "parsers/onnx/ops/window.h"

tern_value *tern_onnx_channels_last(tern_builder *b, tern_value *x)
{
    const int rank = x->type.rank;

    if (!tern_onnx_check_rank(b, x, "an image or a kernel", 3, 2 + TERN_MAX_SPATIAL))
        return failed(b);
    if (rank == 3)
        x = tern_emit_unsqueeze(b, x, 1u << 2);
    return tern_emit_move_axis(b, x, 1, x->type.rank - 1);
}

tern_value *tern_onnx_channels_first(tern_builder *b, tern_value *x, int rank)
{
    x = tern_emit_move_axis(b, x, x->type.rank - 1, 1);
    return rank == 3 ? tern_emit_squeeze(b, x, 1u << 2) : x;
}

static int32_t check_entry(tern_builder *b, const char *name, int64_t number, int32_t least)
{
    if (number >= least && number <= INT32_MAX)
        return (int32_t)number;
    tern_builder_fail(b, TERN_BAD_MODEL, "%s has %" PRId64 ", and must be from %d to %d", name,
                      number, least, INT32_MAX);
    return least;
}

/* Reads `sides` numbers per spatial axis of the file, or none. */
static void read_entries(const tern_onnx_call *c, const tern_onnx_window *w, const char *name,
                         int32_t least, int sides, int32_t *const *out)
{
    const int own = w->n_axes - w->first;
    int64_t entries[2 * TERN_MAX_RANK];
    int count = tern_onnx_ints(c, name, entries, 2 * TERN_MAX_RANK);

    if (count && count != sides * own) {
        tern_builder_fail(c->b, TERN_INVALID, "%s has %d entries, and the input needs %d", name,
                          count, sides * own);
        count = 0;
    }
    for (int side = 0; side < sides; side++) {
        for (int i = 0; i < w->n_axes; i++)
            out[side][i] = count && i >= w->first
                               ? check_entry(c->b, name, entries[side * own + i - w->first], least)
                               : least;
    }
}

void tern_onnx_read_spatial(const tern_onnx_call *c, const tern_onnx_window *w, const char *name,
                            int32_t least, int32_t *out)
{
    read_entries(c, w, name, least, 1, &out);
}

tern_onnx_window tern_onnx_read_window(const tern_onnx_call *c, int rank, const int64_t *kernel,
                                       const char *size_name)
{
    tern_onnx_window w = {
        .n_axes = rank == 5 ? 3 : 2,
        .first = rank == 3,
        .auto_pad = (tern_onnx_auto_pad)tern_onnx_choice(c, "auto_pad",
                                                         "NOTSET SAME_UPPER SAME_LOWER VALID"),
    };

    if (!kernel && !tern_onnx_attribute_of(c, size_name))
        tern_builder_fail(c->b, TERN_BAD_MODEL, "attribute '%s' is missing", size_name);
    tern_onnx_read_spatial(c, &w, size_name, 1, w.size);
    for (int i = 0; kernel && i < w.n_axes; i++) {
        if (tern_onnx_attribute_of(c, size_name) && w.size[i] != kernel[i])
            tern_builder_fail(c->b, TERN_BAD_MODEL, "%s has %d where the weights have %" PRId64,
                              size_name, w.size[i], kernel[i]);
        w.size[i] = check_entry(c->b, "the kernel", kernel[i], 1);
    }
    tern_onnx_read_spatial(c, &w, "strides", 1, w.window.stride);
    tern_onnx_read_spatial(c, &w, "dilations", 1, w.window.dilation);
    if (w.auto_pad == TERN_ONNX_PADS_GIVEN)
        read_entries(c, &w, "pads", 0, 2, (int32_t *[]){w.window.pad_before, w.window.pad_after});
    return w;
}

void tern_onnx_auto_pad_window(tern_builder *b, tern_onnx_window *w, const int64_t *lengths)
{
    if (w->auto_pad == TERN_ONNX_PADS_GIVEN || w->auto_pad == TERN_ONNX_PADS_VALID)
        return;
    for (int i = 0; i < w->n_axes; i++)
        tern_window_pad_same(b, &w->window, i, lengths[i], w->size[i],
                             w->auto_pad == TERN_ONNX_PADS_SAME_LOWER);
}

int64_t tern_onnx_window_extent(const tern_onnx_window *w, int axis)
{
    return (int64_t)(w->size[axis] - 1) * w->window.dilation[axis] + 1;
}

tern_value *tern_onnx_window_positions(tern_builder *b, const tern_onnx_window *w,
                                       const int64_t *lengths, const int64_t *counts)
{
    /* Built as [taps along each axis..., windows along each axis...]. */
    const int rank = 2 * w->n_axes;
    tern_value *flat = tern_emit_scalar(b, TERN_INT64, 0);
    tern_value *inside = tern_emit_scalar(b, TERN_BOOL, 1);
    double pixels = 1;

    for (int i = 0; i < w->n_axes; i++) {
        tern_value *taps =
            times(b, tern_emit_iota(b, TERN_INT64, w->size[i]), w->window.dilation[i]);
        tern_value *starts =
            times(b, tern_emit_iota(b, TERN_INT64, counts[i]), w->window.stride[i]);
        tern_value *at = add(b, along_axis(b, plus(b, taps, -w->window.pad_before[i]), i, rank),
                             along_axis(b, starts, w->n_axes + i, rank));

        inside = tern_emit_binary(b, TERN_BINARY_AND, inside,
                                  tern_emit_binary_scalar(b, TERN_BINARY_GREATER_EQUAL, at, 0));
        inside =
            tern_emit_binary(b, TERN_BINARY_AND, inside,
                             tern_emit_binary_scalar(b, TERN_BINARY_LESS, at, (double)lengths[i]));
        flat = add(b, times(b, flat, (double)lengths[i]), at);
        pixels *= (double)lengths[i];
    }
    flat = tern_emit_select(b, inside, flat, scalar_like(b, flat, pixels));
    return tern_emit_reshape(b, flat,
                             DIMS(tern_type_span(&flat->type, 0, w->n_axes),
                                  tern_type_span(&flat->type, w->n_axes, flat->type.rank)));
}
