/* The arena planner: a pure function from sizes and lifetimes to offsets. */
#pragma once

#include "runtime/base/status.h"

typedef struct {
    size_t bytes;
    int first; /* The steps during which it is alive, both included. */
    int last;
    size_t offset; /* The result. */
} tern_block;

/* Places the blocks so that no two that are alive at once overlap, at multiples of `alignment`.
 * Returns false when out of memory. */
bool tern_arena_lay_out(tern_block *blocks, int count, size_t alignment, size_t *arena_bytes);
