/* Operators whose results have a length that depends on data. The first node of each writes into
 * room for the longest result and counts; the second reads the count, and cuts. */
#include "parsers/onnx/ops/compose.h"
#include "runtime/ops/nms.h"
#include "runtime/ops/unique.h"

static tern_value *first_entries(tern_builder *b, tern_value *x, tern_value *count)
{
    return tern_emit_narrow(b, x, 0, 0, tern_builder_int(b, count, 0));
}

static tern_value *lower_non_zero(tern_builder *b, const tern_onnx_call *c)
{
    tern_emit_all(b, &tern_op_non_zero, NULL, 1, c->in, c->out);
    return c->out[0];
}

static tern_value *finish_non_zero(tern_builder *b, const tern_onnx_call *c)
{
    return tern_emit_move_axis(b, first_entries(b, c->in[0], c->in[1]), 0, 1);
}

static tern_value *lower_compress(tern_builder *b, const tern_onnx_call *c)
{
    if (!tern_onnx_check_rank(b, c->in[1], "the condition", 1, 1))
        return failed(b);
    tern_emit_all(b, &tern_op_non_zero, NULL, 1, c->in + 1, c->out + 1);
    return c->in[0];
}

/* Without an axis, Compress and Unique work on all the elements in a row. */
static tern_value *with_axis(const tern_onnx_call *c, tern_value *x, int *axis)
{
    *axis = tern_onnx_axis(c, "axis", 0, x->type.rank ? x->type.rank : 1);
    return tern_onnx_attribute_of(c, "axis") && x->type.rank ? x : flatten(c->b, x);
}

static tern_value *finish_compress(tern_builder *b, const tern_onnx_call *c)
{
    int axis;
    tern_value *x = with_axis(c, c->in[0], &axis);

    return tern_emit_gather(b, x, flatten(b, first_entries(b, c->in[1], c->in[2])), axis);
}

static tern_value *lower_unique(tern_builder *b, const tern_onnx_call *c)
{
    const tern_unique_attrs attrs = {tern_onnx_flag(c, "sorted", true)};
    int axis;
    tern_value *x = with_axis(c, c->in[0], &axis);
    tern_value *rows = tern_emit_move_axis(b, x, axis, 0);

    rows = tern_emit_reshape(
        b, rows, DIMS(rows->type.dims[0], tern_type_span(&rows->type, 1, rows->type.rank)));
    tern_emit_all(b, &tern_op_unique, &attrs, 1, &rows, c->out + 1);
    return c->in[0];
}

static tern_value *finish_unique(tern_builder *b, const tern_onnx_call *c)
{
    int axis;
    tern_value *x = with_axis(c, c->in[0], &axis);

    c->out[1] = first_entries(b, c->in[1], c->in[4]);
    c->out[2] = c->in[2];
    c->out[3] = first_entries(b, c->in[3], c->in[4]);
    return tern_emit_gather(b, x, c->out[1], axis);
}

static tern_value *lower_nms(tern_builder *b, const tern_onnx_call *c)
{
    const tern_nms_attrs attrs = {
        .max_per_class = tern_max(tern_builder_int(b, c->in[2], 0), 0),
        .centred = tern_onnx_flag(c, "center_point_box", false),
    };
    tern_value *results[3];

    tern_emit_all(b, &tern_op_nms, &attrs, 4,
                  (tern_value *[]){c->in[0], c->in[1], c->in[3], c->in[4]}, results);
    c->out[1] = results[2];
    return results[0];
}

static tern_value *finish_nms(tern_builder *b, const tern_onnx_call *c)
{
    return first_entries(b, c->in[0], c->in[1]);
}

static const tern_onnx_op compress_end = {"Compress", finish_compress, 3, 3, 1};
static const tern_onnx_op nms_end = {"NonMaxSuppression", finish_nms, 2, 2, 1};
static const tern_onnx_op non_zero_end = {"NonZero", finish_non_zero, 2, 2, 1};
static const tern_onnx_op unique_end = {"Unique", finish_unique, 5, 5, 4};

const tern_onnx_op tern_onnx_select_ops[] = {
    {"Compress", lower_compress, 2, 2, 1, .then = &compress_end},
    {"NonMaxSuppression", lower_nms, 2, 5, 1, .then = &nms_end},
    {"NonZero", lower_non_zero, 1, 1, 1, .then = &non_zero_end},
    {"Unique", lower_unique, 1, 1, 4, .then = &unique_end},
    {0},
};
