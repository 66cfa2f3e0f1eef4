/* Compiled programs: from memory, else from the disk, else from the driver's compiler. */
#pragma once

#include "backends/opencl/call.h"

/* A new kernel object for the call, which the caller releases. Thread-safe. */
TERN_MUST_USE tern_status tern_cl_kernel_create(tern_cl_device *device, const tern_cl_call *call,
                                                tern_cl_binding level, cl_kernel *out,
                                                tern_error *err);
