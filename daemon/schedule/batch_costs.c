#include "daemon/schedule/batch_costs.h"

#include <math.h>

#include "runtime/base/numbers.h"

enum {
    /* The first run of a size also makes its plan. */
    SAMPLES_NEEDED = 3,
    /* Sizes that lost are timed again after this many runs, in case noise decided. */
    RUNS_PER_SURVEY = 2048,
    /* A size that gains nothing may hide a larger one that does; two in a row end the search. */
    LOSSES_ALLOWED = 2,
};

/* Each doubling must cut the time per row to this, to be worth its callers' longer wait. */
#define WORTHWHILE 0.93
/* A run that long has no fixed cost left to share, and its arena would be large. */
#define LONGEST_RUN_NS 200e6

static int level_of(int64_t rows)
{
    return (int)tern_min(63 - __builtin_clzll((uint64_t)rows), TERN_BATCH_LEVELS - 1);
}

void tern_batch_costs_record(tern_batch_costs *costs, int64_t rows, int64_t bytes, int64_t ns)
{
    if (++costs->runs == RUNS_PER_SURVEY)
        *costs = (tern_batch_costs){0};

    const int level = level_of(rows);
    const double sample = (double)ns / (double)tern_max(bytes, 1);
    double *estimate = &costs->levels[level].ns_per_byte;

    /* Noise only ever adds time, so believe a fast run at once and a slow one slowly. */
    if (costs->levels[level].samples++ == 0 || sample < *estimate)
        *estimate = sample;
    else
        *estimate += ((sample < 2 * *estimate ? sample : 2 * *estimate) - *estimate) / 32;
}

int64_t tern_batch_costs_limit(const tern_batch_costs *costs, int64_t first_rows,
                               int64_t first_bytes, int64_t max_rows)
{
    const double bytes_per_row = (double)first_bytes / (double)first_rows;
    int best = level_of(first_rows);

    if (costs->levels[best].samples < SAMPLES_NEEDED)
        return first_rows;
    for (int level = best + 1; level <= level_of(max_rows); level++) {
        const double best_cost = costs->levels[best].ns_per_byte;
        const double run_ns = best_cost * bytes_per_row * (double)((int64_t)1 << level);

        if (level - best > LOSSES_ALLOWED || run_ns > LONGEST_RUN_NS)
            break;
        if (costs->levels[level].samples < SAMPLES_NEEDED) {
            best = level;
            break;
        }
        if (costs->levels[level].ns_per_byte < pow(WORTHWHILE, level - best) * best_cost)
            best = level;
    }
    if (best == level_of(max_rows))
        return max_rows;
    return tern_max((int64_t)1 << best, first_rows);
}
