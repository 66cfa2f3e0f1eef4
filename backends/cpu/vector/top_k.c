/* Keeps the best k of a row in a heap whose root is the worst of them, and skips by vectors over
 * all that cannot beat it. */
#include <math.h>

#include "backends/cpu/vector/kernels/fold.h"
#include "backends/cpu/vector/operators.h"
#include "backends/cpu/vector/range.h"

typedef struct {
    const tern_fold_kernels *kernels;
    int64_t length;
    int64_t k;
    float sign;
} selector;

/* The heap holds positions in x. */
typedef struct {
    const float *x;
    float sign;
    int64_t *positions;
} heap;

/* NaN is above every number, and the lower position wins a tie. */
static bool is_worse(const heap *h, int64_t a, int64_t b)
{
    const float x = h->x[a];
    const float y = h->x[b];

    if (x == y || (isnan(x) && isnan(y)))
        return a > b;
    return (x < y || isnan(y)) == (h->sign > 0);
}

static void sink(const heap *h, int64_t count, int64_t at, int64_t position)
{
    for (int64_t child = 2 * at + 1; child < count; child = 2 * at + 1) {
        if (child + 1 < count && is_worse(h, h->positions[child + 1], h->positions[child]))
            child++;
        if (!is_worse(h, h->positions[child], position))
            break;
        h->positions[at] = h->positions[child];
        at = child;
    }
    h->positions[at] = position;
}

static void select_row(const selector *s, const heap *h, float *values)
{
    for (int64_t i = s->k - 1; i >= 0; i--)
        sink(h, s->k, i, i);
    for (int64_t i = s->k; i < s->length; i++) {
        i = s->kernels->find_above(h->x, i, s->length, s->sign, h->x[h->positions[0]] * s->sign);
        if (i < s->length && is_worse(h, h->positions[0], i))
            sink(h, s->k, 0, i);
    }
    for (int64_t count = s->k - 1; count >= 0; count--) {
        const int64_t worst = h->positions[0];

        sink(h, count, 0, h->positions[count]);
        h->positions[count] = worst;
        values[count] = h->x[worst];
    }
}

static void run(const void *params, const tern_range *range)
{
    const selector *s = params;

    for (int64_t row = range->begin; row < range->end; row++) {
        const heap h = {(const float *)range->operands[0].data + row * s->length, s->sign,
                        (int64_t *)range->operands[2].data + row * s->k};

        select_row(s, &h, (float *)range->operands[1].data + row * s->k);
    }
}

static bool supports(const tern_cpu *cpu, const tern_node *node, tern_error *why_not)
{
    const tern_top_k_attrs *attrs = node->attrs;

    if (tern_around_axes(&node->inputs[0]->type, attrs->axis, attrs->axis).inner != 1)
        return tern_vector_decline(why_not, "the axis is not the last");
    return tern_vector_takes_float(cpu, node, why_not);
}

static tern_status compile(const tern_cpu *cpu, tern_compiler *compiler, tern_node *node,
                           tern_error *err)
{
    const tern_top_k_attrs *attrs = node->attrs;
    const tern_around shape = tern_around_axes(&node->inputs[0]->type, attrs->axis, attrs->axis);
    selector *s = tern_step_alloc(compiler, 1, sizeof *s);

    if (!s)
        return tern_no_memory(err);
    *s = (selector){TERN_SIMD_TABLE(tern_fold, cpu), shape.length, attrs->k,
                    attrs->smallest ? -1 : 1};
    tern_step_read(compiler, node->inputs[0], 0);
    tern_step_write(compiler, node->outputs[0], 0);
    tern_step_write(compiler, node->outputs[1], 0);

    const tern_range_work work = {
        .name = "top_k",
        .run = run,
        .params = s,
        .units = shape.outer,
        .unit_cost = 4 * shape.length + 1000 * attrs->k,
    };
    return tern_range_step(cpu, compiler, &work, err);
}

const tern_cpu_family tern_vector_top_k = {supports, compile};
