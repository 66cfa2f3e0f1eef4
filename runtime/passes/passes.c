#include "runtime/passes/passes.h"

tern_status tern_optimise(tern_graph *graph, const tern_options *options, tern_error *err)
{
    (void)options;
    (void)err;
    tern_graph_prune(graph);
    return TERN_OK;
}
