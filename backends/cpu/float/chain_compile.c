/* Which layers go into a chain, and how its work is divided. */
#include "backends/cpu/float/chain.h"
#include "backends/cpu/float/steps.h"

enum {
    BAND_PIXELS = 96, /* Enough for the products to run well. */
};

static bool is_depthwise(const tern_f32_layer *layer)
{
    return layer->groups > 1 && layer->groups == layer->in_channels &&
           layer->node->inputs[0]->type.rank == 4 && layer->height.in <= INT32_MAX &&
           layer->height.kernel <= TERN_DEPTHWISE_MAX_HEIGHT;
}

static bool is_max_pool(const tern_node *node)
{
    return node->op == &tern_op_pool &&
           ((const tern_pool_attrs *)node->attrs)->kind == TERN_POOL_MAX;
}

/* The convolution or max pooling that alone reads the output of `layer`, if that need not exist. */
static bool find_next(const tern_compiler *compiler, const tern_f32_layer *layer,
                      tern_f32_layer *next)
{
    tern_node *node = tern_step_follower(compiler, layer->output);

    if (!node || node->inputs[0] != layer->output ||
        tern_node_input(layer->node, TERN_F32_NODE_RESIDUAL))
        return false;
    if (!is_max_pool(node) && (node->op != &tern_op_conv || !tern_f32_is_layer(node, NULL)))
        return false;
    *next = tern_f32_layer_of(node);
    return true;
}

static int64_t l2_floats(const tern_cpu *cpu)
{
    return (int64_t)(cpu->l2_bytes / sizeof(float));
}

bool tern_f32_starts_chain(const tern_cpu *cpu, const tern_compiler *compiler,
                           const tern_f32_layer *layer)
{
    tern_f32_layer next;

    if (layer->node->op != &tern_op_conv)
        return false;
    if (is_depthwise(layer))
        return true;
    /* A ring of very long rows, as in one-dimensional work, would be no better than the tensor. */
    return layer->groups == 1 && find_next(compiler, layer, &next) && is_depthwise(&next) &&
           next.in_channels == next.out_channels && next.height.out > 1 &&
           (double)tern_f32_axis_span(&next.height) * (double)next.width.in <=
               (double)l2_floats(cpu) / 32;
}

static int64_t ring_rows_for(const tern_f32_chain *step, int64_t band_rows)
{
    const tern_f32_axis *down = &step->depthwise.height;

    if (!step->expands && !step->repeats)
        return 0;
    return tern_min((band_rows - 1) * down->stride + tern_f32_axis_span(down), down->in);
}

/* Into how many ranges the rows of an image can be cut before too many are computed twice. */
static int64_t most_row_parts(const tern_f32_chain *step)
{
    const tern_f32_axis *down = &step->depthwise.height;
    const int64_t shared = tern_f32_axis_span(down) - down->stride;

    if (!step->expands || shared <= 0)
        return down->out;
    return tern_clamp(down->in / (6 * shared), 1, down->out);
}

static int64_t weight_floats(const tern_f32_layer *layer)
{
    return tern_type_count(&layer->node->inputs[TERN_F32_NODE_WEIGHTS]->type);
}

static bool should_project(const tern_f32_chain *step, const tern_cpu *cpu,
                           const tern_f32_layer *project, int64_t threads)
{
    const tern_f32_layer *layer = &step->depthwise;
    const int64_t weights =
        weight_floats(project) + (step->expands ? weight_floats(&step->expand.layer) : 0);
    const int64_t rows = ring_rows_for(step, 1) * layer->width.in + layer->width.out;

    return project->groups == 1 && tern_f32_layer_is_pointwise(project) &&
           weights <= l2_floats(cpu) / 4 && rows * layer->out_channels <= l2_floats(cpu) &&
           layer->batch * most_row_parts(step) >= threads;
}

static void divide_work(tern_f32_chain *step, const tern_cpu *cpu)
{
    const tern_f32_layer *layer = &step->depthwise;
    const int64_t per_image = tern_ceil_div(step->threads, layer->batch);

    step->channel_parts = 1;
    step->band_rows = tern_clamp(BAND_PIXELS / layer->width.out, 1, layer->height.out);
    if (step->expands && !step->projects) {
        /* Parts whose weights and ring fit in the cache, and that take a small image in one go. */
        const int64_t panels = tern_f32_conv_panels(&step->expand);

        if (layer->height.in * layer->width.in <= step->expand.block)
            step->band_rows = layer->height.out;

        const int64_t per_channel =
            ring_rows_for(step, step->band_rows) * layer->width.in + step->expand.matrix.depth;
        const int64_t parts = tern_ceil_div(per_channel * layer->out_channels, l2_floats(cpu) / 4);
        const bool by_rows = most_row_parts(step) >= 2 * per_image;
        step->channel_parts =
            tern_min(by_rows ? parts : tern_ceil_div(parts, per_image) * per_image, panels);
    } else if (!step->projects && !step->repeats && layer->height.out < 2 * per_image) {
        step->channel_parts = tern_clamp(layer->out_channels / 32, 1, per_image);
    }

    const int64_t wanted = tern_ceil_div(per_image, step->channel_parts);
    const bool has_room = wanted > 1 && most_row_parts(step) >= 8 * wanted;
    step->row_parts = tern_min(has_room ? 2 * wanted : wanted, layer->height.out);
}

static void lay_out_scratch(tern_f32_chain *step)
{
    const tern_f32_layer *layer = &step->depthwise;
    const int64_t widest = tern_max(tern_f32_chain_channels(step, 0).count,
                                    tern_f32_chain_channels(step, step->channel_parts - 1).count);

    step->ring_rows = ring_rows_for(step, step->band_rows);
    step->ring_floats = tern_f32_lines(step->ring_rows * layer->width.in * widest);
    if (step->projects)
        step->band_floats = tern_f32_lines(step->band_rows * layer->width.out * widest);
    step->scratch_floats = step->ring_floats + step->band_floats + step->expand.scratch_floats;
}

static bool pack_depthwise(const void *context, float *to, const float *weights)
{
    const tern_f32_chain *step = context;
    const int64_t channels = step->depthwise.out_channels;
    const int64_t taps = tern_f32_layer_taps(&step->depthwise);

    step->kernels->transpose(to, channels, weights, taps, channels, taps);
    return true;
}

static tern_status claim_layers(tern_f32_chain *step, const tern_cpu *cpu, tern_compiler *compiler,
                                const tern_f32_layer *first, tern_error *err)
{
    const int threads = tern_compiler_threads(compiler);
    tern_f32_layer *depthwise = &step->depthwise;
    tern_f32_layer *project = &step->project.layer;
    double work = 0;

    *depthwise = *first;
    step->expands = !is_depthwise(first) && find_next(compiler, first, depthwise);
    if (step->expands) {
        step->expand.layer = *first;
        work += tern_f32_layer_work(first);
        tern_step_claim(compiler, depthwise->node);
        TERN_TRY(tern_f32_conv_prepare(&step->expand, cpu, compiler, err));
        TERN_TRY(tern_f32_layer_take_tail(depthwise, compiler, 1, err));
    }
    step->repeats = depthwise->out_channels != depthwise->in_channels;
    step->kernels = tern_f32_kernels_for(cpu, depthwise->out_channels);
    /* A depthwise multiply-add takes about as long as two of a product's. */
    work += 2 * tern_f32_layer_work(depthwise);
    if (find_next(compiler, depthwise, project) && !is_max_pool(project->node)) {
        step->threads =
            tern_f32_threads_for(step->kernels, work + tern_f32_layer_work(project), threads);
        step->projects = should_project(step, cpu, project, step->threads);
    }
    if (!step->projects) {
        step->threads = tern_f32_threads_for(step->kernels, work, threads);
        return TERN_OK;
    }
    tern_step_claim(compiler, project->node);
    TERN_TRY(tern_f32_layer_take_tail(project, compiler, 1, err));
    return tern_f32_conv_prepare(&step->project, cpu, compiler, err);
}

static const char *kernel_name(const tern_f32_chain *step)
{
    if (!step->weights)
        return step->projects ? "conv_max_pool_project" : "conv_max_pool";
    if (step->expands)
        return step->projects ? "expand_depthwise_project" : "expand_depthwise";
    return step->projects ? "depthwise_project" : "depthwise";
}

tern_status tern_f32_compile_chain(const tern_cpu *cpu, tern_compiler *compiler,
                                   const tern_f32_layer *layer, tern_error *err)
{
    tern_f32_chain *step = tern_step_alloc(compiler, 1, sizeof *step);

    if (!step)
        return tern_no_memory(err);
    TERN_TRY(claim_layers(step, cpu, compiler, layer, err));
    if (!is_max_pool(step->depthwise.node)) {
        const tern_f32_packing packing = {"f32 depthwise", 0, weight_floats(&step->depthwise),
                                          pack_depthwise, step};

        TERN_TRY(tern_f32_layer_pack(&step->depthwise, compiler, &packing, &step->weights, err));
    }
    divide_work(step, cpu);
    lay_out_scratch(step);

    const bool dense = step->expands && tern_f32_conv_needs_dense_input(&step->expand);
    tern_f32_step_operands(compiler, layer->node->inputs[0], tern_f32_chain_last(step),
                           (dense ? TERN_F32_DENSE_INPUT : 0) |
                               (step->projects ? TERN_F32_IN_PLACE : 0));
    tern_f32_step_set(compiler, kernel_name(step), step->kernels, tern_f32_chain_run, step,
                      step->scratch_floats);
    return TERN_OK;
}
