#include "backends/cpu/vector/cells.h"

#include <math.h>

#include "runtime/ops/gates.h"

static tern_span gate(const tern_cell_run *r, int index)
{
    return (tern_span){r->gates + index * r->cell->hidden, r->cell->width, false};
}

static tern_span per_row(const tern_cell_run *r, float *data)
{
    return (tern_span){data, r->cell->hidden, false};
}

/* Part `index` of an input that has H numbers for each gate. Its data is NULL if it is absent. */
static tern_span parameter(const tern_cell_run *r, int input, int index)
{
    float *data = r->operands[input].data;

    return (tern_span){data ? data + index * r->cell->hidden : NULL, 0, false};
}

/* These two work on H columns. */
static void combine(const tern_cell_run *r, tern_binary_kind kind, tern_span to, tern_span a,
                    tern_span b)
{
    r->cell->map->binary[kind](
        &(tern_map_tile){r->rows, r->cell->hidden, to, {a, b}, -INFINITY, INFINITY});
}

static void apply(const tern_cell_run *r, tern_unary f, tern_span to, tern_span from)
{
    r->cell->map->unary[f.kind](
        &(tern_map_tile){r->rows, r->cell->hidden, to, {from}, f.alpha, f.beta});
}

static void clip(const tern_cell_run *r, tern_span span, int64_t length, float limit)
{
    if (limit > 0)
        r->cell->map->unary[TERN_UNARY_CLAMP](
            &(tern_map_tile){r->rows, length, span, {span}, -limit, limit});
}

static void multiply(const tern_cell_run *r, tern_state_product product)
{
    product.rows = r->rows;
    product.backwards = r->backwards;
    r->cell->product->multiply(&product);
}

/* The first `columns` of the gates become x + h * weights. */
static void start_gates(const tern_cell_run *r, const float *x, int64_t columns)
{
    multiply(r, (tern_state_product){
                    .matrix = r->cell->weights,
                    .depth = r->cell->state,
                    .columns = columns,
                    .states = r->h,
                    .start = x,
                    .start_pitch = r->cell->width,
                    .to = r->gates,
                    .to_pitch = r->cell->width,
                });
}

static void activate(const tern_cell_run *r, tern_span span, int activation)
{
    clip(r, span, r->cell->hidden, r->cell->attrs->gate_clip);
    apply(r, r->cell->attrs->activations[activation], span, span);
}

static void finish_gate(const tern_cell_run *r, int index, int activation)
{
    const tern_span span = gate(r, index);
    const tern_span norm = parameter(r, TERN_RECURRENT_NORM, index);
    const tern_span bias = parameter(r, TERN_RECURRENT_BIAS, index);

    for (int64_t row = 0; norm.data && row < r->rows; row++) {
        float *numbers = (float *)span.data + row * span.pitch;

        r->cell->normalise->layer_norm(&(tern_norm_task){
            .from = numbers,
            .scale = norm.data,
            .to = numbers,
            .rows = 1,
            .length = r->cell->hidden,
            .epsilon = (float)TERN_GATE_NORM_EPSILON,
        });
    }
    if (bias.data)
        combine(r, TERN_BINARY_ADD, span, span, bias);
    activate(r, span, activation);
}

static void step_rnn(const tern_cell_run *r, const float *x)
{
    start_gates(r, x, r->cell->width);
    finish_gate(r, 0, 0);
    apply(r, (tern_unary){.kind = TERN_UNARY_IDENTITY}, per_row(r, r->h), gate(r, 0));
}

static void find_candidate(const tern_cell_run *r, const float *x)
{
    const tern_cell *cell = r->cell;
    const tern_span candidate = gate(r, TERN_GRU_CANDIDATE);
    const tern_span from_x = {(float *)x + TERN_GRU_CANDIDATE * cell->hidden, cell->width, false};
    const bool reset_after = cell->attrs->reset_after_product;

    if (!reset_after)
        combine(r, TERN_BINARY_MUL, per_row(r, r->spare), per_row(r, r->h),
                gate(r, TERN_GRU_RESET));
    multiply(r, (tern_state_product){
                    .matrix = cell->candidate_weights,
                    .depth = cell->hidden,
                    .columns = cell->hidden,
                    .states = reset_after ? r->h : r->spare,
                    .start = parameter(r, TERN_RECURRENT_BIAS, TERN_GRU_CANDIDATE).data,
                    .to = candidate.data,
                    .to_pitch = candidate.pitch,
                });
    if (reset_after)
        combine(r, TERN_BINARY_MUL, candidate, candidate, gate(r, TERN_GRU_RESET));
    combine(r, TERN_BINARY_ADD, candidate, candidate, from_x);
    activate(r, candidate, 1);
}

static void step_gru(const tern_cell_run *r, const float *x)
{
    const tern_span h = per_row(r, r->h);

    start_gates(r, x, TERN_GRU_CANDIDATE * r->cell->hidden);
    finish_gate(r, TERN_GRU_UPDATE, 0);
    finish_gate(r, TERN_GRU_RESET, 0);
    find_candidate(r, x);
    combine(r, TERN_BINARY_SUB, h, h, gate(r, TERN_GRU_CANDIDATE));
    combine(r, TERN_BINARY_MUL, h, h, gate(r, TERN_GRU_UPDATE));
    combine(r, TERN_BINARY_ADD, h, h, gate(r, TERN_GRU_CANDIDATE));
}

static void finish_gate_with_peephole(const tern_cell_run *r, int index, int peephole)
{
    const tern_span weights = parameter(r, TERN_RECURRENT_PEEPHOLE, peephole);

    if (weights.data) {
        combine(r, TERN_BINARY_MUL, per_row(r, r->spare), per_row(r, r->c), weights);
        combine(r, TERN_BINARY_ADD, gate(r, index), gate(r, index), per_row(r, r->spare));
    }
    finish_gate(r, index, 0);
}

static void update_memory(const tern_cell_run *r)
{
    const int coupled = r->cell->attrs->coupled;
    const tern_span c = per_row(r, r->c);
    const tern_span input = gate(r, TERN_LSTM_INPUT);
    const tern_span forget = gate(r, TERN_LSTM_FORGET);
    const tern_span one = {&(float){1}, 0, true};

    if (coupled == TERN_COUPLED_FORGET)
        combine(r, TERN_BINARY_SUB, forget, one, input);
    else if (coupled == TERN_COUPLED_INPUT)
        combine(r, TERN_BINARY_SUB, input, one, forget);
    combine(r, TERN_BINARY_MUL, c, c, forget);
    combine(r, TERN_BINARY_MUL, input, input, gate(r, TERN_LSTM_CANDIDATE));
    combine(r, TERN_BINARY_ADD, c, c, input);
    clip(r, c, r->cell->hidden, r->cell->attrs->cell_clip);
}

static void step_lstm(const tern_cell_run *r, const float *x)
{
    const tern_cell *cell = r->cell;
    const tern_span result = per_row(r, cell->projection ? r->spare : r->h);

    start_gates(r, x, cell->width);
    finish_gate_with_peephole(r, TERN_LSTM_INPUT, 0);
    finish_gate_with_peephole(r, TERN_LSTM_FORGET, 1);
    finish_gate(r, TERN_LSTM_CANDIDATE, 1);
    update_memory(r);
    finish_gate_with_peephole(r, TERN_LSTM_OUTPUT, 2);
    apply(r, cell->attrs->activations[2], result, per_row(r, r->c));
    combine(r, TERN_BINARY_MUL, result, result, gate(r, TERN_LSTM_OUTPUT));
    if (!cell->projection)
        return;
    multiply(r, (tern_state_product){
                    .matrix = cell->projection,
                    .depth = cell->hidden,
                    .columns = cell->state,
                    .states = r->spare,
                    .start = r->operands[TERN_RECURRENT_PROJECTION_BIAS].data,
                    .to = r->h,
                    .to_pitch = cell->state,
                });
    clip(r, (tern_span){r->h, cell->state, false}, cell->state, cell->attrs->projection_clip);
}

static bool is_usual_lstm(const tern_cell_run *r)
{
    const tern_recurrent_attrs *attrs = r->cell->attrs;

    return attrs->activations[0].kind == TERN_UNARY_SIGMOID &&
           attrs->activations[1].kind == TERN_UNARY_TANH &&
           attrs->activations[2].kind == TERN_UNARY_TANH && !attrs->coupled &&
           attrs->gate_clip == 0 && !r->cell->projection &&
           !r->operands[TERN_RECURRENT_BIAS].data && !r->operands[TERN_RECURRENT_PEEPHOLE].data &&
           !r->operands[TERN_RECURRENT_NORM].data;
}

static void step_usual_lstm(const tern_cell_run *r, const float *x)
{
    const tern_cell *cell = r->cell;
    const float limit = cell->attrs->cell_clip > 0 ? cell->attrs->cell_clip : INFINITY;

    start_gates(r, x, cell->width);
    for (int64_t row = 0; row < r->rows; row++)
        cell->product->finish_lstm(r->gates + row * cell->width, cell->hidden, limit,
                                   r->c + row * cell->hidden, r->h + row * cell->hidden);
}

void tern_cell_step(const tern_cell_run *run, const float *x)
{
    if (run->cell->attrs->cell == TERN_CELL_RNN)
        step_rnn(run, x);
    else if (run->cell->attrs->cell == TERN_CELL_GRU)
        step_gru(run, x);
    else if (is_usual_lstm(run))
        step_usual_lstm(run, x);
    else
        step_lstm(run, x);
}
