/* A depthwise convolution, with the convolution before it and the pointwise one after it where
 * that pays. They take turns on a band of rows, so the wide tensors between them never leave the
 * cache:
 *
 *     input -> expand -> ring of rows -> depthwise -> band -> project -> output
 *
 * Threads take ranges of rows, and compute the rows of the ring at their borders twice. A small
 * image has too few rows for that, and large weights would be read again for each band; then
 * `project` is left out, and the work is cut by channels instead. */
#include "backends/cpu/float/conv.h"
#include "backends/cpu/float/steps.h"

enum {
    BAND_PIXELS = 96, /* Enough for the products to run well. */
};

typedef struct {
    bool expands;
    bool repeats; /* The ring holds each input channel several times: a channel multiplier. */
    bool projects;
    tern_f32_conv expand;
    tern_f32_layer depthwise;
    tern_f32_conv project;
    const tern_f32_kernels *kernels;
    const float *weights; /* [taps][channels] */
    int64_t threads;
    int64_t row_parts; /* Of each image. */
    int64_t channel_parts;
    int64_t band_rows;
    int64_t ring_rows;
    /* Scratch memory: the ring, the band, then what `expand` needs. */
    int64_t ring_floats;
    int64_t band_floats;
    int64_t scratch_floats;
} chain;

/* One item, while it runs. */
typedef struct {
    const chain *step;
    tern_f32_image input;
    int64_t image;
    tern_range channels;
    float *ring;
    int64_t filled; /* Rows before this one have been through the ring. */
} cursor;

static void repeat_channels(const cursor *at, tern_range pixels, float *to)
{
    const tern_f32_layer *layer = &at->step->depthwise;
    const int64_t times = layer->out_channels / layer->in_channels;

    for (int64_t pixel = pixels.first; pixel < pixels.first + pixels.count; pixel++) {
        const float *from = at->input.data + pixel * at->input.pitch;

        for (int64_t channel = 0; channel < layer->in_channels; channel++) {
            for (int64_t i = 0; i < times; i++)
                *to++ = from[channel];
        }
    }
}

/* Brings the inputs of output rows [first, end) into the ring. */
static void fill_ring(cursor *at, int64_t first, int64_t end)
{
    const chain *step = at->step;
    const tern_f32_axis *down = &step->depthwise.height;
    const int64_t width = step->depthwise.width.in;
    const int64_t needed =
        tern_min((end - 1) * down->stride - down->pad + tern_f32_axis_span(down), down->in);
    tern_f32_output out = step->expand.layer.tail;

    out.data = at->ring;
    out = tern_f32_output_at(&out, 0, step->expands ? at->channels.first : 0);
    out.pitch = at->channels.count;
    at->filled = tern_max(at->filled, first * down->stride - down->pad);
    while (at->filled < needed) {
        const int64_t slot = at->filled % step->ring_rows;
        const int64_t rows = tern_min(needed - at->filled, step->ring_rows - slot);
        const tern_range pixels = {(at->image * down->in + at->filled) * width, rows * width};

        out.data = at->ring + slot * width * out.pitch;
        if (step->expands)
            tern_f32_conv_pixels(&step->expand, at->input, pixels, at->channels, &out,
                                 at->ring + step->ring_floats + step->band_floats);
        else
            repeat_channels(at, pixels, out.data);
        at->filled += rows;
    }
}

static const float *input_row(const cursor *at, int64_t y)
{
    const tern_f32_layer *layer = &at->step->depthwise;

    if (at->step->ring_rows)
        return at->ring +
               (uint32_t)y % (uint32_t)at->step->ring_rows * layer->width.in * at->channels.count;
    return at->input.data + (at->image * layer->height.in + y) * layer->width.in * at->input.pitch +
           at->channels.first;
}

/* Output rows [first, end) of the depthwise layer, to `out`, which starts at the first. */
static void convolve_rows(const cursor *at, int64_t first, int64_t end, const tern_f32_output *out)
{
    const chain *step = at->step;
    const tern_f32_layer *layer = &step->depthwise;
    const tern_f32_axis *down = &layer->height;
    tern_f32_depthwise_row row;

    row.in_width = layer->width.in;
    row.in_pitch = step->ring_rows ? at->channels.count : at->input.pitch;
    row.weight_pitch = layer->out_channels;
    row.kernel_width = layer->width.kernel;
    row.stride = layer->width.stride;
    row.dilation = layer->width.dilation;
    row.pad = layer->width.pad;
    row.out_width = layer->width.out;
    row.channels = at->channels.count;
    for (int64_t y = first; y < end; y++) {
        row.row_count = 0;
        row.weights = step->weights + at->channels.first;
        for (int64_t tap = 0; tap < down->kernel; tap++) {
            const int64_t under = y * down->stride + tap * down->dilation - down->pad;

            if (under < 0 || under >= down->in)
                continue;
            if (!row.row_count)
                row.weights += tap * row.kernel_width * row.weight_pitch;
            row.rows[row.row_count++] = input_row(at, under);
        }
        row.out = tern_f32_output_at(out, (y - first) * row.out_width, 0);
        step->kernels->depthwise(&row);
    }
}

static tern_range channels_of(const chain *step, int64_t part)
{
    if (step->expands)
        return tern_f32_conv_channels(&step->expand, step->channel_parts, part);
    return tern_range_part(step->depthwise.out_channels, TERN_ALIGNMENT / sizeof(float),
                           step->channel_parts, part);
}

static const tern_f32_layer *last_layer(const chain *step)
{
    return step->projects ? &step->project.layer : &step->depthwise;
}

static void run_item(const void *context, int64_t item, int thread)
{
    const tern_f32_run *run = context;
    const chain *step = run->params;
    const tern_f32_layer *layer = &step->depthwise;
    const int64_t part = item / step->channel_parts;
    const tern_range rows =
        tern_range_part(layer->height.out, 1, step->row_parts, part % step->row_parts);
    const tern_f32_output whole = tern_f32_run_output(run, last_layer(step));
    cursor at = {
        .step = step,
        .input = tern_f32_run_input(run),
        .image = part / step->row_parts,
        .channels = channels_of(step, item % step->channel_parts),
        .ring = tern_f32_run_scratch(run, step->scratch_floats, thread),
    };

    for (int64_t y = rows.first; y < rows.first + rows.count; y += step->band_rows) {
        const int64_t end = tern_min(y + step->band_rows, rows.first + rows.count);
        const tern_f32_output out = tern_f32_output_at(
            &whole, (at.image * layer->height.out + y) * layer->width.out, at.channels.first);

        if (step->ring_rows)
            fill_ring(&at, y, end);
        if (!step->projects) {
            convolve_rows(&at, y, end, &out);
            continue;
        }

        tern_f32_output band = layer->tail;
        band.data = at.ring + step->ring_floats;
        band.pitch = layer->out_channels;
        convolve_rows(&at, y, end, &band);
        tern_f32_conv_pixels(&step->project, (tern_f32_image){band.data, band.pitch},
                             (tern_range){0, (end - y) * layer->width.out},
                             (tern_range){0, step->project.layer.out_channels}, &out, NULL);
    }
}

static tern_status run_chain(const void *params, const tern_frame *frame, tern_error *err)
{
    const chain *step = params;

    (void)err;
    return tern_f32_run_items(step, frame, step->threads,
                              step->depthwise.batch * step->row_parts * step->channel_parts,
                              run_item);
}

static bool is_depthwise(const tern_f32_layer *layer)
{
    return layer->groups > 1 && layer->groups == layer->in_channels &&
           layer->node->inputs[0]->type.rank == 4 && layer->height.in <= INT32_MAX &&
           layer->height.kernel <= TERN_DEPTHWISE_MAX_HEIGHT;
}

/* The convolution that alone reads the output of `layer`, if the output need not exist. */
static bool find_next(const tern_compiler *compiler, const tern_f32_layer *layer,
                      tern_f32_layer *next)
{
    tern_node *node = tern_step_follower(compiler, layer->output);

    if (!node || node->op != &tern_op_conv || node->inputs[0] != layer->output ||
        !tern_f32_is_layer(node, NULL) || tern_node_input(layer->node, TERN_F32_NODE_RESIDUAL))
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

static int64_t ring_rows_for(const chain *step, int64_t band_rows)
{
    const tern_f32_axis *down = &step->depthwise.height;

    if (!step->expands && !step->repeats)
        return 0;
    return tern_min((band_rows - 1) * down->stride + tern_f32_axis_span(down), down->in);
}

/* Into how many ranges the rows of an image can be cut before too many are computed twice. */
static int64_t most_row_parts(const chain *step)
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

static bool should_project(const chain *step, const tern_cpu *cpu, const tern_f32_layer *project,
                           int64_t threads)
{
    const tern_f32_layer *layer = &step->depthwise;
    const int64_t weights =
        weight_floats(project) + (step->expands ? weight_floats(&step->expand.layer) : 0);
    const int64_t rows = ring_rows_for(step, 1) * layer->width.in + layer->width.out;

    return project->groups == 1 && tern_f32_layer_is_pointwise(project) &&
           weights <= l2_floats(cpu) / 4 && rows * layer->out_channels <= l2_floats(cpu) &&
           layer->batch * most_row_parts(step) >= threads;
}

static void divide_work(chain *step, const tern_cpu *cpu)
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
        const int64_t parts = tern_ceil_div(per_channel * layer->out_channels, l2_floats(cpu) / 6);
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

static void lay_out_scratch(chain *step)
{
    const tern_f32_layer *layer = &step->depthwise;
    const int64_t widest =
        tern_max(channels_of(step, 0).count, channels_of(step, step->channel_parts - 1).count);

    step->ring_rows = ring_rows_for(step, step->band_rows);
    step->ring_floats = tern_f32_lines(step->ring_rows * layer->width.in * widest);
    if (step->projects)
        step->band_floats = tern_f32_lines(step->band_rows * layer->width.out * widest);
    step->scratch_floats = step->ring_floats + step->band_floats + step->expand.scratch_floats;
}

static bool pack_depthwise(const void *context, float *to, const float *weights)
{
    const chain *step = context;
    const int64_t channels = step->depthwise.out_channels;
    const int64_t taps = tern_f32_layer_taps(&step->depthwise);

    step->kernels->transpose(to, channels, weights, taps, channels, taps);
    return true;
}

static tern_status claim_layers(chain *step, const tern_cpu *cpu, tern_compiler *compiler,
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
    if (find_next(compiler, depthwise, project)) {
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

tern_status tern_f32_compile_chain(const tern_cpu *cpu, tern_compiler *compiler,
                                   const tern_f32_layer *layer, tern_error *err)
{
    static const char *const names[2][2] = {{"depthwise", "depthwise_project"},
                                            {"expand_depthwise", "expand_depthwise_project"}};
    chain *step = tern_step_alloc(compiler, 1, sizeof *step);

    if (!step)
        return tern_no_memory(err);
    TERN_TRY(claim_layers(step, cpu, compiler, layer, err));

    const tern_f32_packing packing = {"f32 depthwise", 0, weight_floats(&step->depthwise),
                                      pack_depthwise, step};
    TERN_TRY(tern_f32_layer_pack(&step->depthwise, compiler, &packing, &step->weights, err));
    divide_work(step, cpu);
    lay_out_scratch(step);

    const bool dense = step->expands && tern_f32_conv_needs_dense_input(&step->expand);
    tern_f32_step_operands(compiler, layer->node->inputs[0], last_layer(step),
                           (dense ? TERN_F32_DENSE_INPUT : 0) |
                               (step->projects ? TERN_F32_IN_PLACE : 0));
    tern_f32_step_set(compiler, names[step->expands][step->projects], step->kernels, run_chain,
                      step, step->scratch_floats);
    return TERN_OK;
}
