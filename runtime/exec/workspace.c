#include "runtime/exec/workspace.h"

#include "runtime/base/list.h"
#include "runtime/base/numbers.h"

void tern_workspaces_init(tern_workspaces *pool, const tern_planner *planner)
{
    *pool = (tern_workspaces){.planner = planner};
    pthread_mutex_init(&pool->lock, NULL);
}

static void destroy(const tern_planner *planner, tern_workspace *workspace)
{
    for (int space = 1; space <= planner->n_devices; space++) {
        tern_device *device = tern_planner_device(planner, space);
        const tern_device_arena *arena = &workspace->devices[space];

        if (arena->has_queue)
            device->backend->factory->destroy_queue(device, arena->queue);
        if (arena->memory)
            device->backend->factory->release(device, arena->memory);
    }
    tern_blob_release(workspace->arena);
    tern_slots_deinit(&workspace->slots);
    free(workspace->bases);
    free(workspace->operands);
    free(workspace);
}

void tern_workspaces_deinit(tern_workspaces *pool)
{
    while (pool->idle) {
        tern_workspace *workspace = pool->idle;

        pool->idle = workspace->next;
        destroy(pool->planner, workspace);
    }
    pthread_mutex_destroy(&pool->lock);
}

tern_workspace *tern_workspaces_take(tern_workspaces *pool)
{
    pthread_mutex_lock(&pool->lock);

    tern_workspace *workspace = pool->idle;
    if (workspace) {
        pool->idle = workspace->next;
    } else {
        workspace = calloc(1, sizeof *workspace);
        if (workspace)
            pool->count++;
    }
    if (workspace)
        pool->in_use++;
    pthread_mutex_unlock(&pool->lock);
    return workspace;
}

void tern_workspaces_give_back(tern_workspaces *pool, tern_workspace *workspace)
{
    size_t bytes = workspace->arena ? workspace->arena->bytes : 0;

    for (int space = 1; space <= pool->planner->n_devices; space++)
        bytes += workspace->devices[space].bytes;
    tern_slots_clear(&workspace->slots);

    pthread_mutex_lock(&pool->lock);
    pool->bytes += bytes - workspace->counted_bytes;
    workspace->counted_bytes = bytes;
    workspace->next = pool->idle;
    pool->idle = workspace;
    pool->in_use--;
    pthread_mutex_unlock(&pool->lock);
}

static tern_status fit_host(tern_workspace *workspace, size_t bytes, tern_error *err)
{
    if (!workspace->arena || workspace->arena->bytes < bytes) {
        tern_blob_release(workspace->arena);
        workspace->arena = tern_blob_create(bytes);
        if (!workspace->arena)
            return tern_fail(err, TERN_NO_MEMORY, "no memory for an arena of %zu bytes", bytes);
    }
    workspace->bases[TERN_HOST] = (tern_handle){.data = workspace->arena->data};
    return TERN_OK;
}

static tern_status fit_device(tern_device_arena *arena, tern_device *device, size_t bytes,
                              tern_error *err)
{
    const tern_tensor_factory *factory = device->backend->factory;

    if (!arena->has_queue)
        TERN_TRY(factory->create_queue(device, &arena->queue, err));
    arena->has_queue = true;
    if (arena->bytes >= bytes)
        return TERN_OK;
    if (arena->memory)
        factory->release(device, arena->memory);
    arena->memory = NULL;
    arena->bytes = 0;
    TERN_TRY(factory->allocate(device, bytes, &arena->memory, err));
    arena->bytes = bytes;
    return TERN_OK;
}

tern_status tern_workspace_fit(tern_workspace *workspace, const tern_plan *plan, tern_error *err)
{
    if (!tern_list_reserve(&workspace->bases, &workspace->bases_capacity,
                           tern_plan_import_base(plan, plan->n_imports), sizeof(tern_handle)) ||
        !tern_list_reserve(&workspace->operands, &workspace->operands_capacity, plan->most_operands,
                           sizeof(tern_handle)))
        return tern_no_memory(err);

    for (int space = 1; space <= plan->planner->n_devices; space++) {
        tern_device_arena *arena = &workspace->devices[space];

        if (plan->arena_bytes[space] == 0)
            continue;
        TERN_TRY(fit_device(arena, tern_planner_device(plan->planner, space),
                            plan->arena_bytes[space], err));
        workspace->bases[space] = (tern_handle){.memory = arena->memory};
    }
    return fit_host(workspace, plan->arena_bytes[TERN_HOST], err);
}
