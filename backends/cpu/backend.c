#include "backends/cpu/backend.h"

#include <stdlib.h>

static const tern_cpu_family *const families[] = {&tern_cpu_quant, &tern_cpu_float,
                                                  &tern_cpu_vector};

static tern_status cpu_open(tern_device *device, const tern_options *options, tern_error *err)
{
    tern_cpu found;

    TERN_TRY(tern_cpu_init(&found, options->cpu_level, err));

    tern_cpu *cpu = malloc(sizeof *cpu);
    if (!cpu)
        return tern_no_memory(err);
    *cpu = found;
    device->state = cpu;
    return TERN_OK;
}

static void cpu_close(tern_device *device)
{
    free(device->state);
}

static const tern_cpu_family *family_for(const tern_cpu *cpu, const tern_node *node,
                                         tern_error *why_not)
{
    for (size_t i = 0; i < TERN_COUNT_OF(families); i++) {
        if (families[i]->supports(cpu, node, why_not))
            return families[i];
    }
    return NULL;
}

static bool cpu_supports(const tern_device *device, const tern_node *node, tern_error *why_not)
{
    if (why_not)
        why_not->text[0] = '\0';
    if (family_for(device->state, node, why_not))
        return true;
    if (why_not && !why_not->text[0])
        tern_error_set(why_not, "no kernel for %s of %s", node->op->name,
                       tern_dtype_name(node->outputs[0]->type.dtype));
    return false;
}

static tern_status cpu_compile(tern_device *device, tern_compiler *compiler, tern_node *node,
                               tern_error *err)
{
    return family_for(device->state, node, NULL)->compile(device->state, compiler, node, err);
}

const tern_backend tern_backend_cpu = {
    .name = "cpu",
    .open = cpu_open,
    .close = cpu_close,
    .supports = cpu_supports,
    .compile = cpu_compile,
};
