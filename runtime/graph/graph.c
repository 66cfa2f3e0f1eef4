#include "runtime/graph/graph.h"

#include "runtime/base/list.h"

tern_graph *tern_graph_create(void)
{
    return calloc(1, sizeof(tern_graph));
}

void tern_graph_release_constants(tern_graph *graph)
{
    for (int i = 0; i < graph->n_values; i++) {
        tern_blob_release(graph->values[i]->blob);
        graph->values[i]->blob = NULL;
    }
}

void tern_graph_destroy(tern_graph *graph)
{
    if (!graph)
        return;
    tern_graph_release_constants(graph);
    free(graph->values);
    tern_region_deinit(&graph->region);
    free(graph);
}

static const char *copy_name(tern_graph *graph, const char *name)
{
    return name && *name ? tern_region_text(&graph->region, name, strlen(name)) : "";
}

tern_value *tern_graph_add_value(tern_graph *graph, const char *name)
{
    if (!tern_list_reserve(&graph->values, &graph->values_capacity, graph->n_values + 1,
                           sizeof *graph->values))
        return NULL;

    tern_value *value = tern_region_alloc(&graph->region, 1, sizeof *value);
    if (!value)
        return NULL;
    value->name = copy_name(graph, name);
    if (!value->name)
        return NULL;
    value->id = graph->n_values;
    value->type.rank = TERN_UNKNOWN;
    graph->values[graph->n_values++] = value;
    return value;
}

tern_status tern_value_set_constant(tern_value *value, const tern_type *type, tern_blob *blob,
                                    tern_error *err)
{
    TERN_TRY(tern_type_check(type, INT64_MAX / 4, err));
    if (blob->bytes != tern_type_bytes(type))
        return tern_fail(err, TERN_BAD_MODEL, "%s needs %zu bytes, but its data has %zu",
                         tern_type_format(type).text, tern_type_bytes(type), blob->bytes);
    if ((uintptr_t)blob->data % tern_dtype_size(type->dtype) != 0)
        return tern_fail(err, TERN_BAD_MODEL, "the data of %s is not aligned",
                         tern_type_format(type).text);
    if (value->producer)
        return tern_fail(err, TERN_BAD_MODEL, "tensor '%s' is written twice", value->name);

    tern_blob_retain(blob);
    tern_blob_release(value->blob);
    value->blob = blob;
    value->type = *type;
    value->has_dtype = true;
    value->is_constant = true;
    return TERN_OK;
}

static void add_use(tern_value *value, tern_use *use)
{
    if (!value)
        return;
    use->next = value->uses;
    use->link = &value->uses;
    if (use->next)
        use->next->link = &use->next;
    value->uses = use;
}

static void remove_use(tern_use *use)
{
    if (!use->link)
        return;
    *use->link = use->next;
    if (use->next)
        use->next->link = use->link;
    use->link = NULL;
}

/* Makes two nodes neighbours. NULL stands for an end of the graph. */
static void join(tern_graph *graph, tern_node *earlier, tern_node *later)
{
    if (earlier)
        earlier->next = later;
    else
        graph->first = later;
    if (later)
        later->previous = earlier;
    else
        graph->last = earlier;
}

bool tern_graph_link_node(tern_graph *graph, tern_node *node, tern_node *before)
{
    node->input_uses = tern_region_alloc(&graph->region, (size_t)node->n_inputs, sizeof(tern_use));
    if (!node->input_uses)
        return false;
    for (int i = 0; i < node->n_inputs; i++) {
        node->input_uses[i] = (tern_use){.node = node, .index = i};
        add_use(node->inputs[i], &node->input_uses[i]);
    }

    join(graph, before ? before->previous : graph->last, node);
    join(graph, node, before);
    graph->n_nodes++;
    return true;
}

static void *copy_pointers(tern_graph *graph, const void *pointers, int count)
{
    return tern_region_copy(&graph->region, pointers, (size_t)count * sizeof(void *));
}

tern_status tern_graph_add_node(tern_graph *graph, const tern_node *node, tern_error *err)
{
    tern_node *added = tern_region_alloc(&graph->region, 1, sizeof *added);

    if (!added)
        return tern_no_memory(err);
    *added = (tern_node){
        .op = node->op,
        .attrs = node->attrs,
        .name = copy_name(graph, node->name),
        .origin = node->origin ? node->origin : "",
        .n_inputs = node->n_inputs,
        .n_outputs = node->n_outputs,
        .n_subgraphs = node->n_subgraphs,
        .inputs = copy_pointers(graph, node->inputs, node->n_inputs),
        .outputs = copy_pointers(graph, node->outputs, node->n_outputs),
        .subgraphs = copy_pointers(graph, node->subgraphs, node->n_subgraphs),
    };
    if (!added->name || !added->inputs || !added->outputs || !added->subgraphs)
        return tern_no_memory(err);

    for (int i = 0; i < added->n_outputs; i++) {
        tern_value *output = added->outputs[i];

        if (!output)
            continue;
        if (output->producer || output->is_constant)
            return tern_fail(err, TERN_BAD_MODEL, "tensor '%s' is written twice", output->name);
        output->producer = added;
    }
    return tern_graph_link_node(graph, added, NULL) ? TERN_OK : tern_no_memory(err);
}

tern_status tern_graph_set_inputs(tern_graph *graph, int count, tern_value *const *values,
                                  tern_error *err)
{
    tern_value **inputs = copy_pointers(graph, values, count);

    if (!inputs)
        return tern_no_memory(err);
    graph->inputs = inputs;
    graph->n_inputs = count;
    return TERN_OK;
}

tern_status tern_graph_set_outputs(tern_graph *graph, int count, tern_value *const *values,
                                   tern_error *err)
{
    tern_value **outputs = copy_pointers(graph, values, count);

    if (!outputs)
        return tern_no_memory(err);
    for (int i = 0; i < graph->n_outputs; i++)
        graph->outputs[i]->is_output = false;
    for (int i = 0; i < count; i++)
        outputs[i]->is_output = true;
    graph->outputs = outputs;
    graph->n_outputs = count;
    return TERN_OK;
}

void tern_graph_number(tern_graph *graph)
{
    int position = 0;

    for (tern_node *node = graph->first; node; node = node->next)
        node->position = position++;
}

void tern_node_set_input(tern_node *node, int index, tern_value *value)
{
    remove_use(&node->input_uses[index]);
    node->inputs[index] = value;
    add_use(value, &node->input_uses[index]);
}

void tern_graph_replace(tern_graph *graph, tern_value *old, tern_value *replacement)
{
    if (old == replacement)
        return;
    while (old->uses)
        tern_node_set_input(old->uses->node, old->uses->index, replacement);
    if (!*replacement->name)
        replacement->name = old->name;
    if (!old->is_output)
        return;
    for (int i = 0; i < graph->n_outputs; i++) {
        if (graph->outputs[i] == old)
            graph->outputs[i] = replacement;
    }
    old->is_output = false;
    replacement->is_output = true;
}

void tern_graph_remove(tern_graph *graph, tern_node *node)
{
    for (int i = 0; i < node->n_inputs; i++)
        remove_use(&node->input_uses[i]);
    join(graph, node->previous, node->next);
    graph->n_nodes--;
}

bool tern_node_is_dead(const tern_node *node)
{
    for (int i = 0; i < node->n_outputs; i++) {
        const tern_value *output = node->outputs[i];

        if (output && (output->uses || output->is_output))
            return false;
    }
    return true;
}

void tern_graph_prune(tern_graph *graph)
{
    for (tern_node *node = graph->last; node; node = node->previous) {
        if (tern_node_is_dead(node))
            tern_graph_remove(graph, node);
    }
}

void tern_node_blame(const tern_node *node, tern_error *err)
{
    tern_error_prefix(err, "node '%.200s' (%s)", node->name, node->origin);
}
