#include "runtime/network/first_plan.h"

#include <stdlib.h>

#include "runtime/network/findings.h"
#include "runtime/network/samples.h"

static bool ranks_are_known(const tern_signature *signature)
{
    for (int i = 0; i < signature->graph->n_inputs; i++) {
        if (signature->inputs[i].type.rank == TERN_UNKNOWN)
            return false;
    }
    return true;
}

/* Inference wins over the file. With open inputs, a trace shows only which claims are wrong. */
static void correct_output(tern_binding *output, const tern_type *inferred, bool exact)
{
    tern_type *declared = &output->type;
    const bool same_rank = declared->rank == inferred->rank;

    if (!same_rank)
        output->dim_names = NULL;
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
    const bool exact = tern_signature_is_fixed_from(signature, 0);

    for (int i = 0; i < signature->graph->n_outputs; i++) {
        for (int j = 0; j < trace->graph->n_outputs; j++) {
            if (trace->exports[j] == signature->graph->outputs[i])
                correct_output(&signature->outputs[i], &trace->graph->outputs[j]->type, exact);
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
        .types_are_final = tern_signature_is_fixed_from(signature, 0) &&
                           network->model.n_entries == 1 && !signature->is_resizable &&
                           signature->n_overrides == 0,
    };
    tern_status status = tern_signature_sample_slots(signature, &slots, err);

    if (status == TERN_OK && request.start)
        status = tern_plan_cache_get(&network->plans, &request, &plan, err);
    if (plan && status == TERN_OK && ranks_are_known(signature))
        correct_outputs(signature, &plan->trace);
    tern_plan_release(plan);
    tern_slots_deinit(&slots);
    return status;
}

static const int64_t lengths[] = {1, 32, 64, 224, 256, 512, 16000};

/* The first stretch takes lengths[first], but the branch that a sample reaches may need more. */
static tern_status try_branches(tern_signature *signature, size_t first, tern_error *err)
{
    tern_error ignored;

    for (size_t i = first; i < TERN_COUNT_OF(lengths); i++) {
        signature->sample_length = lengths[i];

        const tern_status status = tern_signature_trace_branches(signature, &ignored);
        if (status == TERN_OK)
            return TERN_OK;
        if (status == TERN_NO_MEMORY)
            return tern_no_memory(err);
    }
    signature->sample_length = lengths[first];
    return TERN_OK;
}

/* With open dimensions, looks for a size that traces. Only a fault that no size cures is one. */
static tern_status try_sizes(tern_signature *signature, tern_error *err)
{
    tern_status verdict = TERN_OK;
    bool shapes_matter = !ranks_are_known(signature);
    tern_error later;

    for (size_t i = 0; i < TERN_COUNT_OF(lengths); i++) {
        tern_trace trace;

        signature->sample_length = lengths[i];

        /* The first size's message is the one to report. */
        const tern_status status = tern_signature_trace(signature, &trace, i == 0 ? err : &later);
        if (status == TERN_OK && ranks_are_known(signature))
            correct_outputs(signature, &trace);
        tern_graph_destroy(trace.graph);
        if (status == TERN_OK)
            return trace.stop ? try_branches(signature, i, err) : TERN_OK;
        if (status == TERN_NO_MEMORY)
            return tern_no_memory(err);
        if (i == 0)
            verdict = status;
        shapes_matter |= status == TERN_INVALID || (status == TERN_LIMIT && i == 0);
    }
    signature->sample_length = 1;
    return shapes_matter ? TERN_OK : verdict;
}

/* What try_sizes leaves in a signature. */
typedef struct {
    int64_t sample_length;
    tern_type outputs[];
} tried_sizes;

static void describe_sizes(const tern_signature *signature, tried_sizes *tried)
{
    tried->sample_length = signature->sample_length;
    for (int i = 0; i < signature->graph->n_outputs; i++) {
        const tern_type *type = &signature->outputs[i].type;

        tried->outputs[i] = tern_type_make(type->dtype, type->rank, type->dims);
    }
}

static tern_status recall_or_try_sizes(tern_signature *signature, tern_error *err)
{
    const tern_key key = tern_key_add_text((tern_key){0}, "sizes");
    const int n_outputs = signature->graph->n_outputs;
    const size_t bytes = sizeof(tried_sizes) + (size_t)n_outputs * sizeof(tern_type);
    tried_sizes *tried = calloc(1, bytes);
    tern_status status = TERN_OK;

    if (!tried)
        return tern_no_memory(err);
    if (tern_finding_recall(signature, key, tried, bytes)) {
        signature->sample_length = tried->sample_length;
        for (int i = 0; i < n_outputs; i++)
            correct_output(&signature->outputs[i], &tried->outputs[i], true);
    } else {
        status = try_sizes(signature, err);
        describe_sizes(signature, tried);
        if (status == TERN_OK && !tern_checkpoint())
            tern_finding_store(signature, key, tried, bytes);
    }
    free(tried);
    return status;
}

/* Whether the graph takes inputs of twice the size, and gives a larger result for them. One that
 * boils them down, as a classifier does, keeps its size, so that it need not keep its weights for
 * another plan. */
static bool follows_size(const tern_signature *signature)
{
    tern_slots slots = {0};
    tern_trace trace = {0};
    bool grew = false;
    bool follows = false;
    tern_error ignored;
    tern_status status = tern_signature_sample_slots(signature, &slots, &ignored);

    for (int i = 0; i < slots.count; i++) {
        tern_type *type = &slots.items[i].type;

        for (int axis = 1; axis < type->rank - 1; axis++) {
            grew |= type->dims[axis] > 1;
            type->dims[axis] *= type->dims[axis] > 1 ? 2 : 1;
        }
    }
    if (status == TERN_OK && grew)
        status = tern_trace_stretch(signature->graph, signature->graph->first, &slots,
                                    tern_signature_options(signature), &trace, &ignored);
    for (int i = 0; status == TERN_OK && grew && !trace.stop && i < trace.graph->n_outputs; i++) {
        const tern_type *declared = &trace.exports[i]->type;
        const tern_type *result = &trace.graph->outputs[i]->type;

        follows |= result->rank > 2 && result->rank == declared->rank &&
                   result->dims[0] == declared->dims[0] &&
                   !tern_type_allows_shape(declared, result);
    }
    tern_graph_destroy(trace.graph);
    tern_slots_deinit(&slots);
    return follows;
}

tern_status tern_signature_plan_at_load(tern_signature *signature, tern_error *err)
{
    signature->is_resizable = signature->is_resizable &&
                              tern_signature_is_fixed_from(signature, 0) && follows_size(signature);
    if (!tern_signature_is_fixed_from(signature, 1)) {
        TERN_TRY(recall_or_try_sizes(signature, err));
        /* Only placement shows whether the stand-ins have a taker. */
        if (!tern_signature_options(signature)->stand_ins)
            return TERN_OK;
    }

    const tern_status status = make_first_plan(signature, err);
    if (status != TERN_INVALID)
        return status;
    /* Shapes that do not fit are the model's fault if it allows no others. */
    if (tern_signature_is_fixed_from(signature, 0) ||
        tern_signature_options(signature)->strict_shapes)
        return TERN_BAD_MODEL;
    return TERN_OK;
}
