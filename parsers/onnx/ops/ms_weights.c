/* ONNX Runtime's operators with quantised weights and float results. */
#include "parsers/onnx/ops/quantize.h"

static tern_value *lower_integer_to_float(tern_builder *b, const tern_onnx_call *c)
{
    const tern_onnx_quantised x = {c->in[0], c->in[2], c->in[4]};
    const tern_onnx_quantised y = {c->in[1], c->in[3], c->in[5]};

    return add(b, tern_onnx_real_product(b, x, y), c->in[6]);
}

static tern_value *lower_dynamic_matmul(tern_builder *b, const tern_onnx_call *c)
{
    const tern_onnx_quantised y = {c->in[1], c->in[2], c->in[3]};
    tern_value *x[3];

    tern_emit_all(b, &tern_op_dynamic_quantize, NULL, 1, c->in, x);
    return add(b, tern_onnx_real_product(b, (tern_onnx_quantised){x[0], x[1], x[2]}, y), c->in[4]);
}

/* [directions, inputs, gates], with parameters per direction or per gate, as LSTM has them. */
static tern_value *real_lstm_weights(const tern_onnx_call *c, int weights, int parameters)
{
    tern_builder *b = c->b;
    tern_onnx_quantised q = {c->in[weights], c->in[parameters], c->in[parameters + 1]};

    if (!q.scale || !q.zero_point)
        return tern_builder_fail(b, TERN_BAD_MODEL, "the weights have no scale or zero point");
    q.scale = tern_emit_reshape(b, q.scale, DIMS(q.x->type.dims[0], 1, -1));
    q.zero_point = tern_emit_reshape(b, q.zero_point, DIMS(q.x->type.dims[0], 1, -1));
    return tern_emit_move_axis(b, tern_onnx_dequantize(b, q), 1, 2);
}

/* The activations stay float, so the result is closer to the original model's. */
static tern_value *lower_dynamic_lstm(tern_builder *b, const tern_onnx_call *c)
{
    tern_value *in[8];

    (void)b;
    for (size_t i = 0; i < TERN_COUNT_OF(in); i++)
        in[i] = c->in[i];
    in[1] = real_lstm_weights(c, 1, 8);
    in[2] = real_lstm_weights(c, 2, 10);
    return tern_onnx_recurrent(c, TERN_CELL_LSTM, in);
}

/* The first `count` fields of each row of bytes, lowest bits first. */
static tern_value *unpack_fields(tern_builder *b, tern_value *bytes, int64_t rows, int bits,
                                 int64_t count)
{
    tern_value *shifts = times(b, tern_emit_iota(b, TERN_UINT8, 8 / bits), bits);
    tern_value *fields = tern_emit_binary(b, TERN_BINARY_SHIFT_RIGHT,
                                          tern_emit_reshape(b, bytes, DIMS(rows, -1, 1)), shifts);

    fields = tern_emit_binary_scalar(b, TERN_BINARY_AND, fields, (1 << bits) - 1);
    return tern_emit_narrow(b, tern_emit_reshape(b, fields, DIMS(rows, -1)), 1, 0, count);
}

static tern_value *lower_matmul_n_bits(tern_builder *b, const tern_onnx_call *c)
{
    const int64_t depth = tern_onnx_count(c, "K", 0);
    const int64_t columns = tern_onnx_count(c, "N", 0);
    const int64_t block = tern_onnx_count(c, "block_size", 0);
    const int64_t blocks = tern_ceil_div(depth, block);
    const int bits = tern_onnx_count(c, "bits", 4);
    tern_value *zero_points = c->in[3];

    if (bits != 2 && bits != 4 && bits != 8)
        return tern_builder_fail(b, TERN_UNSUPPORTED, "bits is %d, not 2, 4 or 8", bits);
    if (!tern_onnx_refuse_input(c, 4, "g_idx"))
        return failed(b);
    if (!zero_points)
        zero_points = tern_emit_scalar(b, TERN_UINT8, 1 << (bits - 1));
    else if (zero_points->type.dtype == TERN_UINT8)
        zero_points = unpack_fields(b, zero_points, columns, bits, blocks);

    /* One row per block, so that each has its own scale and zero point. */
    tern_value *fields = unpack_fields(b, c->in[1], columns, bits, blocks * block);
    const tern_onnx_quantised q = {tern_emit_reshape(b, fields, DIMS(columns * blocks, block)),
                                   along_axis(b, c->in[2], 0, 2), along_axis(b, zero_points, 0, 2)};
    tern_value *real =
        tern_emit_reshape(b, tern_onnx_dequantize(b, q), DIMS(columns, blocks * block));
    tern_value *weights = tern_emit_move_axis(b, tern_emit_narrow(b, real, 1, 0, depth), 0, 1);
    tern_value *y = tern_emit_matmul(b, widen(b, c->in[0]), weights);
    return cast_like(b, add(b, y, widen(b, c->in[5])), c->in[0]);
}

/* Rows of a table that is quantised in blocks along each row. Only those rows are unpacked. */
static tern_value *lower_gather_blocks(tern_builder *b, const tern_onnx_call *c)
{
    const tern_onnx_node *source = c->node->attrs;
    const int64_t block = tern_onnx_count(c, "block_size", 128);
    const int bits = tern_onnx_count(c, "bits", 4);
    const bool in_bytes = source->input_bits[0] != 4;
    tern_type result = c->in[1]->type;

    if (c->in[0]->type.rank != 2 || result.rank == TERN_MAX_RANK ||
        tern_onnx_axis(c, "gather_axis", 0, 2) != 0 ||
        tern_onnx_axis(c, "quantize_axis", 1, 2) != 1 || (bits != 2 && bits != 4 && bits != 8))
        return tern_builder_fail(
            b, TERN_UNSUPPORTED,
            "only rows of a matrix of 2, 4 or 8 bits, in blocks along each row, are supported");

    const int64_t rows = tern_type_count(&result);
    const int64_t width = c->in[0]->type.dims[1] * (in_bytes ? 8 / bits : 1);
    tern_value *indices = flatten(b, c->in[1]);
    tern_onnx_quantised q = {.axis = 1};
    q.x = tern_emit_gather(b, c->in[0], indices, 0);
    q.scale = tern_emit_gather(b, c->in[2], indices, 0);
    q.zero_point = c->in[3] ? tern_emit_gather(b, c->in[3], indices, 0) : NULL;
    if (in_bytes) {
        q.x = unpack_fields(b, q.x, rows, bits, width);
        q.zero_point = q.zero_point
                           ? unpack_fields(b, q.zero_point, rows, bits, tern_ceil_div(width, block))
                           : tern_emit_scalar(b, TERN_UINT8, 1 << (bits - 1));
    }
    q.scale = tern_onnx_repeat_blocks(b, q.scale, 1, block, width);
    q.zero_point = tern_onnx_repeat_blocks(b, q.zero_point, 1, block, width);
    result.dims[result.rank++] = width;
    return tern_emit_reshape(b, cast_like(b, tern_onnx_dequantize(b, q), c->in[2]), result.rank,
                             result.dims);
}

const tern_onnx_op tern_onnx_ms_weights_ops[] = {
    {"DynamicQuantizeLSTM", lower_dynamic_lstm, 3, 12, 3},
    {"DynamicQuantizeMatMul", lower_dynamic_matmul, 3, 5, 1},
    {"GatherBlockQuantized", lower_gather_blocks, 3, 4, 1},
    {"MatMulIntegerToFloat", lower_integer_to_float, 4, 7, 1},
    {"MatMulNBits", lower_matmul_n_bits, 3, 6, 1},
    {0},
};
