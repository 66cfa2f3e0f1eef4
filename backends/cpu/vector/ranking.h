/* Floats and their positions as integer keys, and a heap of those with the least at its root. */
#pragma once

#include <math.h>

#include "runtime/base/half.h"
#include "runtime/base/numbers.h"

/* Sorts by value, with NaN above every number, or with `reversed` the other way. Of equal values,
 * the lower position has the greater key. The position must fit 32 bits. */
static inline uint64_t tern_rank_key(float value, int64_t position, bool reversed)
{
    const uint32_t bits = isnan(value) ? INT32_MAX : tern_float_bits(value + 0.0f);
    const uint32_t rising = bits >> 31 ? ~bits : bits | 1U << 31;

    return (uint64_t)(reversed ? ~rising : rising) << 32 | (uint32_t)~position;
}

static inline uint32_t tern_rank_position(uint64_t key)
{
    return ~(uint32_t)key;
}

/* Puts `key` at `at`, or further down where it belongs. */
static inline void tern_rank_sink(uint64_t *heap, int64_t count, int64_t at, uint64_t key)
{
    for (int64_t child = 2 * at + 1; child < count; child = 2 * at + 1) {
        child += heap[tern_min(child + 1, count - 1)] < heap[child];
        if (heap[child] > key)
            break;
        heap[at] = heap[child];
        at = child;
    }
    heap[at] = key;
}

/* Leaves count - 1 keys. */
static inline uint64_t tern_rank_pop(uint64_t *heap, int64_t count)
{
    const uint64_t least = heap[0];

    tern_rank_sink(heap, count - 1, 0, heap[count - 1]);
    return least;
}
