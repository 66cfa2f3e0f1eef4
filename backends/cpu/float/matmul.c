/* Products that are not dense layers: B or the bias is known only at run time, or is batched, or A
 * is transposed. Each item packs the part of B that it needs. */
#include "backends/cpu/float/steps.h"

enum {
    OPERAND_A,
    OPERAND_B,
    OPERAND_BIAS,
    OPERAND_RESIDUAL,
    OPERAND_OUTPUT,
};

typedef struct {
    tern_f32_matrix matrix;
    tern_f32_output tail;
    bool transpose_a;
    bool transpose_b;
    bool b_in_place; /* Its columns lie as multiply_dots wants them. */
    int64_t rows;
    /* The leading axes, with the steps through them in whole matrices: 0 where one is broadcast. */
    int batch_rank;
    int64_t batch_dims[TERN_MAX_RANK];
    int64_t a_steps[TERN_MAX_RANK];
    int64_t b_steps[TERN_MAX_RANK];
    int64_t batch;
    int64_t threads;
    tern_f32_split split;
    int64_t b_floats; /* Scratch memory: these, then a transposed block of A. */
    int64_t scratch_floats;
} matmul;

/* The first element of an operand's matrix, which has `rows` rows as it lies. */
static const float *matrix_at(const matmul *step, const tern_handle *operand, const int64_t *steps,
                              int64_t rows, int64_t batch)
{
    int64_t index = 0;

    for (int axis = step->batch_rank - 1; axis >= 0; axis--) {
        index += batch % step->batch_dims[axis] * steps[axis];
        batch /= step->batch_dims[axis];
    }
    return (const float *)operand->data + index * rows * operand->pitch;
}

static const float *pack_b(const matmul *step, const tern_handle *b, int64_t batch,
                           const tern_f32_matrix *part, int64_t column, float *scratch)
{
    const int64_t rows = step->transpose_b ? step->matrix.columns : step->matrix.depth;
    const float *from = matrix_at(step, b, step->b_steps, rows, batch) +
                        column * (step->transpose_b ? b->pitch : 1);

    if (step->b_in_place)
        return from;
    tern_f32_matrix_pack(part, scratch, from, b->pitch, step->transpose_b);
    return scratch;
}

static void run_item(const void *context, int64_t item, int thread)
{
    const tern_f32_run *run = context;
    const matmul *step = run->params;
    const tern_handle *operands = run->frame->operands;
    const tern_f32_split split = step->split;
    const int64_t batch = item / split.column_parts / split.row_parts;
    const tern_range rows =
        tern_range_part(step->rows, step->matrix.kernels->tile_rows, split.row_parts,
                        item / split.column_parts % split.row_parts);
    const tern_range columns =
        tern_f32_matrix_part(&step->matrix, split.column_parts, item % split.column_parts);
    const int64_t a_pitch = operands[OPERAND_A].pitch;
    const float *a = matrix_at(step, &operands[OPERAND_A], step->a_steps,
                               step->transpose_a ? step->matrix.depth : step->rows, batch);
    float *scratch = tern_f32_run_scratch(run, step->scratch_floats, thread);
    tern_f32_matrix part = step->matrix;
    tern_f32_output out = step->tail;
    tern_f32_product product = {.segments = 1, .depth = part.depth, .a_pitch = a_pitch};

    part.columns = columns.count;
    out.data = operands[OPERAND_OUTPUT].data;
    out.pitch = operands[OPERAND_OUTPUT].pitch;
    out.bias = operands[OPERAND_BIAS].data;
    out.addend = operands[OPERAND_RESIDUAL].data;
    out.addend_pitch = operands[OPERAND_RESIDUAL].pitch;

    const float *b = pack_b(step, &operands[OPERAND_B], batch, &part, columns.first, scratch);
    for (int64_t row = rows.first; row < rows.first + rows.count; row += part.row_block) {
        product.rows = tern_min(part.row_block, rows.first + rows.count - row);
        product.out = tern_f32_output_at(&out, batch * step->rows + row, columns.first);
        if (step->transpose_a) {
            part.kernels->transpose(scratch + step->b_floats, part.depth, a + row, a_pitch,
                                    part.depth, product.rows);
            product.a = scratch + step->b_floats;
            product.a_pitch = part.depth;
        } else {
            product.a = a + row * a_pitch;
        }
        tern_f32_matrix_multiply(&part, b, (tern_range){0, part.columns}, &product);
    }
}

static tern_status run_matmul(const void *params, const tern_frame *frame, tern_error *err)
{
    const matmul *step = params;

    (void)err;
    return tern_f32_run_items(step, frame, step->threads,
                              step->batch * step->split.row_parts * step->split.column_parts,
                              run_item);
}

static void find_steps(const matmul *step, const tern_type *type, int64_t *steps)
{
    int64_t matrices = 1;

    for (int axis = step->batch_rank - 1, own = type->rank - 3; own >= 0; axis--, own--) {
        steps[axis] = type->dims[own] == 1 ? 0 : matrices;
        matrices *= type->dims[own];
    }
}

static void read_shapes(matmul *step, const tern_node *node)
{
    const tern_type *b = &node->inputs[1]->type;
    const tern_type *out = &node->outputs[0]->type;

    step->rows = out->dims[out->rank - 2];
    step->batch = tern_type_span(out, 0, out->rank - 2);
    if (!step->transpose_a && tern_type_span(b, 0, b->rank - 2) == 1) {
        step->rows *= step->batch;
        step->batch = 1;
        return;
    }
    step->batch_rank = out->rank - 2;
    for (int axis = 0; axis < step->batch_rank; axis++)
        step->batch_dims[axis] = out->dims[axis];
    find_steps(step, &node->inputs[0]->type, step->a_steps);
    find_steps(step, b, step->b_steps);
}

static void divide_work(matmul *step, const tern_cpu *cpu, int threads)
{
    const tern_f32_matrix *matrix = &step->matrix;
    const int64_t floats = tern_f32_matrix_floats(matrix);
    const int64_t panels = tern_f32_matrix_panels(matrix);
    const double work = (double)step->batch * (double)(step->rows + 8) * (double)floats;
    tern_f32_split *split = &step->split;

    step->threads = tern_f32_threads_for(matrix->kernels, work, threads);

    /* A packed part of B stays in the cache. Cutting the rows packs it again, so that comes last.
     */
    const int64_t wanted = tern_ceil_div(step->threads, step->batch);
    const int64_t fitting = tern_ceil_div(floats, (int64_t)(cpu->l2_bytes / sizeof(float) / 3));
    split->column_parts = tern_min(tern_ceil_div(fitting, wanted) * wanted, panels);
    split->row_parts = tern_min(tern_ceil_div(wanted, split->column_parts),
                                tern_ceil_div(step->rows, matrix->kernels->tile_rows));

    tern_f32_matrix widest = *matrix;
    widest.columns = tern_f32_matrix_widest_part(matrix, split->column_parts);
    step->b_floats = step->b_in_place ? 0 : tern_f32_lines(tern_f32_matrix_floats(&widest));
    step->scratch_floats = step->b_floats;
    if (step->transpose_a)
        step->scratch_floats += tern_min(matrix->row_block, step->rows) * matrix->depth;
}

tern_status tern_f32_compile_matmul(const tern_cpu *cpu, tern_compiler *compiler, tern_node *node,
                                    tern_error *err)
{
    const tern_matmul_attrs *attrs = node->attrs;
    const tern_type *a = &node->inputs[0]->type;
    const int64_t depth = a->dims[a->rank - (attrs->transpose_a ? 2 : 1)];
    const int64_t columns = tern_type_row_length(&node->outputs[0]->type);
    const bool leaks = attrs->activation.kind == TERN_UNARY_LEAKY_RELU;
    matmul *step = tern_step_alloc(compiler, 1, sizeof *step);
    float *slopes = leaks ? tern_step_alloc(compiler, (size_t)columns, sizeof(float)) : NULL;

    if (!step || (leaks && !slopes))
        return tern_no_memory(err);
    for (int64_t i = 0; leaks && i < columns; i++)
        slopes[i] = attrs->activation.alpha;
    step->tail = (tern_f32_output){.slopes = slopes, .activation = attrs->activation};
    step->transpose_a = attrs->transpose_a;
    step->transpose_b = attrs->transpose_b;
    read_shapes(step, node);
    step->matrix = tern_f32_matrix_make(cpu, depth, columns, depth);
    step->matrix.streams = false;
    /* For so few rows, transposing B would cost more than the product. */
    step->matrix.dots |= step->transpose_b && step->rows <= 4 && depth >= 32;
    step->b_in_place = step->matrix.dots && step->transpose_b;
    divide_work(step, cpu, tern_compiler_threads(compiler));

    tern_step_read(compiler, node->inputs[0], TERN_STRIDED);
    tern_step_read(compiler, node->inputs[TERN_F32_NODE_WEIGHTS],
                   step->b_in_place ? 0 : TERN_STRIDED);
    tern_step_read(compiler, tern_node_input(node, TERN_F32_NODE_BIAS), 0);
    tern_step_read(compiler, tern_node_input(node, TERN_F32_NODE_RESIDUAL), TERN_STRIDED);
    tern_step_write(compiler, node->outputs[0], TERN_STRIDED);
    tern_f32_step_set(compiler, "matmul", step->matrix.kernels, run_matmul, step,
                      step->scratch_floats);
    return TERN_OK;
}
