#include "backends/cpu/vector/kernels/state_product.h"

#include "backends/cpu/simd_math.h"

#define VECTORS 4
#define PANEL (VECTORS * VF_LANES)

TERN_INLINE void add_term(vfloat *sums, const float *weights, float state)
{
    TERN_UNROLL
    for (int v = 0; v < VECTORS; v++)
        sums[v] = vf_fma(vf_load(weights + v * VF_LANES), vf_set(state), sums[v]);
}

TERN_INLINE void store_row(const tern_state_product *p, int row, int64_t first, const vfloat *sums)
{
    TERN_UNROLL
    for (int v = 0; v < VECTORS; v++) {
        const int64_t column = first + v * VF_LANES;
        const int64_t left = p->columns - column;

        if (left <= 0)
            return;

        const vfloat start =
            p->start ? vf_load_upto(p->start + row * p->start_pitch + column, left) : vf_zero();
        vf_store_upto(p->to + row * p->to_pitch + column, sums[v] + start, left);
    }
}

TERN_INLINE void multiply_panel(const tern_state_product *p, int64_t first, int rows)
{
    const float *weights = p->matrix + first * p->depth;
    vfloat sums[TERN_STATE_ROWS][VECTORS] = {0};
    int64_t k = 0;

    /* A lone row has too few sums to hide their latency, so it keeps two sets. */
    if (rows == 1) {
        for (; k + 2 <= p->depth; k += 2) {
            add_term(sums[0], weights + k * PANEL, p->states[k]);
            add_term(sums[1], weights + (k + 1) * PANEL, p->states[k + 1]);
        }
        TERN_UNROLL
        for (int v = 0; v < VECTORS; v++)
            sums[0][v] += sums[1][v];
    }
    for (; k < p->depth; k++) {
        TERN_UNROLL
        for (int row = 0; row < rows; row++)
            add_term(sums[row], weights + k * PANEL, p->states[row * p->depth + k]);
    }
    TERN_UNROLL
    for (int row = 0; row < rows; row++)
        store_row(p, row, first, sums[row]);
}

static void multiply(const tern_state_product *product)
{
    const tern_state_product p = *product;
    const int64_t panels = tern_ceil_div(p.columns, PANEL);

    for (int64_t i = 0; i < panels; i++) {
        const int64_t first = (p.backwards ? panels - 1 - i : i) * PANEL;

        if (p.rows == 1)
            multiply_panel(&p, first, 1);
        else if (p.rows == 2)
            multiply_panel(&p, first, 2);
        else
            multiply_panel(&p, first, TERN_STATE_ROWS);
    }
}

static void finish_lstm(const float *gates, int64_t hidden, float cell_limit, float *c, float *h)
{
    for (int64_t i = 0; i < hidden; i += VF_LANES) {
        const int64_t left = hidden - i;
        const vfloat input = vf_sigmoid(vf_load_upto(gates + i, left));
        const vfloat forget = vf_sigmoid(vf_load_upto(gates + hidden + i, left));
        const vfloat candidate = vf_tanh(vf_load_upto(gates + 2 * hidden + i, left));
        const vfloat memory = vf_fma(forget, vf_load_upto(c + i, left), input * candidate);

        vf_store_upto(c + i, vf_clamp(memory, vf_set(-cell_limit), vf_set(cell_limit)), left);
    }
    /* A loop of its own, so that the core finds independent work in both. */
    for (int64_t i = 0; i < hidden; i += VF_LANES) {
        const int64_t left = hidden - i;
        const vfloat output = vf_sigmoid(vf_load_upto(gates + 3 * hidden + i, left));

        vf_store_upto(h + i, output * vf_tanh(vf_load_upto(c + i, left)), left);
    }
}

const tern_state_kernels TERN_AT_LEVEL(tern_state) = {PANEL, multiply, finish_lstm};
