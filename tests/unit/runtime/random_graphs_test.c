/* Random graphs give the same result optimised on `cpu` as unoptimised on `ref`, and where rows are
 * said to be independent, a row gives the same in a batch as alone. */
#include <stdlib.h>

#include "tests/unit/runtime/graphs.h"
#include "tests/unit/runtime/mock.h"

enum {
    GRAPHS_PER_TEST = 50,
    NODES = 14,
    OUTPUTS = 3,
    LARGEST = 3000, /* Elements per row. */
};

typedef struct {
    unsigned seed;
    int first_axis; /* 1 leaves the rows alone, mostly. */
} recipe;

typedef struct {
    tern_builder *b;
    unsigned seed;
    int first_axis;
    int count;
    tern_value *values[NODES + 1];
} grower;

static int pick(grower *g, int choices)
{
    return rand_r(&g->seed) % choices;
}

static int pick_axis(grower *g, const tern_value *x)
{
    return g->first_axis + pick(g, x->type.rank - g->first_axis);
}

/* An earlier value of x's shape, or x itself. */
static tern_value *pick_twin(grower *g, tern_value *x)
{
    const int start = pick(g, g->count);

    for (int i = 0; i < g->count; i++) {
        tern_value *other = g->values[(start + i) % g->count];

        if (other != x && tern_type_same_shape(&other->type, &x->type))
            return other;
    }
    return x;
}

static tern_value *grow_unary(grower *g, tern_value *x)
{
    static const tern_unary functions[] = {
        {TERN_UNARY_CLAMP, 0, 6}, {TERN_UNARY_CLAMP, -0.5f, 0.7f}, {TERN_UNARY_TANH, 0, 0},
        {TERN_UNARY_NEG, 0, 0},   {TERN_UNARY_HARD_SWISH, 0, 0},   {TERN_UNARY_LEAKY_RELU, 0.1f, 0},
    };

    return tern_emit_activation(g->b, functions[pick(g, TERN_COUNT_OF(functions))], x);
}

static tern_value *grow_binary(grower *g, tern_value *x)
{
    static const tern_binary_kind kinds[] = {TERN_BINARY_ADD, TERN_BINARY_ADD, TERN_BINARY_SUB,
                                             TERN_BINARY_MUL, TERN_BINARY_MAX, TERN_BINARY_PRELU};
    const tern_binary_kind kind = kinds[pick(g, TERN_COUNT_OF(kinds))];
    tern_value *other = pick_twin(g, x);

    if (pick(g, 2)) {
        const int axis = 1 + pick(g, x->type.rank - 1);
        tern_type shape = {.rank = x->type.rank - axis, .dims = {1, 1, 1, 1, 1, 1}};

        shape.dims[0] = pick(g, 4) ? x->type.dims[axis] : 1;
        other = test_random_constant(g->b, &shape, g->seed);
    } else if (pick(g, 4) == 0) {
        other = tern_emit_reduce(g->b, TERN_REDUCE_MEAN, other, 1u << pick_axis(g, x));
    }
    return pick(g, 3) ? tern_emit_binary(g->b, kind, x, other)
                      : tern_emit_binary(g->b, kind, other, x);
}

static tern_value *grow_transpose(grower *g, tern_value *x)
{
    const int from = pick_axis(g, x);

    return tern_emit_move_axis(g->b, x, from, pick_axis(g, x));
}

/* Splits an axis, or joins two. */
static tern_value *grow_reshape(grower *g, tern_value *x)
{
    const int axis = pick_axis(g, x);
    const int64_t length = x->type.dims[axis];
    const bool join =
        axis + 1 < x->type.rank && x->type.rank > 2 && (x->type.rank > 4 || pick(g, 2));
    int64_t factor = 1 + pick(g, 4);
    int64_t dims[TERN_MAX_RANK];
    int rank = 0;

    if (!join && x->type.rank > 4)
        return x;
    while (length % factor)
        factor--;
    for (int i = 0; i < x->type.rank; i++) {
        dims[rank++] = x->type.dims[i];
        if (i == axis && join) {
            dims[rank - 1] *= x->type.dims[++i];
        } else if (i == axis) {
            dims[rank - 1] = factor;
            dims[rank++] = length / factor;
        }
    }
    return tern_emit_reshape(g->b, x, rank, dims);
}

static tern_value *grow_slice(grower *g, tern_value *x)
{
    const int axis = pick_axis(g, x);
    const int64_t length = x->type.dims[axis];
    const int64_t start = pick(g, (int)(length + 1) / 2);
    const int64_t stop = length - pick(g, (int)(length + 1) / 2);
    tern_slice_attrs slice = tern_slice_whole(&x->type);

    tern_slice_set_axis(&slice, axis, length, start, stop, pick(g, 4) ? 1 : 2);
    return pick(g, 8) ? tern_emit_slice(g->b, x, &slice) : tern_emit_reverse(g->b, x, 1u << axis);
}

static tern_value *grow_concat(grower *g, tern_value *x)
{
    tern_value *parts[3] = {x};

    parts[1] = grow_unary(g, x);
    parts[2] = pick_twin(g, x);

    const int count = 2 + pick(g, 2);
    return tern_emit_concat(g->b, count, parts, pick_axis(g, x));
}

static tern_value *grow_pad(grower *g, tern_value *x)
{
    const int axis = pick_axis(g, x);
    tern_pad_attrs pad = {.mode = pick(g, 3) ? TERN_PAD_CONSTANT : TERN_PAD_EDGE};

    pad.before[axis] = pick(g, 3);
    pad.after[axis] = pick(g, 2);
    return tern_emit(g->b, &tern_op_pad, &pad, 1, &x);
}

static tern_value *grow_product(grower *g, tern_value *x)
{
    const int64_t channels = pick(g, 2) ? x->type.dims[1] : 1 + pick(g, 20);
    const tern_type dense = FLOATS(tern_type_row_length(&x->type), channels % 24 + 1);

    if (x->type.rank != 4 || pick(g, 5) == 0)
        return tern_emit_matmul(g->b, x, test_random_constant(g->b, &dense, g->seed));

    const int64_t kernel = pick(g, 2) ? 1 : 3;
    const bool depthwise = pick(g, 3) == 0;
    return channels_first_conv(g->b, x, channels, kernel, depthwise, g->seed);
}

static tern_value *grow_along_axis(grower *g, tern_value *x)
{
    const int axis = pick_axis(g, x);

    if (pick(g, 2))
        return tern_emit_softmax(g->b, tern_emit_unary(g->b, TERN_UNARY_TANH, x), axis);
    return tern_emit_reduce(g->b, pick(g, 2) ? TERN_REDUCE_MAX : TERN_REDUCE_MEAN, x, 1u << axis);
}

static void build_random(tern_builder *b, const void *user, tern_value *const *inputs,
                         tern_value **outputs)
{
    static tern_value *(*const growers[])(grower *, tern_value *) = {
        grow_unary,   grow_binary,  grow_binary,     grow_transpose, grow_reshape,
        grow_reshape, grow_slice,   grow_concat,     grow_pad,       grow_product,
        grow_product, grow_product, grow_along_axis,
    };
    const recipe *r = user;
    grower g = {b, r->seed, r->first_axis, 1, {inputs[0]}};

    while (g.count <= NODES && tern_builder_ok(b)) {
        tern_value *x = g.values[pick(&g, 4) ? g.count - 1 : pick(&g, g.count)];

        /* Now and then something that mixes rows. */
        if (r->first_axis && pick(&g, 40) == 0)
            x = pick(&g, 2) ? tern_emit_reverse(b, x, 1) : tern_emit_softmax(b, x, 0);

        tern_value *y = growers[pick(&g, TERN_COUNT_OF(growers))](&g, x);
        const bool fits = tern_type_span(&y->type, r->first_axis, y->type.rank) <= LARGEST;
        g.values[g.count++] = fits ? y : x;
    }
    for (int i = 0; i < OUTPUTS; i++)
        outputs[i] = g.values[i ? pick(&g, g.count) : g.count - 1];
}

static test_model random_model(const recipe *r, int64_t rows)
{
    const unsigned seed = r->seed;

    return (test_model){build_random,
                        r,
                        1,
                        OUTPUTS,
                        {FLOATS(rows, 1 + seed % 12, 1 + seed / 12 % 6, 2 + seed % 5)}};
}

static void check_graphs(tern_runtime *runtime, int round)
{
    for (int i = 0; i < GRAPHS_PER_TEST; i++) {
        const recipe r = {.seed = (unsigned)(round * GRAPHS_PER_TEST + i)};
        const test_model model = random_model(&r, 1 + i % 3 / 2);

        tern_network_destroy(check_against_ref(runtime, &model));
    }
    tern_runtime_destroy(runtime);
}

START_TEST(optimised_equals_plain)
{
    check_graphs(test_runtime(1 + _i % 2, NULL), _i);
}
END_TEST

START_TEST(split_between_devices_equals_plain)
{
    mock_device mock = {.refuse_one_in = 2 + _i % 3, .imports = _i % 2, .allocations_left = -1};

    check_graphs(mock_runtime(&mock), _i);
    ck_assert_int_gt(mock.downloads, GRAPHS_PER_TEST);
    ck_assert_int_eq(mock.live_memories, 0);
}
END_TEST

static void compare_last_row(tern_signature *signature, const test_model *model)
{
    enum {
        ROWS = 4
    };
    tern_type type = model->inputs[0];
    tern_tensor *together[OUTPUTS] = {0};
    tern_tensor *alone[OUTPUTS] = {0};
    tern_tensor *row;
    tern_error err;

    type.dims[0] = ROWS;

    tern_tensor *batch = test_random_tensor(&type, 7);
    type.dims[0] = 1;

    const size_t bytes = tern_type_bytes(&type);
    assert_ok(tern_tensor_import(type.dtype, type.rank, type.dims,
                                 (char *)batch->data + (ROWS - 1) * bytes, bytes, &row, &err),
              err);
    assert_ok(tern_run(signature, &batch, together, &err), err);
    assert_ok(tern_run(signature, &row, alone, &err), err);
    for (int i = 0; i < OUTPUTS; i++) {
        const int64_t count = tern_type_count(&alone[i]->type);

        ck_assert_int_eq(tern_type_count(&together[i]->type), ROWS * count);
        ck_assert_double_le(
            relative_error((float *)together[i]->data + (ROWS - 1) * count, alone[i]->data, count),
            1e-4);
        tern_tensor_destroy(together[i]);
        tern_tensor_destroy(alone[i]);
    }
    tern_tensor_destroy(row);
    tern_tensor_destroy(batch);
}

START_TEST(batched_equals_alone)
{
    tern_runtime *runtime = test_runtime(1, NULL);
    int merged = 0;

    for (int i = 0; i < GRAPHS_PER_TEST; i++) {
        const recipe r = {.seed = (unsigned)(_i * GRAPHS_PER_TEST + i), .first_axis = 1};
        const test_model model = random_model(&r, TERN_UNKNOWN);
        tern_network *network = test_network(runtime, &model, NULL);
        tern_signature *signature = tern_network_signature(network, 0);

        if (tern_signature_rows(signature, NULL) == TERN_ROWS_INDEPENDENT) {
            compare_last_row(signature, &model);
            merged++;
        }
        tern_network_destroy(network);
    }
    ck_assert_int_gt(merged, GRAPHS_PER_TEST / 2);
    ck_assert_int_lt(merged, GRAPHS_PER_TEST);
    tern_runtime_destroy(runtime);
}
END_TEST

void test_suite(TCase *tests)
{
    /* For a longer search. */
    const char *rounds = getenv("TERN_RANDOM_ROUNDS");
    const int count = rounds ? (int)strtol(rounds, NULL, 10) : 20;

    tcase_add_loop_test(tests, optimised_equals_plain, 0, count);
    tcase_add_loop_test(tests, split_between_devices_equals_plain, 0, count / 4);
    tcase_add_loop_test(tests, batched_equals_alone, 0, count / 4);
}
