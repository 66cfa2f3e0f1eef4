/* TFLite's fully quantised LSTM, to the bit. Each step rounds h to 8 bits, so any other arithmetic
 * drifts away from it along a sequence. */
#pragma once

#include "runtime/ops/requant.h"

#define TERN_LSTM_GATES 4 /* Input, forget, candidate, output. */
/* A table has the function's value at 0 to -32768; the rest follows by symmetry. */
#define TERN_LSTM_TABLE_SIZE 32769
/* Gates are int16 with this many bits before the point. */
#define TERN_LSTM_GATE_BITS 3
#define TERN_LSTM_MAX_CELL_BITS 6

enum {
    TERN_INTEGER_LSTM_X,       /* int32 [T, B, 4*H]: x times the input weights, plus bias. */
    TERN_INTEGER_LSTM_WEIGHTS, /* int8 [4*H, H]. */
    TERN_INTEGER_LSTM_H,       /* Quantised int8 [B, H], the initial state. */
    TERN_INTEGER_LSTM_C,       /* int16 [B, H]. */
    TERN_INTEGER_LSTM_SIGMOID, /* Tables: the two for gates, and tanh for c. */
    TERN_INTEGER_LSTM_TANH,
    TERN_INTEGER_LSTM_CELL_TANH,
    TERN_INTEGER_LSTM_INPUTS
};

/* -> (every h [T, B, H], last h, last c). */
extern const tern_op tern_op_integer_lstm;
typedef struct {
    tern_multiplier from_x[TERN_LSTM_GATES]; /* From each gate's sums to the gate. */
    tern_multiplier from_h[TERN_LSTM_GATES];
    tern_multiplier to_h; /* From a product of two fractions of 15 bits. */
    int32_t cell_bits;    /* Before the point in c. */
    int32_t cell_clip;    /* 0 for none. */
} tern_integer_lstm_attrs;

/* Fills a table of fractions of 15 bits, for arguments with `bits` bits before the point. */
void tern_fixed_sigmoid_table(int bits, int16_t *table);
void tern_fixed_tanh_table(int bits, int16_t *table);
