#include "backends/cpu/backend.h"
#include "backends/opencl/backend.h"
#include "backends/ref/backend.h"

static const tern_backend *const backends[] = {
    &tern_backend_cpu,
    &tern_backend_opencl,
    &tern_backend_ref,
};

const tern_backend *tern_builtin_backend(int index)
{
    return (size_t)index < TERN_COUNT_OF(backends) ? backends[index] : NULL;
}
