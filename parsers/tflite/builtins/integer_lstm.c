/* The fully quantised form of the plain LSTM, which is what Keras's layer converts to. */
#include "runtime/ops/integer_lstm.h"

#include <math.h>

#include "parsers/tflite/builtins/recurrent.h"

#define FIRST_WEIGHT 1
#define GATE_SCALE 0x1p-12f

static bool is_scaled(const tern_value *x, tern_dtype dtype)
{
    return x && x->type.dtype == dtype && tern_type_is_quantised(&x->type) &&
           !x->type.quant.channels;
}

static bool is_absent(const tflite_call *call, int index)
{
    return index >= call->n_inputs || !call->given[index];
}

/* The bits before the point of c, whose scale is a power of 2. */
static int cell_bits(const tflite_call *call)
{
    return 15 + (int)lroundf(log2f(call->given[LSTM_STATES + 1]->type.quant.scale));
}

bool tern_tflite_is_integer_lstm(const tflite_call *call)
{
    tern_value *const *given = call->given;

    if (call->n_inputs < LSTM_STATES + 2 || !is_scaled(given[0], TERN_INT8) ||
        !is_scaled(given[LSTM_STATES], TERN_INT8) || !is_scaled(given[LSTM_STATES + 1], TERN_INT16))
        return false;
    for (int i = 0; i < LSTM_GATES; i++) {
        const tern_value *bias = given[FIRST_WEIGHT + LSTM_BIASES + i];

        if (!is_scaled(given[FIRST_WEIGHT + LSTM_WEIGHTS + i], TERN_INT8) ||
            !is_scaled(given[FIRST_WEIGHT + LSTM_RECURRENT + i], TERN_INT8) || !bias ||
            bias->type.dtype != TERN_INT32)
            return false;
    }
    return is_absent(call, FIRST_WEIGHT + LSTM_PEEPHOLES + 2) &&
           is_absent(call, FIRST_WEIGHT + LSTM_PROJECTION) &&
           is_absent(call, LSTM_NORMS + LSTM_GATES - 1) && cell_bits(call) >= 0 &&
           cell_bits(call) <= TERN_LSTM_MAX_CELL_BITS;
}

static tern_value *join_stored(const tflite_call *call, int first)
{
    tern_value *gates[LSTM_GATES];

    for (int i = 0; i < LSTM_GATES; i++)
        gates[i] = tern_tflite_stored(call->b, call->given[FIRST_WEIGHT + first + i]);
    return tern_emit_concat(call->b, LSTM_GATES, gates, 0);
}

static tern_value *emit_table(tern_builder *b, void (*fill)(int bits, int16_t *table), int bits)
{
    const tern_type type = {.dtype = TERN_INT16, .rank = 1, .dims = {TERN_LSTM_TABLE_SIZE}};
    tern_blob *blob = tern_blob_create(tern_type_bytes(&type));

    if (!blob)
        return tern_builder_fail(b, TERN_NO_MEMORY, "out of memory");
    fill(bits, blob->data);

    /* Emitted by content, so that plans share it. */
    tern_value *table = tern_emit_constant(b, &type, blob->data);
    tern_blob_release(blob);
    return table;
}

static tern_multiplier to_gate(const tern_value *x, const tern_value *weights)
{
    return tern_multiplier_make(
        fminf(weights->type.quant.scale * x->type.quant.scale / GATE_SCALE, 0x1p30f));
}

static tern_integer_lstm_attrs read_attrs(const tflite_call *call)
{
    tern_value *const *given = call->given;
    const tern_value *h = given[LSTM_STATES];
    const float clip =
        tern_tflite_float(call, LSTM_CELL_CLIP) / given[LSTM_STATES + 1]->type.quant.scale;
    tern_integer_lstm_attrs attrs = {
        .to_h = tern_multiplier_make((float)(0x1p-30 / h->type.quant.scale)),
        .cell_bits = cell_bits(call),
        .cell_clip = (int32_t)fminf(fmaxf(clip, 0), INT16_MAX),
    };

    for (int i = 0; i < LSTM_GATES; i++) {
        attrs.from_x[i] = to_gate(given[0], given[FIRST_WEIGHT + LSTM_WEIGHTS + i]);
        attrs.from_h[i] = to_gate(h, given[FIRST_WEIGHT + LSTM_RECURRENT + i]);
    }
    return attrs;
}

static tern_value *input_sums(const tflite_call *call, tern_value *x)
{
    tern_builder *b = call->b;
    tern_value *operands[3];

    operands[0] = tern_tflite_stored(b, x);
    operands[1] = tern_emit_move_axis(b, join_stored(call, LSTM_WEIGHTS), 0, 1);
    operands[2] = tern_emit_scalar(b, TERN_INT8, x->type.quant.zero_point);

    tern_value *sums = tern_emit(b, &tern_op_matmul_integer, NULL, 3, operands);
    return tern_emit_binary(b, TERN_BINARY_ADD, sums, join_stored(call, LSTM_BIASES));
}

tern_value *tern_tflite_integer_lstm(const tflite_call *call, tern_value *x)
{
    tern_builder *b = call->b;
    const tern_integer_lstm_attrs attrs = read_attrs(call);
    tern_value *operands[TERN_INTEGER_LSTM_INPUTS];
    tern_value *results[3];

    operands[TERN_INTEGER_LSTM_X] = input_sums(call, x);
    operands[TERN_INTEGER_LSTM_WEIGHTS] = join_stored(call, LSTM_RECURRENT);
    for (int i = 0; i < 2; i++)
        operands[TERN_INTEGER_LSTM_H + i] =
            tern_tflite_state_rows(b, call->given[LSTM_STATES + i], x->type.dims[1],
                                   operands[TERN_INTEGER_LSTM_X]->type.dims[2] / LSTM_GATES);
    operands[TERN_INTEGER_LSTM_SIGMOID] =
        emit_table(b, tern_fixed_sigmoid_table, TERN_LSTM_GATE_BITS);
    operands[TERN_INTEGER_LSTM_TANH] = emit_table(b, tern_fixed_tanh_table, TERN_LSTM_GATE_BITS);
    operands[TERN_INTEGER_LSTM_CELL_TANH] =
        attrs.cell_bits == TERN_LSTM_GATE_BITS
            ? operands[TERN_INTEGER_LSTM_TANH]
            : emit_table(b, tern_fixed_tanh_table, attrs.cell_bits);

    tern_emit_all(b, &tern_op_integer_lstm, &attrs, TERN_INTEGER_LSTM_INPUTS, operands, results);
    for (int i = 0; i < 2; i++)
        tern_tflite_set_extra(call, i, results[1 + i]);
    return results[0];
}
