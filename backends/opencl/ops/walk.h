/* Strided ways through several tensors at once, for kernels/walk.cl. */
#pragma once

#include "backends/opencl/call.h"
#include "runtime/ops/walk.h"

enum {
    TERN_CL_MAX_WALKERS = 5
};

/* Axes come innermost first, and are merged where every tensor allows it. */
typedef struct {
    int n_walkers;
    int rank; /* At least 1. */
    int64_t dims[TERN_MAX_RANK];
    int64_t strides[TERN_CL_MAX_WALKERS * TERN_MAX_RANK];
} tern_cl_walk;

tern_cl_walk tern_cl_walk_make(const tern_type *shape, int count, const tern_layout *layouts);
/* For values that broadcast to `shape`. Any may be NULL. */
tern_cl_walk tern_cl_walk_broadcast(const tern_type *shape, int count, tern_value *const *values);
/* Whether four positions in a row are, in this tensor, four aligned neighbours. */
bool tern_cl_walk_is_in_fours(const tern_cl_walk *walk, int walker);
void tern_cl_set_walk(tern_cl_call *call, const tern_cl_walk *walk);

static inline int64_t tern_cl_walk_stride(const tern_cl_walk *walk, int walker, int axis)
{
    return walk->strides[walker * TERN_MAX_RANK + axis];
}
