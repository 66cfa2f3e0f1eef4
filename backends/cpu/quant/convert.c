/* Steps between floats and quantised numbers. */
#include <math.h>

#include "backends/cpu/quant/map_kernels.h"
#include "backends/cpu/quant/quant.h"
#include "runtime/ops/requant.h"

typedef struct {
    const tern_q_map_kernels *kernels;
    tern_requant type; /* Of the quantised side. */
    int64_t count;
    int64_t items;
} convert_step;

/* One item's findings, on a cache line of its own. */
typedef struct {
    _Alignas(TERN_ALIGNMENT) float ends[2];
} found_range;

typedef struct {
    const convert_step *step;
    const tern_frame *frame;
    tern_requant type;
} loop;

enum {
    INPUT,
    OUTPUT,
    SCALE,
    ZERO_POINT
};

static int64_t first_of(const convert_step *step, int64_t item)
{
    if (item == step->items)
        return step->count;
    return step->count / step->items * item / TERN_ALIGNMENT * TERN_ALIGNMENT;
}

static void *quantised_at(const loop *shared, int operand, int64_t index)
{
    return (char *)shared->frame->operands[operand].data +
           index * (shared->type.dtype == TERN_INT16 ? 2 : 1);
}

static void quantize_item(const void *context, int64_t item, int thread)
{
    const loop *shared = context;
    const int64_t first = first_of(shared->step, item);

    (void)thread;
    shared->step->kernels->quantize(quantised_at(shared, OUTPUT, first),
                                    (const float *)shared->frame->operands[INPUT].data + first,
                                    first_of(shared->step, item + 1) - first, &shared->type);
}

static void dequantize_item(const void *context, int64_t item, int thread)
{
    const loop *shared = context;
    const int64_t first = first_of(shared->step, item);

    (void)thread;
    shared->step->kernels->dequantize((float *)shared->frame->operands[OUTPUT].data + first,
                                      quantised_at(shared, INPUT, first),
                                      first_of(shared->step, item + 1) - first, &shared->type);
}

static void find_range_item(const void *context, int64_t item, int thread)
{
    const loop *shared = context;
    const int64_t first = first_of(shared->step, item);
    found_range *found = (found_range *)shared->frame->scratch.data + item;

    (void)thread;
    *found = (found_range){{0, 0}};
    shared->step->kernels->find_range((const float *)shared->frame->operands[INPUT].data + first,
                                      first_of(shared->step, item + 1) - first, found->ends);
}

static tern_status run_quantize(const void *params, const tern_frame *frame, tern_error *err)
{
    const convert_step *step = params;

    (void)err;
    tern_pool_for(frame->pool, step->items, quantize_item, &(loop){step, frame, step->type});
    return TERN_OK;
}

static tern_status run_dequantize(const void *params, const tern_frame *frame, tern_error *err)
{
    const convert_step *step = params;

    (void)err;
    tern_pool_for(frame->pool, step->items, dequantize_item, &(loop){step, frame, step->type});
    return TERN_OK;
}

/* The kernel multiplies by the reciprocal, and clamps at a multiple of the scale. */
static bool is_ordinary(float scale)
{
    return scale > 0x1p-100f && scale < 0x1p100f;
}

static tern_status run_dynamic(const void *params, const tern_frame *frame, tern_error *err)
{
    const convert_step *step = params;
    const found_range *found = frame->scratch.data;
    loop shared = {step, frame, {.dtype = TERN_UINT8, .rounding = TERN_ROUND_FLOAT}};
    float low = 0;
    float high = 0;

    (void)err;
    tern_pool_for(frame->pool, step->items, find_range_item, &shared);
    for (int64_t item = 0; item < step->items; item++) {
        low = fminf(low, found[item].ends[0]);
        high = fmaxf(high, found[item].ends[1]);
    }
    shared.type.scale = high > low ? (high - low) / UINT8_MAX : 1;
    shared.type.zero_point = tern_quantize_float(&shared.type, -low);
    *(float *)frame->operands[SCALE].data = shared.type.scale;
    *(uint8_t *)frame->operands[ZERO_POINT].data = (uint8_t)shared.type.zero_point;

    if (is_ordinary(shared.type.scale)) {
        tern_pool_for(frame->pool, step->items, quantize_item, &shared);
        return TERN_OK;
    }

    const float *in = frame->operands[INPUT].data;
    uint8_t *out = frame->operands[OUTPUT].data;
    for (int64_t i = 0; i < step->count; i++)
        out[i] = (uint8_t)tern_quantize_float(&shared.type, in[i]);
    return TERN_OK;
}

static bool is_convertible(const tern_type *type)
{
    return (tern_q_is_byte(type->dtype) || type->dtype == TERN_INT16) && !type->quant.channels &&
           is_ordinary(type->quant.scale);
}

static bool supports(const tern_cpu *cpu, const tern_node *node, tern_error *why_not)
{
    (void)cpu;
    (void)why_not;
    if (node->op == &tern_op_quantize)
        return node->inputs[0]->type.dtype == TERN_FLOAT32 &&
               is_convertible(&node->outputs[0]->type);
    if (node->op == &tern_op_dequantize)
        return is_convertible(&node->inputs[0]->type);
    return node->op == &tern_op_dynamic_quantize && tern_type_count(&node->inputs[0]->type) > 0;
}

static tern_status compile(const tern_cpu *cpu, tern_compiler *compiler, tern_node *node,
                           tern_error *err)
{
    const bool to_floats = node->op == &tern_op_dequantize;
    const tern_type *type = to_floats ? &node->inputs[0]->type : &node->outputs[0]->type;
    bool compiled;

    TERN_TRY(tern_q_compile_table(cpu, compiler, node, &compiled, err));
    if (compiled)
        return TERN_OK;

    convert_step *step = tern_step_alloc(compiler, 1, sizeof *step);
    if (!step)
        return tern_no_memory(err);
    step->kernels = TERN_SIMD_TABLE(tern_q_maps, cpu);
    step->type = tern_requant_of(type, TERN_ROUND_FLOAT);
    step->count = tern_type_count(type);
    step->items = tern_q_items(compiler, (double)step->count / 2);
    tern_step_read(compiler, node->inputs[0], 0);
    for (int i = 0; i < node->n_outputs; i++)
        tern_step_write(compiler, node->outputs[i], 0);

    const char *level = step->kernels->level;
    if (to_floats)
        return tern_q_step_set(compiler, "dequantize", level, run_dequantize, step, err);
    if (node->op == &tern_op_quantize)
        return tern_q_step_set(compiler, "quantize", level, run_quantize, step, err);
    tern_step_set_scratch(compiler, (size_t)step->items * sizeof(found_range));
    return tern_q_step_set(compiler, "dynamic_quantize", level, run_dynamic, step, err);
}

const tern_cpu_family tern_q_convert = {supports, compile};
