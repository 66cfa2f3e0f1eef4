#include "backends/cpu/vector/kernels/convert.h"
#include "backends/cpu/vector/operators.h"
#include "backends/cpu/vector/range.h"

typedef struct {
    tern_convert_fn kernel;
    size_t from_size;
    size_t to_size;
} cast;

static tern_convert_fn kernel_for(const tern_cpu *cpu, const tern_node *node)
{
    return TERN_SIMD_TABLE(tern_convert, cpu)
        ->between[node->inputs[0]->type.dtype][node->outputs[0]->type.dtype];
}

static bool supports(const tern_cpu *cpu, const tern_node *node, tern_error *why_not)
{
    if (kernel_for(cpu, node))
        return true;
    tern_error_set(why_not, "no kernel from %s to %s", tern_dtype_name(node->inputs[0]->type.dtype),
                   tern_dtype_name(node->outputs[0]->type.dtype));
    return false;
}

static void run(const void *params, const tern_range *range)
{
    const cast *c = params;

    c->kernel((const char *)range->operands[0].data + range->begin * c->from_size,
              (char *)range->operands[1].data + range->begin * c->to_size,
              range->end - range->begin);
}

static tern_status compile(const tern_cpu *cpu, tern_compiler *compiler, tern_node *node,
                           tern_error *err)
{
    const tern_type *from = &node->inputs[0]->type;
    cast *c = tern_step_alloc(compiler, 1, sizeof *c);

    if (!c)
        return tern_no_memory(err);
    *c = (cast){kernel_for(cpu, node), tern_dtype_size(from->dtype),
                tern_dtype_size(node->outputs[0]->type.dtype)};
    tern_step_read(compiler, node->inputs[0], 0);
    tern_step_write(compiler, node->outputs[0], 0);

    const tern_range_work work = {
        .name = "cast",
        .run = run,
        .params = c,
        .units = tern_type_count(from),
        .unit_cost = (int64_t)(c->from_size + c->to_size),
    };
    return tern_range_step(cpu, compiler, &work, err);
}

const tern_cpu_family tern_vector_cast = {supports, compile};
