/* 8-bit depthwise convolution. A thread keeps a ring of staged lines for a band of the image and a
 * chunk of its channels. Where a line holds several input rows, a new one starts at every second
 * row, so the weights come in two arrangements: for windows that start on even and on odd rows. */
#include <string.h>

#include "backends/cpu/quant/conv.h"

#define MOST_TAPS 4096

/* Where the cells for one instruction are, from the window's first line and column. */
typedef struct {
    int64_t line;
    int64_t column;
} tap;

typedef struct {
    tap *taps;
    int64_t count;
    int64_t first; /* Among the packed weights. */
} phase;

typedef struct {
    const tern_q_depthwise_kernels *kernels;
    tern_q_axis y;
    tern_q_axis x;
    int64_t channels;
    int64_t block;     /* Channels that the kernel takes at once. */
    int64_t line_step; /* Input rows from one line to the next. */
    int64_t parts;     /* Byte weights that add up to one weight less its zero point. */
    phase phases[2];
    int64_t tap_count; /* Of both phases. */
    int64_t ring_lines;
    int64_t chunk_channels; /* The last chunk takes the remainder too. */
    int64_t chunks;
    int64_t bands;
    int64_t images;
    size_t line_bytes;
    size_t thread_bytes;
    bool threaded;
    uint8_t padding;
    uint8_t flip;
    tern_q_range range;
    const void *packed;
} depthwise_step;

typedef struct {
    int32_t *start;
    float *scales;
    uint8_t *cells;
    int64_t block_bytes;
    size_t bytes;
} packed_parts;

typedef struct {
    const tern_node *node;
    const depthwise_step *step;
} packing;

typedef struct {
    const depthwise_step *step;
    const tern_frame *frame;
} loop;

enum {
    INPUT,
    OUTPUT
};

static packed_parts parts_at(const depthwise_step *step, const void *memory)
{
    const int64_t blocks = tern_ceil_div(step->channels, step->block);
    const int64_t padded = blocks * step->block;
    const int64_t block_bytes = step->tap_count * step->block * step->kernels->cell_bytes;
    packed_parts parts = {.block_bytes = block_bytes,
                          .bytes = (size_t)(8 * padded + blocks * block_bytes)};

    if (memory) {
        parts.start = (int32_t *)memory;
        parts.scales = (float *)memory + padded;
        parts.cells = (uint8_t *)memory + 8 * padded;
    }
    return parts;
}

static bool supports(const tern_cpu *cpu, const tern_node *node, tern_error *why_not)
{
    (void)cpu;
    if (!tern_q_is_byte_conv(node, &tern_op_conv, why_not))
        return false;

    const int64_t groups = ((const tern_conv_attrs *)node->attrs)->groups;
    const tern_q_axis y = tern_q_axis_of(node, 0);
    const tern_q_axis x = tern_q_axis_of(node, 1);
    return groups == node->inputs[0]->type.dims[3] && groups == node->outputs[0]->type.dims[3] &&
           y.kernel * x.kernel <= MOST_TAPS && tern_q_padding_is_modest(&y, &x, why_not);
}

/* A weight w with zero point z is the bytes w and -z; and since 128 is no byte, 127 and 1. */
static int64_t count_parts(const tern_q_depthwise_kernels *kernels, const tern_type *weights)
{
    int64_t parts = 1;

    for (int64_t i = 0; kernels->line_rows == 4 && i < tern_max(weights->quant.channels, 1); i++) {
        const int32_t zero_point =
            tern_q_flipped(tern_quant_zero_point(&weights->quant, i), weights->dtype, true);

        parts = tern_max(parts, zero_point == INT8_MIN ? 3 : zero_point ? 2 : 1);
    }
    return parts;
}

/* Takes the kernel's rows in order, and starts a line for each that the last line lacks. */
static bool plan_phase(depthwise_step *step, tern_compiler *compiler, int64_t index)
{
    phase *p = &step->phases[index];
    const int64_t per_line = step->x.kernel * step->parts;
    int64_t covered = 0;

    p->first = step->tap_count;
    p->taps = tern_step_alloc(compiler, (size_t)(step->y.kernel * per_line), sizeof *p->taps);
    if (!p->taps)
        return false;
    for (int64_t i = 0; i < step->y.kernel; i++) {
        const int64_t row = index + i * step->y.dilation;
        const int64_t line = row / step->line_step;

        if (row < covered)
            continue;
        covered = line * step->line_step + step->kernels->line_rows;
        step->ring_lines = tern_max(step->ring_lines, line + 1);
        for (int64_t j = 0; j < per_line; j++)
            p->taps[p->count++] = (tap){line, j / step->parts * step->x.dilation};
    }
    step->tap_count += p->count;
    return true;
}

static int64_t phase_count(const depthwise_step *step)
{
    return step->y.stride % step->line_step ? 2 : 1;
}

/* Puts a weight into position `row` of `cell`, and of the cells of its further parts. */
static void put_weight(const depthwise_step *step, uint8_t *cell, int64_t row, int32_t weight,
                       int32_t zero_point)
{
    const int64_t tap_bytes = step->block * step->kernels->cell_bytes;
    const int32_t negated = (int32_t)tern_min(-zero_point, INT8_MAX);
    const int32_t parts[3] = {weight, negated, -zero_point - negated};

    if (step->kernels->line_rows < 4) {
        ((int16_t *)cell)[row] = (int16_t)(weight - zero_point);
        return;
    }
    for (int64_t part = 0; part < step->parts; part++)
        cell[part * tap_bytes + row] = (uint8_t)parts[part];
}

static void pack_channel(const depthwise_step *step, uint8_t *cells, const uint8_t *weights,
                         uint8_t flip, int32_t zero_point)
{
    const int64_t tap_bytes = step->block * step->kernels->cell_bytes;

    for (int64_t index = 0; index < phase_count(step); index++) {
        const phase *p = &step->phases[index];
        int64_t t = 0;

        for (int64_t i = 0; i < step->y.kernel; i++) {
            const int64_t row = index + i * step->y.dilation;

            if (row >= p->taps[t].line * step->line_step + step->kernels->line_rows)
                t += step->x.kernel * step->parts;
            for (int64_t j = 0; j < step->x.kernel; j++) {
                put_weight(step, cells + (p->first + t + j * step->parts) * tap_bytes,
                           row - p->taps[t].line * step->line_step,
                           (int8_t)(weights[i * step->x.kernel + j] ^ flip), zero_point);
            }
        }
    }
}

static tern_status pack(void *user, void *memory, tern_error *err)
{
    const packing *job = user;
    const depthwise_step *step = job->step;
    const tern_type *x = &job->node->inputs[0]->type;
    const tern_type *type = &job->node->inputs[1]->type;
    const packed_parts packed = parts_at(step, memory);
    const int64_t area = step->y.kernel * step->x.kernel;
    const uint8_t flip = tern_q_flip(type->dtype, true);
    const int64_t input_zero_point =
        tern_q_flipped(x->quant.zero_point, x->dtype, step->kernels->takes_signed);
    const double scale = (double)x->quant.scale / job->node->outputs[0]->type.quant.scale;
    const uint8_t *weights;
    const int32_t *bias;

    TERN_TRY(tern_q_weights_data(job->node, &weights, &bias, err));
    memset(memory, 0, packed.bytes);
    for (int64_t c = 0; c < step->channels; c++, weights += area) {
        const int32_t zero_point =
            tern_q_flipped(tern_quant_zero_point(&type->quant, c), type->dtype, true);
        int64_t sum = 0;

        for (int64_t i = 0; i < area; i++)
            sum += (int8_t)(weights[i] ^ flip) - zero_point;
        packed.start[c] = (int32_t)((bias ? bias[c] : 0) - input_zero_point * sum);
        packed.scales[c] = tern_q_factor(scale * tern_quant_scale(&type->quant, c));
        pack_channel(step,
                     packed.cells + c / step->block * packed.block_bytes +
                         c % step->block * step->kernels->cell_bytes,
                     weights, flip, zero_point);
    }
    return TERN_OK;
}

/* One thread's lines. */
typedef struct {
    const depthwise_step *step;
    uint8_t *memory;
    const uint8_t *image; /* At the chunk's first channel. */
    int64_t pitch;
    int64_t channels;
    int64_t pixel_bytes;
    int64_t left;   /* Columns of padding. */
    int64_t inside; /* Columns of the image. */
} ring;

static uint8_t *line_at(const ring *r, int64_t slot)
{
    return r->memory + (size_t)slot * r->step->line_bytes;
}

/* Stages padding at the sides of every line. Later lines leave it alone. */
static void pad_sides(const ring *r)
{
    const depthwise_step *step = r->step;
    const int64_t right = tern_q_axis_span(&step->x) - r->left - r->inside;
    tern_q_line line = {.pitch = r->channels,
                        .channels = r->channels,
                        .padding = step->padding,
                        .flip = step->flip};

    for (int64_t slot = 0; slot < step->ring_lines; slot++) {
        line.line = line_at(r, slot);
        line.pixels = r->left;
        if (r->left)
            step->kernels->stage(&line);
        line.line += (r->left + r->inside) * r->pixel_bytes;
        line.pixels = right;
        if (right)
            step->kernels->stage(&line);
    }
}

static void stage_line(const ring *r, int64_t index)
{
    const depthwise_step *step = r->step;
    tern_q_line line = {
        .line = line_at(r, index % step->ring_lines) + r->left * r->pixel_bytes,
        .pitch = r->pitch,
        .pixels = r->inside,
        .channels = r->channels,
        .padding = step->padding,
        .flip = step->flip,
    };

    for (int i = 0; i < step->kernels->line_rows; i++) {
        const int64_t y = index * step->line_step + i - step->y.pad;

        if (y >= 0 && y < step->y.length)
            line.rows[i] = r->image + y * step->x.length * r->pitch;
    }
    step->kernels->stage(&line);
}

static void convolve_band(const ring *r, tern_q_depthwise_row row, const uint8_t **taps,
                          int64_t first, int64_t end)
{
    const depthwise_step *step = r->step;
    const uint8_t *weights = row.weights;
    uint8_t *out = row.out;
    int64_t staged = 0;

    pad_sides(r);
    row.taps = taps;
    for (int64_t y = first; y < end; y++) {
        const int64_t top = y * step->y.stride / step->line_step;
        const int64_t top_slot = top % step->ring_lines;
        const phase *p = &step->phases[y * step->y.stride - top * step->line_step];

        for (staged = tern_max(staged, top); staged <= top + p->taps[p->count - 1].line; staged++)
            stage_line(r, staged);
        for (int64_t t = 0; t < p->count; t++) {
            const int64_t slot = top_slot + p->taps[t].line;

            taps[t] = line_at(r, slot < step->ring_lines ? slot : slot - step->ring_lines) +
                      p->taps[t].column * r->pixel_bytes;
        }
        row.tap_count = p->count;
        row.weights = weights + p->first * step->block * step->kernels->cell_bytes;
        row.out = out + y * row.pixels * row.out_pitch;
        step->kernels->convolve(&row, &step->range);
    }
}

static void run_item(const void *context, int64_t item, int thread)
{
    const loop *shared = context;
    const depthwise_step *step = shared->step;
    const tern_handle *in = &shared->frame->operands[INPUT];
    const tern_handle *out = &shared->frame->operands[OUTPUT];
    const packed_parts packed = parts_at(step, step->packed);
    const int64_t chunk = item % step->chunks;
    const int64_t band = item / step->chunks % step->bands;
    const int64_t image = item / step->chunks / step->bands;
    const int64_t first = chunk * step->chunk_channels;
    const int64_t channels =
        chunk + 1 == step->chunks ? step->channels - first : step->chunk_channels;
    const int64_t span = tern_q_axis_span(&step->x);
    const ring r = {
        .step = step,
        .memory = (uint8_t *)shared->frame->scratch.data + (size_t)thread * step->thread_bytes,
        .image = (uint8_t *)in->data + image * step->y.length * step->x.length * in->pitch + first,
        .pitch = in->pitch,
        .channels = channels,
        .pixel_bytes = channels * step->kernels->cell_bytes,
        .left = tern_min(step->x.pad, span),
        .inside = tern_clamp(span - step->x.pad, 0, step->x.length),
    };
    const tern_q_depthwise_row row = {
        .step = step->x.stride * r.pixel_bytes,
        .weights = packed.cells + first / step->block * packed.block_bytes,
        .block_bytes = packed.block_bytes,
        .start = packed.start + first,
        .scales = packed.scales + first,
        .pixels = step->x.out,
        .channels = channels,
        .out = (uint8_t *)out->data + image * step->y.out * step->x.out * out->pitch + first,
        .out_pitch = out->pitch,
    };

    convolve_band(&r, row, (const uint8_t **)line_at(&r, step->ring_lines),
                  band * step->y.out / step->bands, (band + 1) * step->y.out / step->bands);
}

static tern_status run(const void *params, const tern_frame *frame, tern_error *err)
{
    const depthwise_step *step = params;
    const loop shared = {step, frame};

    (void)err;
    tern_pool_for(step->threaded ? frame->pool : NULL, step->images * step->bands * step->chunks,
                  run_item, &shared);
    return TERN_OK;
}

static void plan_work(depthwise_step *step, const tern_cpu *cpu, const tern_compiler *compiler)
{
    const int64_t cell_bytes = step->kernels->cell_bytes;
    const int64_t width = tern_q_axis_span(&step->x) + 3 * step->x.stride;
    const int64_t blocks = tern_max(step->channels / step->block, 1);
    /* Chunks narrower than a cache line would fetch the image several times. */
    const int64_t fitting =
        tern_max((int64_t)cpu->l1_bytes * 2 / 3 / (step->ring_lines * width * cell_bytes), 64) /
        step->block;
    const int64_t vectors = tern_ceil_div(step->channels, step->kernels->lanes);
    const int64_t items =
        tern_q_items(compiler, (double)(step->images * step->y.out * step->x.out * vectors) *
                                   (double)(step->phases[0].count + 6));
    const int64_t sharers = tern_min(items, tern_compiler_threads(compiler));

    step->threaded = items > 1;
    step->bands = tern_clamp(step->y.out / 6, 1, tern_ceil_div(items, step->images));
    if (step->bands > sharers)
        step->bands -= step->bands % sharers;

    const int64_t wanted =
        tern_max(tern_ceil_div(blocks, fitting), tern_ceil_div(items, step->images * step->bands));
    step->chunk_channels = tern_ceil_div(blocks, wanted) * step->block;
    step->chunks = tern_ceil_div(blocks * step->block, step->chunk_channels);

    const int64_t widest = tern_min(step->channels, step->chunk_channels + step->block);
    step->line_bytes = tern_q_aligned((width * widest + step->block) * cell_bytes);
    step->thread_bytes = (size_t)step->ring_lines * step->line_bytes +
                         tern_q_aligned(step->tap_count * (int64_t)sizeof(void *));
}

static tern_status compile(const tern_cpu *cpu, tern_compiler *compiler, tern_node *node,
                           tern_error *err)
{
    const tern_conv_attrs *attrs = node->attrs;
    const tern_q_depthwise_kernels *kernels = TERN_LEVEL_TABLE(tern_q_depthwise, cpu);
    const tern_type *x = &node->inputs[0]->type;
    depthwise_step *step = tern_step_alloc(compiler, 1, sizeof *step);

    if (!step)
        return tern_no_memory(err);
    *step = (depthwise_step){
        .kernels = kernels,
        .y = tern_q_axis_of(node, 0),
        .x = tern_q_axis_of(node, 1),
        .channels = x->dims[3],
        .block = 4 * kernels->lanes,
        .line_step = tern_min(kernels->line_rows, 2),
        .parts = count_parts(kernels, &node->inputs[1]->type),
        .images = x->dims[0],
        .padding = (uint8_t)x->quant.zero_point,
        .flip = tern_q_flip(x->dtype, kernels->takes_signed),
        .range = tern_q_range_of(&attrs->result, attrs->activation),
    };
    for (int64_t index = 0; index < phase_count(step); index++) {
        if (!plan_phase(step, compiler, index))
            return tern_no_memory(err);
    }
    plan_work(step, cpu, compiler);

    packing job = {node, step};
    tern_key key = tern_q_weights_key("depthwise_q8", node);
    key = tern_key_add_int(tern_key_add_int(key, step->y.dilation), phase_count(step));
    TERN_TRY(tern_step_weights(compiler, key, parts_at(step, NULL).bytes, pack, &job, &step->packed,
                               err));

    tern_step_read(compiler, node->inputs[0], TERN_STRIDED);
    tern_step_write(compiler, node->outputs[0], TERN_STRIDED);
    tern_step_set_scratch(compiler,
                          step->thread_bytes *
                              (size_t)(step->threaded ? tern_compiler_threads(compiler) : 1));
    return tern_q_step_set(compiler, "depthwise_q8", kernels->level, run, step, err);
}

const tern_cpu_family tern_q_depthwise_conv = {supports, compile};
