/* Operators that read a shape, or rearrange a whole tensor. */
#include "parsers/onnx/ops/compose.h"

static int clamp_axis(int64_t axis, int rank)
{
    return (int)tern_clamp(axis < 0 ? axis + rank : axis, 0, rank);
}

static tern_value *lower_shape(tern_builder *b, const tern_onnx_call *c)
{
    const tern_type *type = &c->in[0]->type;
    const int start = clamp_axis(tern_onnx_int(c, "start", 0), type->rank);
    const int end = clamp_axis(tern_onnx_int(c, "end", type->rank), type->rank);

    return tern_emit_ints(b, end > start ? end - start : 0, type->dims + start);
}

static tern_value *lower_size(tern_builder *b, const tern_onnx_call *c)
{
    return tern_emit_scalar(b, TERN_INT64, (double)tern_type_count(&c->in[0]->type));
}

static tern_value *lower_reshape(tern_builder *b, const tern_onnx_call *c)
{
    const tern_type *type = &c->in[0]->type;
    const bool zero_is_zero = tern_onnx_flag(c, "allowzero", false);
    int64_t dims[TERN_MAX_RANK];
    const int rank = tern_onnx_list(c, "shape", 1, dims, TERN_MAX_RANK);

    for (int i = 0; i < rank && !zero_is_zero; i++) {
        if (dims[i] == 0 && i >= type->rank)
            return tern_builder_fail(b, TERN_INVALID, "the shape copies axis %d of %s", i,
                                     tern_type_format(type).text);
        if (dims[i] == 0)
            dims[i] = type->dims[i];
    }
    return tern_emit_reshape(b, c->in[0], rank, dims);
}

static tern_value *lower_flatten(tern_builder *b, const tern_onnx_call *c)
{
    const tern_type *type = &c->in[0]->type;
    const int64_t given = tern_onnx_int(c, "axis", 1);
    const int axis = given == type->rank ? type->rank : tern_builder_axis(b, given, type->rank);

    return tern_emit_reshape(
        b, c->in[0], DIMS(tern_type_span(type, 0, axis), tern_type_span(type, axis, type->rank)));
}

static tern_value *lower_squeeze(tern_builder *b, const tern_onnx_call *c)
{
    const tern_type *type = &c->in[0]->type;
    int64_t listed[TERN_MAX_RANK];
    const int count = tern_onnx_list(c, "axes", 1, listed, TERN_MAX_RANK);
    uint32_t axes = tern_onnx_axes(b, count, listed, type->rank);

    for (int i = 0; count == 0 && i < type->rank; i++)
        axes |= (uint32_t)(type->dims[i] == 1) << i;
    return tern_emit_squeeze(b, c->in[0], axes);
}

static tern_value *lower_unsqueeze(tern_builder *b, const tern_onnx_call *c)
{
    int64_t listed[TERN_MAX_RANK];
    const int count = tern_onnx_list(c, "axes", 1, listed, TERN_MAX_RANK);

    return tern_emit_unsqueeze(b, c->in[0],
                               tern_onnx_axes(b, count, listed, c->in[0]->type.rank + count));
}

static tern_value *lower_transpose(tern_builder *b, const tern_onnx_call *c)
{
    const int rank = c->in[0]->type.rank;
    int64_t listed[TERN_MAX_RANK];
    int32_t perm[TERN_MAX_RANK] = {0};
    const int count = tern_onnx_ints(c, "perm", listed, TERN_MAX_RANK);

    if (count && count != rank)
        return tern_builder_fail(b, TERN_INVALID, "perm has %d axes, and the input has rank %d",
                                 count, rank);
    for (int i = 0; i < rank; i++)
        perm[i] = count ? tern_builder_axis(b, listed[i], rank) : rank - 1 - i;
    return tern_emit_transpose(b, c->in[0], perm);
}

static tern_value *lower_expand(tern_builder *b, const tern_onnx_call *c)
{
    const tern_type *type = &c->in[0]->type;
    int64_t wanted[TERN_MAX_RANK];
    int64_t dims[TERN_MAX_RANK];
    const int count = tern_builder_ints(b, c->in[1], wanted, TERN_MAX_RANK);
    const int rank = count > type->rank ? count : type->rank;

    /* Either side may have the 1. */
    for (int i = 1; i <= rank; i++) {
        const int64_t own = i <= type->rank ? type->dims[type->rank - i] : 1;

        dims[rank - i] = i > count || wanted[count - i] == 1 ? own : wanted[count - i];
    }
    return tern_emit_broadcast(b, c->in[0], rank, dims);
}

static tern_value *lower_tile(tern_builder *b, const tern_onnx_call *c)
{
    int64_t repeats[TERN_MAX_RANK] = {0};
    const int count = tern_builder_ints(b, c->in[1], repeats, TERN_MAX_RANK);

    if (count != c->in[0]->type.rank)
        return tern_builder_fail(b, TERN_INVALID, "has %d repeats for an input of rank %d", count,
                                 c->in[0]->type.rank);
    return tern_emit_tile(b, c->in[0], repeats);
}

static tern_value *lower_depth_to_space(tern_builder *b, const tern_onnx_call *c)
{
    const int64_t block = tern_onnx_count(c, "blocksize", 0);
    const bool channel_major = tern_onnx_choice(c, "mode", "DCR CRD");

    if (!tern_onnx_check_rank(b, c->in[0], "the input", 4, 4))
        return failed(b);

    tern_value *x = tern_emit_move_axis(b, c->in[0], 1, 3);
    return tern_emit_move_axis(b, tern_emit_depth_to_space(b, x, block, channel_major), 3, 1);
}

static tern_value *lower_space_to_depth(tern_builder *b, const tern_onnx_call *c)
{
    const int64_t block = tern_onnx_count(c, "blocksize", 0);
    const bool channel_major = tern_onnx_choice(c, "mode", "DCR CRD");

    if (!tern_onnx_check_rank(b, c->in[0], "the input", 4, 4))
        return failed(b);

    tern_value *y = tern_emit_space_to_depth(b, tern_emit_move_axis(b, c->in[0], 1, 3), block);
    if (channel_major) {
        const int64_t pixels = tern_type_span(&y->type, 0, 3);
        tern_value *split =
            tern_emit_reshape(b, y, DIMS(pixels, block * block, c->in[0]->type.dims[1]));

        y = reshape_like(b, tern_emit_move_axis(b, split, 1, 2), y);
    }
    return tern_emit_move_axis(b, y, 3, 1);
}

static tern_value *lower_reverse_sequence(tern_builder *b, const tern_onnx_call *c)
{
    const int rank = c->in[0]->type.rank;
    const int batch_axis = tern_onnx_axis(c, "batch_axis", 1, rank);
    const int time_axis = tern_onnx_axis(c, "time_axis", 0, rank);

    return tern_emit_reverse_sequence(b, c->in[0], c->in[1], batch_axis, time_axis);
}

const tern_onnx_op tern_onnx_shape_ops[] = {
    {"DepthToSpace", lower_depth_to_space, 1, 1, 1},
    {"Expand", lower_expand, 2, 2, 1},
    {"Flatten", lower_flatten, 1, 1, 1},
    {"Reshape", lower_reshape, 1, 2, 1},
    {"ReverseSequence", lower_reverse_sequence, 2, 2, 1},
    {"Shape", lower_shape, 1, 1, 1},
    {"Size", lower_size, 1, 1, 1},
    {"SpaceToDepth", lower_space_to_depth, 1, 1, 1},
    {"Squeeze", lower_squeeze, 1, 2, 1},
    {"Tile", lower_tile, 2, 2, 1},
    {"Transpose", lower_transpose, 1, 1, 1},
    {"Unsqueeze", lower_unsqueeze, 1, 2, 1},
    {0},
};
