/* The right-hand side of a product: how it is packed, blocked for the caches, and divided among
 * threads. */
#pragma once

#include "backends/cpu/float/kernels.h"

typedef struct {
    const tern_f32_kernels *kernels;
    const tern_f32_reduced *reduced; /* NULL for float32. */
    int64_t depth;
    int64_t columns;
    bool dots;           /* Plain columns for multiply_dots, instead of panels. */
    bool streams;        /* Too large to stay in the cache, so it is fetched ahead. */
    int64_t depth_block; /* The most depth that is multiplied in one pass. */
    int64_t row_block;   /* The most rows of A that stay in the cache during a pass. */
} tern_f32_matrix;

typedef struct {
    int64_t first;
    int64_t count;
} tern_range;

/* Part `index` of `total` things that are cut into nearly equal parts, at multiples of `grain`. */
static inline tern_range tern_range_part(int64_t total, int64_t grain, int64_t parts, int64_t index)
{
    if (parts == 1)
        return (tern_range){0, total};

    const int64_t grains = tern_ceil_div(total, grain);
    const int64_t first = grains * index / parts * grain;

    return (tern_range){first, tern_min(grains * (index + 1) / parts * grain, total) - first};
}

/* The widest kernels whose vectors `channels` fill well. */
const tern_f32_kernels *tern_f32_kernels_for(const tern_cpu *cpu, int64_t channels);
/* How many threads are worth waking for this many multiply-adds. */
int64_t tern_f32_threads_for(const tern_f32_kernels *kernels, double work, int threads);

/* Into how many items to cut them. Cores are seldom equally fast, for they share their units and
 * caches with other work, and the faster one can only take over whole items. */
int64_t tern_f32_items_for(const tern_f32_kernels *kernels, double work, int64_t threads);

/* `run` is the length of the segments in which A's rows come. The packing does not depend on A's
 * height, so all plans share it. */
tern_f32_matrix tern_f32_matrix_make(const tern_cpu *cpu, int64_t depth, int64_t columns,
                                     int64_t run);
/* Changes to 16 bits if the core has the instructions and the product is large enough to gain. */
void tern_f32_matrix_reduce(tern_f32_matrix *matrix, const tern_cpu *cpu, tern_precision precision,
                            int64_t run);
/* The size of the packing. */
int64_t tern_f32_matrix_floats(const tern_f32_matrix *matrix);
/* `from` is [depth][columns] or, if `transposed`, [columns][depth]. */
void tern_f32_matrix_pack(const tern_f32_matrix *matrix, float *to, const float *from,
                          int64_t pitch, bool transposed);
/* The reverse, to a dense matrix. Not for reduced precision. */
void tern_f32_matrix_unpack(const tern_f32_matrix *matrix, float *to, const float *packed,
                            bool transposed);

/* The columns can be cut into at most this many parts, and these are the cuts. */
int64_t tern_f32_matrix_panels(const tern_f32_matrix *matrix);
tern_range tern_f32_matrix_part(const tern_f32_matrix *matrix, int64_t parts, int64_t index);

/* No part has more columns than this. */
int64_t tern_f32_matrix_widest_part(const tern_f32_matrix *matrix, int64_t parts);

/* Multiplies by some of the columns of `packed`. The caller describes A, b_start and the output,
 * which starts at the first of those columns. */
void tern_f32_matrix_multiply(const tern_f32_matrix *matrix, const float *packed,
                              tern_range columns, const tern_f32_product *product);

/* A product cut into items for the pool. */
typedef struct {
    int64_t row_parts;
    int64_t column_parts;
    bool by_rows; /* Neighbouring items, which one thread takes, share rows instead of columns. */
} tern_f32_split;

/* For `rows` that are cut at multiples of `grain`, and columns that allow `panels` parts. */
tern_f32_split tern_f32_matrix_split(const tern_f32_matrix *matrix, int64_t rows, int64_t grain,
                                     int64_t panels, int64_t threads, int64_t items);
