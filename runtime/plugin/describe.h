/* Nodes and values as a plug-in sees them. Only what docs/plugins.md lists is ever described, so
 * the core's own operators are free to change. */
#pragma once

#include <tern/plugin.h>

#include "runtime/graph/graph.h"

/* Zeroed, it is ready. After a failure `status` says so, and results are not to be used. */
typedef struct {
    tern_region region;
    bool with_data; /* Of constants. */
    tern_status status;
    tern_error *err;
} tern_describer;

void *tern_describer_alloc(tern_describer *d, size_t count, size_t size);
const tern_plugin_tensor *const *tern_describe_values(tern_describer *d, int count,
                                                      tern_value *const *values);
/* NULL for a node that plug-ins are not offered. */
const tern_plugin_node *tern_describe_node(tern_describer *d, const tern_node *node);
