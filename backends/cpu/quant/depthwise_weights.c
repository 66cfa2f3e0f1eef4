#include <string.h>

#include "backends/cpu/quant/depthwise.h"

typedef struct {
    const tern_node *node;
    const tern_q_depthwise_step *step;
} packing;

tern_q_depthwise_weights tern_q_depthwise_weights_at(const tern_q_depthwise_step *step,
                                                     const void *memory)
{
    const int64_t blocks = tern_ceil_div(step->channels, step->block);
    const int64_t padded = blocks * step->block;
    const int64_t block_bytes = step->tap_count * step->block * step->kernels->cell_bytes;
    tern_q_depthwise_weights parts = {.block_bytes = block_bytes,
                                      .bytes = (size_t)(8 * padded + blocks * block_bytes)};

    if (memory) {
        parts.start = (int32_t *)memory;
        parts.scales = (float *)memory + padded;
        parts.cells = (uint8_t *)memory + 8 * padded;
    }
    return parts;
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
static bool plan_phase(tern_q_depthwise_step *step, tern_compiler *compiler, int64_t index)
{
    tern_q_phase *p = &step->phases[index];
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
            p->taps[p->count++] = (tern_q_tap){line, j / step->parts * step->x.dilation};
    }
    step->tap_count += p->count;
    return true;
}

static int64_t phase_count(const tern_q_depthwise_step *step)
{
    return step->y.stride % step->line_step ? 2 : 1;
}

/* Puts a weight into position `row` of `cell`, and of the cells of its further parts. */
static void put_weight(const tern_q_depthwise_step *step, uint8_t *cell, int64_t row,
                       int32_t weight, int32_t zero_point)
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

static void pack_channel(const tern_q_depthwise_step *step, uint8_t *cells, const uint8_t *weights,
                         uint8_t flip, int32_t zero_point)
{
    const int64_t tap_bytes = step->block * step->kernels->cell_bytes;

    for (int64_t index = 0; index < phase_count(step); index++) {
        const tern_q_phase *p = &step->phases[index];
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
    const tern_q_depthwise_step *step = job->step;
    const tern_type *x = &job->node->inputs[0]->type;
    const tern_type *type = &job->node->inputs[1]->type;
    const tern_q_depthwise_weights packed = tern_q_depthwise_weights_at(step, memory);
    const int64_t area = step->y.kernel * step->x.kernel;
    const uint8_t flip = tern_q_flip(type->dtype, true);
    const int64_t input_zero_point =
        tern_q_flipped(x->quant.zero_point, x->dtype, step->kernels->takes_signed);
    const float result_scale = job->node->outputs[0]->type.quant.scale;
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
        packed.scales[c] =
            tern_q_product_factor(x->quant.scale, tern_quant_scale(&type->quant, c), result_scale);
        pack_channel(step,
                     packed.cells + c / step->block * packed.block_bytes +
                         c % step->block * step->kernels->cell_bytes,
                     weights, flip, zero_point);
    }
    return TERN_OK;
}

tern_status tern_q_depthwise_prepare(tern_q_depthwise_step *step, tern_compiler *compiler,
                                     const tern_node *node, tern_error *err)
{
    step->parts = count_parts(step->kernels, &node->inputs[1]->type);
    for (int64_t index = 0; index < phase_count(step); index++) {
        if (!plan_phase(step, compiler, index))
            return tern_no_memory(err);
    }

    packing job = {node, step};
    tern_key key = tern_q_weights_key("depthwise_q8", node);
    key = tern_key_add_int(tern_key_add_int(key, step->y.dilation), phase_count(step));
    return tern_step_weights(compiler, key, tern_q_depthwise_weights_at(step, NULL).bytes, pack,
                             &job, &step->packed, err);
}
