#include "backends/cpu/quant/packing.h"

#include <string.h>

#define COLUMN_ARRAYS 4

static size_t array_bytes(const tern_q_layout *layout)
{
    return tern_q_aligned(layout->vectors * layout->kernels->lanes * (int64_t)sizeof(int32_t));
}

/* With 16 registers, a paired tile of three vectors must take its weights from memory. Zen 1 has
 * the loads to spare, since it splits its arithmetic in two; later cores would wait for them. */
static int widest_panel(const tern_q_product_kernels *kernels)
{
#if defined(__x86_64__)
    if (kernels->paired && kernels->panel_vectors == 3 && !__builtin_cpu_is("znver1"))
        return 2;
#endif
    return kernels->panel_vectors;
}

tern_q_layout tern_q_layout_make(const tern_q_product_kernels *kernels, int64_t columns,
                                 int64_t segments, int64_t run)
{
    tern_q_layout layout = {
        .kernels = kernels,
        .columns = columns,
        .segments = segments,
        .run = run,
        .depth = (int64_t)tern_round_up((size_t)run, (size_t)kernels->depth_step),
        .vectors = tern_ceil_div(columns, kernels->lanes),
    };

    layout.panels = tern_ceil_div(layout.vectors, widest_panel(kernels));
    layout.bytes = TERN_ALIGNMENT + COLUMN_ARRAYS * array_bytes(&layout) +
                   tern_q_aligned(layout.vectors * kernels->lanes * segments * layout.depth);
    return layout;
}

tern_q_packed tern_q_packed_at(const tern_q_layout *layout, const void *memory)
{
    char *arrays = (char *)memory + TERN_ALIGNMENT;
    const size_t bytes = array_bytes(layout);

    return (tern_q_packed){
        .facts = (tern_q_facts *)memory,
        .start = (int32_t *)arrays,
        .sums = (int32_t *)(arrays + bytes),
        .zero_points = (int32_t *)(arrays + 2 * bytes),
        .scales = (float *)(arrays + 3 * bytes),
        .panels = (int8_t *)(arrays + COLUMN_ARRAYS * bytes),
    };
}

tern_q_weights tern_q_weights_of(const tern_node *node, const tern_q_product_kernels *kernels,
                                 int64_t depth)
{
    const tern_type *x = &node->inputs[0]->type;
    const tern_type *out = &node->outputs[0]->type;

    return (tern_q_weights){
        .dtype = node->inputs[1]->type.dtype,
        .column_stride = depth,
        .depth_stride = 1,
        .channels = tern_type_row_length(out),
        .quant = &node->inputs[1]->type.quant,
        .input_zero_point = tern_q_flipped(x->quant.zero_point, x->dtype, kernels->takes_signed),
        .input_scale = x->quant.scale,
        .result_scale = out->quant.scale,
    };
}

/* Four weights of each of `columns`, as the words to[0], to[spread] and so on. */
static void pack_quads(uint32_t *to, int64_t spread, const uint8_t *from,
                       const tern_q_weights *weights, int64_t columns, bool paired)
{
    const uint32_t flip = tern_q_flip(weights->dtype, true) * 0x01010101U;
    const int64_t down = weights->depth_stride;
    const int64_t across = weights->column_stride;

    if (down == 1) {
        for (int64_t j = 0; j < columns; j++) {
            uint32_t quad;

            memcpy(&quad, from + j * across, sizeof quad);
            if (paired)
                quad = (quad & 0xff0000ff) | (__builtin_bswap32(quad) & 0x00ffff00);
            to[j * spread] = quad ^ flip;
        }
        return;
    }

    const uint8_t *second = from + (paired ? 2 : 1) * down;
    const uint8_t *third = from + (paired ? 1 : 2) * down;
    const uint8_t *fourth = from + 3 * down;
    for (int64_t j = 0; j < columns; j++) {
        to[j * spread] =
            (from[j] | second[j] << 8 | third[j] << 16 | (uint32_t)fourth[j] << 24) ^ flip;
    }
}

/* The same for the last `count` weights of a run. */
static void pack_rest(uint32_t *to, int64_t spread, const uint8_t *from,
                      const tern_q_weights *weights, int64_t columns, bool paired, int64_t count)
{
    static const int shifts[2][4] = {{0, 8, 16, 24}, {0, 16, 8, 24}};
    const uint32_t flip = tern_q_flip(weights->dtype, true);

    for (int64_t j = 0; j < columns; j++) {
        const uint8_t *column = from + j * weights->column_stride;

        for (int64_t k = 0; k < count; k++)
            to[j * spread] |= (column[k * weights->depth_stride] ^ flip) << shifts[paired][k];
    }
}

static void pack_panel(const tern_q_layout *layout, const tern_q_weights *weights, int64_t first,
                       int64_t width, int8_t *panel)
{
    const bool paired = layout->kernels->paired;
    const int64_t spread = layout->kernels->depth_group / 4;
    const int64_t columns = tern_min(width, layout->columns - first);

    if (columns < width || layout->run < layout->depth)
        memset(panel, 0, (size_t)(width * layout->segments * layout->depth));
    for (int64_t segment = 0; segment < layout->segments; segment++) {
        uint32_t *words = (uint32_t *)(panel + segment * layout->depth * width);

        for (int64_t k = 0; k < layout->run; k += 4) {
            const int64_t within = k / 4 & (spread - 1);
            uint32_t *to = words + (k / 4 - within) * width + within;
            const uint8_t *from = weights->data + first * weights->column_stride +
                                  (segment * layout->run + k) * weights->depth_stride;

            if (k + 4 <= layout->run)
                pack_quads(to, spread, from, weights, columns, paired);
            else
                pack_rest(to, spread, from, weights, columns, paired, layout->run - k);
        }
    }
}

static int32_t signed_zero_point(const tern_q_weights *weights, int64_t channel)
{
    if (weights->zero_points)
        return (int8_t)(weights->zero_points[channel] ^ tern_q_flip(weights->dtype, true));
    return tern_q_flipped(tern_quant_zero_point(weights->quant, channel), weights->dtype, true);
}

/* `start` comes holding the surplus, and `sums` the plain sums. */
static void fold_columns(const tern_q_layout *layout, const tern_q_weights *weights,
                         const tern_q_packed *packed)
{
    const uint32_t depth = (uint32_t)(layout->segments * layout->run);
    int64_t channel = weights->first_channel;

    for (int64_t j = 0; j < layout->columns; j++) {
        const int32_t zero_point = signed_zero_point(weights, channel);
        const uint32_t sum = (uint32_t)packed->sums[j] - depth * (uint32_t)zero_point;
        const uint32_t bias = weights->bias ? (uint32_t)weights->bias[channel] : 0;

        packed->zero_points[j] = zero_point;
        packed->facts->zero_points_vary |= zero_point != packed->zero_points[0];
        packed->sums[j] = (int32_t)sum;
        packed->start[j] = (int32_t)(bias - (uint32_t)packed->start[j] -
                                     sum * (uint32_t)weights->input_zero_point);
        packed->scales[j] = tern_q_product_factor(
            weights->input_scale, tern_quant_scale(weights->quant, channel), weights->result_scale);
        channel = channel + 1 == weights->channels ? 0 : channel + 1;
    }
    if (!packed->facts->zero_points_vary)
        packed->facts->zero_point = packed->zero_points[0];
}

void tern_q_pack(const tern_q_layout *layout, const tern_q_weights *weights, void *memory)
{
    const tern_q_product_kernels *kernels = layout->kernels;
    const tern_q_packed packed = tern_q_packed_at(layout, memory);
    const int64_t depth = layout->segments * layout->depth;

    memset(memory, 0, TERN_ALIGNMENT + COLUMN_ARRAYS * array_bytes(layout));
    for (int64_t p = 0; p < layout->panels; p++) {
        const int64_t first = tern_q_first_column(layout, p);
        const int64_t width = tern_q_first_column(layout, p + 1) - first;
        int8_t *panel = packed.panels + first * depth;

        pack_panel(layout, weights, first, width, panel);
        packed.facts->has_lowest |= kernels->column_terms(
            panel, (int)(width / kernels->lanes), depth, packed.sums + first, packed.start + first);
    }
    fold_columns(layout, weights, &packed);
}
