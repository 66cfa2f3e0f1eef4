/* Learns from timed runs how large a batch still pays. Not thread-safe. Zeroed, it is ready.
 *
 * Sizes go in powers of two, because each new size costs the network a plan. */
#pragma once

#include <stdint.h>

enum {
    TERN_BATCH_LEVELS = 16,
};

typedef struct {
    struct {
        double ns_per_byte; /* Of input, so that requests of different lengths compare. */
        int samples;
    } levels[TERN_BATCH_LEVELS];
    int runs;
} tern_batch_costs;

/* Record only runs made under load: a lone run spreads over idle cores and looks cheap. Give CPU
 * time: on a shared machine only short runs escape preemption, so by the clock they would win. */
void tern_batch_costs_record(tern_batch_costs *costs, int64_t rows, int64_t bytes, int64_t ns);
/* The most rows worth running together, given the first request's. */
int64_t tern_batch_costs_limit(const tern_batch_costs *costs, int64_t first_rows,
                               int64_t first_bytes, int64_t max_rows);
