/* The attention operators that ONNX Runtime's transformer optimiser writes. */
#include "parsers/onnx/ops/attention.h"
#include "parsers/onnx/ops/quantize.h"

/* Which keys count, from lengths [B], ends and starts [2 B], or flags [B, T] or [B, S, T]. */
static tern_value *allowed_keys(tern_builder *b, tern_value *given, int64_t batch, int64_t keys)
{
    tern_value *numbers = tern_emit_cast(b, given, TERN_INT64);

    if (!tern_onnx_check_rank(b, given, "the mask", 1, 3))
        return failed(b);
    if (given->type.rank > 1)
        return tern_emit_unsqueeze(b, tern_emit_binary_scalar(b, TERN_BINARY_GREATER, numbers, 0),
                                   axes_between(1, 5 - given->type.rank));
    if (given->type.dims[0] != batch && given->type.dims[0] != 2 * batch)
        return tern_builder_fail(b, TERN_INVALID, "the mask %s does not fit a batch of %" PRId64,
                                 tern_type_format(&given->type).text, batch);

    tern_value *positions = tern_emit_iota(b, TERN_INT64, keys);
    tern_value *ends = along_axis(b, tern_emit_narrow(b, numbers, 0, 0, batch), 0, 4);
    tern_value *allowed = tern_emit_binary(b, TERN_BINARY_LESS, positions, ends);
    if (given->type.dims[0] == batch)
        return allowed;

    tern_value *starts = along_axis(b, tern_emit_narrow(b, numbers, 0, batch, batch), 0, 4);
    return tern_emit_binary(b, TERN_BINARY_AND, allowed,
                            tern_emit_binary(b, TERN_BINARY_GREATER_EQUAL, positions, starts));
}

/* The keys and values include the past ones. */
static tern_value *attend(const tern_onnx_call *c, tern_value *const *qkv, tern_value *key_mask,
                          tern_value *bias)
{
    tern_builder *b = c->b;
    const tern_type *q = &qkv[0]->type;
    const int64_t keys = qkv[1]->type.dims[2];
    tern_value *mask = bias;

    if (tern_onnx_flag(c, "do_rotary", false) ||
        tern_onnx_flag(c, "past_present_share_buffer", false))
        return tern_builder_fail(b, TERN_UNSUPPORTED,
                                 "do_rotary and past_present_share_buffer are not supported");
    if (key_mask)
        mask = tern_onnx_restrict(b, mask, allowed_keys(b, key_mask, q->dims[0], keys), q->dtype,
                                  tern_onnx_float(c, "mask_filter_value", -10000));
    if (tern_onnx_flag(c, "unidirectional", false)) {
        tern_value *earlier = tern_emit_binary_scalar(b, TERN_BINARY_LESS_EQUAL,
                                                      tern_onnx_distances(b, q->dims[2], keys),
                                                      (double)(keys - q->dims[2]));

        mask = tern_onnx_restrict(b, mask, earlier, q->dtype, -INFINITY);
    }
    return tern_onnx_join_heads(
        b, tern_onnx_attend(b, qkv[0], qkv[1], qkv[2], mask, tern_onnx_float(c, "scale", 0)));
}

/* One of the three runs of a last axis that holds queries, keys and values. A parameter that is
 * absent or one for all stays as it is. */
static tern_value *part_of(tern_builder *b, tern_value *x, const int64_t *widths, int part)
{
    int64_t start = 0;

    if (!x || tern_type_count(&x->type) == 1)
        return x;
    for (int i = 0; i < part; i++)
        start += tern_clamp(widths[i], 0, INT32_MAX);
    return tern_emit_narrow(b, x, x->type.rank - 1, start, widths[part]);
}

/* Attention, or QAttention, whose input and weights are integers. */
static tern_value *lower_attention(tern_builder *b, const tern_onnx_call *c)
{
    const bool quantised = c->variant;
    const int64_t third = tern_type_row_length(&c->in[1]->type) / 3;
    tern_value *past = c->in[quantised ? 8 : 4];
    int64_t widths[3] = {third, third, third};
    tern_value *qkv[3];

    tern_onnx_ints(c, "qkv_hidden_sizes", widths, 3);
    for (int i = 0; i < 3; i++) {
        tern_value *weights = part_of(b, c->in[1], widths, i);
        tern_value *y;

        if (quantised)
            y = tern_onnx_real_product(b, (tern_onnx_quantised){c->in[0], c->in[3], c->in[6]},
                                       (tern_onnx_quantised){weights,
                                                             part_of(b, c->in[4], widths, i),
                                                             part_of(b, c->in[7], widths, i)});
        else
            y = tern_emit_matmul(b, c->in[0], weights);
        qkv[i] = tern_onnx_split_heads(b, add(b, y, part_of(b, c->in[2], widths, i)),
                                       tern_onnx_count(c, "num_heads", 0));
        if (i > 0 && past)
            qkv[i] = tern_onnx_append(b, entry(b, past, 0, i - 1), qkv[i]);
    }
    if (tern_onnx_wants(c, 1))
        c->out[1] = tern_emit_concat(
            b, 2,
            (tern_value *[]){tern_emit_unsqueeze(b, qkv[1], 1), tern_emit_unsqueeze(b, qkv[2], 1)},
            0);
    return attend(c, qkv, c->in[quantised ? 5 : 3], quantised ? NULL : c->in[5]);
}

/* Queries, keys or values as they are given: by themselves, or packed as [B, S, H, 2 or 3, D]. */
static tern_value *unpack(tern_builder *b, const tern_onnx_call *c, int part)
{
    const int holder = c->in[0]->type.rank == 5                           ? 0
                       : part > 0 && c->in[1] && c->in[1]->type.rank == 5 ? 1
                                                                          : part;
    tern_value *x = c->in[holder];

    if (!x)
        return tern_builder_fail(b, TERN_BAD_MODEL, "input %d is missing", holder);
    if (x->type.rank != 5)
        return x;
    return tern_emit_reshape(
        b, entry(b, x, 3, part - holder),
        DIMS(x->type.dims[0], x->type.dims[1], x->type.dims[2] * x->type.dims[4]));
}

static tern_value *lower_multi_head_attention(tern_builder *b, const tern_onnx_call *c)
{
    tern_value *qkv[3];
    int64_t widths[3];

    if (!tern_onnx_refuse_input(c, 8, "past_sequence_length") ||
        !tern_onnx_refuse_input(c, 9, "cache_indirection"))
        return failed(b);
    for (int i = 0; i < 3; i++) {
        qkv[i] = unpack(b, c, i);
        widths[i] = tern_type_row_length(&qkv[i]->type);
    }
    for (int i = 0; i < 3; i++) {
        /* Keys and values of rank 4 come from a cache, with their bias added. */
        if (i == 0 || qkv[i]->type.rank != 4)
            qkv[i] = tern_onnx_split_heads(b, add(b, qkv[i], part_of(b, c->in[3], widths, i)),
                                           tern_onnx_count(c, "num_heads", 0));
        if (i > 0) {
            qkv[i] = tern_onnx_append(b, c->in[5 + i], qkv[i]);
            c->out[i] = qkv[i];
        }
    }
    return attend(c, qkv, c->in[4], c->in[5]);
}

static tern_value *lower_rotary_embedding(tern_builder *b, const tern_onnx_call *c)
{
    const bool packed = c->in[0]->type.rank == 3;
    const int64_t rotated = 2 * tern_max(tern_type_row_length(&c->in[2]->type), 1);
    const int64_t heads = tern_onnx_int(c, "num_heads", 0)
                              ? tern_onnx_count(c, "num_heads", 0)
                              : tern_max(tern_type_row_length(&c->in[0]->type) / rotated, 1);
    tern_value *x = packed ? tern_onnx_split_heads(b, c->in[0], heads) : c->in[0];
    tern_value *positions = c->in[1];

    /* One position is where the sequence starts. */
    if (tern_type_count(&positions->type) == 1)
        positions = add(b, tern_emit_reshape(b, positions, DIMS(1, 1)),
                        tern_emit_iota(b, TERN_INT64, x->type.dims[2]));

    tern_value *cos = tern_emit_gather(b, c->in[2], positions, 0);
    tern_value *sin = tern_emit_gather(b, c->in[3], positions, 0);
    tern_value *y = tern_onnx_rotate(b, x, cos, sin, tern_onnx_flag(c, "interleaved", false));
    return packed ? tern_onnx_join_heads(b, y) : y;
}

const tern_onnx_op tern_onnx_ms_attention_ops[] = {
    {"Attention", lower_attention, 2, 7, 2, false},
    {"MultiHeadAttention", lower_multi_head_attention, 1, 10, 4},
    {"QAttention", lower_attention, 5, 9, 2, true},
    {"RotaryEmbedding", lower_rotary_embedding, 4, 4, 1},
    {0},
};
