#include <stdio.h>

#include "backends/opencl/ops/conv.h"
#include "runtime/base/numbers.h"

enum {
    MOST_UNROLLED_TAPS = 25
};

/* The pixels of one work-item. */
static const struct {
    int rows;
    int columns;
} patches[] = {{2, 2}, {1, 1}, {4, 2}};

typedef struct {
    const tern_cl_product *product;
    int64_t multiplier;
} depthwise;

static int describe(const void *problem, int candidate, tern_cl_call *call)
{
    const depthwise *d = problem;
    const tern_cl_product *p = d->product;
    const int64_t *out = p->window.out;
    const int64_t n_patches = p->m / (out[1] * out[2]) *
                              tern_ceil_div(out[1], patches[candidate].rows) *
                              tern_ceil_div(out[2], patches[candidate].columns);

    tern_cl_call_init_items(call, "depthwise", n_patches * tern_ceil_div(p->n, 4));
    tern_cl_set_layer(call, &p->layer);
    tern_cl_set_window(call, &p->window);
    tern_cl_constant(call, "ROWS", patches[candidate].rows);
    tern_cl_constant(call, "COLUMNS", patches[candidate].columns);
    tern_cl_shape(call, "SMALL_WINDOW", p->k <= MOST_UNROLLED_TAPS);
    tern_cl_shape(call, "N", p->n);
    tern_cl_shape(call, "TAPS", p->k);
    tern_cl_shape(call, "MULTIPLIER", d->multiplier);
    return 1;
}

static tern_cl_name name_of(const void *problem, int candidate)
{
    tern_cl_name name;

    (void)problem;
    snprintf(name.text, sizeof name.text, "depthwise_%dx%d", patches[candidate].rows,
             patches[candidate].columns);
    return name;
}

tern_status tern_cl_add_depthwise(tern_cl_step *step, const tern_cl_product *product,
                                  int64_t multiplier, tern_error *err)
{
    const depthwise d = {product, multiplier};
    const int64_t facts[] = {product->m, product->n, multiplier};
    tern_key key =
        tern_cl_layer_key(tern_key_add_text((tern_key){0}, "depthwise"), &product->layer);
    tern_cl_contest contest = {.problem = &d, .describe = describe, .name = name_of};
    int winner;

    key = tern_key_add_bytes(key, facts, sizeof facts);
    contest.key = tern_key_add_bytes(key, &product->window, sizeof product->window);
    for (int i = 0; i < (int)TERN_COUNT_OF(patches); i++)
        contest.candidates[contest.n_candidates++] = i;
    TERN_TRY(tern_cl_tune(step->device, &contest, &winner, err));
    return tern_cl_step_add_candidate(step, &contest, winner, err);
}
