/* Products and convolutions of 8-bit integers. */
#include "parsers/onnx/ops/quantize.h"
#include "parsers/onnx/ops/window.h"

/* A sum of this many products of 9-bit numbers is exact in float32. */
#define EXACT_FLOAT_TERMS 256

static tern_value *centre(tern_builder *b, tern_value *x, tern_value *zero_point, tern_dtype dtype)
{
    x = tern_emit_cast(b, x, dtype);
    return subtract(b, x, cast_like(b, zero_point, x));
}

/* A parameter of the left-hand matrix that has one entry per row, as a column. */
static tern_value *per_row(tern_builder *b, tern_value *parameter)
{
    return !is_single(parameter) && parameter->type.rank == 1 ? along_axis(b, parameter, 0, 2)
                                                              : parameter;
}

tern_value *tern_onnx_matmul_integer(tern_builder *b, tern_value *x, tern_value *y,
                                     tern_value *x_zero, tern_value *y_zero)
{
    if (x->type.rank >= 2 && y->type.rank >= 2 && (is_single(x_zero) || x_zero->type.rank == 1) &&
        (is_single(y_zero) || y_zero->type.rank == 1))
        return tern_emit(b, &tern_op_matmul_integer, NULL, 4,
                         (tern_value *[]){x, y, x_zero, y_zero});

    tern_value *left = centre(b, x, per_row(b, x_zero), TERN_INT32);
    return tern_emit_matmul(b, left, centre(b, y, y_zero, TERN_INT32));
}

tern_value *tern_onnx_real_product(tern_builder *b, tern_onnx_quantised x, tern_onnx_quantised y)
{
    tern_value *sums = tern_onnx_matmul_integer(b, x.x, y.x, x.zero_point, y.zero_point);
    tern_value *real = tern_emit_cast(b, sums, TERN_FLOAT32);
    tern_value *scale = multiply(b, widen(b, per_row(b, x.scale)), widen(b, y.scale));

    return cast_like(b, multiply(b, real, scale), y.scale);
}

static tern_value *lower_matmul_integer(tern_builder *b, const tern_onnx_call *c)
{
    return tern_onnx_matmul_integer(b, c->in[0], c->in[1], c->in[2], c->in[3]);
}

/* Scales int32 sums to the result's type, whose parameters are inputs 6 and 7. */
static tern_value *requantize(const tern_onnx_call *c, tern_value *sums, tern_value *x_scale,
                              tern_value *weight_scale)
{
    tern_builder *b = c->b;
    tern_value *scale = multiply(b, widen(b, x_scale), widen(b, weight_scale));

    scale = divide(b, scale, widen(b, c->in[6]));

    tern_value *steps =
        tern_emit_unary(b, TERN_UNARY_ROUND, multiply(b, cast_like(b, sums, scale), scale));
    return cast_like(b, add(b, steps, cast_like(b, c->in[7], steps)), c->in[7]);
}

static tern_value *lower_qlinear_matmul(tern_builder *b, const tern_onnx_call *c)
{
    const int rank = c->in[3]->type.rank;
    tern_matmul_attrs attrs = {0};

    if (c->in[0]->type.rank >= 2 && rank >= 2 && is_single(c->in[1]) && is_single(c->in[2]) &&
        tern_onnx_requant(b, c->in[6], c->in[7], TERN_UINT8, &attrs.result)) {
        tern_value *x = tern_onnx_tag(b, tern_onnx_quantised_input(c, 0, 0));
        tern_value *y = tern_onnx_tag(b, tern_onnx_quantised_input(c, 3, rank - 1));

        if (x && y)
            return tern_emit_retag(
                b, tern_emit(b, &tern_op_matmul, &attrs, 2, (tern_value *[]){x, y}), NULL);
    }

    tern_value *sums = tern_onnx_matmul_integer(b, c->in[0], c->in[3], c->in[2], c->in[5]);
    return requantize(c, sums, per_row(b, c->in[1]), c->in[4]);
}

/* A convolution of one group as a product of its windows, for which there are integer kernels. */
static tern_value *multiply_windows(const tern_onnx_call *c, tern_onnx_quantised x,
                                    tern_onnx_quantised weights, const tern_conv_attrs *attrs)
{
    tern_builder *b = c->b;
    const int last = x.x->type.rank - 1;
    tern_onnx_window w = {.n_axes = last - 1, .window = attrs->window};
    tern_type type = x.x->type;
    const int64_t pixels = tern_type_span(&type, 1, last);
    tern_value *rows = tern_emit_reshape(b, x.x, DIMS(type.dims[0], pixels, type.dims[last]));
    bool pointwise = true;

    for (int i = 0; i < w.n_axes; i++) {
        w.size[i] = (int32_t)weights.x->type.dims[1 + i];

        const int64_t pads = (int64_t)w.window.pad_before[i] + w.window.pad_after[i];
        const int64_t slack = type.dims[1 + i] + pads - tern_onnx_window_extent(&w, i);
        if (slack < 0)
            return tern_builder_fail(b, TERN_INVALID, "the kernel is larger than the image %s",
                                     tern_type_format(&c->in[0]->type).text);
        type.dims[1 + i] = slack / w.window.stride[i] + 1;
        pointwise = pointwise && w.size[i] == 1 && w.window.stride[i] == 1 && pads == 0;
    }
    if (!pointwise) {
        const tern_pad_attrs spare = {.after = {0, 1}};
        tern_value *positions =
            tern_onnx_window_positions(b, &w, x.x->type.dims + 1, type.dims + 1);

        rows = tern_emit(b, &tern_op_pad, &spare, 2, (tern_value *[]){rows, x.zero_point});
        rows = tern_emit_gather(b, rows, tern_emit_move_axis(b, positions, 0, 1), 1);
    }

    const int64_t depth = tern_type_span(&weights.x->type, 1, last + 1);
    type.dims[last] = weights.x->type.dims[0];
    tern_value *columns =
        tern_emit_move_axis(b, tern_emit_reshape(b, weights.x, DIMS(type.dims[last], depth)), 0, 1);
    tern_value *sums = tern_onnx_matmul_integer(b, tern_emit_reshape(b, rows, DIMS(-1, depth)),
                                                columns, x.zero_point, weights.zero_point);
    return tern_emit_reshape(b, sums, type.rank, type.dims);
}

/* Channels-last, to int32. Only the zero points of x and the weights are read. */
static tern_value *conv_integer(const tern_onnx_call *c, tern_onnx_quantised x,
                                tern_onnx_quantised weights, const tern_conv_attrs *attrs)
{
    tern_builder *b = c->b;
    const int rank = weights.x->type.rank;

    if (!tern_builder_ok(b))
        return failed(b);
    if (attrs->groups == 1)
        return multiply_windows(c, x, weights, attrs);

    const bool exact = tern_type_span(&weights.x->type, 1, rank) <= EXACT_FLOAT_TERMS;
    const tern_dtype dtype = exact ? TERN_FLOAT32 : TERN_INT32;
    tern_value *inputs[] = {
        centre(b, x.x, x.zero_point, dtype),
        centre(b, weights.x, along_axis(b, weights.zero_point, 0, rank), dtype),
    };
    return tern_emit_cast(b, tern_emit(b, &tern_op_conv, attrs, 2, inputs), TERN_INT32);
}

static tern_value *lower_conv_integer(tern_builder *b, const tern_onnx_call *c)
{
    const int rank = c->in[0]->type.rank;

    if (!tern_onnx_check_rank(b, c->in[1], "w", rank, rank))
        return failed(b);

    const tern_onnx_quantised x = {tern_onnx_channels_last(b, c->in[0]), NULL, c->in[2], 0};
    const tern_onnx_quantised weights = {tern_onnx_channels_last(b, c->in[1]), NULL, c->in[3], 0};
    const tern_conv_attrs attrs = tern_onnx_conv_attrs(c, x.x, weights.x, rank);
    return tern_onnx_channels_first(b, conv_integer(c, x, weights, &attrs), rank);
}

static tern_value *qlinear_conv(const tern_onnx_call *c, tern_onnx_quantised x,
                                tern_onnx_quantised weights, int rank)
{
    tern_builder *b = c->b;
    const tern_conv_attrs plain = tern_onnx_conv_attrs(c, x.x, weights.x, rank);
    tern_conv_attrs attrs = plain;

    if (tern_onnx_requant(b, c->in[6], c->in[7], TERN_UINT8, &attrs.result)) {
        tern_value *inputs[] = {tern_onnx_tag(b, x), tern_onnx_tag(b, weights), c->in[8]};

        if (inputs[0] && inputs[1])
            return tern_emit_retag(b, tern_emit(b, &tern_op_conv, &attrs, 3, inputs), NULL);
    }
    return requantize(c, add(b, conv_integer(c, x, weights, &plain), c->in[8]), x.scale,
                      weights.scale);
}

static tern_value *lower_qlinear_conv(tern_builder *b, const tern_onnx_call *c)
{
    const int rank = c->in[0]->type.rank;
    tern_onnx_quantised x = tern_onnx_quantised_input(c, 0, 0);
    tern_onnx_quantised weights = tern_onnx_quantised_input(c, 3, 0);

    if (!tern_onnx_check_rank(b, weights.x, "w", rank, rank))
        return failed(b);
    x.x = tern_onnx_channels_last(b, x.x);
    weights.x = tern_onnx_channels_last(b, weights.x);
    return tern_onnx_channels_first(b, qlinear_conv(c, x, weights, rank), rank);
}

const tern_onnx_op tern_onnx_qlinear_ops[] = {
    {"ConvInteger", lower_conv_integer, 2, 4, 1},
    {"MatMulInteger", lower_matmul_integer, 2, 4, 1},
    {"QLinearConv", lower_qlinear_conv, 8, 9, 1},
    {"QLinearMatMul", lower_qlinear_matmul, 8, 8, 1},
    {0},
};
