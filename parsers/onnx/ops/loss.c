/* The two loss functions. */
#include "parsers/onnx/ops/compose.h"

enum {
    MEAN,
    SUM,
    NONE
};

static tern_value *total(tern_builder *b, tern_value *x)
{
    return tern_emit_reshape(b, tern_emit_reduce(b, TERN_REDUCE_SUM, flatten(b, x), 1), 0, NULL);
}

static tern_value *likelihood_loss(const tern_onnx_call *c, tern_value *x)
{
    tern_builder *b = c->b;
    const int reduction = tern_onnx_choice(c, "reduction", "mean sum none");
    const int64_t ignored = tern_onnx_int(c, "ignore_index", INT64_MIN);
    tern_value *targets = tern_emit_cast(b, c->in[1], TERN_INT64);

    if (!tern_onnx_check_rank(b, x, "the scores", 2, TERN_MAX_RANK) ||
        !tern_onnx_check_rank(b, targets, "the target", x->type.rank - 1, x->type.rank - 1))
        return failed(b);

    tern_value *counted =
        tern_emit_binary(b, TERN_BINARY_NOT_EQUAL, targets, tern_emit_ints(b, 1, &ignored));
    tern_value *weights = cast_like(b, counted, x);
    targets = tern_emit_select(b, counted, targets, scalar_like(b, targets, 0));
    if (c->in[2])
        weights = multiply(b, weights, tern_emit_gather(b, cast_like(b, c->in[2], x), targets, 0));

    tern_value *inputs[] = {x, tern_emit_unsqueeze(b, targets, 1u << 1)};
    tern_value *picked = tern_emit(b, &tern_op_gather_elements, &(tern_axis_attrs){1}, 2, inputs);
    tern_value *losses = times(b, multiply(b, tern_emit_squeeze(b, picked, 1u << 1), weights), -1);
    losses = tern_emit_select(b, counted, losses, scalar_like(b, x, 0));
    if (reduction == NONE)
        return losses;
    return reduction == SUM ? total(b, losses) : divide(b, total(b, losses), total(b, weights));
}

static tern_value *lower_likelihood(tern_builder *b, const tern_onnx_call *c)
{
    return cast_like(b, likelihood_loss(c, widen(b, c->in[0])), c->in[0]);
}

static tern_value *lower_cross_entropy(tern_builder *b, const tern_onnx_call *c)
{
    const tern_softmax_attrs attrs = {.axis = 1, .logarithm = true};
    /* The loss of a confident, right answer is lost in float32's rounding of the sum. */
    tern_value *x = tern_emit_cast(b, c->in[0], TERN_FLOAT64);
    tern_value *logarithms = tern_emit(b, &tern_op_softmax, &attrs, 1, &x);

    c->out[1] = cast_like(b, logarithms, c->in[0]);
    return cast_like(b, likelihood_loss(c, logarithms), c->in[0]);
}

const tern_onnx_op tern_onnx_loss_ops[] = {
    {"NegativeLogLikelihoodLoss", lower_likelihood, 2, 3, 1},
    {"SoftmaxCrossEntropyLoss", lower_cross_entropy, 2, 3, 2},
    {0},
};
