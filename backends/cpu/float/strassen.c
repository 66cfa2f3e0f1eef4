/* A dense layer by one level of Strassen's method: seven products of half the size in place of
 * eight. The halves of the columns are neighbouring panels of the ordinary packing, so the weights
 * take no more memory, are read once and in order, and are added up while they are in the cache.
 *
 * The method adds rows to each other, and they may belong to different requests. Unless all are
 * finite and each is about as large as its partner, the ordinary product is used. */
#include <float.h>
#include <stdatomic.h>

#include "backends/cpu/float/steps.h"

enum {
    /* The sums of B cost as much as multiplying some 40 rows. */
    MIN_ROWS = 96,
    MAX_ROWS = 256,
    MIN_SIDE = 256,
    DEPTH_GRAIN = 32, /* Two vectors at any level. */
    /* A row takes on the rounding errors of its partner. */
    MAX_IMBALANCE = 16,
    GAP = 48, /* Keeps the buffers from lying a multiple of 4 KiB apart. */
};

typedef struct {
    tern_f32_layer layer;
    tern_f32_matrix matrix;
    const float *weights;
    int64_t threads;
    int64_t blocks; /* Of rows. */
    int64_t pass_depth;
    int64_t width; /* Of a panel. */
    int64_t pairs; /* Of panels. */
    /* Scratch memory: each thread's T and P, then the S that they share. See kernels.h. */
    int64_t s_apart;
    int64_t t_apart;
    int64_t p_apart;
    int64_t s_start;
} strassen;

/* Part of the depth of a block of rows, while it runs. */
typedef struct {
    const strassen *step;
    tern_f32_product product;
    int64_t half_rows;
    int64_t half_depth;
    float *s;
    atomic_bool *is_unsafe;
} pass;

static int64_t own_floats(const strassen *step)
{
    return 4 * step->t_apart + 7 * step->p_apart;
}

/* An odd row out is its own partner. */
static void add_rows(const void *context, int64_t item, int thread)
{
    const pass *job = ((const tern_f32_run *)context)->params;
    const tern_f32_product *p = &job->product;
    const tern_f32_strassen_sums *sums = job->step->matrix.kernels->strassen;
    const tern_range rows = tern_range_part(job->half_rows, 1, job->step->threads, item);

    (void)thread;
    for (int64_t row = rows.first; row < rows.first + rows.count; row++) {
        const float *upper = p->a + row * p->a_pitch;
        const float *lower =
            job->half_rows + row < p->rows ? upper + job->half_rows * p->a_pitch : upper;
        const float first = sums->magnitude(upper, p->depth);
        const float second = sums->magnitude(lower, p->depth);

        if (!(first <= second * MAX_IMBALANCE && second <= first * MAX_IMBALANCE &&
              first + second < FLT_MAX)) {
            atomic_store(job->is_unsafe, true);
            return;
        }
        sums->left(job->s + row * job->half_depth, job->step->s_apart, upper, lower,
                   job->half_depth);
    }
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

/* The next pair of panels is fetched meanwhile. */
static void multiply_pair(const pass *job, int64_t pair, const tern_f32_output *out, float *t)
{
    const strassen *step = job->step;
    const tern_f32_kernels *kernels = step->matrix.kernels;
    const tern_f32_product *whole = &job->product;
    const int64_t quarter = job->half_depth * step->width;
    const int64_t panel = step->matrix.depth * step->width;
    const float *first = step->weights + 2 * pair * panel + whole->b_start * step->width;
    const float *next = pair + 1 < step->pairs ? first + 2 * panel : first;
    const float *a12 = whole->a + job->half_depth;
    float *p = t + 4 * step->t_apart;
    const struct {
        const float *a;
        int64_t a_pitch;
        const float *b;
        const float *ahead;
    } products[] = {
        {whole->a, whole->a_pitch, first, NULL},
        {a12, whole->a_pitch, first + quarter, NULL},
        {job->s + 3 * step->s_apart, job->half_depth, first + panel + quarter, NULL},
        {a12 + job->half_rows * whole->a_pitch, whole->a_pitch, t + 3 * step->t_apart, next},
        {job->s, job->half_depth, t, next + quarter},
        {job->s + step->s_apart, job->half_depth, t + step->t_apart, next + panel},
        {job->s + 2 * step->s_apart, job->half_depth, t + 2 * step->t_apart,
         next + panel + quarter},
    };
    tern_f32_product part = {
        .columns = step->width,
        .segments = 1,
        .depth = job->half_depth,
        .out.pitch = step->width,
    };

    kernels->strassen->right(t, step->t_apart, first, first + panel, quarter);
    for (int i = 0; i < 7; i++) {
        /* P4 alone reads the lower rows of A in place, and there may be one fewer of them. */
        part.rows = i == 3 ? whole->rows - job->half_rows : job->half_rows;
        part.a = products[i].a;
        part.a_pitch = products[i].a_pitch;
        part.b = products[i].b;
        part.b_next = products[i].ahead;
        part.out.data = p + i * step->p_apart;
        fetch_rows(out, tern_range_part(whole->rows, 1, 7, i), 2 * step->width);
        kernels->multiply(&part);
    }
    kernels->strassen->combine(out, p, step->p_apart, job->half_rows, whole->rows);
}

/* An item is a pair of panels, or the columns after the last pair. */
static void multiply_columns(const void *context, int64_t item, int thread)
{
    const tern_f32_run *run = context;
    const pass *job = run->params;
    const strassen *step = job->step;
    const int64_t first = 2 * item * step->width;
    const tern_range columns = {first, item < step->pairs ? 2 * step->width
                                                          : step->matrix.columns - first};
    tern_f32_product part = job->product;

    part.out = tern_f32_output_at(&part.out, 0, first);
    if (item < step->pairs && !atomic_load(job->is_unsafe))
        multiply_pair(job, item, &part.out, tern_f32_run_scratch(run, own_floats(step), thread));
    else
        tern_f32_matrix_multiply(&step->matrix, step->weights, columns, &part);
}

static void multiply_block(const tern_f32_run *run, tern_range rows)
{
    const strassen *step = run->params;
    const tern_f32_image input = tern_f32_run_input(run);
    const tern_f32_output whole = tern_f32_run_output(run, &step->layer);
    const int64_t items = step->pairs + (2 * step->pairs * step->width < step->matrix.columns);
    atomic_bool is_unsafe = false;
    pass job = {
        .step = step,
        .product = {.rows = rows.count, .segments = 1, .a_pitch = input.pitch},
        .half_rows = tern_ceil_div(rows.count, 2),
        .s = (float *)run->frame->scratch.data + step->s_start,
        .is_unsafe = &is_unsafe,
    };
    tern_f32_product *p = &job.product;

    p->out = tern_f32_output_at(&whole, rows.first, 0);
    for (; p->b_start < step->matrix.depth; p->b_start += step->pass_depth) {
        p->a = input.data + rows.first * input.pitch + p->b_start;
        p->depth = tern_min(step->pass_depth, step->matrix.depth - p->b_start);
        p->out.activation =
            p->b_start + p->depth == step->matrix.depth ? whole.activation : (tern_unary){0};
        job.half_depth = p->depth / 2;
        tern_f32_run_items(&job, run->frame, step->threads, step->threads, add_rows);
        tern_f32_run_items(&job, run->frame, step->threads, items, multiply_columns);
        p->out.bias = NULL;
        p->out.addend = p->out.data;
        p->out.addend_pitch = p->out.pitch;
    }
}

static tern_status run_strassen(const void *params, const tern_frame *frame, tern_error *err)
{
    const strassen *step = params;
    const tern_f32_run run = {.params = step, .frame = frame};

    (void)err;
    for (int64_t block = 0; block < step->blocks; block++)
        multiply_block(&run, tern_range_part(step->layer.width.out, 2, step->blocks, block));
    return TERN_OK;
}

static tern_f32_matrix matrix_of(const tern_cpu *cpu, const tern_compiler *compiler,
                                 const tern_f32_layer *layer)
{
    tern_f32_matrix matrix =
        tern_f32_matrix_make(cpu, layer->in_channels, layer->out_channels, layer->in_channels);

    tern_f32_matrix_reduce(&matrix, cpu, tern_compiler_options(compiler)->precision, matrix.depth);
    return matrix;
}

/* Not for convolutions: with batch norms folded in, their channels differ widely in scale, and the
 * small ones would take on the rounding errors of the large. Nor with 16 lanes, whose additions the
 * second cache could not feed fast enough to leave a gain. */
bool tern_f32_suits_strassen(const tern_cpu *cpu, const tern_compiler *compiler,
                             const tern_f32_layer *layer)
{
    if (layer->node->op != &tern_op_matmul || layer->width.out < MIN_ROWS ||
        layer->in_channels < MIN_SIDE || layer->in_channels % DEPTH_GRAIN ||
        layer->out_channels < MIN_SIDE)
        return false;

    const tern_f32_matrix matrix = matrix_of(cpu, compiler, layer);
    return !matrix.reduced && matrix.kernels->lanes < 16 &&
           tern_f32_matrix_panels(&matrix) / 2 >= 3 * tern_compiler_threads(compiler);
}

static void divide_work(strassen *step)
{
    const tern_f32_matrix *matrix = &step->matrix;
    const int64_t rows = step->layer.width.out;
    const int64_t passes = tern_ceil_div(matrix->depth, 2 * matrix->depth_block);

    step->blocks = tern_ceil_div(rows, MAX_ROWS);
    step->pass_depth = (int64_t)tern_round_up(tern_ceil_div(matrix->depth, passes), DEPTH_GRAIN);
    step->width = matrix->kernels->lanes * matrix->kernels->panel_vectors;
    /* The last panel can be one of a pair only if it has the usual width. */
    step->pairs = tern_f32_matrix_panels(matrix);
    step->pairs = (step->pairs - (step->pairs * step->width != matrix->columns)) / 2;

    const int64_t half_rows = tern_ceil_div(tern_ceil_div(rows, 2), step->blocks);
    step->s_apart = half_rows * step->pass_depth / 2 + GAP;
    step->t_apart = step->pass_depth / 2 * step->width + GAP;
    step->p_apart = half_rows * step->width + GAP;
}

tern_status tern_f32_compile_strassen(const tern_cpu *cpu, tern_compiler *compiler,
                                      const tern_f32_layer *layer, tern_error *err)
{
    strassen *step = tern_step_alloc(compiler, 1, sizeof *step);

    if (!step)
        return tern_no_memory(err);
    step->layer = *layer;
    step->matrix = matrix_of(cpu, compiler, layer);
    step->threads = tern_compiler_threads(compiler);
    divide_work(step);
    TERN_TRY(tern_f32_layer_pack_matrices(layer, compiler, &step->matrix, &step->weights, err));
    tern_f32_step_operands(compiler, layer->node->inputs[0], layer, TERN_F32_IN_PLACE);
    tern_f32_step_set(compiler, "dense_strassen", step->matrix.kernels, run_strassen, step, 0);
    step->s_start = tern_f32_step_share(compiler, own_floats(step), 4 * step->s_apart);
    return TERN_OK;
}
