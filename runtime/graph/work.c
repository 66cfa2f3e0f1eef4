#include "runtime/graph/work.h"

#include <inttypes.h>

#include "runtime/base/numbers.h"
#include "runtime/graph/op.h"

/* Shorter work is left to the clock, so that a tight limit does not keep a model from loading. */
enum {
    SHORTEST_REFUSED_MS = 1000
};

enum {
    ASKS_PER_READING = 16
};

static _Thread_local struct {
    int64_t deadline_ns; /* 0 outside a step. */
    unsigned asks;
    bool late;
} watch;

tern_status tern_node_check_work(const tern_node *node, double flops_per_second,
                                 const tern_options *options, tern_error *err)
{
    if (!node->op->flops || options->max_run_ms == 0)
        return TERN_OK;

    const double flops = node->op->flops(node);
    const double seconds = (double)tern_max(options->max_run_ms, SHORTEST_REFUSED_MS) / 1000;
    if (flops <= seconds * flops_per_second)
        return TERN_OK;
    return tern_fail(err, TERN_LIMIT,
                     "its %.2g operations cannot be done in %" PRId64 " ms (max-run-ms)", flops,
                     options->max_run_ms);
}

void tern_work_begin(int64_t deadline_ns)
{
    watch.deadline_ns = deadline_ns;
}

bool tern_work_end(void)
{
    const bool late = watch.late;

    watch.deadline_ns = 0;
    watch.late = false;
    return late;
}

bool tern_work_is_late(void)
{
    if (watch.deadline_ns && ++watch.asks % ASKS_PER_READING == 0)
        watch.late = tern_now_ns() > watch.deadline_ns;
    return watch.late;
}
