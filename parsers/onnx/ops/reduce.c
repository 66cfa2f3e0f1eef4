/* Reductions, running totals and ranking. */
#include "parsers/onnx/ops/compose.h"

/* Variants beyond tern_reduce_kind. */
enum {
    REDUCE_L1 = TERN_REDUCE_PRODUCT + 1,
    REDUCE_L2,
    REDUCE_LOG_SUM,
    REDUCE_LOG_SUM_EXP,
    REDUCE_SUM_SQUARE,
};

static tern_value *sum_of(tern_builder *b, tern_unary_kind kind, tern_value *x, uint32_t axes)
{
    return tern_emit_reduce(b, TERN_REDUCE_SUM, tern_emit_unary(b, kind, x), axes);
}

static tern_value *log_sum_exp(tern_builder *b, tern_value *x, uint32_t axes)
{
    /* Taking the largest out keeps exp from overflowing, but an infinite one would give NaN. */
    tern_value *largest = tern_emit_reduce(b, TERN_REDUCE_MAX, x, axes);
    tern_value *finite = tern_emit_binary_scalar(
        b, TERN_BINARY_LESS, tern_emit_unary(b, TERN_UNARY_ABS, largest), INFINITY);
    tern_value *shift = tern_emit_select(b, finite, largest, scalar_like(b, x, 0));
    tern_value *sum = sum_of(b, TERN_UNARY_EXP, subtract(b, x, shift), axes);

    return add(b, tern_emit_unary(b, TERN_UNARY_LOG, sum), shift);
}

static tern_value *reduce(tern_builder *b, int variant, tern_value *x, uint32_t axes)
{
    if (variant <= TERN_REDUCE_PRODUCT)
        return tern_emit_reduce(b, (tern_reduce_kind)variant, x, axes);
    if (variant == REDUCE_L1 || variant == REDUCE_SUM_SQUARE)
        return sum_of(b, variant == REDUCE_L1 ? TERN_UNARY_ABS : TERN_UNARY_SQUARE, widen(b, x),
                      axes);

    x = tern_dtype_is_float(x->type.dtype) ? widen(b, x) : tern_emit_cast(b, x, TERN_FLOAT64);
    if (variant == REDUCE_L2)
        return tern_emit_unary(b, TERN_UNARY_SQRT, sum_of(b, TERN_UNARY_SQUARE, x, axes));
    if (variant == REDUCE_LOG_SUM)
        return tern_emit_unary(b, TERN_UNARY_LOG, tern_emit_reduce(b, TERN_REDUCE_SUM, x, axes));
    return log_sum_exp(b, x, axes);
}

static tern_value *drop_axes(const tern_onnx_call *c, tern_value *x, uint32_t axes)
{
    return tern_onnx_flag(c, "keepdims", true) ? x : tern_emit_squeeze(c->b, x, axes);
}

static tern_value *lower_reduce(tern_builder *b, const tern_onnx_call *c)
{
    tern_value *x = c->in[0];
    int64_t listed[TERN_MAX_RANK];
    const int count = tern_onnx_list(c, "axes", 1, listed, TERN_MAX_RANK);
    uint32_t axes = 0;

    for (int i = 0; i < count; i++)
        axes |= 1u << tern_builder_axis(b, listed[i], x->type.rank);
    if (!count && !tern_onnx_flag(c, "noop_with_empty_axes", false))
        axes = axes_between(0, x->type.rank);
    return drop_axes(c, cast_like(b, reduce(b, c->variant, x, axes), x), axes);
}

static tern_value *lower_arg_reduce(tern_builder *b, const tern_onnx_call *c)
{
    const tern_arg_reduce_attrs attrs = {
        .axis = tern_onnx_axis(c, "axis", 0, c->in[0]->type.rank),
        .smallest = c->variant == TERN_REDUCE_MIN,
        .last_of_equals = tern_onnx_flag(c, "select_last_index", false),
    };

    return drop_axes(c, tern_emit(b, &tern_op_arg_reduce, &attrs, 1, c->in), 1u << attrs.axis);
}

static tern_value *lower_top_k(tern_builder *b, const tern_onnx_call *c)
{
    const tern_top_k_attrs attrs = {
        .k = tern_builder_int(b, c->in[1], tern_onnx_int(c, "k", -1)),
        .axis = tern_onnx_axis(c, "axis", -1, c->in[0]->type.rank),
        .smallest = !tern_onnx_flag(c, "largest", true),
    };

    tern_emit_all(b, &tern_op_top_k, &attrs, 1, c->in, c->out);
    return c->out[0];
}

static tern_value *lower_cumulate(tern_builder *b, const tern_onnx_call *c)
{
    const tern_cumulate_attrs attrs = {
        .kind = (tern_reduce_kind)c->variant,
        .axis = tern_builder_axis(b, tern_builder_int(b, c->in[1], 0), c->in[0]->type.rank),
        .exclusive = tern_onnx_flag(c, "exclusive", false),
        .reverse = tern_onnx_flag(c, "reverse", false),
    };

    return tern_emit(b, &tern_op_cumulate, &attrs, 1, c->in);
}

static tern_value *log_add_exp(tern_builder *b, tern_value *x, tern_value *y)
{
    tern_value *same =
        tern_emit_binary(b, TERN_BINARY_EQUAL, x, y); /* Also when both are infinite. */
    tern_value *gap = times(b, tern_emit_unary(b, TERN_UNARY_ABS, subtract(b, x, y)), -1);
    tern_value *extra = tern_emit_unary(b, TERN_UNARY_SOFTPLUS,
                                        tern_emit_select(b, same, scalar_like(b, x, 0), gap));

    return add(b, tern_emit_binary(b, TERN_BINARY_MAX, x, y), extra);
}

/* Each round doubles the run of entries that every position has taken in. */
static tern_value *lower_log_cum_sum_exp(tern_builder *b, const tern_onnx_call *c)
{
    tern_value *x = tern_emit_cast(b, c->in[0], TERN_FLOAT64);
    const int axis = tern_onnx_axis(c, "axis", 0, x->type.rank);
    const int64_t length = x->type.dims[axis];

    for (int64_t run = 1; run < length; run *= 2) {
        tern_value *earlier = tern_emit_narrow(b, x, axis, 0, length - run);
        tern_value *later = tern_emit_narrow(b, x, axis, run, length - run);
        tern_value *parts[] = {tern_emit_narrow(b, x, axis, 0, run),
                               log_add_exp(b, earlier, later)};

        x = tern_emit_concat(b, 2, parts, axis);
    }
    return cast_like(b, x, c->in[0]);
}

const tern_onnx_op tern_onnx_reduce_ops[] = {
    {"ArgMax", lower_arg_reduce, 1, 1, 1, TERN_REDUCE_MAX},
    {"ArgMin", lower_arg_reduce, 1, 1, 1, TERN_REDUCE_MIN},
    {"CumProd", lower_cumulate, 2, 2, 1, TERN_REDUCE_PRODUCT},
    {"CumSum", lower_cumulate, 2, 2, 1, TERN_REDUCE_SUM},
    {"LogCumSumExp", lower_log_cum_sum_exp, 1, 1, 1},
    {"ReduceL1", lower_reduce, 1, 2, 1, REDUCE_L1},
    {"ReduceL2", lower_reduce, 1, 2, 1, REDUCE_L2},
    {"ReduceLogSum", lower_reduce, 1, 2, 1, REDUCE_LOG_SUM},
    {"ReduceLogSumExp", lower_reduce, 1, 2, 1, REDUCE_LOG_SUM_EXP},
    {"ReduceMax", lower_reduce, 1, 2, 1, TERN_REDUCE_MAX},
    {"ReduceMean", lower_reduce, 1, 2, 1, TERN_REDUCE_MEAN},
    {"ReduceMin", lower_reduce, 1, 2, 1, TERN_REDUCE_MIN},
    {"ReduceProd", lower_reduce, 1, 2, 1, TERN_REDUCE_PRODUCT},
    {"ReduceSum", lower_reduce, 1, 2, 1, TERN_REDUCE_SUM},
    {"ReduceSumSquare", lower_reduce, 1, 2, 1, REDUCE_SUM_SQUARE},
    {"TopK", lower_top_k, 1, 2, 2},
    {0},
};
