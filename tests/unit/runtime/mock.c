#include "tests/unit/runtime/mock.h"

#include <stdlib.h>
#include <string.h>

#include "tests/unit/suite.h"

enum {
    MOST_OPERANDS = 12,
    MOST_COMMANDS = 512,
};

typedef struct {
    char *bytes;
    bool imported;
} mock_memory;

/* Runs a node, or without one copies from address 0 to address 1. */
typedef struct {
    const tern_node *node;
    void *addresses[MOST_OPERANDS];
    void *scratch;
    size_t bytes;
} command;

typedef struct {
    mock_device *mock;
    int count;
    command commands[MOST_COMMANDS];
} mock_queue;

static void *address_of(const tern_handle *handle)
{
    return handle->memory ? ((mock_memory *)handle->memory)->bytes + handle->offset : NULL;
}

static mock_memory *create_memory(mock_device *mock, void *bytes, bool imported)
{
    mock_memory *memory = malloc(sizeof *memory);

    *memory = (mock_memory){bytes, imported};
    mock->live_memories++;
    return memory;
}

static tern_status allocate(tern_device *device, size_t bytes, void **memory, tern_error *err)
{
    mock_device *mock = device->state;

    if (mock->allocations_left == 0)
        return tern_fail(err, TERN_NO_MEMORY, "the mock is full");
    mock->allocations_left--;
    *memory = create_memory(mock, memset(malloc(bytes), 0xff, bytes), false);
    return TERN_OK;
}

static void *import(tern_device *device, void *data, size_t bytes)
{
    mock_device *mock = device->state;

    (void)bytes;
    return mock->imports ? create_memory(mock, data, true) : NULL;
}

static void release(tern_device *device, void *memory)
{
    mock_memory *released = memory;

    if (!released->imported)
        free(released->bytes);
    free(released);
    ((mock_device *)device->state)->live_memories--;
}

static tern_status create_queue(tern_device *device, void **queue, tern_error *err)
{
    mock_queue *created = malloc(sizeof *created);

    (void)err;
    created->mock = device->state;
    created->count = 0;
    *queue = created;
    return TERN_OK;
}

static void destroy_queue(tern_device *device, void *queue)
{
    (void)device;
    ck_assert_int_eq(((mock_queue *)queue)->count, 0);
    free(queue);
}

static tern_status enqueue(mock_queue *queue, command work, tern_error *err)
{
    if (queue->count == MOST_COMMANDS)
        return tern_fail(err, TERN_FAILED, "the mock's queue is full");
    queue->commands[queue->count++] = work;
    return TERN_OK;
}

static tern_status upload(void *queue, const tern_handle *to, const void *from, size_t bytes,
                          tern_error *err)
{
    ((mock_queue *)queue)->mock->uploads++;
    return enqueue(queue, (command){.addresses = {(void *)from, address_of(to)}, .bytes = bytes},
                   err);
}

static tern_status download(void *queue, void *to, const tern_handle *from, size_t bytes,
                            tern_error *err)
{
    ((mock_queue *)queue)->mock->downloads += to != address_of(from);
    return enqueue(queue, (command){.addresses = {address_of(from), to}, .bytes = bytes}, err);
}

static tern_status execute(const command *work, tern_error *err)
{
    if (!work->node) {
        memmove(work->addresses[1], work->addresses[0], work->bytes);
        return TERN_OK;
    }

    const tern_buffers buffers = {
        .inputs = (const void *const *)work->addresses,
        .outputs = work->addresses + work->node->n_inputs,
        .scratch = work->scratch,
    };
    return work->node->op->reference(work->node, &buffers, err);
}

static tern_status finish(void *opaque, tern_error *err)
{
    mock_queue *queue = opaque;
    const int count = queue->count;

    queue->count = 0;
    if (queue->mock->finish_fails)
        return tern_fail(err, TERN_FAILED, "the mock was lost");
    for (int i = 0; i < count; i++)
        TERN_TRY(execute(&queue->commands[i], err));
    return TERN_OK;
}

static bool notify(void *queue, void (*done)(void *user), void *user)
{
    ((mock_queue *)queue)->mock->notifications++;
    done(user);
    return true;
}

static bool supports(const tern_device *device, const tern_node *node, tern_error *why_not)
{
    const mock_device *mock = device->state;
    const uint64_t luck = tern_key_add_int((tern_key){0}, node->position).low;

    tern_error_set(why_not, "the mock does not care to");
    return node->op != mock->refused && node->n_inputs + node->n_outputs <= MOST_OPERANDS &&
           (!mock->refuse_one_in || luck % mock->refuse_one_in != 0);
}

static tern_status run(const void *params, const tern_frame *frame, tern_error *err)
{
    command work = {.node = params, .scratch = address_of(&frame->scratch)};

    for (int i = 0; i < work.node->n_inputs + work.node->n_outputs; i++)
        work.addresses[i] = address_of(&frame->operands[i]);
    return enqueue(frame->queue, work, err);
}

static tern_status compile(tern_device *device, tern_compiler *compiler, tern_node *node,
                           tern_error *err)
{
    (void)device;
    (void)err;
    tern_step_use_node(compiler, node);
    tern_step_set_scratch(compiler, node->op->scratch_bytes ? node->op->scratch_bytes(node) : 0);
    tern_step_set(compiler, node->op->name, run, node);
    return TERN_OK;
}

tern_runtime *mock_runtime(mock_device *mock)
{
    static const tern_tensor_factory factory = {
        .alignment = 128,
        .allocate = allocate,
        .release = release,
        .import = import,
        .create_queue = create_queue,
        .destroy_queue = destroy_queue,
        .upload = upload,
        .download = download,
        .finish = finish,
        .notify = notify,
    };
    static const tern_backend backend = {
        .name = "mock",
        .factory = &factory,
        .supports = supports,
        .compile = compile,
    };
    tern_options options;
    tern_runtime *runtime;
    tern_error err;

    tern_options_init(&options);
    assert_ok(tern_options_set(&options, "backends", "mock,cpu,ref", &err), err);
    assert_ok(tern_runtime_create(&options, &runtime, &err), err);
    assert_ok(tern_runtime_add_backend(runtime, &backend, mock, &err), err);
    return runtime;
}
