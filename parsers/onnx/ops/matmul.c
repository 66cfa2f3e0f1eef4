/* Matrix products. */
#include "parsers/onnx/ops/compose.h"

static tern_value *lower_matmul(tern_builder *b, const tern_onnx_call *c)
{
    return tern_emit_matmul(b, c->in[0], c->in[1]);
}

static tern_value *product(const tern_onnx_call *c, tern_value *x, tern_value *y, tern_value *bias)
{
    const tern_matmul_attrs attrs = {
        .transpose_a = tern_onnx_flag(c, "transA", false),
        .transpose_b = tern_onnx_flag(c, "transB", false),
    };

    return tern_emit(c->b, &tern_op_matmul, &attrs, bias ? 3 : 2, (tern_value *[]){x, y, bias});
}

tern_value *tern_onnx_scaled_product(const tern_onnx_call *c, tern_value *x, tern_value *y)
{
    return times(c->b, product(c, x, y, NULL), tern_onnx_float(c, "alpha", 1));
}

tern_value *tern_onnx_gemm(tern_builder *b, const tern_onnx_call *c)
{
    const float beta = tern_onnx_float(c, "beta", 1);
    tern_value *x = widen(b, c->in[0]);
    tern_value *y = widen(b, c->in[1]);
    tern_value *bias = c->in[2] && beta != 0 ? times(b, widen(b, c->in[2]), beta) : NULL;

    if (!tern_onnx_check_rank(b, x, "A", 2, 2) || !tern_onnx_check_rank(b, y, "B", 2, 2) ||
        !tern_onnx_check_rank(b, bias, "C", 0, 2))
        return failed(b);

    const int64_t columns = y->type.dims[tern_onnx_flag(c, "transB", false) ? 0 : 1];
    const bool per_column = bias && tern_type_count(&bias->type) == columns &&
                            tern_type_row_length(&bias->type) == columns;
    if (per_column && tern_dtype_is_float(x->type.dtype) && tern_onnx_float(c, "alpha", 1) == 1)
        return cast_like(b, product(c, x, y, flatten(b, bias)), c->in[0]);
    return cast_like(b, add(b, tern_onnx_scaled_product(c, x, y), bias), c->in[0]);
}

const tern_onnx_op tern_onnx_matmul_ops[] = {
    {"Gemm", tern_onnx_gemm, 2, 3, 1},
    {"MatMul", lower_matmul, 2, 2, 1},
    {0},
};
