#include "backends/cpu/backend.h"

static bool supports(const tern_cpu *cpu, const tern_node *node, tern_error *why_not)
{
    (void)cpu;
    (void)node;
    (void)why_not;
    return false;
}

const tern_cpu_family tern_cpu_quant = {.supports = supports};
