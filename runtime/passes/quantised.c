/* ONNX's QDQ form writes each quantised operator as dequantize -> float operator -> quantize. These
 * rules keep the numbers as integers instead, which gives the nodes that TFLite models have. */
#include <math.h>

#include "runtime/passes/rewrite.h"

enum {
    DEEPEST_RECIPE = 8
};

static bool is_8_bit(const tern_value *value)
{
    return value->type.dtype == TERN_INT8 || value->type.dtype == TERN_UINT8;
}

/* The 8-bit tensor that `value` is the dequantised form of, at run time. */
static tern_value *source_of(const tern_value *value)
{
    const tern_node *node = tern_value_made_by(value, &tern_op_dequantize);

    return node && is_8_bit(node->inputs[0]) ? node->inputs[0] : NULL;
}

/* The same for any value. A constant may have been reordered since, which is then done to the
 * integers instead. */
static tern_value *integers_of(tern_builder *b, const tern_value *value, int depth)
{
    const tern_node *node = value->producer;

    if (!value->is_constant || !node || depth > DEEPEST_RECIPE)
        return source_of(value);
    if (node->op == &tern_op_dequantize)
        return is_8_bit(node->inputs[0]) ? node->inputs[0] : NULL;
    if (node->op != &tern_op_transpose && node->op != &tern_op_reshape)
        return NULL;

    tern_value *integers = integers_of(b, node->inputs[0], depth + 1);
    return integers ? tern_emit_like(b, node, NULL, &integers) : NULL;
}

/* Whether the node gives the same on quantised numbers as on their real values. */
static bool commutes_with_dequantize(const tern_node *node)
{
    const tern_op *op = node->op;

    if (op == &tern_op_pool) {
        const tern_pool_attrs *attrs = node->attrs;

        return attrs->kind == TERN_POOL_MAX && attrs->activation.kind == TERN_UNARY_IDENTITY;
    }
    if (op == &tern_op_resize) {
        const tern_resize_attrs *attrs = node->attrs;

        return attrs->mode == TERN_RESIZE_NEAREST && !attrs->extrapolate;
    }
    if (op == &tern_op_pad) {
        double fill = 0;

        return !tern_node_input(node, 1) ||
               (tern_value_scalar(node->inputs[1], &fill) && fill == 0);
    }
    return op == &tern_op_transpose || op == &tern_op_reshape || op == &tern_op_slice;
}

static tern_value *sink_dequantize(tern_builder *b, const tern_node *node)
{
    tern_value *source = source_of(tern_node_input(node, 0));

    if (!source || !commutes_with_dequantize(node))
        return NULL;
    return tern_emit_dequantize(b, tern_emit(b, node->op, node->attrs, 1, &source));
}

/* A float bias in units of the products. */
static tern_value *emit_integer_bias(tern_builder *b, tern_value *bias, const tern_value *x,
                                     const tern_value *weights)
{
    const tern_quant *quant = &weights->type.quant;
    const tern_type type = {TERN_FLOAT32, .rank = 1,
                            .dims = {quant->channels ? quant->channels : 1}};
    tern_value *unit =
        tern_emit_constant(b, &type, quant->channels ? quant->scales : &quant->scale);

    unit = tern_emit_binary_scalar(b, TERN_BINARY_MUL, unit, x->type.quant.scale);
    bias = tern_emit_unary(b, TERN_UNARY_ROUND, tern_emit_binary(b, TERN_BINARY_DIV, bias, unit));
    return tern_emit_cast(b, bias, TERN_INT32);
}

/* Whether rounding the bias to the products' unit loses next to nothing: it was quantised that way
 * already, or the unit is far finer than the result's. */
static bool bias_fits(tern_builder *b, tern_value *bias, const tern_value *x,
                      const tern_value *weights, float result_scale)
{
    const float *numbers = bias->is_constant ? tern_builder_data(b, bias) : NULL;
    const tern_quant *quant = &weights->type.quant;

    if (!numbers || (quant->channels && quant->channels != tern_type_count(&bias->type)))
        return false;
    for (int64_t i = 0; i < tern_type_count(&bias->type); i++) {
        const double unit = (double)x->type.quant.scale * tern_quant_scale(quant, i);
        const double steps = numbers[i] / unit;

        if (!(fabs(steps) < 0x1p30) || fabs(steps - rint(steps)) * unit > 0.05 * result_scale)
            return false;
    }
    return true;
}

static tern_value *quantise_product(tern_builder *b, const tern_node *node, tern_requant result)
{
    tern_value *inputs[3] = {source_of(node->inputs[0]), NULL, tern_node_input(node, 2)};

    if (!inputs[0] || tern_node_input(node, 3))
        return NULL;
    inputs[1] = integers_of(b, node->inputs[1], 0);
    if (!inputs[1] || (inputs[2] && !bias_fits(b, inputs[2], inputs[0], inputs[1], result.scale)))
        return NULL;
    if (inputs[2])
        inputs[2] = emit_integer_bias(b, inputs[2], inputs[0], inputs[1]);
    if (node->op == &tern_op_matmul) {
        tern_matmul_attrs attrs = *(const tern_matmul_attrs *)node->attrs;

        attrs.result = result;
        return tern_emit(b, node->op, &attrs, 3, inputs);
    }

    tern_conv_attrs attrs = *(const tern_conv_attrs *)node->attrs;
    attrs.result = result;
    return tern_emit(b, node->op, &attrs, 3, inputs);
}

static tern_value *quantise_binary(tern_builder *b, const tern_node *node, tern_requant result)
{
    tern_binary_attrs attrs = *(const tern_binary_attrs *)node->attrs;
    tern_value *inputs[] = {integers_of(b, node->inputs[0], 0), integers_of(b, node->inputs[1], 0)};

    attrs.result = result;
    return attrs.kind <= TERN_BINARY_MUL && inputs[0] && inputs[1]
               ? tern_emit_like(b, node, &attrs, inputs)
               : NULL;
}

static tern_value *quantise_mean(tern_builder *b, const tern_node *node, tern_requant result)
{
    tern_reduce_attrs attrs = *(const tern_reduce_attrs *)node->attrs;
    tern_value *source = source_of(node->inputs[0]);

    attrs.result = result;
    return attrs.kind == TERN_REDUCE_MEAN && source ? tern_emit_like(b, node, &attrs, &source)
                                                    : NULL;
}

static bool is_quantised_as(const tern_value *value, tern_requant result)
{
    return value && value->type.dtype == result.dtype && value->type.quant.scale == result.scale &&
           value->type.quant.zero_point == result.zero_point;
}

/* An average that keeps its input's quantisation. */
static tern_value *quantise_pool(tern_builder *b, const tern_node *node, tern_requant result)
{
    tern_pool_attrs attrs = *(const tern_pool_attrs *)node->attrs;
    tern_value *source = source_of(node->inputs[0]);

    attrs.rounding = result.rounding;
    return is_quantised_as(source, result) ? tern_emit_like(b, node, &attrs, &source) : NULL;
}

/* The same for a linear interpolation. */
static tern_value *quantise_resize(tern_builder *b, const tern_node *node, tern_requant result)
{
    const tern_resize_attrs *attrs = node->attrs;
    tern_value *source = source_of(node->inputs[0]);

    return attrs->mode == TERN_RESIZE_LINEAR && !attrs->extrapolate &&
                   is_quantised_as(source, result)
               ? tern_emit_like(b, node, NULL, &source)
               : NULL;
}

static tern_value *emit_quantised(tern_builder *b, tern_value *x, tern_requant result, int depth);

/* Quantising commutes with moving data, so it rises to where the numbers are made. */
static tern_value *quantise_inputs(tern_builder *b, const tern_node *node, tern_requant result,
                                   int depth)
{
    tern_value **inputs = tern_copy_inputs(b, node);

    for (int i = 0; inputs && i < node->n_inputs; i++)
        inputs[i] = emit_quantised(b, inputs[i], result, depth + 1);
    return inputs ? tern_emit_like(b, node, NULL, inputs) : NULL;
}

/* The quantised form of x, if there is a better way to it than computing x first. */
static tern_value *quantise_at_source(tern_builder *b, const tern_value *x, tern_requant result,
                                      int depth)
{
    const tern_node *node = x->is_constant ? NULL : x->producer;

    if (source_of(x))
        return tern_emit_quantize(b, source_of(x), result);
    if (!node || !tern_value_sole_reader(x) || depth > DEEPEST_RECIPE)
        return NULL;
    b->source = node;
    if (node->op == &tern_op_conv || node->op == &tern_op_conv_transpose ||
        node->op == &tern_op_matmul)
        return quantise_product(b, node, result);
    if (node->op == &tern_op_binary)
        return quantise_binary(b, node, result);
    if (node->op == &tern_op_reduce)
        return quantise_mean(b, node, result);
    if (node->op == &tern_op_pool)
        return quantise_pool(b, node, result);
    if (node->op == &tern_op_resize)
        return quantise_resize(b, node, result);
    if (node->op == &tern_op_reshape || node->op == &tern_op_concat ||
        node->op == &tern_op_transpose)
        return quantise_inputs(b, node, result, depth);
    return NULL;
}

static tern_value *emit_quantised(tern_builder *b, tern_value *x, tern_requant result, int depth)
{
    tern_value *direct = quantise_at_source(b, x, result, depth);

    return direct ? direct : tern_emit_quantize(b, x, result);
}

tern_value *tern_rule_stay_quantised(tern_builder *b, tern_node *node)
{
    if (node->op != &tern_op_quantize)
        return sink_dequantize(b, node);
    if (!is_8_bit(node->outputs[0]) || !tern_value_is_float32(node->inputs[0]))
        return NULL;
    return quantise_at_source(b, node->inputs[0], *(const tern_requant *)node->attrs, 0);
}
