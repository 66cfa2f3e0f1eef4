#include "backends/opencl/backend.h"

#include "backends/opencl/ops/ops.h"

static const tern_cl_op *const ops[] = {
    &tern_cl_attention, &tern_cl_binary,     &tern_cl_broadcast,      &tern_cl_cast,
    &tern_cl_concat,    &tern_cl_conv,       &tern_cl_conv_transpose, &tern_cl_dequantize,
    &tern_cl_gather,    &tern_cl_layer_norm, &tern_cl_matmul,         &tern_cl_pad,
    &tern_cl_pool,      &tern_cl_quantize,   &tern_cl_reduce,         &tern_cl_reshape,
    &tern_cl_resize,    &tern_cl_retag,      &tern_cl_select,         &tern_cl_slice,
    &tern_cl_softmax,   &tern_cl_transpose,  &tern_cl_unary,
};

static const tern_cl_op *op_for(const tern_node *node)
{
    for (size_t i = 0; i < TERN_COUNT_OF(ops); i++) {
        if (ops[i]->op == node->op)
            return ops[i];
    }
    return NULL;
}

static tern_status opencl_open(tern_device *device, const tern_options *options, tern_error *err)
{
    tern_cl_device *opened;

    TERN_TRY(tern_cl_device_create(options, &opened, err));
    device->state = opened;
    return TERN_OK;
}

static void opencl_close(tern_device *device)
{
    tern_cl_device_destroy(device->state);
}

static const char *objection_to_sizes(tern_value *const *values, int count)
{
    for (int i = 0; i < count; i++) {
        const int64_t elements = values[i] ? tern_type_count(&values[i]->type) : 1;

        if (elements == 0)
            return "a tensor is empty";
        if (elements > TERN_CL_MOST_ELEMENTS)
            return "a tensor has more than 2^30 elements";
    }
    return NULL;
}

static bool opencl_supports(const tern_device *device, const tern_node *node, tern_error *why_not)
{
    const tern_cl_op *op = op_for(node);

    (void)device;
    if (!op) {
        tern_error_set(why_not, "no kernel for %s", node->op->name);
        return false;
    }

    const char *objection = objection_to_sizes(node->inputs, node->n_inputs);
    if (!objection)
        objection = objection_to_sizes(node->outputs, node->n_outputs);
    if (!objection && op->objection)
        objection = op->objection(node);
    if (objection)
        tern_error_set(why_not, "%s of %s: %s", node->op->name,
                       tern_dtype_name(node->inputs[0]->type.dtype), objection);
    return !objection;
}

static tern_status opencl_compile(tern_device *device, tern_compiler *compiler, tern_node *node,
                                  tern_error *err)
{
    tern_cl_step step = {.device = device->state, .compiler = compiler};

    TERN_TRY(op_for(node)->compile(&step, node, err));
    tern_cl_step_end(&step);
    return TERN_OK;
}

const tern_backend tern_backend_opencl = {
    .name = "opencl",
    .factory = &tern_cl_factory,
    .open = opencl_open,
    .close = opencl_close,
    .supports = opencl_supports,
    .compile = opencl_compile,
};
