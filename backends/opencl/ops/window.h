/* A sliding window as kernels see it: always depth, height and width. */
#pragma once

#include "backends/opencl/call.h"
#include "runtime/ops/ops.h"

typedef struct {
    int64_t in[3];
    int64_t out[3];
    int64_t size[3];
    int64_t stride[3];
    int64_t dilation[3];
    int64_t pad[3];
    int64_t pad_after[3];
} tern_cl_window;

/* Between the node's first input and its output. `size` has an entry for each spatial axis. */
tern_cl_window tern_cl_window_of(const tern_node *node, const tern_window *window,
                                 const int64_t *size);
/* Why kernels cannot take it, or NULL. */
const char *tern_cl_window_objection(const tern_cl_window *window);
void tern_cl_set_window(tern_cl_call *call, const tern_cl_window *window);

static inline int64_t tern_cl_window_taps(const tern_cl_window *window)
{
    return window->size[0] * window->size[1] * window->size[2];
}
