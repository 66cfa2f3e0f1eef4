/* Arithmetic on 16-bit activations is done in float32, which holds it to well within a step and
 * which every backend is fast at. */
#include <math.h>

#include "runtime/base/numbers.h"
#include "runtime/ops/requant.h"
#include "runtime/passes/rewrite.h"

/* Averages often land on a tie, which TFLite rounds away from zero. A scale that is smaller by this
 * factor outweighs float32's rounding unless the inputs cancel, and moves a result by at most 1/64
 * of a step. */
#define PAST_A_TIE (1 - 0x1p-21f)

/* The factor that the integer arithmetic would apply: TFLite cuts it to 16 bits. */
static double effective_factor(double factor, tern_rounding rounding)
{
    const tern_multiplier multiplier = tern_multiplier_make(factor);
    const int64_t mantissa = tern_min(((int64_t)multiplier.mantissa + (1 << 15)) >> 16, INT16_MAX);

    return rounding == TERN_ROUND_FLOAT ? factor : ldexp((double)mantissa, multiplier.shift - 15);
}

/* Makes (x, weights, bias) real numbers. */
static void dequantize_operands(tern_builder *b, tern_value *inputs[3], const tern_requant *result)
{
    const double x_scale = inputs[0]->type.quant.scale;
    tern_quant quant = inputs[1]->type.quant;
    const tern_type type = {TERN_FLOAT32, .rank = 1, .dims = {tern_max(quant.channels, 1)}};
    float *scales = tern_builder_alloc(b, (size_t)type.dims[0], sizeof *scales);

    if (!scales)
        return;
    for (int64_t i = 0; i < type.dims[0]; i++) {
        const double factor = x_scale * tern_quant_scale(&quant, i) / result->scale;

        scales[i] = (float)(effective_factor(factor, result->rounding) * result->scale / x_scale);
    }
    quant.scale = scales[0];
    quant.scales = quant.channels ? scales : NULL;
    inputs[0] = tern_emit_dequantize(b, inputs[0]);
    inputs[1] = tern_emit_dequantize(b, tern_emit_retag(b, inputs[1], &quant));
    if (inputs[2]) {
        tern_value *unit = tern_emit_binary_scalar(b, TERN_BINARY_MUL,
                                                   tern_emit_constant(b, &type, scales), x_scale);

        inputs[2] =
            tern_emit_binary(b, TERN_BINARY_MUL, tern_emit_cast(b, inputs[2], TERN_FLOAT32), unit);
    }
}

static tern_value *widen_product(tern_builder *b, const tern_node *node, void *attrs,
                                 tern_requant *result)
{
    const tern_requant wanted = *result;
    tern_value *inputs[3] = {node->inputs[0], node->inputs[1], tern_node_input(node, 2)};

    *result = (tern_requant){0};
    dequantize_operands(b, inputs, &wanted);
    return tern_emit_quantize(b, tern_emit(b, node->op, attrs, 3, inputs), wanted);
}

static tern_value *widen_average(tern_builder *b, const tern_node *node)
{
    const tern_pool_attrs *attrs = node->attrs;

    if (attrs->kind == TERN_POOL_MAX)
        return NULL;

    const tern_type *type = &node->outputs[0]->type;
    tern_requant result = tern_requant_of(type, attrs->rounding);
    tern_value *x = tern_emit_dequantize(b, node->inputs[0]);

    if (attrs->rounding == TERN_ROUND_FIXED_POINT)
        result.scale *= PAST_A_TIE;
    x = tern_emit_quantize(b, tern_emit_like(b, node, NULL, &x), result);
    return tern_emit_retag(b, x, &type->quant);
}

static bool is_16_bit(const tern_value *value)
{
    return value && value->type.dtype == TERN_INT16 && tern_type_is_quantised(&value->type);
}

tern_value *tern_rule_widen_16_bit(tern_builder *b, tern_node *node)
{
    if (!is_16_bit(tern_node_input(node, 0)) || !is_16_bit(node->outputs[0]))
        return NULL;
    if (node->op == &tern_op_conv || node->op == &tern_op_conv_transpose) {
        tern_conv_attrs attrs = *(const tern_conv_attrs *)node->attrs;

        return widen_product(b, node, &attrs, &attrs.result);
    }
    if (node->op == &tern_op_matmul) {
        tern_matmul_attrs attrs = *(const tern_matmul_attrs *)node->attrs;

        return widen_product(b, node, &attrs, &attrs.result);
    }
    return node->op == &tern_op_pool ? widen_average(b, node) : NULL;
}
