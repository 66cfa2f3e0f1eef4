/* What the float and the integer translations of an LSTM share. */
#pragma once

#include "parsers/tflite/builtins/builtin.h"

/* The inputs of an LSTM, counted from its first weight. Gates are in the core's order. */
enum {
    LSTM_WEIGHTS = 0,
    LSTM_RECURRENT = 4,
    LSTM_PEEPHOLES = 8,
    LSTM_BIASES = 11,
    LSTM_PROJECTION = 15,
    LSTM_PROJECTION_BIAS = 16,
    LSTM_GATES = 4,
};
enum {
    LSTM_ACTIVATION,
    LSTM_CELL_CLIP,
    LSTM_PROJECTION_CLIP
};

/* More inputs of an LSTM of one direction, counted from x. */
enum {
    LSTM_STATES = 18,
    LSTM_NORMS = 20
};

/* A state as [batch, width]. One declared for a single row serves any batch. */
tern_value *tern_tflite_state_rows(tern_builder *b, tern_value *state, int64_t batch,
                                   int64_t width);

bool tern_tflite_is_integer_lstm(const tflite_call *call);
/* From x [T, B, features] to every h. Sets the new states. */
tern_value *tern_tflite_integer_lstm(const tflite_call *call, tern_value *x);
