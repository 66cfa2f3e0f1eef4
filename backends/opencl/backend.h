/* The `opencl` backend: any OpenCL 1.2 device, GPUs first. */
#pragma once

#include "runtime/plan/backend.h"

extern const tern_backend tern_backend_opencl;
