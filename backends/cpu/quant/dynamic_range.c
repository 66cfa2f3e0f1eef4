/* TFLite's dynamic-range models round their activations to 8 bits on each run (`coarsen`), and then
 * multiply them by dequantised weights. Where that is a matrix product, the integers are multiplied
 * instead. */
#include <math.h>
#include <string.h>

#include "backends/cpu/quant/kernels/map.h"
#include "backends/cpu/quant/matmul.h"
#include "backends/cpu/quant/unpacking.h"

/* Alike on every CPU: a float sum's last bit can tip the next rounding, and so move the result. */
#define FEWEST_WEIGHTS 256

typedef struct {
    const tern_q_map_kernels *kernels;
    bool asymmetric;
    int64_t blocks;
    int64_t length; /* Of a block. */
    tern_loop rounding;
    /* For a product. */
    tern_q_product product;
    tern_q_weights weights;
    tern_value *integers;
    tern_unary activation;
    const void *packed;
} range_step;

/* What follows the product's own scratch memory. */
typedef struct {
    float *scales;
    int32_t *negated_zero_points;
    uint8_t *bytes;
} rounded_rows;

enum {
    INPUT,
    OUTPUT,
    BIAS,
    RESIDUAL
};

static rounded_rows rows_in(const range_step *step, void *scratch)
{
    char *memory = (char *)scratch + step->product.scratch_bytes;
    const size_t array_bytes = tern_q_aligned(4 * step->product.width);

    return (rounded_rows){(float *)memory, (int32_t *)(memory + array_bytes),
                          (uint8_t *)memory + 2 * array_bytes};
}

static void round_to_bytes(const tern_item *item, int64_t block, const float *in,
                           tern_coarsen_grid grid)
{
    const range_step *step = item->params;
    const rounded_rows rows = rows_in(step, item->shared);
    const int64_t block_rows = step->length / step->product.layout.run;
    const bool is_signed = step->product.layout.gemm->staging->takes_signed;
    const int32_t low = is_signed ? INT8_MIN : 0;

    /* A block of zeros gives zeros, and one that is not finite gives NaN, through its scale. */
    if (!isnormal(grid.scale))
        grid = (tern_coarsen_grid){grid.scale * 0, 0, 0, 0};

    const int32_t zero_point = step->asymmetric ? low - (int32_t)grid.lowest : low + 128;
    const tern_q_range range = {zero_point, low, low + UINT8_MAX, is_signed};
    step->kernels->snap_to_bytes(rows.bytes + block * step->length, in, step->length, &grid,
                                 &range);
    for (int64_t row = block * block_rows; row < (block + 1) * block_rows; row++) {
        rows.scales[row] = grid.scale;
        rows.negated_zero_points[row] = -zero_point;
    }
}

static void round_blocks(const tern_item *item)
{
    const range_step *step = item->params;

    for (int64_t block = item->begin; block < item->end; block++) {
        const float *in = (const float *)item->operands[INPUT].data + block * step->length;
        float *out = item->operands[OUTPUT].data;
        float range[2] = {0, 0};

        step->kernels->find_range(in, step->length, range);

        const tern_coarsen_grid grid = tern_coarsen_grid_for(range[0], range[1], step->asymmetric);
        if (step->packed)
            round_to_bytes(item, block, in, grid);
        else if (isnormal(grid.scale))
            step->kernels->snap(out + block * step->length, in, step->length, &grid);
        else
            memmove(out + block * step->length, in, (size_t)step->length * sizeof *in);
    }
}

static tern_status run(const void *params, const tern_frame *frame, tern_error *err)
{
    const range_step *step = params;

    (void)err;
    tern_loop_run(&step->rounding, step, frame);
    if (!step->packed || tern_checkpoint())
        return TERN_OK;

    const rounded_rows rows = rows_in(step, frame->scratch.data);
    const bool one_zero_point = step->blocks == 1 || !step->asymmetric;
    const tern_q_operands operands = {
        .source = rows.bytes,
        .pixel_bytes = step->product.layout.run,
        .packed = step->packed,
        .input_zero_point = one_zero_point ? -rows.negated_zero_points[0] : 0,
        .output = TERN_Q_TO_FLOATS,
        .out = frame->operands[OUTPUT],
        .residual = frame->operands[RESIDUAL],
        .bias = frame->operands[BIAS].data,
        .activation = step->activation,
        .row_scales = rows.scales,
        .negated_zero_points = one_zero_point ? NULL : rows.negated_zero_points,
    };
    tern_q_product_run(&step->product, &operands, frame);
    return TERN_OK;
}

/* The axis of the weights that holds the columns, if `node` is a plain product; otherwise -1. */
static int column_axis(const tern_node *node, tern_unary *activation)
{
    const tern_type *weights = &node->inputs[1]->type;

    if (node->op == &tern_op_matmul) {
        const tern_matmul_attrs *attrs = node->attrs;

        *activation = attrs->activation;
        return !attrs->transpose_a && tern_q_is_one_matrix(weights)
                   ? weights->rank - (attrs->transpose_b ? 2 : 1)
                   : -1;
    }

    const tern_conv_attrs *attrs = node->attrs;
    *activation = attrs->activation;
    for (int i = 0; i < weights->rank - 2; i++) {
        if (weights->dims[1 + i] != 1 || attrs->window.stride[i] != 1 ||
            attrs->window.pad_before[i] || attrs->window.pad_after[i])
            return -1;
    }
    return attrs->groups == 1 ? 0 : -1;
}

/* Describes the product that `node` is of `x`, if integers are to compute it. */
static bool find_product(range_step *step, const tern_node *node, const tern_value *x)
{
    if (!node || (node->op != &tern_op_matmul && node->op != &tern_op_conv) || node->inputs[0] != x)
        return false;

    const tern_node *recipe = node->inputs[1]->is_constant ? node->inputs[1]->producer : NULL;
    const int axis = column_axis(node, &step->activation);
    if (!recipe || recipe->op != &tern_op_dequantize || axis < 0 ||
        (tern_node_input(node, 3) && step->activation.kind))
        return false;

    const tern_type *type = &recipe->inputs[0]->type;
    const int64_t depth = tern_type_row_length(&x->type);
    const int64_t columns = type->dims[axis];
    const bool columns_last = axis == type->rank - 1;
    step->integers = recipe->inputs[0];
    step->weights = (tern_q_weights){
        .dtype = type->dtype,
        .column_stride = columns_last ? 1 : depth,
        .depth_stride = columns_last ? columns : 1,
        .channels = columns,
        .quant = &type->quant,
        .input_scale = 1,
        .result_scale = 1,
    };
    return tern_q_is_byte(type->dtype) && (!type->quant.channels || type->quant.axis == axis) &&
           step->length % depth == 0 && depth <= INT32_MAX / (UINT8_MAX * UINT8_MAX) &&
           depth * columns >= FEWEST_WEIGHTS;
}

static tern_status pack(void *user, void *packed, tern_error *err)
{
    const range_step *step = user;
    tern_q_weights weights = step->weights;
    const void *data;

    TERN_TRY(tern_value_data(step->integers, &data, err));
    weights.data = data;
    tern_q_pack(&step->product.layout, &weights, packed);
    return TERN_OK;
}

static tern_status claim_product(range_step *step, const tern_cpu *cpu, tern_compiler *compiler,
                                 tern_node *node, tern_error *err)
{
    const tern_gemm *gemm = cpu->kernels.gemm[TERN_GEMM_Q8];
    const tern_type *x = &node->inputs[0]->type;
    const int64_t rows = tern_type_span(x, 0, x->rank - 1);
    const tern_panels layout =
        tern_panels_make(gemm, step->weights.channels, 1, tern_type_row_length(x));
    tern_key key = tern_key_add_text((tern_key){0}, "dynamic_range_q8");

    tern_q_product_init(&step->product, &layout, rows,
                        gemm->staging->takes_signed ? TERN_INT8 : TERN_UINT8);
    tern_q_product_plan(&step->product, cpu, compiler);
    key = tern_key_add_int(tern_key_add_key(key, step->integers->key), step->weights.column_stride);
    TERN_TRY(tern_step_weights(compiler, key, tern_q_packed_bytes(&layout), pack, step,
                               &step->packed, err));
    TERN_TRY(tern_q_can_unpack(compiler, key, &layout, step->integers,
                               step->weights.depth_stride == 1, err));

    tern_step_claim(compiler, node);
    tern_step_write(compiler, node->outputs[0], TERN_STRIDED);
    tern_step_read(compiler, tern_node_input(node, 2), 0);
    tern_step_read(compiler, tern_node_input(node, 3), TERN_STRIDED);
    tern_step_set_scratch(compiler, step->product.scratch_bytes + 2 * tern_q_aligned(4 * rows) +
                                        (size_t)tern_type_count(x));
    return tern_cpu_step_set(compiler, "dynamic_range_q8", gemm->name, run, step, err);
}

static bool supports(const tern_cpu *cpu, const tern_node *node, tern_error *why_not)
{
    (void)cpu;
    (void)why_not;
    return node->op == &tern_op_coarsen;
}

static tern_status compile(const tern_cpu *cpu, tern_compiler *compiler, tern_node *node,
                           tern_error *err)
{
    const tern_coarsen_attrs *attrs = node->attrs;
    const tern_type *x = &node->inputs[0]->type;
    tern_node *follower = tern_step_follower(compiler, node->outputs[0]);
    range_step *step = tern_step_alloc(compiler, 1, sizeof *step);

    if (!step)
        return tern_no_memory(err);
    step->kernels = cpu->kernels.simd->q_map;
    step->asymmetric = attrs->asymmetric;
    step->blocks = tern_type_span(x, 0, attrs->axis);
    step->length = tern_type_span(x, attrs->axis, x->rank);
    step->rounding = (tern_loop){.run = round_blocks,
                                 .units = step->blocks,
                                 .split = tern_split_for(compiler, (double)tern_type_count(x))};

    tern_step_read(compiler, node->inputs[0], 0);
    if (find_product(step, follower, node->outputs[0]))
        return claim_product(step, cpu, compiler, follower, err);
    tern_step_write(compiler, node->outputs[0], 0);
    return tern_cpu_step_set(compiler, "coarsen", cpu->kernels.simd->name, run, step, err);
}

const tern_cpu_operator tern_q_dynamic_range = {supports, compile};
