/* Has the backends turn nodes into steps, and serves their calls meanwhile. */
#include "runtime/base/list.h"
#include "runtime/base/numbers.h"
#include "runtime/graph/work.h"
#include "runtime/plan/stages.h"

struct tern_compiler {
    tern_plan *plan;
    bool out_of_memory;
    /* By value id: the readers of a constant, recipes included, that are not compiled yet. */
    int *readers;
    /* The step in the making. */
    tern_step step;
    int operands_capacity;
    int nodes_capacity;
};

const tern_options *tern_compiler_options(const tern_compiler *compiler)
{
    return &compiler->plan->planner->options;
}

int tern_compiler_threads(const tern_compiler *compiler)
{
    return compiler->plan->planner->threads;
}

void *tern_step_alloc(tern_compiler *compiler, size_t count, size_t size)
{
    void *memory = tern_plan_alloc(compiler->plan, count, size);

    compiler->out_of_memory |= !memory;
    return memory;
}

void tern_step_set(tern_compiler *compiler, const char *kernel, tern_step_fn run,
                   const void *params)
{
    compiler->step.kernel = kernel;
    compiler->step.run = run;
    compiler->step.params = params;
}

void tern_step_set_scratch(tern_compiler *compiler, size_t bytes)
{
    compiler->step.scratch_bytes = bytes;
}

static tern_cleanup *add_cleanup(tern_compiler *compiler, void *object)
{
    tern_cleanup *cleanup = tern_step_alloc(compiler, 1, sizeof *cleanup);

    if (cleanup) {
        *cleanup = (tern_cleanup){.object = object, .next = compiler->plan->cleanups};
        compiler->plan->cleanups = cleanup;
    }
    return cleanup;
}

void tern_step_on_destroy(tern_compiler *compiler, void (*destroy)(void *object), void *object)
{
    tern_cleanup *cleanup = add_cleanup(compiler, object);

    if (cleanup)
        cleanup->destroy = destroy;
    else
        destroy(object);
}

void tern_step_claim(tern_compiler *compiler, tern_node *node)
{
    tern_step *step = &compiler->step;

    node->claimed = true;
    if (tern_list_reserve(&step->nodes, &compiler->nodes_capacity, step->n_nodes + 1, sizeof node))
        step->nodes[step->n_nodes++] = node;
    else
        compiler->out_of_memory = true;
}

tern_node *tern_step_follower(const tern_compiler *compiler, const tern_value *value)
{
    tern_node *reader = tern_value_sole_reader(value);

    return reader && !reader->claimed && reader->device == compiler->step.device ? reader : NULL;
}

static int add_operand(tern_compiler *compiler, tern_operand operand)
{
    tern_step *step = &compiler->step;

    if (!tern_list_reserve(&step->operands, &compiler->operands_capacity, step->n_operands + 1,
                           sizeof operand)) {
        compiler->out_of_memory = true;
        return 0;
    }
    step->operands[step->n_operands] = operand;
    return step->n_operands++;
}

int tern_step_read(tern_compiler *compiler, tern_value *value, unsigned flags)
{
    return add_operand(compiler, (tern_operand){.value = value, .flags = flags});
}

int tern_step_write(tern_compiler *compiler, tern_value *value, unsigned flags)
{
    return add_operand(compiler, (tern_operand){.value = value, .flags = flags, .written = true});
}

void tern_step_use_node(tern_compiler *compiler, const tern_node *node)
{
    for (int i = 0; i < node->n_inputs; i++)
        tern_step_read(compiler, node->inputs[i], 0);
    for (int i = 0; i < node->n_outputs; i++)
        tern_step_write(compiler, node->outputs[i], 0);
}

/* Where the contents of a new weight come from: a constant as it is, or a packing function. */
typedef struct {
    tern_value *constant;
    tern_status (*fill)(void *user, void *packed, tern_error *err);
    void *user;
} weight_source;

static tern_status make_contents(tern_compiler *compiler, const weight_source *source, size_t bytes,
                                 tern_blob **contents, tern_error *err)
{
    const void *data;

    if (!source->constant) {
        *contents = tern_blob_create(bytes);
        return *contents ? source->fill(source->user, (*contents)->data, err) : tern_no_memory(err);
    }
    TERN_TRY(tern_value_data(source->constant, &data, err));

    /* A slice would keep the whole file alive, which otherwise can go. */
    tern_blob *blob = source->constant->blob;
    *contents = blob->parent && compiler->plan->is_only ? tern_blob_copy(data, bytes)
                                                        : tern_blob_retain(blob);
    if (atomic_load(&blob->references) == 2 && source->constant->producer)
        compiler->plan->own_bytes += bytes;
    return *contents ? TERN_OK : tern_no_memory(err);
}

/* The plan holds the reference. */
static tern_status get_weight(tern_compiler *compiler, tern_key key, size_t bytes,
                              tern_device *device, const weight_source *source,
                              const tern_weight **out, tern_error *err)
{
    tern_planner *planner = compiler->plan->planner;
    tern_weight *weight = tern_weights_find(&planner->weights, key, bytes, device);

    if (!weight) {
        tern_blob *contents = NULL;

        if (tern_weights_bytes(&planner->weights) + bytes >
            2 * (size_t)planner->options.max_model_bytes)
            return tern_fail(err, TERN_LIMIT,
                             "its packed weights pass twice the largest model (max-model-bytes)");

        tern_status status = make_contents(compiler, source, bytes, &contents, err);
        if (status == TERN_OK)
            status = tern_weights_add(&planner->weights, key, device, contents, &weight, err);
        tern_blob_release(contents);
        if (status != TERN_OK)
            return status;
    }
    if (!add_cleanup(compiler, weight)) {
        tern_weights_release(&planner->weights, weight);
        return tern_no_memory(err);
    }
    *out = weight;
    return TERN_OK;
}

tern_status tern_step_weights(tern_compiler *compiler, tern_key key, size_t bytes,
                              tern_status (*fill)(void *user, void *packed, tern_error *err),
                              void *user, const void **packed, tern_error *err)
{
    const weight_source source = {.fill = fill, .user = user};
    const tern_weight *weight;

    TERN_TRY(get_weight(compiler, key, bytes, NULL, &source, &weight, err));
    *packed = weight->blob->data;
    return TERN_OK;
}

tern_status tern_step_device_weights(tern_compiler *compiler, tern_key key, size_t bytes,
                                     tern_status (*fill)(void *user, void *packed, tern_error *err),
                                     void *user, void **memory, tern_error *err)
{
    const weight_source source = {.fill = fill, .user = user};
    const tern_weight *weight;

    TERN_TRY(get_weight(compiler, key, bytes, compiler->step.device, &source, &weight, err));
    *memory = weight->memory;
    return TERN_OK;
}

static tern_status get_constant(tern_compiler *compiler, tern_value *constant, int space,
                                const tern_weight **out, tern_error *err)
{
    const weight_source source = {.constant = constant};
    tern_device *device = tern_planner_device(compiler->plan->planner, space);

    return get_weight(compiler, constant->key, tern_type_bytes(&constant->type), device, &source,
                      out, err);
}

static tern_status place_constant(tern_compiler *compiler, tern_operand *operand, tern_error *err)
{
    const int space = compiler->step.space;
    const tern_weight *weight;

    TERN_TRY(get_constant(compiler, operand->value, space, &weight, err));
    operand->place = tern_step_alloc(compiler, 1, sizeof *operand->place);
    if (!operand->place)
        return tern_no_memory(err);
    *operand->place = (tern_place){
        .value = operand->value,
        .space = space,
        .base = TERN_NO_BASE,
        .handle = {.data = weight->blob ? weight->blob->data : NULL,
                   .memory = weight->memory,
                   .pitch = tern_type_row_length(&operand->value->type)},
    };
    return TERN_OK;
}

/* Adds or takes away one reader of each constant input. The first reader of a constant also counts
 * for what its recipe reads, and the last one frees its data, so that a large model is never in
 * memory twice over. */
static void count_readers(tern_compiler *compiler, tern_value *const *values, int count, int change)
{
    for (int i = 0; i < count; i++) {
        tern_value *value = values[i];

        if (!value || !value->is_constant)
            continue;
        compiler->readers[value->id] += change;
        if (compiler->readers[value->id] != (change > 0))
            continue;
        if (change < 0) {
            tern_blob_release(value->blob);
            value->blob = NULL;
        }
        if (value->producer)
            count_readers(compiler, value->producer->inputs, value->producer->n_inputs, change);
    }
}

static int space_of(const tern_planner *planner, const tern_device *device)
{
    for (int i = 0; device->backend->factory && i < planner->n_devices; i++) {
        if (planner->devices[i] == device)
            return 1 + i;
    }
    return TERN_HOST;
}

/* A rate that the device is sure not to reach. */
static double flops_ceiling(const tern_planner *planner, const tern_device *device)
{
    if (device->backend->is_oracle)
        return TERN_REFERENCE_FLOPS_CEILING;
    return TERN_KERNEL_FLOPS_CEILING *
           (device->backend->factory ? TERN_MAX_THREADS : planner->threads);
}

/* Compiles the step that starts at `node`, and stores it at the position of its last node. */
static tern_status compile_step(tern_compiler *compiler, tern_node *node, tern_error *err)
{
    tern_plan *plan = compiler->plan;
    tern_region *region = &plan->trace.graph->region;
    tern_step *step = &compiler->step;

    *step = (tern_step){
        .device = node->device,
        .space = space_of(plan->planner, node->device),
        .operands = step->operands,
        .nodes = step->nodes,
    };
    TERN_TRY(tern_node_check_work(node, flops_ceiling(plan->planner, node->device),
                                  &plan->planner->options, err));
    tern_step_claim(compiler, node);
    TERN_TRY(node->device->backend->compile(node->device, compiler, node, err));
    if (compiler->out_of_memory)
        return tern_no_memory(err);
    for (int i = 0; i < step->n_operands; i++) {
        if (step->operands[i].value && step->operands[i].value->is_constant)
            TERN_TRY(place_constant(compiler, &step->operands[i], err));
    }

    int position = 0;
    for (int i = 0; i < step->n_nodes; i++) {
        position = (int)tern_max(position, step->nodes[i]->position);
        count_readers(compiler, step->nodes[i]->inputs, step->nodes[i]->n_inputs, -1);
    }

    tern_step *stored = &plan->steps[position];
    *stored = *step;
    stored->operands =
        tern_region_copy(region, step->operands, step->n_operands * sizeof(tern_operand));
    stored->nodes = tern_region_copy(region, step->nodes, step->n_nodes * sizeof node);
    return stored->operands && stored->nodes ? TERN_OK : tern_no_memory(err);
}

static int index_of(tern_value *const *values, int count, const tern_value *value)
{
    for (int i = 0; i < count; i++) {
        if (values[i] == value)
            return i;
    }
    return -1;
}

static tern_status describe_export(tern_compiler *compiler, int index, tern_error *err)
{
    const tern_graph *graph = compiler->plan->trace.graph;
    tern_value *value = graph->outputs[index];
    tern_export *export = &compiler->plan->exports[index];
    const int earlier = index_of(graph->outputs, index, value);
    const tern_weight *weight;

    if (value->is_constant) {
        TERN_TRY(get_constant(compiler, value, TERN_HOST, &weight, err));
        *export = (tern_export){.kind = TERN_EXPORT_CONSTANT, .constant = weight->blob};
    } else if (!value->producer) {
        export->kind = TERN_EXPORT_INPUT;
        export->index = index_of(graph->inputs, graph->n_inputs, value);
    } else if (earlier >= 0) {
        *export = (tern_export){.kind = TERN_EXPORT_REPEAT, .index = earlier};
    }
    return TERN_OK;
}

static tern_status compile_graph(tern_compiler *compiler, tern_error *err)
{
    tern_plan *plan = compiler->plan;
    tern_graph *graph = plan->trace.graph;

    count_readers(compiler, graph->outputs, graph->n_outputs, 1);
    for (const tern_node *node = graph->first; node; node = node->next)
        count_readers(compiler, node->inputs, node->n_inputs, 1);
    for (tern_node *node = graph->first; node; node = node->next) {
        const tern_status status = node->claimed ? TERN_OK : compile_step(compiler, node, err);

        if (status != TERN_OK) {
            tern_node_blame(node, err);
            return status;
        }
    }
    for (int i = 0; i < graph->n_nodes; i++) {
        if (plan->steps[i].device)
            plan->steps[plan->n_steps++] = plan->steps[i];
    }
    for (int i = 0; i < graph->n_outputs; i++)
        TERN_TRY(describe_export(compiler, i, err));
    return TERN_OK;
}

tern_status tern_plan_compile(tern_plan *plan, tern_error *err)
{
    tern_graph *graph = plan->trace.graph;
    tern_compiler compiler = {
        .plan = plan,
        .readers = calloc((size_t)graph->n_values + 1, sizeof(int)),
    };

    plan->steps = tern_plan_alloc(plan, (size_t)graph->n_nodes, sizeof *plan->steps);
    plan->exports = tern_plan_alloc(plan, (size_t)graph->n_outputs, sizeof *plan->exports);

    const tern_status status = compiler.readers && plan->steps && plan->exports
                                   ? compile_graph(&compiler, err)
                                   : tern_no_memory(err);
    tern_graph_release_constants(graph);
    free(compiler.readers);
    free(compiler.step.operands);
    free(compiler.step.nodes);
    return status;
}
