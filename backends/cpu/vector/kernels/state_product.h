/* What recurrent cells need at every time step: above all, a few states times a packed matrix. */
#pragma once

#include "backends/cpu/cpu.h"

#define TERN_STATE_ROWS 3

/* to = start + states * matrix. The matrix is [panels][depth][panel_width], with zeros after its
 * last column. */
typedef struct {
    const float *matrix;
    int64_t depth;
    int64_t columns;
    int64_t rows;        /* At most TERN_STATE_ROWS. */
    const float *states; /* Dense. */
    const float *start;  /* NULL for zeros. */
    int64_t start_pitch;
    float *to;
    int64_t to_pitch;
    /* Takes the panels from the last to the first. Alternating finds some still in the cache. */
    bool backwards;
} tern_state_product;

typedef struct {
    int64_t panel_width;
    void (*multiply)(const tern_state_product *product);
    /* The rest of a time step for one row of the usual LSTM: sigmoid gates and tanh. */
    void (*finish_lstm)(const float *gates, int64_t hidden, float cell_limit, float *c, float *h);
} tern_state_kernels;

TERN_SIMD_TABLES(tern_state_kernels, tern_state);
