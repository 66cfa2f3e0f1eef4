#include "runtime/network/samples.h"

#include <string.h>

#include "runtime/base/elements.h"
#include "runtime/graph/constant.h"

/* Integers wider than a byte tend to be indices, lengths or masks, for which this is nearly always
 * valid. */
#define SAMPLE_INTEGER 1

/* The one axis of `binding` that has this name, or -1. Some exporters call every open axis "?". */
static int axis_named(const tern_binding *binding, const char *name)
{
    int axis = -1;

    for (int i = 0; name && i < binding->type.rank; i++) {
        const char *own = tern_binding_dim_name(binding, i);

        if (!own || strcmp(own, name) != 0)
            continue;
        if (axis >= 0)
            return -1;
        axis = i;
    }
    return axis;
}

/* A recurrent state is [layers, batch, units], beside a first input that starts with the batch.
 * Where names do not tell, [1, open, units] is more often one sequence. */
static int batch_axis(const tern_signature *signature, const tern_binding *input)
{
    const tern_type *type = &input->type;

    if (!signature || type->rank != 3 || type->dims[0] < 0 || type->dims[2] < 0)
        return 0;

    const tern_binding *first = &signature->inputs[0];
    if (first->type.rank <= 0 || first->type.dims[0] >= 0)
        return 0;

    const int namesake = axis_named(first, tern_binding_dim_name(input, 1));
    const bool is_state = namesake >= 0 ? namesake == 0 : type->dims[0] > 1;
    return is_state ? 1 : 0;
}

tern_type tern_signature_sample_type(const tern_signature *signature, const tern_binding *input)
{
    const int64_t length = signature ? signature->sample_length : 1;
    const int batch = batch_axis(signature, input);
    tern_type type = input->type;

    if (type.rank == TERN_UNKNOWN) {
        type.rank = 1;
        type.dims[0] = TERN_UNKNOWN;
    }
    for (int i = 0; i < type.rank; i++) {
        if (tern_binding_has_open_colours(input, i))
            type.dims[i] = 3;
        else if (type.dims[i] < 0)
            type.dims[i] = i == batch ? 1 : length;
    }
    return type;
}

tern_status tern_signature_sample_slots(const tern_signature *signature, tern_slots *slots,
                                        tern_error *err)
{
    for (int i = 0; i < signature->graph->n_inputs; i++) {
        const tern_slot slot = {.type =
                                    tern_signature_sample_type(signature, &signature->inputs[i])};
        const tern_status status =
            tern_type_check(&slot.type, tern_signature_options(signature)->max_tensor_bytes, err);

        if (status != TERN_OK)
            return tern_wrap(err, status, "input '%s'", signature->inputs[i].name);
        TERN_TRY(tern_slots_add(slots, signature->graph->inputs[i], slot, err));
    }
    return TERN_OK;
}

tern_status tern_signature_trace(const tern_signature *signature, tern_trace *trace,
                                 tern_error *err)
{
    tern_slots slots = {0};
    tern_status status = tern_signature_sample_slots(signature, &slots, err);

    *trace = (tern_trace){0};
    if (status == TERN_OK)
        status = tern_trace_stretch(signature->graph, signature->graph->first, &slots,
                                    tern_signature_options(signature), trace, err);
    tern_slots_deinit(&slots);
    return status;
}

static bool is_integer_setting(const tern_type *type)
{
    return tern_dtype_is_integer(type->dtype) && tern_dtype_size(type->dtype) > 1 &&
           tern_type_count(type) == 1;
}

static tern_status make_known(tern_slot *slot, tern_error *err)
{
    slot->owner = tern_blob_create(tern_type_bytes(&slot->type));
    if (!slot->owner)
        return tern_no_memory(err);
    slot->data = slot->owner->data;
    slot->known = true;
    tern_store_int(slot->data, slot->type.dtype, 0, SAMPLE_INTEGER);
    slot->key = tern_constant_key(&slot->type, slot->owner);
    return TERN_OK;
}

tern_status tern_signature_trace_branches(const tern_signature *signature, tern_error *err)
{
    tern_slots slots = {0};
    tern_trace trace = {0};
    bool has_settings = false;
    tern_status status = tern_signature_sample_slots(signature, &slots, err);

    for (int i = 0; status == TERN_OK && i < slots.count; i++) {
        if (!is_integer_setting(&slots.items[i].type))
            continue;
        status = make_known(&slots.items[i], err);
        has_settings = true;
    }
    if (status == TERN_OK && has_settings)
        status = tern_trace_stretch(signature->graph, signature->graph->first, &slots,
                                    tern_signature_options(signature), &trace, err);
    tern_graph_destroy(trace.graph);
    tern_slots_deinit(&slots);
    return status;
}

/* Floats lie in [0, 1) and bytes take every value. */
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
                           tern_dtype_size(dtype) == 1 ? (int64_t)(seed >> 56) : SAMPLE_INTEGER);
    }
}

tern_status tern_signature_sample_inputs(const tern_signature *signature, tern_tensor **inputs,
                                         tern_error *err)
{
    for (int i = 0; i < signature->graph->n_inputs; i++) {
        const tern_type type = tern_signature_sample_type(signature, &signature->inputs[i]);

        TERN_TRY(tern_signature_check_input(signature, i, &type, err));
        TERN_TRY(tern_tensor_create(type.dtype, type.rank, type.dims, &inputs[i], err));
        if (type.dtype != TERN_STRING)
            fill_sample(inputs[i], (uint64_t)i);
        /* It is a word, and a number too. */
        for (int64_t k = 0; type.dtype == TERN_STRING && k < tern_type_count(&type); k++)
            TERN_TRY(tern_tensor_set_string(inputs[i], k, "1", 1, err));
    }
    return TERN_OK;
}
