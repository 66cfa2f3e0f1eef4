#include "backends/cpu/vector/kernels/normalise.h"
#include "backends/cpu/vector/lines.h"

typedef struct {
    tern_around shape;
    tern_softmax_fn kernel;
    bool logarithm;
} softmax;

static void run(const void *params, const tern_range *range)
{
    const softmax *s = params;
    tern_range left = *range;

    for (tern_lines lines; tern_lines_next(s->shape, &left, &lines);) {
        s->kernel(&(tern_softmax_task){
            .from = (const float *)range->operands[0].data + lines.element,
            .to = (float *)range->operands[1].data + lines.element,
            .count = lines.count,
            .length = s->shape.length,
            .pitch = tern_lines_pitch(s->shape),
            .logarithm = s->logarithm,
        });
    }
}

static tern_status compile(const tern_cpu *cpu, tern_compiler *compiler, tern_node *node,
                           tern_error *err)
{
    const tern_normalise_kernels *kernels = TERN_SIMD_TABLE(tern_normalise, cpu);
    const tern_softmax_attrs *attrs = node->attrs;
    softmax *s = tern_step_alloc(compiler, 1, sizeof *s);

    if (!s)
        return tern_no_memory(err);
    s->shape = tern_around_axes(&node->inputs[0]->type, attrs->axis, attrs->axis);
    s->kernel = s->shape.inner == 1 ? kernels->softmax_rows : kernels->softmax_columns;
    s->logarithm = attrs->logarithm;
    tern_step_read(compiler, node->inputs[0], TERN_OVERWRITABLE);
    tern_step_write(compiler, node->outputs[0], 0);

    tern_range_work work = {.name = "softmax", .run = run, .params = s};
    tern_lines_divide(s->shape, 24, &work);
    return tern_range_step(cpu, compiler, &work, err);
}

const tern_cpu_family tern_vector_softmax = {tern_vector_takes_float, compile};
