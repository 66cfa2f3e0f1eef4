#include "backends/cpu/float/stored_halves.h"

#include "backends/cpu/vector/kernels/convert.h"

enum {
    /* Fewer stay in the caches, where widening them in each run would only cost time. */
    LEAST_WEIGHTS = 128 << 10
};

typedef struct {
    tern_value *weights;
    tern_f32_matrix matrix;
    bool transposed;
    tern_convert_fn narrow;
} packing;

/* The type that holds all of a float32 constant's numbers exactly, as its recipe shows. */
static tern_dtype stored_dtype(const tern_value *x)
{
    const tern_node *recipe = x->producer;

    if (!recipe || x->type.dtype != TERN_FLOAT32)
        return TERN_FLOAT32;
    if (recipe->op == &tern_op_reshape || recipe->op == &tern_op_transpose ||
        recipe->op == &tern_op_slice)
        return stored_dtype(recipe->inputs[0]);
    return recipe->op == &tern_op_cast ? recipe->inputs[0]->type.dtype : TERN_FLOAT32;
}

bool tern_f32_can_keep_halves(const tern_f32_layer *layer, const tern_f32_matrix *matrix)
{
    const tern_value *weights = layer->node->inputs[TERN_F32_NODE_WEIGHTS];

    return tern_dtype_is_half(stored_dtype(weights)) && layer->groups == 1 &&
           tern_type_count(&weights->type) >= LEAST_WEIGHTS && !matrix->dots &&
           !tern_f32_matrix_is_reduced(matrix);
}

/* A panel at a time, as floats first. */
static tern_status pack(void *user, void *packed, tern_error *err)
{
    const packing *p = user;
    const tern_panels *panels = &p->matrix.panels;
    const void *data;

    TERN_TRY(tern_value_data(p->weights, &data, err));

    tern_blob *floats =
        tern_blob_create((size_t)(tern_panels_widest(panels) * panels->depth) * sizeof(float));
    if (!floats)
        return tern_no_memory(err);
    for (int64_t i = 0; i < panels->count; i++) {
        const tern_part columns = tern_panels_columns(panels, (tern_part){i, 1});
        const tern_f32_matrix panel =
            tern_f32_matrix_resized(&p->matrix, panels->depth, columns.count);
        const float *from =
            (const float *)data + columns.first * (p->transposed ? panels->depth : 1);

        tern_f32_matrix_pack(&panel, floats->data, from,
                             p->transposed ? panels->depth : panels->columns, p->transposed);
        p->narrow(floats->data, (uint16_t *)packed + columns.first * panels->depth,
                  tern_f32_matrix_floats(&panel));
    }
    tern_blob_release(floats);
    return TERN_OK;
}

static bool unpack(const void *how, void *original, const void *packed)
{
    const packing *p = how;
    const int64_t count = tern_f32_matrix_floats(&p->matrix);
    tern_blob *floats = tern_blob_create((size_t)count * sizeof(float));

    if (!floats)
        return false;
    p->matrix.widen(packed, floats->data, count);
    tern_f32_matrix_unpack(&p->matrix, original, floats->data, p->transposed);
    tern_blob_release(floats);
    return true;
}

tern_status tern_f32_pack_stored_halves(const tern_f32_layer *layer, const tern_cpu *cpu,
                                        tern_compiler *compiler, tern_f32_matrix *matrix,
                                        const tern_real **packed, tern_error *err)
{
    tern_value *weights = layer->node->inputs[TERN_F32_NODE_WEIGHTS];
    const tern_convert_kernels *convert = cpu->kernels.simd->convert;
    const tern_dtype dtype = stored_dtype(weights);
    const tern_gemm *gemm = matrix->panels.gemm;
    const int64_t facts[] = {gemm->lanes, gemm->panel_vectors, layer->transposed};
    const tern_key key =
        tern_key_add_bytes(tern_key_add_text(weights->key, "stored halves"), facts, sizeof facts);
    const size_t bytes = (size_t)tern_f32_matrix_floats(matrix) * sizeof(uint16_t);
    const int64_t deepest = TERN_WIDENED_FLOATS / tern_panels_widest(&matrix->panels) / 16 * 16;
    const int64_t passes = tern_ceil_div(matrix->panels.depth, deepest);
    const void *memory;

    matrix->widen = convert->between[dtype][TERN_FLOAT32];
    matrix->depth_block = tern_ceil_div(matrix->panels.depth, passes * 16) * 16;

    packing p = {weights, *matrix, layer->transposed, convert->between[TERN_FLOAT32][dtype]};
    TERN_TRY(tern_step_weights(compiler, key, bytes, pack, &p, &memory, err));
    *packed = memory;
    return tern_step_can_unpack(compiler, key, bytes,
                                &(tern_unpacking){weights, unpack, &p, sizeof p}, err);
}
