/* Sampling images at places that are data. */
#include "runtime/ops/sample.h"

#include "parsers/onnx/ops/window.h"

static tern_value *as_float32(tern_builder *b, tern_value *x)
{
    return tern_emit_cast(b, x, TERN_FLOAT32);
}

static tern_value *lower_grid_sample(tern_builder *b, const tern_onnx_call *c)
{
    /* Opset 20 renamed the modes. */
    static const tern_resize_mode modes[] = {TERN_RESIZE_LINEAR, TERN_RESIZE_NEAREST,
                                             TERN_RESIZE_CUBIC, TERN_RESIZE_LINEAR,
                                             TERN_RESIZE_CUBIC};
    const int rank = c->in[0]->type.rank;
    const tern_sample_attrs attrs = {
        .mode = modes[tern_onnx_choice(c, "mode", "linear nearest cubic bilinear bicubic")],
        .outside =
            (tern_outside_rule)tern_onnx_choice(c, "padding_mode", "zeros border reflection"),
        .units = tern_onnx_flag(c, "align_corners", false) ? TERN_UNITS_CENTRES : TERN_UNITS_EDGES,
    };

    if (!tern_onnx_check_rank(b, c->in[0], "X", 3, 2 + TERN_MAX_SPATIAL) ||
        !tern_onnx_check_rank(b, c->in[1], "the grid", rank, rank))
        return failed(b);

    tern_value *inputs[] = {tern_emit_move_axis(b, as_float32(b, c->in[0]), 1, rank - 1),
                            as_float32(b, c->in[1])};
    tern_value *y = tern_emit(b, &tern_op_sample, &attrs, 2, inputs);
    return cast_like(b, tern_emit_move_axis(b, y, rank - 1, 1), c->in[0]);
}

/* The centres of `length` pixels, from about -1 to 1. */
static tern_value *centres(tern_builder *b, int64_t length, bool align_corners)
{
    const double span = (double)length - align_corners;
    const double step = span > 0 ? 2 / span : 0;

    return plus(b, times(b, tern_emit_iota(b, TERN_FLOAT64, length), step),
                align_corners ? -1 : step / 2 - 1);
}

static tern_value *lower_affine_grid(tern_builder *b, const tern_onnx_call *c)
{
    const bool align_corners = tern_onnx_flag(c, "align_corners", false);
    int64_t size[2 + TERN_MAX_SPATIAL];
    const int n_axes = tern_builder_ints(b, c->in[1], size, 2 + TERN_MAX_SPATIAL) - 2;
    int64_t dims[TERN_MAX_RANK] = {0};
    tern_value *columns[TERN_MAX_SPATIAL + 1];

    if (n_axes < 2)
        return tern_builder_fail(b, TERN_INVALID, "size must have 4 or 5 entries");
    for (int i = 0; i < n_axes; i++)
        dims[1 + i] = size[2 + i];
    dims[1 + n_axes] = 1;

    /* One row per pixel: x, y, z if there is one, and 1. */
    for (int i = 0; i < n_axes; i++) {
        tern_value *line = along_axis(b, centres(b, dims[1 + i], align_corners), i, n_axes + 1);

        columns[n_axes - 1 - i] = tern_emit_broadcast(b, line, n_axes + 1, dims + 1);
    }
    columns[n_axes] = tern_emit_fill(b, TERN_FLOAT64, n_axes + 1, dims + 1, 1);

    tern_value *points = cast_like(b, tern_emit_concat(b, n_axes + 1, columns, n_axes), c->in[0]);
    tern_value *inputs[] = {tern_emit_reshape(b, points, DIMS(-1, n_axes + 1)), c->in[0]};
    dims[0] = size[0];
    dims[1 + n_axes] = n_axes;
    return tern_emit_reshape(
        b, tern_emit(b, &tern_op_matmul, &(tern_matmul_attrs){.transpose_b = true}, 2, inputs),
        n_axes + 2, dims);
}

static tern_value *lower_roi_align(tern_builder *b, const tern_onnx_call *c)
{
    const bool shifted = c->opset >= 16 && !tern_onnx_choice(c, "coordinate_transformation_mode",
                                                             "half_pixel output_half_pixel");
    const tern_roi_align_attrs attrs = {
        .height = tern_onnx_count(c, "output_height", 1),
        .width = tern_onnx_count(c, "output_width", 1),
        .samples = (int32_t)tern_clamp(tern_onnx_int(c, "sampling_ratio", 0), 0, INT32_MAX),
        .half_pixel = shifted,
        .largest = tern_onnx_choice(c, "mode", "avg max"),
        .scale = tern_onnx_float(c, "spatial_scale", 1),
    };

    if (!tern_onnx_check_rank(b, c->in[0], "X", 4, 4))
        return failed(b);

    tern_value *inputs[] = {
        tern_onnx_channels_last(b, as_float32(b, c->in[0])),
        as_float32(b, c->in[1]),
        tern_emit_cast(b, c->in[2], TERN_INT64),
    };
    tern_value *y = tern_emit(b, &tern_op_roi_align, &attrs, 3, inputs);
    return cast_like(b, tern_onnx_channels_first(b, y, 4), c->in[0]);
}

/* [images, rows, columns, taps, x and y]: where a deformed kernel reads. */
static tern_value *deformed_points(tern_builder *b, const tern_onnx_window *w, tern_value *offsets,
                                   int64_t images)
{
    const int64_t *counts = offsets->type.dims + 2;
    tern_value *split = tern_emit_reshape(
        b, offsets, DIMS(images, w->size[0], w->size[1], 2, counts[0], counts[1]));
    tern_value *moved = tern_emit_transpose(b, split, PERM(0, 4, 5, 1, 2, 3));
    tern_value *coordinates[2];

    for (int i = 0; i < 2; i++) {
        tern_value *taps =
            times(b, tern_emit_iota(b, TERN_FLOAT32, w->size[i]), w->window.dilation[i]);
        tern_value *starts =
            times(b, tern_emit_iota(b, TERN_FLOAT32, counts[i]), w->window.stride[i]);
        tern_value *plain =
            add(b, along_axis(b, plus(b, starts, -w->window.pad_before[i]), 1 + i, 6),
                along_axis(b, taps, 3 + i, 6));

        coordinates[1 - i] = add(b, tern_emit_narrow(b, moved, 5, i, 1), plain);
    }
    return tern_emit_reshape(b, tern_emit_concat(b, 2, coordinates, 5),
                             DIMS(images, counts[0] * counts[1], -1, 2));
}

/* Samples every window into a row of taps, over which the weights are then an ordinary kernel. */
static tern_value *lower_deform_conv(tern_builder *b, const tern_onnx_call *c)
{
    const int64_t *dims = c->in[0]->type.dims;
    const int64_t *counts = c->in[2]->type.dims + 2;
    const int64_t groups = tern_onnx_count(c, "offset_group", 1);

    if (!tern_onnx_check_rank(b, c->in[0], "X", 4, 4) ||
        !tern_onnx_check_rank(b, c->in[1], "W", 4, 4) ||
        !tern_onnx_check_rank(b, c->in[2], "offset", 4, 4))
        return failed(b);
    if (dims[1] == 0 || dims[1] % groups)
        return tern_builder_fail(b, TERN_INVALID,
                                 "offset_group does not divide %" PRId64 " channels", dims[1]);

    const tern_onnx_window w = tern_onnx_read_window(c, 4, c->in[1]->type.dims + 2, "kernel_shape");
    const int64_t images = dims[0] * groups;
    const int64_t windows = counts[0] * counts[1];
    const int64_t taps = (int64_t)w.size[0] * w.size[1];
    const tern_sample_attrs linear = {TERN_RESIZE_LINEAR, TERN_OUTSIDE_ZERO, TERN_UNITS_PIXELS};
    tern_value *x = tern_emit_reshape(b, as_float32(b, c->in[0]),
                                      DIMS(images, dims[1] / groups, dims[2], dims[3]));
    tern_value *inputs[] = {tern_onnx_channels_last(b, x),
                            deformed_points(b, &w, as_float32(b, c->in[2]), images)};
    tern_value *rows = cast_like(b, tern_emit(b, &tern_op_sample, &linear, 2, inputs), c->in[0]);

    if (c->in[4])
        rows =
            multiply(b, rows,
                     tern_emit_move_axis(
                         b, tern_emit_reshape(b, c->in[4], DIMS(images, taps, windows, 1)), 1, 2));
    rows = tern_emit_reshape(b, rows, DIMS(dims[0], groups, windows, taps, dims[1] / groups));
    rows = tern_emit_reshape(b, tern_emit_move_axis(b, rows, 1, 3),
                             DIMS(dims[0], windows, taps, dims[1]));

    const int64_t channels = c->in[1]->type.dims[0];
    const tern_conv_attrs attrs = {.window = {{1, 1}, {1, 1}},
                                   .groups = tern_onnx_count(c, "group", 1)};
    tern_value *weights =
        tern_emit_reshape(b, tern_onnx_channels_last(b, c->in[1]), DIMS(channels, 1, taps, -1));
    tern_value *y =
        tern_emit(b, &tern_op_conv, &attrs, 3, (tern_value *[]){rows, weights, c->in[3]});
    return tern_onnx_channels_first(
        b, tern_emit_reshape(b, y, DIMS(dims[0], counts[0], counts[1], channels)), 4);
}

const tern_onnx_op tern_onnx_sample_ops[] = {
    {"AffineGrid", lower_affine_grid, 2, 2, 1},
    {"DeformConv", lower_deform_conv, 3, 5, 1},
    {"GridSample", lower_grid_sample, 2, 2, 1},
    {"RoiAlign", lower_roi_align, 3, 3, 1},
    {0},
};
