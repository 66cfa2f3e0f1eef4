#include "backends/cpu/float/matrix.h"

#include <string.h>

enum {
    /* Vector multiply-adds that pay for handing work to another thread: several microseconds. */
    WORK_PER_THREAD = 12000,
    WORK_PER_ITEM = 8000,
    ITEMS_PER_THREAD = 8,
    MAX_ROW_BLOCK = 256,
    DOT_COLUMNS = 12, /* Dots are cut at multiples of this. */
};

const tern_f32_kernels *tern_f32_kernels_for(const tern_cpu *cpu, int64_t channels)
{
    tern_cpu narrower = *cpu;

    if (cpu->simd == TERN_CPU_AVX512 && channels < 16)
        narrower.simd = TERN_CPU_AVX2;
    return TERN_SIMD_TABLE(tern_f32_kernels, &narrower);
}

int64_t tern_f32_threads_for(const tern_f32_kernels *kernels, double work, int threads)
{
    const double worth = work / kernels->lanes / WORK_PER_THREAD;

    return worth >= threads ? threads : tern_max((int64_t)worth, 1);
}

int64_t tern_f32_items_for(const tern_f32_kernels *kernels, double work, int64_t threads)
{
    const double each = work / kernels->lanes / WORK_PER_ITEM / (double)threads;

    if (threads == 1)
        return 1;
    return threads * (each >= ITEMS_PER_THREAD ? ITEMS_PER_THREAD : tern_max((int64_t)each, 1));
}

/* Compares the multiply-adds for one row. A dot product loads more for each, and ends with a sum
 * across the lanes. */
static bool dots_are_faster(int lanes, int64_t depth, int64_t columns, int64_t run)
{
    const double vectors = (double)depth / (double)run * (double)tern_ceil_div(run, lanes);

    return columns < lanes && (double)columns * (vectors * 1.4 + 12) < (double)depth;
}

tern_f32_matrix tern_f32_matrix_make(const tern_cpu *cpu, int64_t depth, int64_t columns,
                                     int64_t run)
{
    const tern_f32_kernels *widest = TERN_SIMD_TABLE(tern_f32_kernels, cpu);
    const bool dots = dots_are_faster(widest->lanes, depth, columns, run);
    const tern_f32_kernels *kernels =
        dots || columns > 8 ? widest : tern_f32_kernels_for(cpu, columns);
    const int64_t l1_floats = (int64_t)(cpu->l1_bytes / sizeof(float));
    const int64_t l2_floats = (int64_t)(cpu->l2_bytes / sizeof(float));
    /* The second cache holds a block of A, this panel and the next. Shallower passes, whose panel
     * would fit the first cache, lose more on loading and storing their sums than they gain. */
    const int64_t deepest =
        tern_clamp(l2_floats / 8 / (kernels->lanes * kernels->panel_vectors), 256, 1024);
    const int64_t depth_block =
        dots ? depth
             : (int64_t)tern_round_up(tern_ceil_div(depth, tern_ceil_div(depth, deepest)), 16);

    return (tern_f32_matrix){
        .kernels = kernels,
        .depth = depth,
        .columns = columns,
        .dots = dots,
        .streams = depth * columns > l1_floats,
        .depth_block = depth_block,
        .row_block = tern_clamp(l2_floats * 5 / 8 / depth_block, 72, MAX_ROW_BLOCK),
    };
}

static int64_t panel_columns(const tern_f32_matrix *matrix)
{
    return matrix->dots ? DOT_COLUMNS : matrix->kernels->lanes * matrix->kernels->panel_vectors;
}

void tern_f32_matrix_reduce(tern_f32_matrix *matrix, const tern_cpu *cpu, tern_precision precision,
                            int64_t run)
{
    const tern_f32_reduced *reduced = &matrix->kernels->reduced[precision];

    if (!reduced->is_present || !reduced->is_present(cpu) || matrix->dots || matrix->depth < 32 ||
        matrix->columns < panel_columns(matrix) || run % tern_max(matrix->kernels->lanes, 8))
        return;
    matrix->reduced = reduced;
    matrix->depth_block = TERN_REDUCED_MAX_DEPTH;
}

int64_t tern_f32_matrix_floats(const tern_f32_matrix *matrix)
{
    const int64_t lanes = matrix->dots ? 1 : matrix->kernels->lanes;

    if (matrix->reduced)
        return matrix->depth / 2 * (int64_t)tern_round_up(matrix->columns, panel_columns(matrix));
    return matrix->depth * tern_ceil_div(matrix->columns, lanes) * lanes;
}

static void pack_reduced(const tern_f32_matrix *matrix, uint16_t *to, const float *from,
                         int64_t depth_step, int64_t column_step)
{
    const tern_f32_reduced *reduced = matrix->reduced;
    const int64_t width = panel_columns(matrix);

    for (int64_t first = 0; first < matrix->columns; first += width) {
        for (int64_t top = 0; top < matrix->depth; top += reduced->group) {
            for (int64_t column = first; column < first + width; column++) {
                for (int64_t k = top; k < top + reduced->group; k++)
                    *to++ = column < matrix->columns
                                ? reduced->narrow(from[k * depth_step + column * column_step])
                                : 0;
            }
        }
    }
}

/* Of the panel that starts at `column`. */
static int64_t panel_width(const tern_f32_matrix *matrix, int64_t column)
{
    const tern_f32_kernels *kernels = matrix->kernels;
    const int64_t vectors_left = tern_ceil_div(matrix->columns - column, kernels->lanes);

    return kernels->lanes * tern_f32_panel_vectors(vectors_left, kernels->panel_vectors);
}

void tern_f32_matrix_pack(const tern_f32_matrix *matrix, float *to, const float *from,
                          int64_t pitch, bool transposed)
{
    const tern_f32_kernels *kernels = matrix->kernels;
    const int64_t depth = matrix->depth;

    if (matrix->reduced) {
        pack_reduced(matrix, (uint16_t *)to, from, transposed ? 1 : pitch, transposed ? pitch : 1);
        return;
    }
    if (matrix->dots) {
        if (transposed)
            kernels->scale(to, depth, from, pitch, NULL, matrix->columns, depth);
        else
            kernels->transpose(to, depth, from, pitch, depth, matrix->columns);
        return;
    }
    for (int64_t column = 0; column < matrix->columns;) {
        const int64_t width = panel_width(matrix, column);
        const int64_t used = tern_min(width, matrix->columns - column);
        float *panel = to + column * depth;

        if (used < width)
            memset(panel, 0, (size_t)(depth * width) * sizeof(float));
        if (transposed)
            kernels->transpose(panel, width, from + column * pitch, pitch, used, depth);
        else
            kernels->scale(panel, width, from + column, pitch, NULL, depth, used);
        column += width;
    }
}

void tern_f32_matrix_unpack(const tern_f32_matrix *matrix, float *to, const float *packed,
                            bool transposed)
{
    const tern_f32_kernels *kernels = matrix->kernels;
    const int64_t depth = matrix->depth;

    for (int64_t column = 0; column < matrix->columns;) {
        /* A column for dots is a panel of its own. */
        const int64_t width = matrix->dots ? 1 : panel_width(matrix, column);
        const int64_t used = tern_min(width, matrix->columns - column);
        const float *panel = packed + column * depth;

        if (transposed)
            kernels->transpose(to + column * depth, depth, panel, width, depth, used);
        else
            kernels->scale(to + column, matrix->columns, panel, width, NULL, depth, used);
        column += width;
    }
}

int64_t tern_f32_matrix_panels(const tern_f32_matrix *matrix)
{
    const int64_t before_last_vector = matrix->columns - matrix->kernels->lanes;

    return tern_ceil_div(tern_max(before_last_vector, 1), panel_columns(matrix));
}

tern_range tern_f32_matrix_part(const tern_f32_matrix *matrix, int64_t parts, int64_t index)
{
    if (parts == 1)
        return (tern_range){0, matrix->columns};

    const int64_t width = panel_columns(matrix);
    tern_range part = tern_range_part(tern_f32_matrix_panels(matrix) * width, width, parts, index);

    if (index == parts - 1)
        part.count = matrix->columns - part.first;
    return part;
}

int64_t tern_f32_matrix_widest_part(const tern_f32_matrix *matrix, int64_t parts)
{
    const int64_t usual =
        tern_ceil_div(tern_f32_matrix_panels(matrix), parts) * panel_columns(matrix);

    return tern_max(tern_min(usual, matrix->columns),
                    tern_f32_matrix_part(matrix, parts, parts - 1).count);
}

/* Passes over the depth add up in the output. The first brings in the bias and the addend, which
 * may be the output's old contents, and only the last applies the activation. */
static void multiply_in_passes(const tern_f32_matrix *matrix, const tern_f32_product *whole)
{
    const int64_t first_width = tern_min(panel_columns(matrix), whole->columns);
    const int64_t segment_step = tern_max(matrix->depth_block / whole->depth, 1);
    tern_f32_product pass = *whole;

    for (int64_t segment = 0; segment < whole->segments; segment += segment_step) {
        for (int64_t k = 0; k < whole->depth; k += matrix->depth_block) {
            const int64_t offset = segment * whole->segment_pitch + k;

            pass.segments = tern_min(segment_step, whole->segments - segment);
            pass.depth = tern_min(matrix->depth_block, whole->depth - k);
            if (whole->table) {
                pass.table = whole->table + segment * whole->table_pitch;
                pass.table_offset = whole->table_offset + offset;
            } else {
                pass.a = whole->a + offset;
            }

            const int64_t next = pass.b_start + pass.segments * pass.depth;
            const bool last = next == whole->b_start + whole->segments * whole->depth;
            pass.out.activation = last ? whole->out.activation : (tern_unary){0};
            if (whole->b_next)
                pass.b_next = last ? whole->b_next : whole->b + next * first_width;
            (matrix->reduced ? matrix->reduced->multiply : matrix->kernels->multiply)(&pass);
            pass.b_start = next;
            pass.out.bias = NULL;
            pass.out.addend = pass.out.data;
            pass.out.addend_pitch = pass.out.pitch;
        }
    }
}

void tern_f32_matrix_multiply(const tern_f32_matrix *matrix, const float *packed,
                              tern_range columns, const tern_f32_product *product)
{
    tern_f32_product p = *product;

    p.columns = columns.count;
    p.b = packed + columns.first * matrix->depth;
    p.b_depth = matrix->depth;
    if (matrix->reduced) {
        p.b = packed + columns.first * matrix->depth / 2;
        multiply_in_passes(matrix, &p);
        return;
    }
    if (matrix->streams && !p.b_next) {
        const bool more = columns.first + columns.count < matrix->columns;

        p.b_next = more ? p.b + columns.count * matrix->depth : packed;
    }
    if (matrix->dots)
        matrix->kernels->multiply_dots(&p);
    /* With one tile of rows B is read once, and best in the order in which it lies. */
    else if (p.segments * p.depth <= matrix->depth_block || p.rows <= matrix->kernels->tile_rows)
        matrix->kernels->multiply(&p);
    else
        multiply_in_passes(matrix, &p);
}

tern_f32_split tern_f32_matrix_split(const tern_f32_matrix *matrix, int64_t rows, int64_t grain,
                                     int64_t panels, int64_t threads, int64_t items)
{
    const int64_t grains = tern_ceil_div(rows, grain);
    const int64_t blocks = tern_ceil_div(grains, tern_max(matrix->row_block / grain, 1));

    if (threads == 1)
        return (tern_f32_split){blocks, 1, true};
    /* Each thread reads all of the operand that is not cut, so cut the larger one. */
    if (matrix->columns > rows && panels >= threads)
        return (tern_f32_split){blocks, tern_min(panels, items), false};

    /* Blocks of few rows would read B too often. */
    const int64_t wanted = tern_max(blocks, tern_min(items, rows / (matrix->streams ? 48 : 24)));
    const int64_t row_parts = tern_min(tern_ceil_div(wanted, threads) * threads, grains);
    return (tern_f32_split){row_parts, tern_clamp(items / row_parts, 1, panels), true};
}
