/* Bilinear resizing of 8-bit images. Each source row is resized along its length once, as floats,
 * and kept while output rows are blended from it. */
#include <math.h>
#include <string.h>

#include "backends/cpu/quant/blend_kernels.h"
#include "backends/cpu/quant/map_kernels.h"
#include "backends/cpu/quant/quant.h"
#include "runtime/ops/requant.h"
#include "runtime/ops/resize.h"

typedef struct {
    const tern_q_blend_kernels *kernels;
    const tern_q_map_kernels *maps;
    const tern_resize_attrs *attrs;
    const tern_type *x;
    const tern_q_sample *columns;
    tern_requant stored; /* Dequantises to the stored numbers. */
    tern_q_range range;
    int64_t items;
    size_t row_bytes; /* Of each of a thread's three rows of floats. */
} resize_step;

typedef struct {
    const resize_step *step;
    const tern_frame *frame;
} loop;

static tern_q_sample sample_at(const tern_resize_attrs *attrs, const tern_type *x, int axis,
                               int64_t index)
{
    const int64_t last = x->dims[axis] - 1;
    const double at = tern_resize_coordinate(attrs, axis, index);
    const double inside = fmin(fmax(at, 0), (double)last);
    const int64_t before = (int64_t)inside;

    return (tern_q_sample){before, tern_min(before + 1, last), (float)(inside - (double)before)};
}

/* Source row `row`, resized. Neighbouring rows have different slots. */
static const float *resized_row(const loop *shared, char *memory, int64_t held[2], int64_t row)
{
    const resize_step *step = shared->step;
    const int64_t length = step->x->dims[2] * step->x->dims[3];
    float *resized = (float *)(memory + (size_t)(row % 2) * step->row_bytes);
    float *source = (float *)(memory + 2 * step->row_bytes);

    if (held[row % 2] != row) {
        step->maps->dequantize(source, (uint8_t *)shared->frame->operands[0].data + row * length,
                               length, &step->stored);
        memset(source + length, 0, TERN_Q_BLEND_SLACK * sizeof *source);
        step->kernels->blend_columns(resized, source, step->columns, step->attrs->dims[2],
                                     step->x->dims[3]);
        held[row % 2] = row;
    }
    return resized;
}

static void run_item(const void *context, int64_t item, int thread)
{
    const loop *shared = context;
    const resize_step *step = shared->step;
    const int64_t *dims = step->attrs->dims;
    const int64_t rows = dims[0] * dims[1];
    const int64_t length = dims[2] * dims[3];
    char *memory = (char *)shared->frame->scratch.data + (size_t)thread * 3 * step->row_bytes;
    int64_t held[2] = {-1, -1};

    for (int64_t row = item * rows / step->items; row < (item + 1) * rows / step->items; row++) {
        const tern_q_sample sample = sample_at(step->attrs, step->x, 1, row % dims[1]);
        const int64_t top = row / dims[1] * step->x->dims[1];
        const float *upper = resized_row(shared, memory, held, top + sample.before);
        const float *lower = resized_row(shared, memory, held, top + sample.after);

        step->kernels->blend_rows((uint8_t *)shared->frame->operands[1].data + row * length, upper,
                                  lower, sample.weight, length, &step->range);
    }
}

static tern_status run(const void *params, const tern_frame *frame, tern_error *err)
{
    const resize_step *step = params;

    (void)err;
    tern_pool_for(frame->pool, step->items, run_item, &(loop){step, frame});
    return TERN_OK;
}

static bool supports(const tern_cpu *cpu, const tern_node *node, tern_error *why_not)
{
    const tern_resize_attrs *attrs = node->attrs;

    (void)cpu;
    if (node->op != &tern_op_resize || attrs->mode != TERN_RESIZE_LINEAR ||
        !tern_q_is_plainly_quantised(&node->inputs[0]->type))
        return false;

    const tern_type *x = &node->inputs[0]->type;
    bool plain = x->rank == 4 && !attrs->extrapolate;
    for (int axis = 0; plain && axis < 4; axis++)
        plain = axis == 1 || axis == 2 ? attrs->stretch[axis] <= 1
                                       : tern_resize_leaves_alone(node, axis);
    return plain || tern_q_decline(why_not, "only an image's height and width are interpolated");
}

static tern_status compile(const tern_cpu *cpu, tern_compiler *compiler, tern_node *node,
                           tern_error *err)
{
    const tern_resize_attrs *attrs = node->attrs;
    const tern_type *x = &node->inputs[0]->type;
    const int64_t widest = tern_max(x->dims[2], attrs->dims[2]) * x->dims[3];
    const double cycles = (double)tern_type_count(&node->outputs[0]->type) / 2;
    resize_step *step = tern_step_alloc(compiler, 1, sizeof *step);
    tern_q_sample *columns = tern_step_alloc(compiler, (size_t)attrs->dims[2], sizeof *columns);

    if (!step || !columns)
        return tern_no_memory(err);
    for (int64_t i = 0; i < attrs->dims[2]; i++)
        columns[i] = sample_at(attrs, x, 2, i);
    *step = (resize_step){
        .kernels = TERN_SIMD_TABLE(tern_q_blends, cpu),
        .maps = TERN_SIMD_TABLE(tern_q_maps, cpu),
        .attrs = attrs,
        .x = x,
        .columns = columns,
        .stored = {.dtype = x->dtype, .scale = 1},
        .items = tern_min(attrs->dims[0] * attrs->dims[1], tern_q_items(compiler, cycles)),
        .row_bytes = tern_q_aligned((widest + TERN_Q_BLEND_SLACK) * (int64_t)sizeof(float)),
    };
    step->range = tern_q_range_of(&step->stored, (tern_unary){0});
    tern_step_read(compiler, node->inputs[0], 0);
    tern_step_write(compiler, node->outputs[0], 0);
    tern_step_set_scratch(compiler, 3 * step->row_bytes * (size_t)tern_compiler_threads(compiler));
    return tern_q_step_set(compiler, "resize_bilinear_q8", step->kernels->level, run, step, err);
}

const tern_cpu_family tern_q_resize = {supports, compile};
