/* Sequences and optionals inside a model. A sequence is its tensors stacked along a new first axis,
 * so they must have one shape. It can then pass through loops and between plans like any tensor. */
#include "parsers/onnx/ops/compose.h"

static tern_value *join(tern_builder *b, int count, tern_value *const *runs)
{
    tern_type common = runs[0]->type;

    for (int i = 1; i < count; i++) {
        common.dims[0] = runs[i]->type.dims[0];
        if (!tern_type_same_shape(&common, &runs[i]->type))
            return tern_builder_fail(
                b, TERN_UNSUPPORTED,
                "a sequence of tensors with different shapes is not supported");
    }
    return tern_emit_concat(b, count, runs, 0);
}

static tern_value *lower_empty(tern_builder *b, const tern_onnx_call *c)
{
    return tern_emit_fill(b, tern_onnx_dtype(c, "dtype", TERN_FLOAT32), DIMS(0), 0);
}

static tern_value *lower_construct(tern_builder *b, const tern_onnx_call *c)
{
    tern_value **runs = tern_builder_alloc(b, (size_t)c->n_inputs, sizeof *runs);

    if (!runs)
        return failed(b);
    for (int i = 0; i < c->n_inputs; i++)
        runs[i] = tern_emit_unsqueeze(b, c->in[i], 1);
    return join(b, c->n_inputs, runs);
}

static tern_value *lower_length(tern_builder *b, const tern_onnx_call *c)
{
    return tern_emit_scalar(b, TERN_INT64, (double)c->in[0]->type.dims[0]);
}

static tern_value *lower_at(tern_builder *b, const tern_onnx_call *c)
{
    return tern_emit_gather(b, c->in[0], tern_emit_reshape(b, c->in[1], 0, NULL), 0);
}

/* From 0 to `last`, which is also the default. */
static int64_t read_position(const tern_onnx_call *c, int input, int64_t last)
{
    const int64_t length = c->in[0]->type.dims[0];
    const int64_t position = tern_builder_int(c->b, c->in[input], last);

    if (position >= -length && position <= last)
        return position < 0 ? position + length : position;
    tern_builder_fail(c->b, TERN_INVALID, "position %" PRId64 " is outside a sequence of %" PRId64,
                      position, length);
    return 0;
}

static tern_value *lower_insert(tern_builder *b, const tern_onnx_call *c)
{
    const int64_t length = c->in[0]->type.dims[0];
    const int64_t at = read_position(c, 2, length);
    tern_value *added = tern_emit_unsqueeze(b, c->in[1], 1);

    if (length == 0)
        return added;
    return join(b, 3,
                (tern_value *[]){tern_emit_narrow(b, c->in[0], 0, 0, at), added,
                                 tern_emit_narrow(b, c->in[0], 0, at, length - at)});
}

static tern_value *lower_erase(tern_builder *b, const tern_onnx_call *c)
{
    const int64_t last = c->in[0]->type.dims[0] - 1;
    const int64_t at = read_position(c, 1, last);

    return join(b, 2,
                (tern_value *[]){tern_emit_narrow(b, c->in[0], 0, 0, at),
                                 tern_emit_narrow(b, c->in[0], 0, at + 1, last - at)});
}

static tern_value *lower_concat(tern_builder *b, const tern_onnx_call *c)
{
    const bool stacks = tern_onnx_flag(c, "new_axis", false);
    const int axis = tern_onnx_axis(c, "axis", 0, c->in[0]->type.rank - !stacks);
    tern_value *x = tern_emit_move_axis(b, c->in[0], 0, axis);
    int64_t dims[TERN_MAX_RANK];

    if (stacks || !tern_builder_ok(b))
        return x;
    for (int i = 0; i < x->type.rank - 1; i++)
        dims[i] = tern_type_span(&x->type, i + (i > axis), i + 1 + (i >= axis));
    return tern_emit_reshape(b, x, x->type.rank - 1, dims);
}

/* The one size of all the pieces that `split` asks for, or -1. */
static int64_t common_size(tern_builder *b, tern_value *split, int64_t length)
{
    if (split->type.rank == 0)
        return tern_min(tern_builder_int(b, split, 1), tern_max(length, 1));
    if (!tern_builder_data(b, split))
        return -1;

    const int64_t least = tern_builder_int(b, tern_emit_reduce(b, TERN_REDUCE_MIN, split, 1), 0);
    const int64_t most = tern_builder_int(b, tern_emit_reduce(b, TERN_REDUCE_MAX, split, 1), 0);
    return least == most && least > 0 && length / least == split->type.dims[0] ? least : -1;
}

static tern_value *lower_split(tern_builder *b, const tern_onnx_call *c)
{
    const int axis = tern_onnx_axis(c, "axis", 0, c->in[0]->type.rank);
    const int64_t length = c->in[0]->type.dims[axis];

    if (!c->in[1] && !tern_onnx_flag(c, "keepdims", true))
        return tern_emit_move_axis(b, c->in[0], axis, 0);

    const int64_t size = c->in[1] ? common_size(b, c->in[1], length) : 1;
    if (size < 1 || length % size)
        return tern_builder_fail(b, TERN_UNSUPPORTED,
                                 "only pieces of one size that divides %" PRId64 " are supported",
                                 length);

    tern_value *x = tern_emit_unsqueeze(b, c->in[0], 1u << axis);
    tern_type split = x->type;
    split.dims[axis] = length / size;
    split.dims[tern_min(axis + 1, TERN_MAX_RANK - 1)] = size;
    return tern_emit_move_axis(b, tern_emit_reshape(b, x, split.rank, split.dims), axis, 0);
}

/* An optional that holds something is that thing. */
static tern_value *lower_element(tern_builder *b, const tern_onnx_call *c)
{
    return c->in[0] ? c->in[0]
                    : tern_builder_fail(b, TERN_UNSUPPORTED, "an empty optional is not supported");
}

static tern_value *lower_has_element(tern_builder *b, const tern_onnx_call *c)
{
    return tern_emit_scalar(b, TERN_BOOL, c->in[0] != NULL);
}

const tern_onnx_op tern_onnx_sequence_ops[] = {
    {"ConcatFromSequence", lower_concat, 1, 1, 1},
    {"Optional", lower_element, 0, 1, 1},
    {"OptionalGetElement", lower_element, 1, 1, 1},
    {"OptionalHasElement", lower_has_element, 0, 1, 1},
    {"SequenceAt", lower_at, 2, 2, 1},
    {"SequenceConstruct", lower_construct, 1, TERN_ONNX_MANY, 1},
    {"SequenceEmpty", lower_empty, 0, 0, 1},
    {"SequenceErase", lower_erase, 1, 2, 1},
    {"SequenceInsert", lower_insert, 2, 3, 1},
    {"SequenceLength", lower_length, 1, 1, 1},
    {"SplitToSequence", lower_split, 1, 2, 1},
    {0},
};
