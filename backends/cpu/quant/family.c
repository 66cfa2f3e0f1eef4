#include "backends/cpu/quant/quant.h"

/* The special cases come first. */
static const tern_cpu_family *const parts[] = {
    &tern_q_depthwise_conv, &tern_q_conv,          &tern_q_conv_transpose, &tern_q_matmul,
    &tern_q_matmul_integer, &tern_q_dynamic_range, &tern_q_byte_map,       &tern_q_convert,
    &tern_q_averaging,      &tern_q_resize,
};

static const tern_cpu_family *part_for(const tern_cpu *cpu, const tern_node *node,
                                       tern_error *why_not)
{
    for (size_t i = 0; i < TERN_COUNT_OF(parts); i++) {
        if (parts[i]->supports(cpu, node, why_not))
            return parts[i];
    }
    return NULL;
}

static bool supports(const tern_cpu *cpu, const tern_node *node, tern_error *why_not)
{
    return part_for(cpu, node, why_not) != NULL;
}

static tern_status compile(const tern_cpu *cpu, tern_compiler *compiler, tern_node *node,
                           tern_error *err)
{
    return part_for(cpu, node, NULL)->compile(cpu, compiler, node, err);
}

const tern_cpu_family tern_cpu_quant = {supports, compile};
