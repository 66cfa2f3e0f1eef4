#include "backends/opencl/factory.h"

#include <inttypes.h>
#include <stdlib.h>

#include "runtime/base/numbers.h"

static tern_status create_memory(tern_cl_device *device, cl_mem_flags flags, void *host,
                                 size_t bytes, tern_cl_memory **out, tern_error *err)
{
    tern_cl_memory *memory = malloc(sizeof *memory);
    cl_int code;

    if (!memory)
        return tern_no_memory(err);
    *memory = (tern_cl_memory){
        .buffer = device->cl.CreateBuffer(device->context, flags, bytes, host, &code),
        .serial = atomic_fetch_add(&device->n_buffers, 1) + 1,
        .host = flags & CL_MEM_USE_HOST_PTR ? host : NULL,
    };

    const tern_status status = tern_cl_check(code, "allocate them", err);
    if (status != TERN_OK) {
        free(memory);
        return tern_wrap(err, status, "%zu bytes of device memory", bytes);
    }
    *out = memory;
    return TERN_OK;
}

tern_status tern_cl_memory_create(tern_cl_device *device, size_t bytes, tern_cl_memory **out,
                                  tern_error *err)
{
    return create_memory(device, CL_MEM_READ_WRITE, NULL, bytes, out, err);
}

void tern_cl_memory_destroy(tern_cl_device *device, tern_cl_memory *memory)
{
    if (memory)
        device->cl.ReleaseMemObject(memory->buffer);
    free(memory);
}

tern_status tern_cl_queue_create(tern_cl_device *device, tern_cl_queue **out, tern_error *err)
{
    tern_cl_queue *queue = calloc(1, sizeof *queue);
    tern_cl_fault none = {0};
    cl_int code;

    if (!queue)
        return tern_no_memory(err);
    queue->device = device;
    queue->commands = device->cl.CreateCommandQueue(device->context, device->id, 0, &code);

    tern_status status = tern_cl_check(code, "create a queue", err);
    if (status == TERN_OK)
        status =
            create_memory(device, CL_MEM_COPY_HOST_PTR, &none, sizeof none, &queue->fault, err);
    if (status == TERN_OK)
        *out = queue;
    else
        tern_cl_queue_destroy(queue);
    return status;
}

void tern_cl_queue_destroy(tern_cl_queue *queue)
{
    if (!queue)
        return;
    if (queue->commands) {
        tern_cl_staging_deinit(&queue->staging, queue->device, queue->commands);
        queue->device->cl.Finish(queue->commands);
        queue->device->cl.ReleaseCommandQueue(queue->commands);
    }
    tern_cl_memory_destroy(queue->device, queue->fault);
    free(queue);
}

static tern_status allocate(tern_device *device, size_t bytes, void **memory, tern_error *err)
{
    tern_cl_memory *created;

    TERN_TRY(tern_cl_memory_create(device->state, bytes, &created, err));
    *memory = created;
    return TERN_OK;
}

static void release(tern_device *device, void *memory)
{
    tern_cl_memory_destroy(device->state, memory);
}

static void *import(tern_device *owner, void *data, size_t bytes)
{
    tern_cl_device *device = owner->state;
    tern_cl_memory *memory;

    if (!device->shares_host_memory || (uintptr_t)data % TERN_ALIGNMENT != 0 ||
        create_memory(device, CL_MEM_USE_HOST_PTR, data, bytes, &memory, NULL) != TERN_OK)
        return NULL;
    return memory;
}

static tern_status create_queue(tern_device *device, void **queue, tern_error *err)
{
    tern_cl_queue *created;

    TERN_TRY(tern_cl_queue_create(device->state, &created, err));
    *queue = created;
    return TERN_OK;
}

static void destroy_queue(tern_device *device, void *queue)
{
    (void)device;
    tern_cl_queue_destroy(queue);
}

static tern_status upload(void *opaque, const tern_handle *to, const void *from, size_t bytes,
                          tern_error *err)
{
    const tern_cl_queue *queue = opaque;
    const tern_cl_memory *memory = to->memory;

    return tern_cl_check(queue->device->cl.EnqueueWriteBuffer(queue->commands, memory->buffer,
                                                              CL_FALSE, to->offset, bytes, from, 0,
                                                              NULL, NULL),
                         "copy to the device", err);
}

static tern_status upload_with_pool(void *opaque, const tern_handle *to, const void *from,
                                    size_t bytes, tern_pool *pool, tern_error *err)
{
    tern_cl_queue *queue = opaque;
    const tern_cl_memory *memory = to->memory;
    const tern_cl_upload work = {queue->device, queue->commands, memory->buffer, to->offset, from,
                                 bytes};

    if (!tern_cl_staging_reserve(&queue->staging, &work))
        return upload(queue, to, from, bytes, err);
    return tern_cl_check(tern_cl_staging_upload(&queue->staging, &work, pool), "copy to the device",
                         err);
}

static tern_status download(void *opaque, void *to, const tern_handle *from, size_t bytes,
                            tern_error *err)
{
    const tern_cl_queue *queue = opaque;
    const tern_cl_api *cl = &queue->device->cl;
    const tern_cl_memory *memory = from->memory;
    cl_int code;

    if (!memory->host || (char *)memory->host + from->offset != to)
        return tern_cl_check(cl->EnqueueReadBuffer(queue->commands, memory->buffer, CL_FALSE,
                                                   from->offset, bytes, to, 0, NULL, NULL),
                             "copy from the device", err);

    /* Mapping is what brings imported memory up to date. */
    void *mapped = cl->EnqueueMapBuffer(queue->commands, memory->buffer, CL_FALSE, CL_MAP_READ,
                                        from->offset, bytes, 0, NULL, NULL, &code);
    if (code == CL_SUCCESS)
        code = cl->EnqueueUnmapMemObject(queue->commands, memory->buffer, mapped, 0, NULL, NULL);
    return tern_cl_check(code, "map a result", err);
}

static tern_status take_fault(tern_cl_queue *queue, tern_error *err)
{
    const tern_cl_api *cl = &queue->device->cl;
    const tern_cl_fault none = {0};
    tern_cl_fault fault;

    TERN_TRY(tern_cl_check(cl->EnqueueReadBuffer(queue->commands, queue->fault->buffer, CL_TRUE, 0,
                                                 sizeof fault, &fault, 0, NULL, NULL),
                           "copy from the device", err));
    queue->may_have_fault = false;
    if (fault.length == 0)
        return TERN_OK;
    TERN_TRY(tern_cl_check(cl->EnqueueWriteBuffer(queue->commands, queue->fault->buffer, CL_TRUE, 0,
                                                  sizeof none, &none, 0, NULL, NULL),
                           "copy to the device", err));
    return tern_fail(err, TERN_INVALID,
                     "gather: index %" PRId64 " is out of range for axis %d, of length %d",
                     (int64_t)fault.index, fault.axis, fault.length);
}

static tern_status finish(void *opaque, tern_error *err)
{
    tern_cl_queue *queue = opaque;

    TERN_TRY(tern_cl_check(queue->device->cl.Finish(queue->commands), "finish the run", err));
    queue->staging.used = 0;
    return queue->may_have_fault ? take_fault(queue, err) : TERN_OK;
}

static void CL_CALLBACK on_marker(cl_event marker, cl_int outcome, void *opaque)
{
    const tern_cl_queue *queue = opaque;

    (void)marker;
    (void)outcome;
    queue->done(queue->user);
}

static bool notify(void *opaque, void (*done)(void *user), void *user)
{
    tern_cl_queue *queue = opaque;
    /* A copy: once the callback is set, the run may end and its runtime be destroyed. */
    const tern_cl_api cl = queue->device->cl;
    cl_event marker;

    queue->done = done;
    queue->user = user;
    if (cl.EnqueueMarkerWithWaitList(queue->commands, 0, NULL, &marker) != CL_SUCCESS)
        return false;

    const bool will_call = cl.Flush(queue->commands) == CL_SUCCESS &&
                           cl.SetEventCallback(marker, CL_COMPLETE, on_marker, queue) == CL_SUCCESS;
    cl.ReleaseEvent(marker);
    return will_call;
}

const tern_tensor_factory tern_cl_factory = {
    .alignment = 256,
    /* In 10 microseconds, or while a byte crosses at 10 GB/s, a core does about this much. */
    .flops_per_transfer = 500000,
    .flops_per_byte = 4,
    .allocate = allocate,
    .release = release,
    .import = import,
    .create_queue = create_queue,
    .destroy_queue = destroy_queue,
    .upload = upload,
    .upload_with_pool = upload_with_pool,
    .download = download,
    .finish = finish,
    .notify = notify,
};
