/* A copy between two strided layouts of one shape: what transposing, slicing, broadcasting, joining
 * and padding all come to. */
#pragma once

#include "backends/cpu/vector/kernels/move.h"
#include "runtime/plan/backend.h"

/* The axes go from the destination's outermost to its innermost. */
typedef struct {
    const char *from;
    char *to;
    int64_t size; /* Of an element. */
    int rank;
    tern_move_axis axes[TERN_MAX_RANK];
} tern_copy;

/* The strides in bytes of a tensor whose rows are `pitch` elements apart. */
void tern_copy_strides(const tern_type *type, int64_t pitch, int64_t strides[TERN_MAX_RANK]);
/* Uses up `copy`. */
void tern_copy_run(const tern_move_kernels *kernels, tern_pool *pool, tern_copy *copy);
