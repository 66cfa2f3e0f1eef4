/* Tensors that are made from shapes and positions. */
#include "parsers/onnx/ops/compose.h"

static tern_value *lower_constant_of_shape(tern_builder *b, const tern_onnx_call *c)
{
    int64_t dims[TERN_MAX_RANK];
    const int rank = tern_builder_ints(b, c->in[0], dims, TERN_MAX_RANK);
    tern_value *value = tern_onnx_constant(c, "value");

    if (!value)
        return tern_emit_fill(b, TERN_FLOAT32, rank, dims, 0);
    return tern_emit_broadcast(b, tern_emit_reshape(b, value, 0, NULL), rank, dims);
}

static tern_value *lower_range(tern_builder *b, const tern_onnx_call *c)
{
    return tern_emit_range(b, c->in[0], c->in[1], c->in[2]);
}

/* Compares column - row with `diagonal`, over the last two axes of `type`. */
static tern_value *compare_diagonal(tern_builder *b, tern_binary_kind kind, const tern_type *type,
                                    tern_value *diagonal)
{
    tern_value *rows = tern_emit_iota(b, TERN_INT64, type->dims[type->rank - 2]);
    tern_value *columns = tern_emit_iota(b, TERN_INT64, type->dims[type->rank - 1]);

    return tern_emit_binary(b, kind, subtract(b, columns, along_axis(b, rows, 0, 2)), diagonal);
}

static tern_value *lower_eye_like(tern_builder *b, const tern_onnx_call *c)
{
    const tern_type *type = &c->in[0]->type;
    const int64_t diagonal = tern_onnx_int(c, "k", 0);

    if (!tern_onnx_check_rank(b, c->in[0], "the input", 2, 2))
        return failed(b);
    return tern_emit_cast(
        b, compare_diagonal(b, TERN_BINARY_EQUAL, type, tern_emit_ints(b, 1, &diagonal)),
        tern_onnx_dtype(c, "dtype", type->dtype));
}

static tern_value *lower_trilu(tern_builder *b, const tern_onnx_call *c)
{
    tern_value *x = c->in[0];
    const tern_binary_kind kind =
        tern_onnx_flag(c, "upper", true) ? TERN_BINARY_GREATER_EQUAL : TERN_BINARY_LESS_EQUAL;

    if (!tern_onnx_check_rank(b, x, "the input", 2, TERN_MAX_RANK))
        return failed(b);

    tern_value *diagonal =
        c->in[1] ? tern_emit_reshape(b, c->in[1], 0, NULL) : tern_emit_scalar(b, TERN_INT64, 0);
    return tern_emit_select(b, compare_diagonal(b, kind, &x->type, diagonal), x,
                            scalar_like(b, x, 0));
}

static tern_value *lower_one_hot(tern_builder *b, const tern_onnx_call *c)
{
    const int axis = tern_onnx_axis(c, "axis", -1, c->in[0]->type.rank + 1);
    const int64_t depth = tern_builder_int(b, c->in[1], 1);
    tern_value *values = tern_emit_reshape(b, c->in[2], DIMS(2));
    tern_value *off = tern_emit_reshape(b, tern_emit_narrow(b, values, 0, 0, 1), 0, NULL);
    tern_value *on = tern_emit_reshape(b, tern_emit_narrow(b, values, 0, 1, 1), 0, NULL);
    tern_value *indices = tern_emit_cast(b, c->in[0], TERN_INT64);
    tern_value *negative = tern_emit_binary_scalar(b, TERN_BINARY_LESS, indices, 0);

    indices = tern_emit_select(b, negative, plus(b, indices, (double)depth), indices);
    return tern_emit_one_hot(b, indices, depth, axis, on, off);
}

const tern_onnx_op tern_onnx_generate_ops[] = {
    {"ConstantOfShape", lower_constant_of_shape, 1, 1, 1},
    {"EyeLike", lower_eye_like, 1, 1, 1},
    {"OneHot", lower_one_hot, 3, 3, 1},
    {"Range", lower_range, 3, 3, 1},
    {"Trilu", lower_trilu, 1, 2, 1},
    {0},
};
