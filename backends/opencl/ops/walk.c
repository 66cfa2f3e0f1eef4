#include "backends/opencl/ops/walk.h"

static bool continues(const tern_cl_walk *walk, const tern_layout *layouts, int axis)
{
    const int last = walk->rank - 1;

    for (int i = 0; i < walk->n_walkers; i++) {
        if (layouts[i].strides[axis] != tern_cl_walk_stride(walk, i, last) * walk->dims[last])
            return false;
    }
    return true;
}

tern_cl_walk tern_cl_walk_make(const tern_type *shape, int count, const tern_layout *layouts)
{
    tern_cl_walk walk = {.n_walkers = count, .dims = {1}};

    for (int axis = shape->rank - 1; axis >= 0; axis--) {
        if (shape->dims[axis] == 1)
            continue;
        if (walk.rank > 0 && continues(&walk, layouts, axis)) {
            walk.dims[walk.rank - 1] *= shape->dims[axis];
            continue;
        }
        for (int i = 0; i < count; i++)
            walk.strides[i * TERN_MAX_RANK + walk.rank] = layouts[i].strides[axis];
        walk.dims[walk.rank++] = shape->dims[axis];
    }
    if (walk.rank == 0)
        walk.rank = 1;
    return walk;
}

tern_cl_walk tern_cl_walk_broadcast(const tern_type *shape, int count, tern_value *const *values)
{
    tern_layout layouts[TERN_CL_MAX_WALKERS] = {0};

    for (int i = 0; i < count; i++) {
        if (values[i])
            layouts[i] = tern_layout_broadcast(&values[i]->type, shape);
    }
    return tern_cl_walk_make(shape, count, layouts);
}

bool tern_cl_walk_is_in_fours(const tern_cl_walk *walk, int walker)
{
    for (int axis = 1; axis < walk->rank; axis++) {
        if (tern_cl_walk_stride(walk, walker, axis) % 4 != 0)
            return false;
    }
    return walk->dims[0] % 4 == 0 && tern_cl_walk_stride(walk, walker, 0) == 1;
}

void tern_cl_set_walk(tern_cl_call *call, const tern_cl_walk *walk)
{
    tern_cl_constant(call, "WALKERS", walk->n_walkers);
    tern_cl_shape(call, "RANK", walk->rank);
    tern_cl_set_list(call, TERN_CL_ARGUMENT, "DIMS", TERN_MAX_RANK, walk->dims);
    tern_cl_set_list(call, TERN_CL_ARGUMENT, "STRIDES", walk->n_walkers * TERN_MAX_RANK,
                     walk->strides);
}
