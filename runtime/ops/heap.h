/* A binary heap of positions, in the caller's memory, that hands them out in a given order. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef struct {
    int64_t *items;
    int64_t count;
    bool (*precedes)(const void *context, int64_t a, int64_t b);
    const void *context;
} tern_heap;

/* Moves the item at `at` down to its place. */
static inline void tern_heap_sink(tern_heap *heap, int64_t at)
{
    int64_t *items = heap->items;
    const int64_t moving = items[at];

    for (int64_t child = 2 * at + 1; child < heap->count; child = 2 * at + 1) {
        if (child + 1 < heap->count &&
            heap->precedes(heap->context, items[child + 1], items[child]))
            child++;
        if (!heap->precedes(heap->context, items[child], moving))
            break;
        items[at] = items[child];
        at = child;
    }
    items[at] = moving;
}

static inline void tern_heap_build(tern_heap *heap)
{
    for (int64_t at = heap->count / 2 - 1; at >= 0; at--)
        tern_heap_sink(heap, at);
}

/* Takes out items[0], the first in order. */
static inline int64_t tern_heap_pop(tern_heap *heap)
{
    const int64_t first = heap->items[0];

    heap->items[0] = heap->items[--heap->count];
    tern_heap_sink(heap, 0);
    return first;
}
