/* Reading and writing by index. */
#include "parsers/onnx/ops/compose.h"

static tern_value *lower_gather(tern_builder *b, const tern_onnx_call *c)
{
    tern_value *x = c->in[0];
    tern_value *indices = c->in[1];
    const int axis = tern_onnx_axis(c, "axis", 0, x->type.rank);
    const int64_t length = x->type.dims[axis];

    /* One known entry is a slice, which may need no copy. */
    if (indices->is_constant && indices->type.rank == 0 && !x->is_constant) {
        const int64_t index = tern_builder_int(b, indices, 0);

        if (index >= -length && index < length)
            return entry(b, x, axis, index < 0 ? index + length : index);
    }
    return tern_emit_gather(b, x, indices, axis);
}

static tern_value *lower_gather_elements(tern_builder *b, const tern_onnx_call *c)
{
    const tern_axis_attrs attrs = {tern_onnx_axis(c, "axis", 0, c->in[0]->type.rank)};

    return tern_emit(b, &tern_op_gather_elements, &attrs, 2, c->in);
}

static tern_value *lower_gather_nd(tern_builder *b, const tern_onnx_call *c)
{
    const tern_gather_attrs attrs = {.batch_dims =
                                         tern_onnx_axis(c, "batch_dims", 0, c->in[0]->type.rank)};

    return tern_emit(b, &tern_op_gather_nd, &attrs, 2, c->in);
}

static tern_value *scatter(const tern_onnx_call *c, const tern_op *op, int axis)
{
    enum {
        MEAN = TERN_SCATTER_MAX + 1
    };
    tern_builder *b = c->b;
    const int reduction = tern_onnx_choice(c, "reduction", "none add mul min max mean");
    const tern_scatter_attrs attrs = {axis, reduction == MEAN ? TERN_SCATTER_ADD
                                                              : (tern_scatter_mode)reduction};

    if (reduction != MEAN)
        return tern_emit(b, op, &attrs, 3, c->in);

    /* The sums are wide enough not to overflow. */
    const bool real = tern_dtype_is_float(c->in[0]->type.dtype);
    const tern_dtype wide = real ? TERN_FLOAT64 : TERN_INT64;
    const tern_type *data = &c->in[0]->type;
    const tern_type *updates = &c->in[2]->type;
    tern_value *terms[] = {tern_emit_cast(b, c->in[0], wide), c->in[1],
                           tern_emit_cast(b, c->in[2], wide)};
    tern_value *ones[] = {tern_emit_fill(b, wide, data->rank, data->dims, 1), c->in[1],
                          tern_emit_fill(b, wide, updates->rank, updates->dims, 1)};
    tern_value *sums = tern_emit(b, op, &attrs, 3, terms);
    tern_value *counts = tern_emit(b, op, &attrs, 3, ones);
    return cast_like(
        b, tern_emit_binary(b, real ? TERN_BINARY_DIV : TERN_BINARY_FLOOR_DIV, sums, counts),
        c->in[0]);
}

static tern_value *lower_scatter_elements(tern_builder *b, const tern_onnx_call *c)
{
    (void)b;
    return scatter(c, &tern_op_scatter_elements, tern_onnx_axis(c, "axis", 0, c->in[0]->type.rank));
}

static tern_value *lower_scatter_nd(tern_builder *b, const tern_onnx_call *c)
{
    (void)b;
    return scatter(c, &tern_op_scatter_nd, 0);
}

/* Writes each row's update into a cache, from that row's own position on. */
static tern_value *lower_tensor_scatter(tern_builder *b, const tern_onnx_call *c)
{
    tern_value *update = c->in[1];
    const int rank = c->in[0]->type.rank;
    const tern_scatter_attrs attrs = {tern_onnx_axis(c, "axis", -2, rank), TERN_SCATTER_REPLACE};

    if (!tern_onnx_check_rank(b, update, "update", rank, rank))
        return failed(b);

    tern_value *steps = tern_emit_iota(b, TERN_INT64, update->type.dims[attrs.axis]);
    tern_value *at =
        add(b, along_axis(b, steps, attrs.axis, rank), along_axis(b, c->in[2], 0, rank));
    if (tern_onnx_choice(c, "mode", "linear circular"))
        at = tern_emit_binary_scalar(b, TERN_BINARY_FLOOR_MOD, at,
                                     (double)c->in[0]->type.dims[attrs.axis]);
    at = tern_emit_broadcast(b, at, rank, update->type.dims);
    return tern_emit(b, &tern_op_scatter_elements, &attrs, 3,
                     (tern_value *[]){c->in[0], at, update});
}

const tern_onnx_op tern_onnx_index_ops[] = {
    {"Gather", lower_gather, 2, 2, 1},
    {"GatherElements", lower_gather_elements, 2, 2, 1},
    {"GatherND", lower_gather_nd, 2, 2, 1},
    {"Scatter", lower_scatter_elements, 3, 3, 1},
    {"ScatterElements", lower_scatter_elements, 3, 3, 1},
    {"ScatterND", lower_scatter_nd, 3, 3, 1},
    {"TensorScatter", lower_tensor_scatter, 2, 3, 1},
    {0},
};
