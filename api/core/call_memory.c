/* The memory of a call, which counts against the budget of all requests. */
#include <stdio.h>

#include "api/core/call.h"

enum {
    /* Larger pieces get a buffer of their own, which is not zeroed. */
    LARGE_BYTES = 1000,
    /* What a health check needs, and so is never refused. */
    FREE_REGION_BYTES = 2000,
};

typedef struct tern_call_buffer {
    tern_buffer buffer;
    struct tern_call_buffer *next;
} call_buffer;

static void *from_region(tern_call *call, size_t bytes)
{
    void *memory = tern_region_alloc(&call->region, 1, bytes);

    if (!memory || call->region.bytes <= call->region_charge + FREE_REGION_BYTES)
        return memory;

    const size_t charge = call->region.bytes - call->region_charge;
    call->memory_status = tern_budget_take(&call->api->budget, charge);
    if (call->memory_status != TERN_OK)
        return NULL;
    call->region_charge += charge;
    return memory;
}

tern_buffer *tern_call_buffer(tern_call *call)
{
    call_buffer *added = from_region(call, sizeof *added);

    if (!added)
        return NULL;
    added->buffer.budget = &call->api->budget;
    added->next = call->buffers;
    call->buffers = added;
    return &added->buffer;
}

void *tern_call_alloc_raw(tern_call *call, size_t bytes)
{
    if (bytes <= LARGE_BYTES)
        return from_region(call, bytes);

    tern_buffer *buffer = tern_call_buffer(call);
    if (!buffer)
        return NULL;
    if (!tern_buffer_resize(buffer, bytes))
        call->memory_status = buffer->status;
    return buffer->data;
}

void *tern_call_alloc(tern_call *call, size_t count, size_t size)
{
    size_t bytes;

    if (__builtin_mul_overflow(count, size, &bytes))
        return NULL;

    void *memory = tern_call_alloc_raw(call, bytes);
    if (memory && bytes > LARGE_BYTES)
        memset(memory, 0, bytes);
    return memory;
}

char *tern_call_format(tern_call *call, const char *fmt, ...)
{
    va_list args;

    va_start(args, fmt);
    const int length = fmt ? vsnprintf(NULL, 0, fmt, args) : -1;
    va_end(args);

    const size_t bytes = (size_t)length + 1;
    char *text = length < 0 ? NULL : tern_call_alloc_raw(call, bytes);
    if (!text)
        return NULL;
    va_start(args, fmt);
    vsnprintf(text, bytes, fmt, args);
    va_end(args);
    return text;
}

tern_status tern_call_no_memory(const tern_call *call, tern_error *err)
{
    const tern_status status =
        call->memory_status == TERN_OK ? TERN_NO_MEMORY : call->memory_status;

    return tern_budget_explain(&call->api->budget, status, err);
}

void tern_call_clear_memory(tern_call *call)
{
    for (call_buffer *each = call->buffers; each; each = each->next)
        tern_buffer_clear(&each->buffer);
    call->buffers = NULL;
    if (call->region_charge)
        tern_budget_return(&call->api->budget, call->region_charge);
    call->region_charge = 0;
    tern_region_deinit(&call->region);
}
