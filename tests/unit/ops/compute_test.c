#include "tests/unit/ops/fixture.h"

static const tern_window unit_window = {.stride = {1, 1, 1}, .dilation = {1, 1, 1}};

/* Along axis 1 of a matrix with one row. */
static tern_resize_attrs resizing(tern_resize_mode mode, int64_t length, double step, double offset)
{
    return (tern_resize_attrs){.dims = {1, length},
                               .step = {1, step},
                               .offset = {0, offset},
                               .divisor = {1, 1},
                               .mode = mode,
                               .cubic_a = -0.75f};
}

START_TEST(reductions_keep_their_axes)
{
    tern_value *x = tensor("int32[2,3]");
    tern_value *empty = tensor("float32[0,1]");
    const tern_cumulate_attrs backwards = {TERN_REDUCE_SUM, 1, 1, 1};

    assert_tensor(tern_emit_reduce(b, TERN_REDUCE_PRODUCT, x, 2), "int32[2,1] 6 120");
    assert_tensor(tern_emit_reduce(b, TERN_REDUCE_MEAN, x, 1), "int32[1,3] 2 3 4");
    assert_tensor(tern_emit_reduce(b, TERN_REDUCE_SUM, tensor("float32[1000]"), 1),
                  "float32[1] 500500");
    assert_tensor(tern_emit_reduce(b, TERN_REDUCE_MAX, tensor("bool[2,2] 0 0 0 1"), 2),
                  "bool[2,1] 0 1");
    assert_tensor(tern_emit_reduce(b, TERN_REDUCE_MAX, empty, 1), "float32[1,1] -inf");
    assert_tensor(tern_emit_reduce(b, TERN_REDUCE_PRODUCT, empty, 1), "float32[1,1] 1");
    assert_tensor(EMIT(tern_op_cumulate, &backwards, x), "int32[2,3] 5 3 0 11 6 0");
    assert_refused(tern_emit_reduce(b, TERN_REDUCE_SUM, x, 4), "axis 2");
}
END_TEST

START_TEST(ties_go_to_the_lower_position)
{
    tern_value *x = tensor("float32[2,5] 1 7 -3 7 2 0 -1 -2 -2 5");
    tern_value *out[2];

    assert_tensor(EMIT(tern_op_arg_reduce, &(tern_arg_reduce_attrs){.axis = 1}, x),
                  "int64[2,1] 1 4");
    assert_tensor(EMIT(tern_op_arg_reduce, (&(tern_arg_reduce_attrs){1, 1, 1}), x),
                  "int64[2,1] 2 3");
    tern_emit_all(b, &tern_op_top_k, &(tern_top_k_attrs){.k = 4, .axis = 1}, 1, &x, out);
    assert_tensor(out[0], "float32[2,4] 7 7 2 1 5 0 -1 -2");
    assert_tensor(out[1], "int64[2,4] 1 3 4 0 4 0 1 2");
    assert_refused(EMIT(tern_op_top_k, &(tern_top_k_attrs){.k = 3}, x), "k = 3");
}
END_TEST

START_TEST(lines_are_normalised)
{
    tern_value *x = tensor("float32[2,2] 1000 -inf 1000 3");

    assert_tensor(tern_emit_softmax(b, x, 0), "float32[2,2] 0.5 0 0.5 1");
    assert_tensor(EMIT(tern_op_softmax, (&(tern_softmax_attrs){1, 1}), x),
                  "float32[2,2] 0 -inf 0 -997");
    x = tensor("float32[2,2] 1 7 7 -1");
    assert_tensor(EMIT(tern_op_layer_norm, &(tern_layer_norm_attrs){0}, x, tensor("float32[2]"),
                       tensor("float32[2] 10 20")),
                  "float32[2,2] 9 22 11 18");
    assert_tensor(EMIT(tern_op_layer_norm, &(tern_layer_norm_attrs){.rms = 1}, x),
                  "float32[2,2] 0.2 1.4 1.4 -0.2");
    assert_tensor(tern_emit_local_response_norm(b, tensor("float32[1,3]"), 0, 1, 1, 1, 1),
                  "float32[1,3] 0.1666667 0.1428571 0.3");
}
END_TEST

START_TEST(matrices_multiply)
{
    const tern_matmul_attrs fused = {
        .transpose_a = 1, .transpose_b = 1, .activation = {TERN_UNARY_CLAMP, 0, 30}};
    tern_value *x = tensor("float32[2,2]");
    tern_value *batched = tern_emit_matmul(b, tensor("float32[2,1,2]"), x);

    assert_tensor(batched, "float32[2,1,2] 7 10 15 22");
    ck_assert_str_eq(followed_axes(batched, 0), "0 1 -");
    assert_tensor(EMIT(tern_op_matmul, &fused, x, x, tensor("float32[2] -10 10"), x),
                  "float32[2,2] 0 27 3 30");
    assert_tensor(tern_emit_matmul(b, tensor("int64[2] 9007199254740993 1"), tensor("int64[2]")),
                  "int64[] 9007199254740995");
    assert_tensor(tern_emit_matmul(b, tensor("float32[1,0]"), tensor("float32[0,2]")),
                  "float32[1,2] 0 0");
    assert_tensor(tern_emit_matmul(b, tensor("float32[1,1]"), tensor("float32[1,150]")),
                  "float32[1,150]");
    assert_refused(tern_emit_matmul(b, x, tensor("float32[3,2]")), "cannot be multiplied");
}
END_TEST

START_TEST(convolutions_slide)
{
    tern_conv_attrs attrs = {.window = unit_window, .groups = 2};
    tern_value *x = tensor("float32[2,1,2,2]");
    tern_value *depthwise = EMIT(tern_op_conv, &attrs, x, tensor("float32[2,1,2,1]"));

    assert_tensor(depthwise, "float32[2,1,1,2] 7 22 19 50");
    ck_assert_str_eq(followed_axes(depthwise, 0), "0 1 - -");
    assert_refused(EMIT(tern_op_conv, &attrs, x, tensor("float32[2,1,1,2]")), "2 groups");
    assert_refused(EMIT(tern_op_conv, &attrs, x, tensor("float32[2,1,3,1]")), "window of 3");

    attrs.groups = 1;
    assert_tensor(
        EMIT(tern_op_conv, &attrs, tensor("int32[1,2,2,2,1]"), tensor("int32[1,2,1,1,1]")),
        "int32[1,1,2,2,1] 11 14 17 20");
    attrs.window.stride[1] = 2;
    attrs.window.dilation[1] = 2;
    tern_window_pad_same(b, &attrs.window, 1, 4, 2, true);
    x = tensor("float32[1,1,2,1] 10 1");
    assert_tensor(EMIT(tern_op_conv, &attrs, tensor("float32[1,1,4,1]"), x),
                  "float32[1,1,2,1] 2 24");

    attrs.window.dilation[1] = 1;
    attrs.window.pad_after[1] = -1;
    assert_tensor(EMIT(tern_op_conv_transpose, &attrs, x, tensor("float32[1,1,3,1]")),
                  "float32[1,1,5,1] 20 31 2 3 0");
}
END_TEST

START_TEST(pools_count_padding_only_if_asked)
{
    tern_pool_attrs attrs = {.size = {1, 3}, .window = unit_window, .overhang = {0, 1}};
    tern_value *x = tensor("float32[1,1,3,1] -3 -6 -9");

    attrs.window.pad_before[1] = 1;
    assert_tensor(EMIT(tern_op_pool, &attrs, x), "float32[1,1,3,1] -3 -3 -6");
    ck_assert_str_eq(followed_axes(EMIT(tern_op_pool, &attrs, x), 0), "0 1 - 3");
    attrs.kind = TERN_POOL_AVERAGE;
    assert_tensor(EMIT(tern_op_pool, &attrs, x), "float32[1,1,3,1] -4.5 -6 -7.5");
    attrs.kind = TERN_POOL_AVERAGE_PADDED;
    assert_tensor(EMIT(tern_op_pool, &attrs, x), "float32[1,1,3,1] -3 -6 -7.5");
    attrs.window.stride[0] = 0;
    assert_refused(EMIT(tern_op_pool, &attrs, x), "stride 0");
}
END_TEST

START_TEST(resizing_samples_and_filters)
{
    tern_value *x = tensor("float32[1,2] 0 32");
    tern_resize_attrs attrs = resizing(TERN_RESIZE_LINEAR, 4, 0.5, -0.25);

    assert_tensor(EMIT(tern_op_resize, &attrs, x), "float32[1,4] 0 8 24 32");
    attrs.extrapolate = 1;
    attrs.extrapolation = -1;
    assert_tensor(EMIT(tern_op_resize, &attrs, x), "float32[1,4] -1 8 24 -1");
    attrs = resizing(TERN_RESIZE_CUBIC, 2, 1, 0.5);
    assert_tensor(EMIT(tern_op_resize, &attrs, x), "float32[1,2] 16 35");
    attrs = resizing(TERN_RESIZE_NEAREST, 3, 0.5, 0);
    attrs.nearest = TERN_NEAREST_HALF_UP;
    assert_tensor(EMIT(tern_op_resize, &attrs, tensor("int8[1,2]")), "int8[1,3] 1 2 2");

    /* The weights are 1, 3, 3 and 1 eighths, the outermost on the repeated edge. */
    attrs = resizing(TERN_RESIZE_LINEAR, 2, 2, 0.5);
    attrs.stretch[1] = 2;
    assert_tensor(EMIT(tern_op_resize, &attrs, tensor("float32[1,4]")), "float32[1,2] 1.625 3.375");
    attrs.divisor[1] = 0;
    assert_refused(EMIT(tern_op_resize, &attrs, x), "out of range");
}
END_TEST

START_TEST(attention_weighs_values)
{
    /* The scores that matter are 0 and log 3. */
    tern_attention_attrs attrs = {.scale = 1.0986123f};
    tern_value *mask = tensor("float32[2,2] 0 0 0 -inf");

    assert_tensor(EMIT(tern_op_attention, &attrs, tensor("float32[1,1,2,1]"),
                       tensor("float32[1,1,2,1] 0 1"), tensor("float32[1,1,2,2] 4 0 8 4"), mask),
                  "float32[1,1,2,2] 7 3 4 0");
    attrs.heads_inside = 1;
    assert_tensor(EMIT(tern_op_attention, &attrs, tensor("float32[1,1,2,1] 1 0"),
                       tensor("float32[1,2,2,1] 0 5 1 5"), tensor("float32[1,2,2,1] 4 0 8 4")),
                  "float32[1,1,2,1] 7 2");
}
END_TEST

START_TEST(cells_carry_their_state)
{
    /* With identities as activations, every step is plain arithmetic. */
    tern_recurrent_attrs attrs = {.cell = TERN_CELL_RNN, .reverse = 1};
    tern_value *h = tensor("float32[1,1] 2");
    tern_value *x = tensor("float32[1,1,3] 0.25 0.5 1");
    tern_value *weights = tensor("float32[3,1] 0 0 3");
    tern_value *bias = tensor("float32[3] 0 0 4");

    assert_tensor(EMIT(tern_op_recurrent, &attrs, tensor("float32[2,2,1]"), h,
                       tensor("float32[2,1] 0 1"), NULL, tensor("int32[2] 2 1")),
                  "float32[2,2,1] 7 4 3 0");
    assert_refused(
        EMIT(tern_op_recurrent, &attrs, tensor("float32[1,1,1]"), h, h, NULL, tensor("int32[1] 2")),
        "sequence length 2");

    attrs.cell = TERN_CELL_GRU;
    assert_tensor(EMIT(tern_op_recurrent, &attrs, x, weights, h, NULL, NULL, bias),
                  "float32[1,1,1] 6.5");
    attrs.reset_after_product = 1;
    assert_tensor(EMIT(tern_op_recurrent, &attrs, x, weights, h, NULL, NULL, bias),
                  "float32[1,1,1] 5");

    /* The gates are 3, 4, 5 and 6, so c = 4 * 2 + 3 * 5; the peephole adds c to the last. */
    attrs.cell = TERN_CELL_LSTM;
    x = tensor("float32[1,1,4]");
    weights = tensor("float32[4,1] 1 1 1 1");
    assert_tensor(EMIT(tern_op_recurrent, &attrs, x, weights, h, h), "float32[1,1,1] 138");
    assert_tensor(EMIT(tern_op_recurrent, &attrs, x, weights, h, h, NULL, NULL,
                       tensor("float32[3,1] 0 0 1"), NULL, h, tensor("float32[1]")),
                  "float32[1,1,1] 1335");
    assert_refused(EMIT(tern_op_recurrent, &attrs, x, weights, h), "cell state is missing");
}
END_TEST

START_TEST(transforms_of_any_length_invert)
{
    tern_value *spectrum =
        EMIT(tern_op_dft, &(tern_dft_attrs){.bins = 12}, tensor("float64[2,12,2]"));

    assert_tensor(EMIT(tern_op_dft, (&(tern_dft_attrs){12, 1}), spectrum), "float64[2,12,2]");
    assert_tensor(EMIT(tern_op_dft, &(tern_dft_attrs){.bins = 3}, tensor("float32[4,1]")),
                  "float32[3,2] 10 0 -2 2 -2 0");
    assert_tensor(EMIT(tern_op_dft, &(tern_dft_attrs){.bins = 2}, tensor("float32[6,1]")),
                  "float32[2,2] 21 0 -3 5.196152");
}
END_TEST

void test_suite(TCase *tests)
{
    use_builder(tests);
    tcase_add_test(tests, reductions_keep_their_axes);
    tcase_add_test(tests, ties_go_to_the_lower_position);
    tcase_add_test(tests, lines_are_normalised);
    tcase_add_test(tests, matrices_multiply);
    tcase_add_test(tests, convolutions_slide);
    tcase_add_test(tests, pools_count_padding_only_if_asked);
    tcase_add_test(tests, resizing_samples_and_filters);
    tcase_add_test(tests, attention_weighs_values);
    tcase_add_test(tests, cells_carry_their_state);
    tcase_add_test(tests, transforms_of_any_length_invert);
}
