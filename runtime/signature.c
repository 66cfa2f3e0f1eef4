#include "runtime/signature.h"

#include <string.h>

#include "runtime/base/numbers.h"
#include "runtime/ops/elements.h"
#include "runtime/rows.h"

static const tern_options *options_of(const tern_signature *signature)
{
    return &signature->network->plans.planner.options;
}

static tern_binding *create_bindings(tern_region *region, int count, tern_value *const *values,
                                     const char *const *names)
{
    tern_binding *bindings = tern_region_alloc(region, (size_t)count, sizeof *bindings);

    for (int i = 0; bindings && i < count; i++)
        bindings[i] = (tern_binding){
            .name = names && names[i] ? names[i] : values[i]->name,
            .tensor_name = values[i]->name,
            .type = values[i]->type,
        };
    return bindings;
}

tern_type tern_signature_sample_type(const tern_signature *signature, int index, int64_t rows)
{
    tern_type type = signature->inputs[index].type;

    if (type.rank == TERN_UNKNOWN) {
        type.rank = 1;
        type.dims[0] = TERN_UNKNOWN;
    }
    for (int i = 0; i < type.rank; i++) {
        if (type.dims[i] < 0)
            type.dims[i] = i == 0 ? rows : signature->sample_length;
    }
    return type;
}

static tern_status add_sample_slots(const tern_signature *signature, int64_t rows,
                                    tern_slots *slots, tern_error *err)
{
    for (int i = 0; i < signature->graph->n_inputs; i++) {
        const tern_slot slot = {.type = tern_signature_sample_type(signature, i, rows)};
        const tern_status status =
            tern_type_check(&slot.type, options_of(signature)->max_tensor_bytes, err);

        if (status != TERN_OK)
            return tern_wrap(err, status, "input '%s'", signature->inputs[i].name);
        TERN_TRY(tern_slots_add(slots, signature->graph->inputs[i], slot, err));
    }
    return TERN_OK;
}

tern_status tern_signature_trace(const tern_signature *signature, int64_t rows, tern_trace *trace,
                                 tern_error *err)
{
    tern_slots slots = {0};
    tern_status status = add_sample_slots(signature, rows, &slots, err);

    *trace = (tern_trace){0};
    if (status == TERN_OK)
        status = tern_trace_stretch(signature->graph, signature->graph->first, &slots,
                                    options_of(signature), trace, err);
    tern_slots_deinit(&slots);
    return status;
}

/* Whether every input has a known rank, and fixed dimensions from axis `from` on. */
static bool inputs_fixed_from(const tern_signature *signature, int from)
{
    for (int i = 0; i < signature->graph->n_inputs; i++) {
        const tern_type *type = &signature->inputs[i].type;

        if (type->rank == TERN_UNKNOWN)
            return false;
        for (int axis = from; axis < type->rank; axis++) {
            if (type->dims[axis] < 0)
                return false;
        }
    }
    return true;
}

/* Inference wins over the file. With open inputs, a trace shows only which claims are wrong. */
static void correct_output(tern_type *declared, const tern_type *inferred, bool exact)
{
    const bool same_rank = declared->rank == inferred->rank;

    for (int i = 0; i < inferred->rank; i++) {
        if (exact)
            declared->dims[i] = inferred->dims[i];
        else if (!same_rank || declared->dims[i] != inferred->dims[i])
            declared->dims[i] = TERN_UNKNOWN;
    }
    declared->rank = inferred->rank;
    declared->dtype = inferred->dtype;
}

static void correct_outputs(tern_signature *signature, const tern_trace *trace)
{
    const bool exact = inputs_fixed_from(signature, 0);

    for (int i = 0; i < signature->graph->n_outputs; i++) {
        for (int j = 0; j < trace->graph->n_outputs; j++) {
            if (trace->exports[j] == signature->graph->outputs[i])
                correct_output(&signature->outputs[i].type, &trace->graph->outputs[j]->type, exact);
        }
    }
}

static tern_status make_first_plan(tern_signature *signature, tern_error *err)
{
    tern_network *network = signature->network;
    tern_slots slots = {0};
    tern_plan *plan = NULL;
    const tern_plan_request request = {
        .source = signature->graph,
        .start = signature->graph->first,
        .slots = &slots,
        .types_are_final = inputs_fixed_from(signature, 0) && network->model.n_entries == 1,
    };
    tern_status status = add_sample_slots(signature, 1, &slots, err);

    if (status == TERN_OK && request.start)
        status = tern_plan_cache_get(&network->plans, &request, &plan, err);
    if (plan && status == TERN_OK && inputs_fixed_from(signature, TERN_MAX_RANK))
        correct_outputs(signature, &plan->trace);
    tern_plan_release(plan);
    tern_slots_deinit(&slots);
    return status;
}

/* With open dimensions, looks for a size that traces. Only a fault that no size cures is one. */
static tern_status try_sizes(tern_signature *signature, tern_error *err)
{
    static const int64_t lengths[] = {1, 32, 64, 224, 256, 512, 16000};
    tern_status verdict = TERN_OK;
    bool shapes_matter = !inputs_fixed_from(signature, TERN_MAX_RANK);
    tern_error later;

    for (size_t i = 0; i < TERN_COUNT_OF(lengths); i++) {
        tern_trace trace;

        signature->sample_length = lengths[i];

        const tern_status status = tern_signature_trace(signature, 1, &trace, i ? &later : err);
        if (status == TERN_OK && inputs_fixed_from(signature, TERN_MAX_RANK))
            correct_outputs(signature, &trace);
        tern_graph_destroy(trace.graph);
        if (status == TERN_OK || status == TERN_NO_MEMORY)
            return status == TERN_OK ? status : tern_no_memory(err);
        verdict = i ? verdict : status;
        shapes_matter |= status == TERN_INVALID || (status == TERN_LIMIT && i == 0);
    }
    signature->sample_length = 1;
    return shapes_matter ? TERN_OK : verdict;
}

static tern_status plan_at_load(tern_signature *signature, tern_error *err)
{
    if (!inputs_fixed_from(signature, 1)) {
        TERN_TRY(try_sizes(signature, err));
        /* Only placement shows whether the stand-ins have a taker. */
        if (!options_of(signature)->stand_ins)
            return TERN_OK;
    }

    const tern_status status = make_first_plan(signature, err);
    if (status != TERN_INVALID)
        return status;
    /* Shapes that do not fit are the model's fault if it allows no others. */
    if (inputs_fixed_from(signature, 0) || options_of(signature)->strict_shapes)
        return TERN_BAD_MODEL;
    return TERN_OK;
}

tern_status tern_signature_init(tern_signature *signature, tern_network *network,
                                const tern_entry *entry, tern_error *err)
{
    tern_region *region = &network->model.region;
    tern_graph *graph = entry->graph;

    *signature = (tern_signature){
        .network = network,
        .name = entry->name,
        .graph = graph,
        .inputs = create_bindings(region, graph->n_inputs, graph->inputs, entry->input_names),
        .outputs = create_bindings(region, graph->n_outputs, graph->outputs, entry->output_names),
        .sample_length = 1,
    };
    if (!signature->inputs || !signature->outputs)
        return tern_no_memory(err);
    for (int i = 0; i < graph->n_inputs; i++) {
        if (!graph->inputs[i]->has_dtype)
            return tern_fail(err, TERN_BAD_MODEL, "input '%s' has no type",
                             signature->inputs[i].name);
    }
    TERN_TRY(plan_at_load(signature, err));
    return tern_signature_analyse_rows(signature, err);
}

const char *tern_signature_name(const tern_signature *signature)
{
    return signature->name;
}

int tern_signature_input_count(const tern_signature *signature)
{
    return signature->graph->n_inputs;
}

int tern_signature_output_count(const tern_signature *signature)
{
    return signature->graph->n_outputs;
}

const tern_binding *tern_signature_input(const tern_signature *signature, int index)
{
    return index >= 0 && index < signature->graph->n_inputs ? &signature->inputs[index] : NULL;
}

const tern_binding *tern_signature_output(const tern_signature *signature, int index)
{
    return index >= 0 && index < signature->graph->n_outputs ? &signature->outputs[index] : NULL;
}

static int find_binding(const tern_binding *bindings, int count, const char *name)
{
    const size_t length = strlen(name);

    for (int i = 0; i < count; i++) {
        if (strcmp(bindings[i].name, name) == 0)
            return i;
    }
    for (int i = 0; i < count; i++) {
        if (strcmp(bindings[i].tensor_name, name) == 0)
            return i;
    }
    for (int i = 0; i < count; i++) {
        if (strcspn(bindings[i].tensor_name, ":") == length &&
            strncmp(bindings[i].tensor_name, name, length) == 0)
            return i;
    }
    return -1;
}

int tern_signature_find_input(const tern_signature *signature, const char *name)
{
    return find_binding(signature->inputs, signature->graph->n_inputs, name);
}

int tern_signature_find_output(const tern_signature *signature, const char *name)
{
    return find_binding(signature->outputs, signature->graph->n_outputs, name);
}

tern_rows tern_signature_rows(const tern_signature *signature, const char **why)
{
    if (why)
        *why = signature->why_not_merged;
    return signature->rows;
}

tern_status tern_signature_check_input(const tern_signature *signature, int index,
                                       const tern_type *type, tern_error *err)
{
    const tern_binding *binding = &signature->inputs[index];
    const tern_status status = tern_type_check(type, options_of(signature)->max_tensor_bytes, err);
    tern_type allowed = binding->type;

    if (status != TERN_OK)
        return tern_wrap(err, status == TERN_LIMIT ? status : TERN_INVALID, "input '%s'",
                         binding->name);
    if (signature->rows == TERN_ROWS_ONE_BY_ONE && type->rank > 0 && type->dims[0] > 0)
        allowed.dims[0] = TERN_UNKNOWN;
    if (type->dtype != allowed.dtype || !tern_type_allows_shape(&allowed, type))
        return tern_fail(err, TERN_INVALID, "input '%s': expected %s, got %s", binding->name,
                         tern_type_format(&binding->type).text, tern_type_format(type).text);
    return TERN_OK;
}

/* Floats lie in [0, 1) and bytes take every value. Wider integers tend to be indices, lengths or
 * masks, for which 1 is nearly always valid. */
static void fill_sample(tern_tensor *tensor, uint64_t seed)
{
    const tern_dtype dtype =
        tensor->type.dtype == TERN_COMPLEX64 ? TERN_FLOAT32 : tensor->type.dtype;
    const int64_t count = (int64_t)(tern_tensor_bytes(tensor) / tern_dtype_size(dtype));

    for (int64_t i = 0; i < count; i++) {
        seed = seed * 6364136223846793005 + 1442695040888963407;
        if (tern_dtype_is_float(dtype))
            tern_store_float(tensor->data, dtype, i, (double)(seed >> 40) * 0x1p-24);
        else
            tern_store_int(tensor->data, dtype, i,
                           tern_dtype_size(dtype) == 1 ? (int64_t)(seed >> 56) : 1);
    }
}

tern_status tern_signature_sample_inputs(const tern_signature *signature, tern_tensor **inputs,
                                         tern_error *err)
{
    for (int i = 0; i < signature->graph->n_inputs; i++) {
        const tern_type type = tern_signature_sample_type(signature, i, 1);

        TERN_TRY(tern_signature_check_input(signature, i, &type, err));
        TERN_TRY(tern_tensor_create(type.dtype, type.rank, type.dims, &inputs[i], err));
        fill_sample(inputs[i], (uint64_t)i);
    }
    return TERN_OK;
}

const char *tern_binding_name(const tern_binding *binding)
{
    return binding->name;
}

tern_dtype tern_binding_dtype(const tern_binding *binding)
{
    return binding->type.dtype;
}

int tern_binding_rank(const tern_binding *binding)
{
    return binding->type.rank;
}

const int64_t *tern_binding_dims(const tern_binding *binding)
{
    return binding->type.dims;
}

bool tern_binding_quantisation(const tern_binding *binding, float *scale, int32_t *zero_point)
{
    *scale = binding->type.quant.scale;
    *zero_point = binding->type.quant.zero_point;
    return tern_type_is_quantised(&binding->type);
}
