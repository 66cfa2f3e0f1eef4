/* Steps whose work is a number of like units, which threads share if there is enough of it. */
#pragma once

#include "backends/cpu/backend.h"
#include "runtime/base/numbers.h"

typedef struct {
    const tern_handle *operands;
    void *scratch; /* This thread's. */
    int64_t begin;
    int64_t end;
} tern_range;

typedef void (*tern_range_fn)(const void *params, const tern_range *range);

typedef struct {
    const char *name; /* Without the level. */
    tern_range_fn run;
    const void *params;
    int64_t units;
    /* The bytes that one unit reads and writes, or as many as could be moved in its time. */
    int64_t unit_cost;
    size_t scratch_bytes; /* For each thread. */
} tern_range_work;

/* Into how many items of a parallel loop to divide such work. */
int64_t tern_range_items(int threads, int64_t units, int64_t unit_cost);
TERN_MUST_USE tern_status tern_range_step(const tern_cpu *cpu, tern_compiler *compiler,
                                          const tern_range_work *work, tern_error *err);

/* Where share number `item` of `items` starts. */
static inline int64_t tern_range_start(int64_t units, int64_t items, int64_t item)
{
    return units / items * item + tern_min(item, units % items);
}
