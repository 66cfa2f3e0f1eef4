/* The loop nest of a float micro-kernel. A is read in place, one broadcast element at a time.
 * There is a tile for every number of rows, so that 49 rows cost 49 and not 54.
 *
 * A kernel's file defines accumulate, one_step and add_turns, and exports F32_GEMM. */
#pragma once

#include "backends/cpu/float/kernels/tile.h"

enum {
    MAX_ROWS = 8, /* Each takes a general register. */
    /* Of depth in one turn of the inner loop: for NEON, one vector of each row. */
    STEPS = sizeof(vfloat) == 16 ? VF_LANES : 4,
    LINE_BYTES = 64,
};

/* One panel of a product, while its tiles are worked through. */
typedef struct {
    vfloat bias[PANEL_VECTORS + 1];
    const tern_f32_product *product;
    int64_t whole_depth; /* Of a segment's whole turns. */
    int64_t odd_depth;
    const tern_real *b;
    int64_t column;
    int last_lanes;
    bool fetches_output;
    /* The next panel is fetched a little in each turn, so memory works while the core does. */
    uintptr_t ahead;
    uintptr_t ahead_step;
} panel;

/* How far along the depth a tile has come. */
typedef struct {
    const tern_real *a[MAX_ROWS];
    int64_t k;
    const tern_real *b;
    uintptr_t ahead;
} cursor;

/* Enough to fetch a panel in the course of two tiles. */
TERN_INLINE int lines_ahead(int vectors)
{
    return (STEPS * vectors * (int)sizeof(vfloat) / 2 + LINE_BYTES - 1) / LINE_BYTES;
}

/* A small tile keeps several sets of sums, or each multiply-add would wait for the one before. */
TERN_INLINE int sets_of(tile_shape shape)
{
    const int count = shape.rows * shape.vectors;

    return count <= VF_REGISTERS / 8 ? 4 : count <= 4 + VF_REGISTERS / 8 ? 2 : 1;
}

/* sum + x * weights, in the register that holds the sum. With so few registers to spare, compilers
 * that are left the choice move the sums about and spill some. */
TERN_INLINE vfloat accumulate(vfloat sum, vfloat weights, vfloat x, tile_shape shape);
/* Adds depth k of each row. Most kernels call broadcast_step. */
TERN_INLINE void one_step(vfloat *sums, tile_shape shape, const tern_real *const *a, int64_t k,
                          const tern_real *b);
/* Adds a segment's whole turns, of which there is at least one, with each step going to the next
 * set of sums. Most kernels call turns_by_steps. `schedule` is a constant: 0, unless the kernel has
 * tiles for particular cores. */
TERN_INLINE void add_turns(vfloat sums[][MAX_SUMS], tile_shape shape, cursor *at, const panel *job,
                           int schedule);

TERN_INLINE void broadcast_step(vfloat *sums, tile_shape shape, const tern_real *const *a,
                                int64_t k, const tern_real *b)
{
    vfloat weights[PANEL_VECTORS + 1];

    TERN_UNROLL
    for (int v = 0; v < shape.vectors; v++)
        weights[v] = vf_load(b + v * VF_LANES);
    TERN_UNROLL
    for (int r = 0; r < shape.rows; r++) {
        const vfloat x = vf_broadcast(a[r] + k);

        TERN_UNROLL
        for (int v = 0; v < shape.vectors; v++)
            sums[r * shape.vectors + v] =
                accumulate(sums[r * shape.vectors + v], weights[v], x, shape);
    }
}

TERN_INLINE void fetch_ahead(cursor *at, const panel *job, tile_shape shape)
{
    TERN_UNROLL
    for (int line = 0; line < lines_ahead(shape.vectors); line++)
        __builtin_prefetch((const void *)(at->ahead + line * LINE_BYTES), 0, 2);
    at->ahead += job->ahead_step;
    OPAQUE(at->ahead);
}

TERN_INLINE void turns_by_steps(vfloat sums[][MAX_SUMS], tile_shape shape, cursor *at,
                                const panel *job)
{
    const int width = shape.vectors * VF_LANES;
    const int64_t end = at->k + job->whole_depth;

    do {
        fetch_ahead(at, job, shape);
        TERN_UNROLL
        for (int step = 0; step < STEPS; step++)
            one_step(sums[step % sets_of(shape)], shape, at->a, at->k + step, at->b + step * width);
        at->b += STEPS * width;
        OPAQUE(at->b);
        OPAQUE(at->k);
        at->k += STEPS;
    } while (at->k < end);
}

/* A panel's part of each row is too short for the core to see a stream in it. */
TERN_INLINE void fetch_rows(const tern_real *first, int64_t pitch, tile_shape shape)
{
    TERN_UNROLL
    for (int r = 0; r < shape.rows; r++, first += pitch) {
        TERN_UNROLL
        for (int byte = 0; byte < shape.vectors * (int)sizeof(vfloat); byte += LINE_BYTES)
            __builtin_prefetch((const char *)first + byte);
    }
}

TERN_INLINE void multiply_tile(panel *job, int64_t row, tile_shape shape, int schedule)
{
    const tern_f32_product *p = job->product;
    cursor at = {.b = job->b, .ahead = job->ahead};
    vfloat sums[STEPS][MAX_SUMS];

    TERN_UNROLL
    for (int i = 0; i < sets_of(shape) * shape.rows * shape.vectors; i++) {
        const int set = i / (shape.rows * shape.vectors);

        sums[set][i % (shape.rows * shape.vectors)] =
            set ? vf_zero() : job->bias[i % shape.vectors];
    }
    if (job->fetches_output) {
        fetch_rows(p->out.data + row * p->out.pitch + job->column, p->out.pitch, shape);
        if (p->out.addend && p->out.addend != p->out.data)
            fetch_rows(p->out.addend + row * p->out.addend_pitch + job->column, p->out.addend_pitch,
                       shape);
    }
    find_segment(at.a, shape.rows, p, row, 0);
    for (int64_t segment = 0;;) {
        if (job->whole_depth)
            add_turns(sums, shape, &at, job, schedule);
        for (const int64_t end = at.k + job->odd_depth; at.k < end; at.k++) {
            one_step(sums[0], shape, at.a, at.k, at.b);
            at.b += shape.vectors * VF_LANES;
            OPAQUE(at.b);
            OPAQUE(at.k);
        }
        if (++segment == p->segments)
            break;
        at.k += p->segment_pitch - p->depth;
        if (p->table_pitch) {
            find_segment(at.a, shape.rows, p, row, segment);
            at.k = 0;
        }
    }
    job->ahead = at.ahead;
    TERN_UNROLL
    for (int set = 1; set < sets_of(shape); set++) {
        TERN_UNROLL
        for (int i = 0; i < shape.rows * shape.vectors; i++)
            sums[0][i] += sums[set][i];
    }
    finish_tile(sums[0], shape, &p->out, row, job->column);
}

typedef void (*tiles_fn)(panel *job, int64_t row, int64_t end);

#define DEFINE_TILES(rows, vectors)                                                                \
    static void tiles_##rows##x##vectors(panel *job, int64_t row, int64_t end)                     \
    {                                                                                              \
        for (; row < end; row += (rows))                                                           \
            multiply_tile(job, row, (tile_shape){rows, vectors, job->last_lanes}, 0);              \
    }
#define LIST_TILES(rows, vectors) [vectors][rows] = tiles_##rows##x##vectors,

#define UP_TO_4(each, vectors) each(1, vectors) each(2, vectors) each(3, vectors) each(4, vectors)
#define UP_TO_6(each, vectors) UP_TO_4(each, vectors) each(5, vectors) each(6, vectors)
#define UP_TO_8(each, vectors) UP_TO_6(each, vectors) each(7, vectors) each(8, vectors)

/* By width in vectors: the most rows whose sums leave registers for the operands. */
#if VF_REGISTERS == 16
static const int most_rows[] = {0, 8, 6, 4};
#define ALL_TILES(each) UP_TO_8(each, 1) UP_TO_6(each, 2) UP_TO_4(each, 3)
#else
static const int most_rows[] = {0, 8, 8, 6, 6, 4};
#define ALL_TILES(each)                                                                            \
    UP_TO_8(each, 1) UP_TO_8(each, 2) UP_TO_6(each, 3) UP_TO_6(each, 4) UP_TO_4(each, 5)
#endif

ALL_TILES(DEFINE_TILES)

static const tiles_fn tiles[PANEL_VECTORS + 2][MAX_ROWS + 1] = {ALL_TILES(LIST_TILES)};

/* How the rows are shared among tiles of nearly one height, for panels of one width. */
typedef struct {
    int vectors;
    int height;
    bool has_sets;       /* Of sums, more than one. */
    int64_t taller_rows; /* These first rows go in tiles that are one row taller. */
    uintptr_t ahead_step;
} tiling;

static tiling plan_tiles(const tern_f32_product *p, int vectors)
{
    /* 64-bit division is slow enough to show in small products. */
    const uint32_t rows = (uint32_t)p->rows;
    const uint32_t count = (rows + most_rows[vectors] - 1) / most_rows[vectors];
    const uint32_t height = rows / count;
    const uint32_t turn_bytes = STEPS * vectors * sizeof(vfloat);
    tiling plan = {
        .vectors = vectors,
        .height = (int)height,
        .has_sets = sets_of((tile_shape){(int)height, vectors, VF_LANES}) > 1,
        .taller_rows = (rows - height * count) * (height + 1),
    };

    if (p->b_next)
        plan.ahead_step = count > 1 ? (turn_bytes + count - 1) / count : turn_bytes / 2;
    return plan;
}

/* One row by weights that are in the cache, as in a recurrent layer: a tile would spend as long on
 * its preparations as on the product. Returns how many columns it did, which are whole panels. */
static int64_t multiply_lone_row(const tern_f32_product *p)
{
    const tile_shape shape = {1, 4, VF_LANES};
    const int64_t width = PANEL_VECTORS * VF_LANES;
    int64_t column = 0;

    for (; p->columns - column == 4 * VF_LANES || p->columns - column > 5 * VF_LANES;
         column += 4 * VF_LANES) {
        const tern_real *b = p->b + column * p->b_depth + p->b_start * width;
        vfloat sums[2][4];

        start_tile(sums[0], shape, p->out.bias, column);
        start_tile(sums[1], shape, NULL, 0);
        for (const tern_real *a = p->a; a != p->a + p->depth; a += 2, b += 2 * width) {
            TERN_UNROLL
            for (int i = 0; i < 8; i++) {
                const int v = i % 4;
                const tern_real *panel_b = b + v / PANEL_VECTORS * width * p->b_depth;
                const vfloat weights =
                    vf_load(panel_b + i / 4 * width + v % PANEL_VECTORS * VF_LANES);

                sums[i / 4][v] = vf_fma(weights, vf_broadcast(a + i / 4), sums[i / 4][v]);
            }
        }
        TERN_UNROLL
        for (int v = 0; v < 4; v++)
            sums[0][v] += sums[1][v];
        finish_in_registers(sums[0], shape, &p->out, 0, column);
    }
    return column;
}

/* Has a core's own tiles, of TILE_ROWS rows, do all that they can. The rows that are left make one
 * ordinary tile, which must keep a single set of sums as the others do. */
static inline void multiply_by_own_tiles(panel *job, tiles_fn own, int vectors)
{
    const int64_t rows = job->product->rows;
    const int left = (int)((uint32_t)rows % TILE_ROWS);

    own(job, 0, rows - left);
    if (left) {
        panel rest = *job;

        if (sets_of((tile_shape){left, vectors, VF_LANES}) > 1) {
            rest.whole_depth = 0;
            rest.odd_depth = job->product->depth;
        }
        tiles[vectors][left](&rest, rows - left, rows);
    }
}

/* `own_tiles` is NULL, or lists by width the tiles that are scheduled for one kind of core. The
 * results are the same to the bit. */
static void multiply_with(const tern_f32_product *p, const tiles_fn *own_tiles)
{
    const bool lone_row = p->rows == 1 && p->segments == 1 && p->depth % 2 == 0 && !p->table &&
                          !p->b_next && !p->in_order;
    tiling plan = {0};
    panel job;

    job.product = p;
    job.fetches_output = p->out.pitch > (PANEL_VECTORS + 1) * VF_LANES;
    for (int64_t column = lone_row ? multiply_lone_row(p) : 0; column < p->columns;) {
        const int64_t left = p->columns - column;
        const int64_t vectors_left = (left + VF_LANES - 1) / VF_LANES;
        const int vectors = vectors_left <= PANEL_VECTORS + 1 ? (int)vectors_left : PANEL_VECTORS;
        const int64_t width = vectors * VF_LANES;

        if (plan.vectors != vectors) {
            plan = plan_tiles(p, vectors);

            /* Whole turns go round the sets of sums, and odd steps use the first alone. */
            job.whole_depth = p->in_order && plan.has_sets ? 0 : p->depth & -STEPS;
            job.odd_depth = p->depth - job.whole_depth;
        }
        job.b = p->b + column * p->b_depth + p->b_start * width;
        job.column = column;
        job.last_lanes = (int)(VF_LANES - tern_max(width - left, 0));
        for (int v = 0; v < vectors; v++)
            job.bias[v] =
                p->out.bias ? vf_load_upto(p->out.bias + column + v * VF_LANES, left - v * VF_LANES)
                            : vf_zero();
        job.ahead_step = plan.ahead_step;
        job.ahead = (uintptr_t)job.b;
        if (p->b_next)
            job.ahead = (uintptr_t)(width < left ? job.b + width * p->b_depth : p->b_next);
        if (own_tiles && own_tiles[vectors] && !plan.has_sets) {
            multiply_by_own_tiles(&job, own_tiles[vectors], vectors);
        } else {
            if (plan.taller_rows)
                tiles[vectors][plan.height + 1](&job, 0, plan.taller_rows);
            tiles[vectors][plan.height](&job, plan.taller_rows, p->rows);
        }
        column += width;
    }
    finish_activation(&p->out, 0, p->rows, p->columns);
}

static void multiply(const tern_f32_product *p)
{
    multiply_with(p, NULL);
}

#define F32_GEMM(function)                                                                         \
    {                                                                                              \
        .name = TERN_LEVEL_NAME, .rows = TILE_ROWS, .lanes = VF_LANES,                             \
        .panel_vectors = PANEL_VECTORS, .panel_rule = TERN_PANELS_NO_LONE, .depth_group = 1,       \
        .depth_step = 1, .weight_bits = 8 * sizeof(tern_real), .pack = f32_pack,                   \
        .multiply_f32 = (function)                                                                 \
    }
