/* What every implementation of tern_op_recurrent must agree on. */
#pragma once

/* TFLite's, the only format whose gates have a layer norm. */
#define TERN_GATE_NORM_EPSILON 1e-8

/* The order of the gates along the last axis. */
enum {
    TERN_GRU_UPDATE,
    TERN_GRU_RESET,
    TERN_GRU_CANDIDATE
};
enum {
    TERN_LSTM_INPUT,
    TERN_LSTM_FORGET,
    TERN_LSTM_CANDIDATE,
    TERN_LSTM_OUTPUT
};

/* The values of tern_recurrent_attrs.coupled. */
enum {
    TERN_COUPLED_NOT,
    TERN_COUPLED_FORGET, /* forget = 1 - input */
    TERN_COUPLED_INPUT   /* input = 1 - forget */
};
