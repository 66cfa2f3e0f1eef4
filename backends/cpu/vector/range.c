#include "backends/cpu/vector/range.h"

#include <stdio.h>

/* About 3 microseconds of traffic from L2: less does not pay for waking a thread. */
#define LEAST_ITEM_COST (48 * 1024)
/* More than one each, so that a thread that comes late leaves its share to the others. */
#define ITEMS_PER_THREAD 4

typedef struct {
    tern_range_work work;
    int64_t items;
    char name[48];
} range_step;

typedef struct {
    const range_step *step;
    const tern_frame *frame;
} range_run;

int64_t tern_range_items(int threads, int64_t units, int64_t unit_cost)
{
    int64_t cost;

    if (threads < 2)
        return 1;
    if (!tern_checked_mul(units, unit_cost, &cost))
        cost = INT64_MAX;

    const int64_t most = tern_min(units, (int64_t)threads * ITEMS_PER_THREAD);
    const int64_t items = tern_max(tern_min(cost / LEAST_ITEM_COST, most), 1);
    return items > threads ? items / threads * threads : items;
}

static void run_item(const void *context, int64_t item, int thread)
{
    const range_run *run = context;
    const tern_range_work *work = &run->step->work;
    char *scratch = run->frame->scratch.data;
    const tern_range range = {
        .operands = run->frame->operands,
        .scratch = work->scratch_bytes ? scratch + thread * work->scratch_bytes : NULL,
        .begin = tern_range_start(work->units, run->step->items, item),
        .end = tern_range_start(work->units, run->step->items, item + 1),
    };

    work->run(work->params, &range);
}

static tern_status run_step(const void *params, const tern_frame *frame, tern_error *err)
{
    const range_step *step = params;

    (void)err;
    if (step->items == 1) {
        const tern_range all = {frame->operands, frame->scratch.data, 0, step->work.units};
        step->work.run(step->work.params, &all);
    } else {
        tern_pool_for(frame->pool, step->items, run_item, &(range_run){step, frame});
    }
    return TERN_OK;
}

tern_status tern_range_step(const tern_cpu *cpu, tern_compiler *compiler,
                            const tern_range_work *work, tern_error *err)
{
    const int threads = tern_compiler_threads(compiler);
    range_step *step = tern_step_alloc(compiler, 1, sizeof *step);

    if (!step)
        return tern_no_memory(err);
    step->work = *work;
    step->work.scratch_bytes = tern_round_up(work->scratch_bytes, TERN_ALIGNMENT);
    step->items = tern_range_items(threads, work->units, work->unit_cost);
    snprintf(step->name, sizeof step->name, "%s_%s", work->name, tern_cpu_level_name(cpu->simd));
    if (work->scratch_bytes)
        tern_step_set_scratch(compiler, step->work.scratch_bytes * (step->items > 1 ? threads : 1));
    tern_step_set(compiler, step->name, run_step, step);
    return TERN_OK;
}
