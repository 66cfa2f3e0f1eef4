#include "api/core/ranking.h"

#include <math.h>

#include "api/core/dtypes.h"

static bool is_better(tern_ranked a, tern_ranked b)
{
    if (isnan(a.score) != isnan(b.score))
        return isnan(b.score);
    return a.score > b.score || (!(a.score < b.score) && a.index < b.index);
}

/* Puts `item` into the hole at `at` of a heap that has its worst item first. */
static void sink(tern_ranked *heap, int64_t count, int64_t at, tern_ranked item)
{
    for (int64_t child = 2 * at + 1; child < count; child = 2 * at + 1) {
        if (child + 1 < count && is_better(heap[child], heap[child + 1]))
            child++;
        if (!is_better(item, heap[child]))
            break;
        heap[at] = heap[child];
        at = child;
    }
    heap[at] = item;
}

void tern_rank(const void *data, tern_dtype dtype, int64_t count, int64_t k, tern_ranked *best)
{
    for (int64_t i = k - 1; i >= 0; i--)
        sink(best, k, i, (tern_ranked){tern_element_real(data, dtype, (size_t)i), i});
    for (int64_t i = k; i < count; i++) {
        const tern_ranked item = {tern_element_real(data, dtype, (size_t)i), i};

        if (is_better(item, best[0]))
            sink(best, k, 0, item);
    }
    for (int64_t last = k - 1; last > 0; last--) {
        const tern_ranked worst = best[0];

        sink(best, last, 0, best[last]);
        best[last] = worst;
    }
}
