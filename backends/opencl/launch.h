/* A call made ready to be put on any queue. */
#pragma once

#include "backends/opencl/call.h"

typedef struct tern_cl_launch tern_cl_launch;

/* Of the programs that steps run. */
static inline tern_cl_binding tern_cl_level(const tern_cl_device *device)
{
    return device->specialises ? TERN_CL_SHAPE : TERN_CL_CONSTANT;
}

TERN_MUST_USE tern_status tern_cl_launch_create(tern_cl_device *device, const tern_cl_call *call,
                                                tern_cl_binding level, tern_cl_launch **out,
                                                tern_error *err);
void tern_cl_launch_destroy(tern_cl_launch *launch);
/* Thread-safe. */
TERN_MUST_USE tern_status tern_cl_launch_enqueue(tern_cl_launch *launch, const tern_frame *frame,
                                                 tern_error *err);
