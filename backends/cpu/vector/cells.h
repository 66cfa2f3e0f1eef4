/* One time step of an RNN, GRU or LSTM, for a few rows of the batch. */
#pragma once

#include "backends/cpu/vector/kernels/map.h"
#include "backends/cpu/vector/kernels/normalise.h"
#include "backends/cpu/vector/kernels/state_product.h"
#include "runtime/plan/backend.h"

typedef struct {
    const tern_recurrent_attrs *attrs;
    const tern_map_kernels *map;
    const tern_normalise_kernels *normalise;
    const tern_state_kernels *product;
    int64_t width;  /* G*H */
    int64_t hidden; /* H */
    int64_t state;  /* P */
    /* Packed. A GRU's candidate has a matrix of its own. */
    const float *weights;
    const float *candidate_weights;
    const float *projection;
} tern_cell;

/* The arrays are dense, with `rows` rows. */
typedef struct {
    const tern_cell *cell;
    const tern_handle *operands; /* By the operator's input numbers. */
    int64_t rows;
    bool backwards;
    float *h;     /* P */
    float *c;     /* H */
    float *gates; /* G*H */
    float *spare; /* H */
} tern_cell_run;

/* Updates h and c from `rows` rows of x. */
void tern_cell_step(const tern_cell_run *run, const float *x);
