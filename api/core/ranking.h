/* The highest scores of a classifier's output. */
#pragma once

#include "runtime/base/type.h"

typedef struct {
    double score;
    int64_t index;
} tern_ranked;

/* Fills `best` with the `k` highest of `count` real elements, highest first; 0 < k <= count. Of
 * equal scores the lower index comes first, and NaN comes last. */
void tern_rank(const void *data, tern_dtype dtype, int64_t count, int64_t k, tern_ranked *best);
