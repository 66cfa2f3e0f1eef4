/* The halves of the columns are neighbouring panels, so B is read once and in order, and the sums
 * of its quarters are used while they are in the cache. */
#include "backends/cpu/float/strassen.h"

#include <float.h>

enum {
    /* The sums of B cost as much as multiplying some 40 rows. */
    MIN_ROWS = 96,
    MAX_ROWS = 264,
    MIN_SIDE = 256,
    DEPTH_GRAIN = 32, /* Two vectors at any level. */
    /* A row takes on the rounding errors of its partner, so they must be alike in size. */
    MAX_IMBALANCE = 16,
    GAP = 48, /* Keeps the buffers from lying a multiple of 4 KiB apart. */
};

/* The scratch memory of a pass. */
typedef struct {
    int64_t half_rows;
    int64_t half_depth;
    int64_t width; /* Of a panel. */
    int64_t s_apart;
    int64_t t_apart;
    int64_t p_apart;
} layout;

static int64_t panel_width(const tern_f32_matrix *matrix)
{
    return matrix->kernels->lanes * matrix->kernels->panel_vectors;
}

static int64_t pass_depth(const tern_f32_matrix *matrix)
{
    const int64_t passes = tern_ceil_div(matrix->depth, 2 * matrix->depth_block);

    return (int64_t)tern_round_up(tern_ceil_div(matrix->depth, passes), DEPTH_GRAIN);
}

static layout lay_out(const tern_f32_matrix *matrix, int64_t rows, int64_t depth)
{
    layout at = {tern_ceil_div(rows, 2), depth / 2, panel_width(matrix), 0, 0, 0};

    at.s_apart = at.half_rows * at.half_depth + GAP;
    at.t_apart = at.half_depth * at.width + GAP;
    at.p_apart = at.half_rows * at.width + GAP;
    return at;
}

/* With 16 lanes the second cache cannot feed the additions fast enough to leave a gain. */
bool tern_f32_strassen_pays(const tern_f32_matrix *matrix, int64_t rows)
{
    return !matrix->reduced && matrix->kernels->lanes < 16 && rows >= MIN_ROWS &&
           matrix->depth >= MIN_SIDE && matrix->columns >= MIN_SIDE &&
           matrix->depth % DEPTH_GRAIN == 0;
}

/* Each part of the columns adds up the rows again, so there are few. */
tern_f32_split tern_f32_strassen_split(const tern_f32_matrix *matrix, int64_t rows, int64_t threads)
{
    const int64_t blocks = tern_ceil_div(rows, MAX_ROWS - matrix->kernels->tile_rows);
    const int64_t per_thread = matrix->columns >= 3 * MIN_SIDE * threads ? 2 : 1;

    if (blocks >= 4 * threads || blocks % threads == 0)
        return (tern_f32_split){blocks, 1};
    return (tern_f32_split){blocks, tern_min(threads * per_thread, tern_f32_matrix_panels(matrix))};
}

int64_t tern_f32_strassen_scratch(const tern_f32_matrix *matrix, int64_t rows)
{
    const layout at = lay_out(matrix, tern_min(rows, MAX_ROWS), pass_depth(matrix));

    return 4 * at.s_apart + 4 * at.t_apart + 7 * at.p_apart;
}

/* Fails if two partners are unlike, or not finite. An odd row out is its own partner. */
static bool add_rows(const tern_f32_strassen_sums *sums, const tern_f32_product *pass, layout at,
                     float *s)
{
    for (int64_t row = 0; row < at.half_rows; row++) {
        const float *upper = pass->a + row * pass->a_pitch;
        const float *lower =
            at.half_rows + row < pass->rows ? upper + at.half_rows * pass->a_pitch : upper;
        const float first = sums->magnitude(upper, pass->depth);
        const float second = sums->magnitude(lower, pass->depth);

        if (!(first <= second * MAX_IMBALANCE && second <= first * MAX_IMBALANCE &&
              first + second < FLT_MAX))
            return false;
        sums->left(s + row * at.half_depth, at.s_apart, upper, lower, at.half_depth);
    }
    return true;
}

/* Has the output and the addend in the cache by the time that the products are combined. */
static void fetch_rows(const tern_f32_output *out, tern_range rows, int64_t columns)
{
    for (int64_t row = rows.first; row < rows.first + rows.count; row++) {
        for (int64_t column = 0; column < columns; column += TERN_ALIGNMENT / sizeof(float)) {
            __builtin_prefetch(out->data + row * out->pitch + column, 0, 2);
            if (out->addend)
                __builtin_prefetch(out->addend + row * out->addend_pitch + column, 0, 2);
        }
    }
}

/* `first` is the pass's part of the first panel. The pair after it is fetched meanwhile. */
static void multiply_pair(const tern_f32_matrix *matrix, const tern_f32_product *pass, layout at,
                          const float *first, int64_t column, float *s)
{
    const tern_f32_kernels *kernels = matrix->kernels;
    const int64_t quarter = at.half_depth * at.width;
    const int64_t panel = matrix->depth * at.width;
    const bool more = column + 4 * at.width <= pass->columns;
    const float *next = first + (more ? 2 * panel : 0);
    float *t = s + 4 * at.s_apart;
    float *p = t + 4 * at.t_apart;
    const struct {
        const float *a;
        const float *b;
        const float *ahead;
    } products[] = {
        {pass->a, first, NULL},
        {pass->a + at.half_depth, first + quarter, NULL},
        {s + 3 * at.s_apart, first + panel + quarter, NULL},
        {pass->a + at.half_rows * pass->a_pitch + at.half_depth, t + 3 * at.t_apart, next},
        {s, t, next + quarter},
        {s + at.s_apart, t + at.t_apart, next + panel},
        {s + 2 * at.s_apart, t + 2 * at.t_apart, next + panel + quarter},
    };
    const tern_f32_output out = tern_f32_output_at(&pass->out, 0, column);
    tern_f32_product part = {
        .columns = at.width,
        .segments = 1,
        .depth = at.half_depth,
        .out.pitch = at.width,
    };

    kernels->strassen->right(t, at.t_apart, first, first + panel, quarter);
    for (int i = 0; i < 7; i++) {
        part.rows = i == 3 ? pass->rows - at.half_rows : at.half_rows;
        part.a = products[i].a;
        part.a_pitch = i == 2 || i > 3 ? at.half_depth : pass->a_pitch;
        part.b = products[i].b;
        part.b_next = products[i].ahead;
        part.out.data = p + i * at.p_apart;
        fetch_rows(&out, tern_range_part(pass->rows, 1, 7, i), 2 * at.width);
        kernels->multiply(&part);
    }
    kernels->strassen->combine(&out, p, at.p_apart, at.half_rows, pass->rows);
}

static void multiply_pass(const tern_f32_matrix *matrix, const float *packed, tern_range columns,
                          const tern_f32_product *pass, float *scratch)
{
    const layout at = lay_out(matrix, pass->rows, pass->depth);
    const int64_t lanes = matrix->kernels->lanes;
    int64_t done = 0;

    if (columns.count >= MIN_SIDE / 2 && add_rows(matrix->kernels->strassen, pass, at, scratch)) {
        /* A last vector on its own belongs to the panel before it. */
        for (int64_t left = columns.count; left == 2 * at.width || left > 2 * at.width + lanes;
             left -= 2 * at.width, done += 2 * at.width)
            multiply_pair(matrix, pass, at,
                          packed + (columns.first + done) * matrix->depth +
                              pass->b_start * at.width,
                          done, scratch);
    }
    if (done < columns.count) {
        tern_f32_product rest = *pass;

        rest.out = tern_f32_output_at(&pass->out, 0, done);
        tern_f32_matrix_multiply(matrix, packed,
                                 (tern_range){columns.first + done, columns.count - done}, &rest);
    }
}

void tern_f32_strassen_multiply(const tern_f32_matrix *matrix, const float *packed,
                                tern_range columns, const tern_f32_product *product, float *scratch)
{
    const int64_t step = pass_depth(matrix);
    tern_f32_product pass = *product;

    pass.columns = columns.count;
    for (; pass.b_start < matrix->depth; pass.b_start += step) {
        const bool last = pass.b_start + step >= matrix->depth;

        pass.a = product->a + pass.b_start;
        pass.depth = tern_min(step, matrix->depth - pass.b_start);
        pass.out.activation = last ? product->out.activation : (tern_unary){0};
        multiply_pass(matrix, packed, columns, &pass, scratch);
        pass.out.bias = NULL;
        pass.out.addend = pass.out.data;
        pass.out.addend_pitch = pass.out.pitch;
    }
}
