#include "backends/cpu/vector/operators.h"
#include "runtime/ops/nms.h"

static const struct {
    const tern_op *op;
    const tern_cpu_family *steps;
} operators[] = {
    {&tern_op_unary, &tern_vector_elementwise},
    {&tern_op_binary, &tern_vector_elementwise},
    {&tern_op_select, &tern_vector_elementwise},
    {&tern_op_cast, &tern_vector_cast},
    {&tern_op_transpose, &tern_vector_rearrange},
    {&tern_op_slice, &tern_vector_rearrange},
    {&tern_op_broadcast, &tern_vector_rearrange},
    {&tern_op_reshape, &tern_vector_rearrange},
    {&tern_op_retag, &tern_vector_rearrange},
    {&tern_op_concat, &tern_vector_rearrange},
    {&tern_op_pad, &tern_vector_pad},
    {&tern_op_gather, &tern_vector_gather},
    {&tern_op_pool, &tern_vector_pool},
    {&tern_op_reduce, &tern_vector_reduce},
    {&tern_op_arg_reduce, &tern_vector_arg_reduce},
    {&tern_op_top_k, &tern_vector_top_k},
    {&tern_op_softmax, &tern_vector_softmax},
    {&tern_op_layer_norm, &tern_vector_layer_norm},
    {&tern_op_resize, &tern_vector_resize},
    {&tern_op_recurrent, &tern_vector_recurrent},
    {&tern_op_dft, &tern_vector_dft},
    {&tern_op_nms, &tern_vector_nms},
    {&tern_op_non_zero, &tern_vector_non_zero},
};

bool tern_vector_decline(tern_error *why_not, const char *reason)
{
    tern_error_set(why_not, "%s", reason);
    return false;
}

bool tern_vector_takes_all(const tern_cpu *cpu, const tern_node *node, tern_error *why_not)
{
    (void)cpu;
    (void)node;
    (void)why_not;
    return true;
}

bool tern_vector_takes_float(const tern_cpu *cpu, const tern_node *node, tern_error *why_not)
{
    const tern_dtype dtype = node->inputs[0]->type.dtype;

    (void)cpu;
    if (dtype != TERN_FLOAT32)
        tern_error_set(why_not, "no kernel for %s of %s", node->op->name, tern_dtype_name(dtype));
    return dtype == TERN_FLOAT32;
}

static const tern_cpu_family *steps_for(const tern_node *node)
{
    for (size_t i = 0; i < TERN_COUNT_OF(operators); i++) {
        if (operators[i].op == node->op)
            return operators[i].steps;
    }
    return NULL;
}

static bool any_is_empty(int count, tern_value *const *values)
{
    for (int i = 0; i < count; i++) {
        if (values[i] && tern_type_count(&values[i]->type) == 0)
            return true;
    }
    return false;
}

static bool supports(const tern_cpu *cpu, const tern_node *node, tern_error *why_not)
{
    const tern_cpu_family *steps = steps_for(node);

    if (!steps)
        return false;
    if (any_is_empty(node->n_inputs, node->inputs) || any_is_empty(node->n_outputs, node->outputs))
        return tern_vector_decline(why_not, "an operand is empty");
    return steps->supports(cpu, node, why_not);
}

static tern_status compile(const tern_cpu *cpu, tern_compiler *compiler, tern_node *node,
                           tern_error *err)
{
    return steps_for(node)->compile(cpu, compiler, node, err);
}

const tern_cpu_family tern_cpu_vector = {supports, compile};
