#include "backends/opencl/ops/window.h"

#include <stdlib.h>

tern_cl_window tern_cl_window_of(const tern_node *node, const tern_window *window,
                                 const int64_t *size)
{
    const tern_type *x = &node->inputs[0]->type;
    const int n_axes = x->rank - 2;
    tern_cl_window found = {.in = {1}, .out = {1}, .size = {1}, .stride = {1}, .dilation = {1}};

    for (int axis = 0; axis < n_axes; axis++) {
        const int to = axis + 3 - n_axes;

        found.in[to] = x->dims[1 + axis];
        found.out[to] = node->outputs[0]->type.dims[1 + axis];
        found.size[to] = size[axis];
        found.stride[to] = window->stride[axis];
        found.dilation[to] = window->dilation[axis];
        found.pad[to] = window->pad_before[axis];
        found.pad_after[to] = window->pad_after[axis];
    }
    return found;
}

const char *tern_cl_window_objection(const tern_cl_window *window)
{
    /* Sums of a few such distances fit 32 bits, and the taps 64. */
    const int64_t farthest = 1 << 26;
    const int64_t most_taps = 1 << 20;

    for (int axis = 0; axis < 3; axis++) {
        if ((window->out[axis] + 4) * window->stride[axis] > farthest ||
            window->size[axis] * window->dilation[axis] > farthest ||
            window->size[axis] > most_taps || llabs(window->pad[axis]) > farthest ||
            llabs(window->pad_after[axis]) > farthest)
            return "its window reaches too far";
    }
    return NULL;
}

void tern_cl_set_window(tern_cl_call *call, const tern_cl_window *window)
{
    tern_cl_set_list(call, TERN_CL_SHAPE, "IN", 3, window->in);
    tern_cl_set_list(call, TERN_CL_SHAPE, "OUT", 3, window->out);
    tern_cl_set_list(call, TERN_CL_SHAPE, "SIZE", 3, window->size);
    tern_cl_set_list(call, TERN_CL_SHAPE, "STRIDE", 3, window->stride);
    tern_cl_set_list(call, TERN_CL_SHAPE, "DILATION", 3, window->dilation);
    tern_cl_set_list(call, TERN_CL_SHAPE, "PAD", 3, window->pad);
}
