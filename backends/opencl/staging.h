/* Large uploads to a device with memory of its own. It can only fetch from pinned memory, and a
 * driver copies there with one thread, at a fraction of the bus's speed. Here the pool does. */
#pragma once

#include "backends/opencl/device.h"
#include "runtime/exec/pool.h"

/* One queue's pinned memory. Zeroed, it has none yet. */
typedef struct {
    cl_mem buffer;
    char *data;
    size_t capacity;
    size_t wanted;
    size_t used; /* The owner resets it when the queue has finished. */
} tern_cl_staging;

typedef struct {
    const tern_cl_device *device;
    cl_command_queue commands;
    cl_mem to;
    size_t offset;
    const void *from;
    size_t bytes;
} tern_cl_upload;

/* Whether the upload is worth staging, and there is room. The memory grows in the first runs. */
bool tern_cl_staging_reserve(tern_cl_staging *staging, const tern_cl_upload *upload);
cl_int tern_cl_staging_upload(tern_cl_staging *staging, const tern_cl_upload *upload,
                              tern_pool *pool);
void tern_cl_staging_deinit(tern_cl_staging *staging, const tern_cl_device *device,
                            cl_command_queue commands);
