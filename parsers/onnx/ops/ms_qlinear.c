/* What ONNX Runtime's static quantiser writes. Most are a float operator between Dequantize and
 * Quantize, which the passes fuse as they do in any QDQ model. */
#include "parsers/onnx/ops/quantize.h"
#include "parsers/onnx/ops/window.h"

static tern_value *real_input(const tern_onnx_call *c, int first)
{
    return tern_onnx_dequantize(c->b, tern_onnx_quantised_input(c, first, 0));
}

/* Quantises y with the parameters from input `first` on; by default to the type of `model`. */
static tern_value *quantised_result(const tern_onnx_call *c, tern_value *y, int first,
                                    const tern_value *model)
{
    if (!c->in[first] || !model)
        return tern_builder_fail(c->b, TERN_BAD_MODEL, "the result's scale, input %d, is missing",
                                 first);
    return tern_onnx_quantize(c->b, (tern_onnx_quantised){y, c->in[first], c->in[first + 1], 0},
                              model->type.dtype);
}

static tern_value *lower_binary(tern_builder *b, const tern_onnx_call *c)
{
    tern_binary_attrs attrs = {.kind = (tern_binary_kind)c->variant};
    tern_value *x = tern_onnx_tag(b, tern_onnx_quantised_input(c, 0, 0));
    tern_value *y = tern_onnx_tag(b, tern_onnx_quantised_input(c, 3, 0));

    if (x && y && c->in[6] &&
        tern_onnx_requant(b, c->in[6], c->in[7], x->type.dtype, &attrs.result))
        return tern_emit_retag(b, tern_emit(b, &tern_op_binary, &attrs, 2, (tern_value *[]){x, y}),
                               NULL);
    x = real_input(c, 0);
    return quantised_result(c, tern_emit_binary(b, attrs.kind, x, real_input(c, 3)), 6, c->in[0]);
}

static tern_value *lower_unary(tern_builder *b, const tern_onnx_call *c)
{
    tern_unary function = {.kind = (tern_unary_kind)c->variant};

    if (function.kind == TERN_UNARY_LEAKY_RELU)
        function.alpha = tern_onnx_float(c, "alpha", 0.01f);
    return quantised_result(c, tern_emit_activation(b, function, real_input(c, 0)), 3, c->in[0]);
}

static tern_value *lower_softmax(tern_builder *b, const tern_onnx_call *c)
{
    (void)b;
    const int opset = tern_onnx_count(c, "opset", 13);

    return quantised_result(c, tern_onnx_softmax(c, real_input(c, 0), opset, false), 3, c->in[0]);
}

static tern_value *lower_average_pool(tern_builder *b, const tern_onnx_call *c)
{
    const int rank = c->in[0]->type.rank;
    tern_value *x = real_input(c, 0);

    if (!tern_onnx_check_rank(b, x, "X", 3, 2 + TERN_MAX_SPATIAL))
        return failed(b);

    const int channels = tern_onnx_flag(c, "channels_last", false) ? rank - 1 : 1;
    x = tern_onnx_channels_last(b, tern_emit_move_axis(b, x, channels, 1));
    x = tern_onnx_channels_first(b, tern_onnx_average_pool(c, x, rank), rank);
    return quantised_result(c, tern_emit_move_axis(b, x, 1, channels), 3, c->in[0]);
}

static tern_value *lower_global_average_pool(tern_builder *b, const tern_onnx_call *c)
{
    const int rank = c->in[0]->type.rank;
    const uint32_t axes = tern_onnx_flag(c, "channels_last", false) ? axes_between(1, rank - 1)
                                                                    : axes_between(2, rank);

    return quantised_result(c, tern_emit_reduce(b, TERN_REDUCE_MEAN, real_input(c, 0), axes), 3,
                            c->in[0]);
}

static tern_value *lower_concat(tern_builder *b, const tern_onnx_call *c)
{
    const int count = (c->n_inputs - 2) / 3;
    tern_value **parts = tern_builder_alloc(b, (size_t)count, sizeof *parts);

    if ((c->n_inputs - 2) % 3)
        tern_builder_fail(b, TERN_BAD_MODEL, "needs a scale and a zero point for each tensor");
    if (!tern_builder_ok(b))
        return failed(b);
    for (int i = 0; i < count; i++)
        parts[i] = quantised_result(c, real_input(c, 2 + 3 * i), 0, c->in[2]);
    return tern_emit_concat(b, count, parts, tern_onnx_axis(c, "axis", 1, parts[0]->type.rank));
}

static tern_value *lower_where(tern_builder *b, const tern_onnx_call *c)
{
    tern_value *x = real_input(c, 1);

    return quantised_result(c, tern_emit_select(b, c->in[0], x, real_input(c, 4)), 7, c->in[1]);
}

static tern_value *lower_gemm(tern_builder *b, const tern_onnx_call *c)
{
    const float alpha = tern_onnx_float(c, "alpha", 1);
    tern_matmul_attrs attrs = {
        .transpose_a = tern_onnx_flag(c, "transA", false),
        .transpose_b = tern_onnx_flag(c, "transB", false),
    };
    const tern_onnx_quantised x = tern_onnx_quantised_input(c, 0, 0);
    const tern_onnx_quantised y = tern_onnx_quantised_input(c, 3, !attrs.transpose_b);
    tern_value *bias = c->in[6];

    if (!tern_onnx_check_rank(b, x.x, "A", 2, 2) || !tern_onnx_check_rank(b, y.x, "B", 2, 2))
        return failed(b);
    if (c->in[7] && alpha == 1 &&
        (!bias || (bias->type.rank == 1 && bias->type.dims[0] == y.x->type.dims[y.axis])) &&
        tern_onnx_requant(b, c->in[7], c->in[8], x.x->type.dtype, &attrs.result)) {
        tern_value *inputs[] = {tern_onnx_tag(b, x), tern_onnx_tag(b, y), bias};

        if (inputs[0] && inputs[1])
            return tern_emit_retag(b, tern_emit(b, &tern_op_matmul, &attrs, 3, inputs), NULL);
    }

    tern_value *left = tern_emit_move_axis(b, x.x, attrs.transpose_a, 0);
    tern_value *right = tern_emit_move_axis(b, y.x, attrs.transpose_b, 0);
    tern_value *sums =
        add(b, tern_onnx_matmul_integer(b, left, right, x.zero_point, y.zero_point), bias);
    tern_value *scale = times(b, multiply(b, x.scale, y.scale), alpha);
    tern_value *real = multiply(b, cast_like(b, sums, scale), scale);
    return c->in[7] ? quantised_result(c, real, 7, x.x) : real;
}

const tern_onnx_op tern_onnx_ms_qlinear_ops[] = {
    {"QGemm", lower_gemm, 2, 9, 1},
    {"QLinearAdd", lower_binary, 2, 8, 1, TERN_BINARY_ADD},
    {"QLinearAveragePool", lower_average_pool, 2, 5, 1},
    {"QLinearConcat", lower_concat, 5, TERN_ONNX_MANY, 1},
    {"QLinearGlobalAveragePool", lower_global_average_pool, 2, 5, 1},
    {"QLinearLeakyRelu", lower_unary, 2, 5, 1, TERN_UNARY_LEAKY_RELU},
    {"QLinearMul", lower_binary, 2, 8, 1, TERN_BINARY_MUL},
    {"QLinearSigmoid", lower_unary, 2, 5, 1, TERN_UNARY_SIGMOID},
    {"QLinearSoftmax", lower_softmax, 2, 5, 1},
    {"QLinearWhere", lower_where, 3, 9, 1},
    {0},
};
