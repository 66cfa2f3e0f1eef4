/* Each pass does what it is for, and keeps the answer. */
#include <math.h>

#include "tests/unit/runtime/graphs.h"

static tern_value *add(tern_builder *b, tern_value *x, tern_value *y)
{
    return tern_emit_binary(b, TERN_BINARY_ADD, x, y);
}

static tern_value *mul(tern_builder *b, tern_value *x, tern_value *y)
{
    return tern_emit_binary(b, TERN_BINARY_MUL, x, y);
}

static tern_value *scalar(tern_builder *b, double number)
{
    return tern_emit_scalar(b, TERN_FLOAT32, number);
}

static tern_value *relu(tern_builder *b, tern_value *x)
{
    return tern_emit_activation(b, (tern_unary){TERN_UNARY_CLAMP, 0, INFINITY}, x);
}

static void residual_block(tern_builder *b, const void *user, tern_value *const *in,
                           tern_value **out)
{
    const tern_type channels = FLOATS(8, 1, 1);
    const tern_pad_attrs pad = {.before = {0, 0, 1, 0}, .after = {0, 0, 0, 1}};
    tern_value *x = channels_first_conv(b, tern_emit(b, &tern_op_pad, &pad, 1, in), 8, 3, false, 1);
    tern_value *y = channels_first_conv(b, x, 8, 3, false, 2);

    (void)user;
    y = add(b, mul(b, y, test_random_constant(b, &channels, 3)),
            test_random_constant(b, &channels, 4));
    out[0] = tern_emit_move_axis(b, relu(b, add(b, y, x)), 1, 3);
}

static void channel_shuffle(tern_builder *b, const void *user, tern_value *const *in,
                            tern_value **out)
{
    tern_value *x = tern_emit_move_axis(b, in[0], 3, 1);

    (void)user;
    x = tern_emit_move_axis(b, tern_emit_reshape(b, x, 5, (int64_t[]){1, 2, 4, 5, 6}), 1, 2);
    x = tern_emit_narrow(b, tern_emit_reshape(b, x, 4, (int64_t[]){1, 8, 5, 6}), 1, 0, 4);
    out[0] = tern_emit_move_axis(b, channels_first_conv(b, x, 4, 1, false, 1), 1, 3);
}

static void flatten_into_dense(tern_builder *b, const void *user, tern_value *const *in,
                               tern_value **out)
{
    const tern_type weights = FLOATS(240, 7);
    tern_value *x =
        tern_emit_reshape(b, tern_emit_move_axis(b, in[0], 3, 1), 2, (int64_t[]){1, -1});

    (void)user;
    out[0] = tern_emit_matmul(b, x, test_random_constant(b, &weights, 1));
}

static void gelu(tern_builder *b, const void *user, tern_value *const *in, tern_value **out)
{
    const double half = user ? *(const double *)user : 0.5;
    tern_value *x = tern_emit_binary_scalar(b, TERN_BINARY_DIV, in[0], 1.4142135);

    x = add(b, tern_emit_unary(b, TERN_UNARY_ERF, x), scalar(b, 1));
    out[0] = mul(b, mul(b, in[0], x), scalar(b, half));
}

static void tanh_gelu(tern_builder *b, const void *user, tern_value *const *in, tern_value **out)
{
    tern_value *x =
        mul(b, tern_emit_binary_scalar(b, TERN_BINARY_POW, in[0], 3), scalar(b, 0.044715));

    (void)user;
    x = tern_emit_unary(b, TERN_UNARY_TANH, mul(b, scalar(b, 0.7978845608), add(b, in[0], x)));
    out[0] = mul(b, mul(b, scalar(b, 0.5), in[0]), add(b, scalar(b, 1), x));
}

static void layer_norm(tern_builder *b, const void *user, tern_value *const *in, tern_value **out)
{
    const tern_type row = FLOATS(8);
    tern_value *x = tern_emit_binary(b, TERN_BINARY_SUB, in[0],
                                     tern_emit_reduce(b, TERN_REDUCE_MEAN, in[0], 8));
    tern_value *variance =
        tern_emit_reduce(b, TERN_REDUCE_MEAN, tern_emit_binary_scalar(b, TERN_BINARY_POW, x, 2), 8);

    (void)user;
    x = tern_emit_binary(b, TERN_BINARY_DIV, x,
                         tern_emit_unary(b, TERN_UNARY_SQRT, add(b, variance, scalar(b, 1e-3))));
    out[0] = add(b, mul(b, x, test_random_constant(b, &row, 1)), test_random_constant(b, &row, 2));
}

static void keras_layer_norm(tern_builder *b, const void *user, tern_value *const *in,
                             tern_value **out)
{
    const tern_type row = FLOATS(8);
    tern_value *mean = tern_emit_reduce(b, TERN_REDUCE_MEAN, in[0], 8);
    tern_value *k = tern_emit_reduce(
        b, TERN_REDUCE_MEAN, tern_emit_binary(b, TERN_BINARY_SQUARED_DIFFERENCE, in[0], mean), 8);

    (void)user;
    k = mul(b, tern_emit_unary(b, TERN_UNARY_RSQRT, add(b, k, scalar(b, 1e-3))),
            test_random_constant(b, &row, 1));
    out[0] = add(
        b, mul(b, in[0], k),
        tern_emit_binary(b, TERN_BINARY_SUB, test_random_constant(b, &row, 2), mul(b, mean, k)));
}

static void attention(tern_builder *b, const void *user, tern_value *const *in, tern_value **out)
{
    const tern_type mask = FLOATS(1, 1, 1, 5);
    tern_value *q = tern_emit_move_axis(b, in[0], 1, 2);
    tern_value *scores =
        tern_emit_matmul(b, mul(b, q, scalar(b, 0.5)), tern_emit_move_axis(b, in[0], 1, 3));

    (void)user;
    scores = add(b, tern_emit_binary_scalar(b, TERN_BINARY_DIV, scores, 3),
                 test_random_constant(b, &mask, 1));
    out[0] = tern_emit_move_axis(b, tern_emit_matmul(b, tern_emit_softmax(b, scores, 3), q), 1, 2);
}

/* Producers write into the halves of a channel concatenation, and consumers read halves of it. */
static void concat_and_split(tern_builder *b, const void *user, tern_value *const *in,
                             tern_value **out)
{
    tern_value *x = tern_emit_move_axis(b, in[0], 3, 1);
    tern_value *parts[] = {channels_first_conv(b, x, 8, 1, false, 1),
                           channels_first_conv(b, x, 16, 3, false, 2)};

    (void)user;
    x = tern_emit_concat(b, 2, parts, 1);
    parts[0] = channels_first_conv(b, tern_emit_narrow(b, x, 1, 0, 12), 8, 1, false, 3);
    parts[1] = channels_first_conv(b, tern_emit_narrow(b, x, 1, 12, 12), 8, 1, false, 4);
    out[0] = tern_emit_move_axis(b, tern_emit_concat(b, 2, parts, 1), 1, 3);
}

static const double nearly_half = 0.5005;

static const struct {
    test_model model;
    const tern_op *ops[2];
    int counts[2];
} cases[] = {
    {{residual_block, NULL, 1, 1, {FLOATS(1, 1, 6, 8)}},
     {&tern_op_binary, &tern_op_transpose},
     {0, 0}},
    {{residual_block, NULL, 1, 1, {FLOATS(2, 3, 6, 8)}},
     {&tern_op_pad, &tern_op_transpose},
     {0, 1}},
    {{channel_shuffle, NULL, 1, 1, {FLOATS(1, 5, 6, 8)}},
     {&tern_op_transpose, &tern_op_conv},
     {1, 1}},
    {{flatten_into_dense, NULL, 1, 1, {FLOATS(1, 5, 6, 8)}},
     {&tern_op_transpose, &tern_op_matmul},
     {0, 1}},
    {{gelu, NULL, 1, 1, {FLOATS(4, 9)}}, {&tern_op_unary, &tern_op_binary}, {1, 0}},
    {{gelu, &nearly_half, 1, 1, {FLOATS(4, 9)}}, {&tern_op_unary, &tern_op_binary}, {1, 4}},
    {{tanh_gelu, NULL, 1, 1, {FLOATS(4, 9)}}, {&tern_op_unary, &tern_op_binary}, {1, 0}},
    {{layer_norm, NULL, 1, 1, {FLOATS(1, 5, 6, 8)}},
     {&tern_op_layer_norm, &tern_op_binary},
     {1, 0}},
    {{keras_layer_norm, NULL, 1, 1, {FLOATS(1, 5, 6, 8)}},
     {&tern_op_layer_norm, &tern_op_binary},
     {1, 0}},
    {{attention, NULL, 1, 1, {FLOATS(2, 5, 3, 8)}},
     {&tern_op_attention, &tern_op_transpose},
     {1, 0}},
    {{concat_and_split, NULL, 1, 1, {FLOATS(1, 5, 6, 8)}},
     {&tern_op_concat, &tern_op_slice},
     {0, 0}},
};

START_TEST(the_graph_becomes_what_it_should)
{
    tern_runtime *runtime = test_runtime(1, NULL);
    tern_network *network = check_against_ref(runtime, &cases[_i].model);

    for (int i = 0; i < 2; i++)
        ck_assert_int_eq(test_count_nodes(network, cases[_i].ops[i]), cases[_i].counts[i]);
    tern_network_destroy(network);
    tern_runtime_destroy(runtime);
}
END_TEST

void test_suite(TCase *tests)
{
    tcase_add_loop_test(tests, the_graph_becomes_what_it_should, 0, TERN_COUNT_OF(cases));
}
