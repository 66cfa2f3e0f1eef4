/* Calls of the model's own functions, whose bodies are copied into the caller's graph. */
#include <inttypes.h>
#include <string.h>

#include "parsers/onnx/ops/tables.h"
#include "parsers/onnx/scope.h"

static const tern_onnx_attribute_proto *find_argument(const tern_onnx_scope *scope,
                                                      const char *name)
{
    const tern_onnx_attribute_proto *given = tern_onnx_find_attribute(scope->caller, name);

    for (size_t i = 0; !given && i < scope->function->n_attribute_proto; i++) {
        if (strcmp(scope->function->attribute_proto[i]->name, name) == 0)
            given = scope->function->attribute_proto[i];
    }
    return given;
}

tern_status tern_onnx_bind_attributes(const tern_onnx_scope *scope, tern_onnx_node_proto *node)
{
    tern_onnx_loader *loader = scope->loader;
    const size_t count = node->n_attribute;
    const size_t n_arguments = scope->caller->n_attribute + scope->function->n_attribute_proto;
    tern_onnx_attribute_proto *const *written = node->attribute;

    if (++loader->n_inlined > loader->input->options->max_nodes)
        return tern_fail(loader->err, TERN_LIMIT,
                         "its functions expand to more than %" PRId64 " nodes (max-nodes)",
                         loader->input->options->max_nodes);
    TERN_TRY(tern_onnx_spend(loader, count * n_arguments)); /* Bounds the searching. */
    node->n_attribute = 0;
    node->attribute = tern_onnx_scratch(loader, count, sizeof *node->attribute);
    tern_onnx_attribute_proto *copies = tern_onnx_scratch(loader, count, sizeof *copies);
    if (!node->attribute || !copies)
        return tern_onnx_alloc_failure(loader);

    for (size_t i = 0; i < count; i++) {
        const char *reference = written[i]->ref_attr_name;
        const tern_onnx_attribute_proto *given =
            *reference ? find_argument(scope, reference) : written[i];

        if (!given)
            continue;
        copies[i] = *given;
        copies[i].name = written[i]->name;
        node->attribute[node->n_attribute++] = &copies[i];
    }
    return TERN_OK;
}

/* A copy, because a function may return one of its inputs, a constant, or one value twice. */
static tern_status add_result(tern_onnx_scope *body, const char *name, tern_value *output)
{
    tern_onnx_node_proto proto = TERN__ONNX__NODE__INIT;
    tern_onnx_symbol *symbol;

    TERN_TRY(tern_onnx_resolve(body, name, &symbol));
    if (!symbol->value)
        return tern_fail(body->loader->err, TERN_BAD_MODEL, "the result '%s' has no value", name);

    tern_node node = {
        .name = body->caller->name,
        .n_inputs = 1,
        .n_outputs = 1,
        .inputs = &symbol->value,
        .outputs = &output,
    };
    TERN_TRY(tern_onnx_set_operator(body, &proto, tern_onnx_identity, &node));
    return tern_graph_add_node(body->graph, &node, body->loader->err);
}

tern_status tern_onnx_add_call(tern_onnx_scope *scope, const tern_onnx_node_proto *proto,
                               const tern_onnx_function_proto *function)
{
    tern_onnx_scope body = {
        .loader = scope->loader,
        .graph = scope->graph,
        .depth = scope->depth + 1,
        .function = function,
        .caller = proto,
    };

    if (proto->n_input > function->n_input || proto->n_output > function->n_output)
        return tern_fail(scope->loader->err, TERN_BAD_MODEL,
                         "has %zu inputs and %zu outputs, and the function has %zu and %zu",
                         proto->n_input, proto->n_output, function->n_input, function->n_output);
    TERN_TRY(tern_onnx_spend(scope->loader, 256 + 16 * function->n_opset_import));
    TERN_TRY(tern_onnx_read_opset(scope->loader, function->n_opset_import, function->opset_import,
                                  scope->opset, &body.opset));
    for (size_t i = 0; i < function->n_input; i++) {
        tern_onnx_symbol *argument;

        TERN_TRY(tern_onnx_resolve(scope, i < proto->n_input ? proto->input[i] : "", &argument));
        TERN_TRY(tern_onnx_alias(&body, function->input[i], argument));
    }
    TERN_TRY(tern_onnx_read_nodes(&body, function->n_node, function->node));
    for (size_t i = 0; i < proto->n_output; i++) {
        if (*proto->output[i])
            TERN_TRY(add_result(&body, function->output[i],
                                tern_onnx_defined(scope, proto->output[i])->value));
    }
    return TERN_OK;
}
