/* Common subexpressions. */
#include <stdlib.h>

#include "runtime/passes/rewrite.h"

typedef struct {
    tern_key key;
    tern_node *node;
} entry;

static tern_key identify(const tern_node *node)
{
    tern_key key = tern_node_key(node);

    for (int i = 0; i < node->n_inputs; i++) {
        const tern_value *input = node->inputs[i];

        if (input && input->is_constant)
            key = tern_key_add_key(key, input->key);
        else
            key = tern_key_add_int(key, input ? input->id : -1);
    }
    return key;
}

static void merge(tern_graph *graph, tern_node *twin, const tern_node *original)
{
    for (int i = 0; i < twin->n_outputs; i++) {
        if (!tern_type_equal(&twin->outputs[i]->type, &original->outputs[i]->type))
            return;
    }
    for (int i = 0; i < twin->n_outputs; i++)
        tern_graph_replace(graph, twin->outputs[i], original->outputs[i]);
    tern_graph_remove(graph, twin);
}

void tern_merge_twins(tern_builder *b)
{
    const size_t size = 2 * (size_t)b->graph->n_nodes + 1;
    entry *table = calloc(size, sizeof *table);

    if (!table)
        tern_builder_fail(b, TERN_NO_MEMORY, "out of memory");
    for (tern_node *node = b->graph->first; table && node; node = node->next) {
        if (node->op->flags & TERN_OP_OPAQUE)
            continue;

        const tern_key key = identify(node);
        size_t slot = key.low % size;
        while (table[slot].node && !tern_key_equal(table[slot].key, key))
            slot = (slot + 1) % size;
        if (!table[slot].node)
            table[slot] = (entry){key, node};
        else if (table[slot].node->op == node->op)
            merge(b->graph, node, table[slot].node);
    }
    free(table);
}
