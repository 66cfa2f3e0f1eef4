/* A model may mix rows at one length or batch size and not at another, so each is proved when it
 * first comes. Loading only tries samples, to rule out the models that are not worth asking about.
 */
#include "runtime/network/rows.h"

#include <inttypes.h>

#include "runtime/base/numbers.h"
#include "runtime/graph/constant.h"
#include "runtime/network/findings.h"
#include "runtime/network/row_proof.h"
#include "runtime/network/samples.h"

enum {
    VERDICTS = 1024,
    NS_PER_MS = 1000000,
    /* Past this, the requests run unmerged. */
    LONGEST_PROOF_MS = 2000,
    /* Axes of length 1 hide mixing, since operators on them vanish. */
    TELLING_LENGTH = 32,
};

/* Traces the graph for inputs like `row`, but with this many rows. */
static tern_status trace_rows(const tern_signature *signature, const tern_slots *row, int64_t rows,
                              const tern_options *options, tern_trace *trace, tern_error *err)
{
    tern_slots slots = {0};
    tern_status status = TERN_OK;

    for (int i = 0; i < row->count && status == TERN_OK; i++) {
        tern_slot slot = {.type = row->items[i].type};

        slot.type.dims[0] = rows;
        status = tern_slots_add(&slots, row->items[i].value, slot, err);
    }
    if (status == TERN_OK)
        status = tern_trace_stretch(signature->graph, signature->graph->first, &slots, options,
                                    trace, err);
    tern_slots_deinit(&slots);
    return status;
}

/* `one` is the trace for `row`. */
static tern_status prove_against(const tern_signature *signature, const tern_slots *row,
                                 const tern_trace *one, int64_t rows, tern_error *why)
{
    const tern_options *options = tern_signature_options(signature);
    tern_options roomy = *options;
    tern_trace many = {0};

    /* A request that is to be split is never run whole, so only its pieces must fit. */
    roomy.max_tensor_bytes = tern_min(options->max_tensor_bytes, (INT64_MAX >> 8) / rows) * rows;

    tern_status status = trace_rows(signature, row, rows, &roomy, &many, why);
    if (status == TERN_OK)
        status = tern_prove_rows_apart(signature->graph, one, &many, rows, options, why);
    else
        tern_error_prefix(why, "the model fails with a batch of %" PRId64, rows);
    tern_graph_destroy(many.graph);
    return status;
}

static tern_status prove(const tern_signature *signature, tern_tensor *const *inputs, int64_t rows)
{
    tern_slots row = {0};
    tern_trace one = {0};
    tern_status status = TERN_OK;
    tern_error why;

    for (int i = 0; i < signature->graph->n_inputs && status == TERN_OK; i++) {
        tern_slot slot = {.type = inputs[i]->type};

        slot.type.quant = signature->inputs[i].type.quant;
        status = tern_slots_add(&row, signature->graph->inputs[i], slot, &why);
    }
    if (status == TERN_OK)
        status = trace_rows(signature, &row, 1, tern_signature_options(signature), &one, &why);
    if (status == TERN_OK)
        status = prove_against(signature, &row, &one, rows, &why);
    tern_graph_destroy(one.graph);
    tern_slots_deinit(&row);
    return status;
}

static tern_key identify(const tern_signature *signature, tern_tensor *const *inputs, int64_t rows)
{
    tern_key key = {0};

    for (int i = 0; i < signature->graph->n_inputs; i++) {
        tern_type type = inputs[i]->type;

        type.dims[0] = rows;
        key = tern_key_add_key(key, tern_type_key(&type));
    }
    return key;
}

/* One half of a key picks its place in the table. There, one word holds the other half with the
 * verdict as its lowest bit, so no lock is needed. A newer verdict takes an older one's place. */
static bool recall(const tern_signature *signature, tern_key key, bool *verdict)
{
    const uint64_t word = atomic_load(&signature->verdicts[key.low % VERDICTS]);

    *verdict = word & 1;
    return word >> 1 == key.high >> 1;
}

static void remember(tern_signature *signature, tern_key key, bool verdict)
{
    atomic_store(&signature->verdicts[key.low % VERDICTS], key.high >> 1 << 1 | verdict);
}

static bool prove_once(tern_signature *signature, tern_tensor *const *inputs, int64_t rows,
                       tern_key key)
{
    tern_plan_cache *plans = &signature->network->plans;
    bool verdict;

    /* Only one thread at a time may read a network's constants. */
    if (tern_plan_cache_lock_planning(plans, NULL) != TERN_OK)
        return false;
    if (!recall(signature, key, &verdict)) {
        const tern_status status = prove(signature, inputs, rows);
        const bool is_finished = !tern_checkpoint();

        verdict = is_finished && status == TERN_OK;
        /* Other failures may pass. */
        if (verdict || (is_finished && (status == TERN_UNSUPPORTED || status == TERN_INVALID)))
            remember(signature, key, verdict);
    }
    pthread_mutex_unlock(&plans->planning);
    return verdict;
}

/* Like a run, a proof shares its thread with other networks, and max-run-ms may end it sooner. */
static bool prove_in_turn(tern_signature *signature, tern_tensor *const *inputs, int64_t rows,
                          tern_key key)
{
    const int64_t run_ms = tern_signature_options(signature)->max_run_ms;
    const int64_t limit_ms = run_ms > 0 ? tern_min(run_ms, LONGEST_PROOF_MS) : LONGEST_PROOF_MS;
    tern_turn turn = {
        .pool = signature->network->plans.planner.pool,
        .share = &signature->network->share,
        .deadline_ns = tern_now_ns() + limit_ms * NS_PER_MS,
    };

    tern_turn_begin(&turn);

    const bool verdict = prove_once(signature, inputs, rows, key);
    tern_turn_end(&turn);
    return verdict;
}

bool tern_signature_keeps_rows_apart(tern_signature *signature, tern_tensor *const *inputs,
                                     int64_t rows)
{
    if (signature->rows != TERN_ROWS_INDEPENDENT || rows < 1)
        return false;
    if (rows == 1)
        return true;

    const tern_key key = identify(signature, inputs, rows);
    bool verdict;
    return recall(signature, key, &verdict) ? verdict : prove_in_turn(signature, inputs, rows, key);
}

static tern_status try_samples(const tern_signature *signature, const tern_slots *row,
                               const tern_trace *one, tern_error *why)
{
    /* The second is above the default max-batch-size. */
    static const int64_t counts[] = {3, 67};

    for (size_t i = 0; i < TERN_COUNT_OF(counts); i++) {
        const tern_status status = prove_against(signature, row, one, counts[i], why);

        /* A batch that passes a limit says nothing about smaller ones. */
        if (status != TERN_OK)
            return status == TERN_LIMIT ? TERN_OK : status;
    }
    return TERN_OK;
}

static bool all_inputs_start_with(const tern_signature *signature, int64_t length)
{
    for (int i = 0; i < signature->graph->n_inputs; i++) {
        const tern_type *type = &signature->inputs[i].type;

        if (type->rank < 1 || type->dims[0] != length)
            return false;
    }
    return signature->graph->n_inputs > 0;
}

static tern_status check_mergeable(const tern_signature *signature, tern_error *why)
{
    if (signature->rows == TERN_ROWS_ONE_BY_ONE)
        return tern_fail(why, TERN_UNSUPPORTED,
                         "the batch size is fixed at 1, so rows run one at a time");
    if (!all_inputs_start_with(signature, TERN_UNKNOWN))
        return tern_fail(why, TERN_UNSUPPORTED, "not every input has an open first dimension");

    tern_signature longer = *signature;
    tern_slots row = {0};
    tern_trace one = {0};
    longer.sample_length = tern_max(signature->sample_length, TELLING_LENGTH);

    tern_status status = tern_signature_sample_slots(&longer, &row, why);
    if (status == TERN_OK)
        status = trace_rows(signature, &row, 1, tern_signature_options(signature), &one, why);
    if (status == TERN_OK)
        status = try_samples(signature, &row, &one, why);
    else if (status != TERN_NO_MEMORY && !tern_signature_is_fixed_from(signature, 1))
        status = TERN_OK; /* Only requests will show which sizes fit the other open axes. */
    tern_graph_destroy(one.graph);
    tern_slots_deinit(&row);
    return status;
}

/* The samples take three traces. */
static tern_status recall_or_check_mergeable(const tern_signature *signature, tern_error *why)
{
    const tern_key key = tern_key_add_text((tern_key){0}, "mergeable");
    struct {
        tern_status status;
        tern_error why;
    } found = {0};

    if (!tern_finding_recall(signature, key, &found, sizeof found)) {
        found.status = check_mergeable(signature, &found.why);
        /* Other failures may pass. */
        if (!tern_checkpoint() && (found.status == TERN_OK || found.status == TERN_UNSUPPORTED ||
                                   found.status == TERN_INVALID))
            tern_finding_store(signature, key, &found, sizeof found);
    }
    *why = found.why;
    return found.status;
}

tern_status tern_signature_analyse_rows(tern_signature *signature, tern_error *err)
{
    tern_region *region = &signature->network->model.region;
    tern_error why = {""};

    signature->rows = all_inputs_start_with(signature, 1) ? TERN_ROWS_ONE_BY_ONE : TERN_ROWS_NONE;

    const tern_status status = recall_or_check_mergeable(signature, &why);
    if (status == TERN_OK) {
        signature->rows = TERN_ROWS_INDEPENDENT;
        signature->verdicts = tern_region_alloc(region, VERDICTS, sizeof *signature->verdicts);
        if (!signature->verdicts)
            return tern_no_memory(err);
    }
    signature->why_not_merged = tern_region_format(region, "%s", status == TERN_OK ? "" : why.text);
    return status == TERN_NO_MEMORY || !signature->why_not_merged ? tern_no_memory(err) : TERN_OK;
}
