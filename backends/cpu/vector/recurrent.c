/* Recurrent layers: packs the weights, and takes groups of rows through time. */
#include <inttypes.h>
#include <string.h>

#include "backends/cpu/vector/cells.h"
#include "backends/cpu/vector/operators.h"
#include "backends/cpu/vector/range.h"

enum {
    EVERY_H = TERN_RECURRENT_INPUTS,
    LAST_H,
    LAST_C
};

typedef struct {
    tern_cell cell;
    int64_t steps;
    int64_t batch;
    int64_t items;
    size_t scratch_bytes; /* For each thread. */
} layer;

typedef struct {
    const layer *layer;
    const tern_frame *frame;
} layer_run;

static int64_t length_of(const layer *l, const tern_handle *operands, int64_t row)
{
    const int32_t *lengths = operands[TERN_RECURRENT_LENGTHS].data;

    return lengths ? lengths[row] : l->steps;
}

static float *row_of(const tern_handle *handle, int64_t row, int64_t length)
{
    return (float *)handle->data + row * length;
}

/* The rows have one length. Their state lives in the outputs for the last state. */
static void run_group(const layer *l, const tern_handle *operands, int64_t first, int64_t rows,
                      float *scratch)
{
    const tern_cell *cell = &l->cell;
    const int64_t length = length_of(l, operands, first);
    const size_t h_bytes = rows * cell->state * sizeof(float);
    const size_t c_bytes = rows * cell->hidden * sizeof(float);
    tern_cell_run run = {
        .cell = cell,
        .operands = operands,
        .rows = rows,
        .h = row_of(&operands[LAST_H], first, cell->state),
        .c = row_of(&operands[LAST_C], first, cell->hidden),
        .gates = scratch,
        .spare = scratch + rows * cell->width,
    };

    memcpy(run.h, row_of(&operands[TERN_RECURRENT_H], first, cell->state), h_bytes);
    if (operands[TERN_RECURRENT_C].data)
        memcpy(run.c, row_of(&operands[TERN_RECURRENT_C], first, cell->hidden), c_bytes);
    else
        memset(run.c, 0, c_bytes);

    for (int64_t i = 0; i < length; i++) {
        const int64_t place = (cell->attrs->reverse ? length - 1 - i : i) * l->batch + first;

        run.backwards = i & 1;
        tern_cell_step(&run, row_of(&operands[TERN_RECURRENT_X], place, cell->width));
        memcpy(row_of(&operands[EVERY_H], place, cell->state), run.h, h_bytes);
    }
    for (int64_t i = length; i < l->steps; i++)
        memset(row_of(&operands[EVERY_H], i * l->batch + first, cell->state), 0, h_bytes);
}

static void run_item(const void *context, int64_t item, int thread)
{
    const layer_run *run = context;
    const layer *l = run->layer;
    const tern_handle *operands = run->frame->operands;
    char *scratch = (char *)run->frame->scratch.data + thread * l->scratch_bytes;
    const int64_t end = tern_range_start(l->batch, l->items, item + 1);

    for (int64_t row = tern_range_start(l->batch, l->items, item); row < end;) {
        int64_t rows = 1;

        while (rows < TERN_STATE_ROWS && row + rows < end &&
               length_of(l, operands, row + rows) == length_of(l, operands, row))
            rows++;
        run_group(l, operands, row, rows, (float *)scratch);
        row += rows;
    }
}

static tern_status run(const void *params, const tern_frame *frame, tern_error *err)
{
    const layer *l = params;

    for (int64_t row = 0; row < l->batch; row++) {
        const int64_t length = length_of(l, frame->operands, row);

        if (length < 0 || length > l->steps)
            return tern_fail(err, TERN_INVALID,
                             "sequence length %" PRId64 " is outside 0 to %" PRId64, length,
                             l->steps);
    }
    tern_pool_for(l->items > 1 ? frame->pool : NULL, l->items, run_item, &(layer_run){l, frame});
    return TERN_OK;
}

/* Rows `first` to `first + count - 1` of a constant, which become the columns of a matrix. */
typedef struct {
    tern_value *constant;
    int64_t first;
    int64_t count;
    int64_t panel_width;
} packing;

static size_t packed_bytes(const packing *p)
{
    return tern_round_up(p->count, p->panel_width) * p->constant->type.dims[1] * sizeof(float);
}

static tern_status fill_panels(void *user, void *packed, tern_error *err)
{
    const packing *p = user;
    const int64_t depth = p->constant->type.dims[1];
    const void *data;

    TERN_TRY(tern_value_data(p->constant, &data, err));
    memset(packed, 0, packed_bytes(p));
    for (int64_t column = 0; column < p->count; column++) {
        const float *from = (const float *)data + (p->first + column) * depth;
        const int64_t lane = column % p->panel_width;
        float *to = (float *)packed + (column - lane) * depth + lane;

        for (int64_t k = 0; k < depth; k++)
            to[k * p->panel_width] = from[k];
    }
    return TERN_OK;
}

static tern_status pack(tern_compiler *compiler, packing p, const float **matrix, tern_error *err)
{
    const int64_t facts[] = {p.first, p.count, p.panel_width};
    tern_key key = tern_key_add_text(p.constant->key, "state_panels");
    const void *packed;

    key = tern_key_add_bytes(key, facts, sizeof facts);
    TERN_TRY(tern_step_weights(compiler, key, packed_bytes(&p), fill_panels, &p, &packed, err));
    *matrix = packed;
    return TERN_OK;
}

static tern_status pack_cell(tern_compiler *compiler, const tern_node *node, tern_cell *cell,
                             tern_error *err)
{
    tern_value *weights = node->inputs[TERN_RECURRENT_WEIGHTS];
    tern_value *projection = tern_node_input(node, TERN_RECURRENT_PROJECTION);
    const int64_t panel = cell->product->panel_width;
    const int64_t apart = cell->attrs->cell == TERN_CELL_GRU ? cell->hidden : 0;

    if (apart)
        TERN_TRY(pack(compiler, (packing){weights, cell->width - apart, apart, panel},
                      &cell->candidate_weights, err));
    if (projection)
        TERN_TRY(
            pack(compiler, (packing){projection, 0, cell->state, panel}, &cell->projection, err));
    return pack(compiler, (packing){weights, 0, cell->width - apart, panel}, &cell->weights, err);
}

static bool is_packed(int input)
{
    return input == TERN_RECURRENT_WEIGHTS || input == TERN_RECURRENT_PROJECTION;
}

static bool supports(const tern_cpu *cpu, const tern_node *node, tern_error *why_not)
{
    const tern_recurrent_attrs *attrs = node->attrs;

    for (int i = 0; i < node->n_inputs; i++) {
        if (is_packed(i) && node->inputs[i] && !node->inputs[i]->is_constant)
            return tern_vector_decline(why_not, "the weights are not constant");
    }
    for (size_t i = 0; i < TERN_COUNT_OF(attrs->activations); i++) {
        if (!TERN_SIMD_TABLE(tern_map, cpu)->unary[attrs->activations[i].kind])
            return tern_vector_decline(why_not, "no kernel for one of the activations");
    }
    return tern_vector_takes_float(cpu, node, why_not);
}

static tern_status compile(const tern_cpu *cpu, tern_compiler *compiler, tern_node *node,
                           tern_error *err)
{
    static const char *const names[] = {"rnn_packed", "gru_packed", "lstm_packed"};
    const tern_type *x = &node->inputs[TERN_RECURRENT_X]->type;
    const int threads = tern_compiler_threads(compiler);
    layer *l = tern_step_alloc(compiler, 1, sizeof *l);

    if (!l)
        return tern_no_memory(err);
    l->cell = (tern_cell){
        .attrs = node->attrs,
        .map = TERN_SIMD_TABLE(tern_map, cpu),
        .normalise = TERN_SIMD_TABLE(tern_normalise, cpu),
        .product = TERN_SIMD_TABLE(tern_state, cpu),
        .width = x->dims[2],
        .hidden = node->outputs[2]->type.dims[1],
        .state = node->outputs[1]->type.dims[1],
    };
    l->steps = x->dims[0];
    l->batch = x->dims[1];
    l->items = tern_min(
        threads, tern_range_items(threads, l->batch, l->steps * l->cell.width * l->cell.state));
    l->scratch_bytes = tern_round_up(
        TERN_STATE_ROWS * (l->cell.width + l->cell.hidden) * sizeof(float), TERN_ALIGNMENT);
    TERN_TRY(pack_cell(compiler, node, &l->cell, err));

    for (int i = 0; i < TERN_RECURRENT_INPUTS; i++)
        tern_step_read(compiler, is_packed(i) ? NULL : tern_node_input(node, i), 0);
    for (int i = 0; i < node->n_outputs; i++)
        tern_step_write(compiler, node->outputs[i], 0);
    tern_step_set_scratch(compiler, l->scratch_bytes * (l->items > 1 ? threads : 1));
    tern_step_set(compiler, names[l->cell.attrs->cell], run, l);
    return TERN_OK;
}

const tern_cpu_family tern_vector_recurrent = {supports, compile};
