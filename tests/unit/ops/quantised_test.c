#include "runtime/ops/requant.h"
#include "tests/unit/ops/fixture.h"

START_TEST(multipliers_round_twice)
{
    const tern_multiplier half = tern_multiplier_make(0.5);
    const tern_multiplier quarter = tern_multiplier_make(0.25);

    ck_assert_int_eq(quarter.mantissa, 1 << 30);
    ck_assert_int_eq(quarter.shift, -1);
    ck_assert_int_eq(tern_multiplier_apply(half, -3), -1);
    ck_assert_int_eq(tern_multiplier_apply(quarter, -6), -2);
    ck_assert_int_eq(tern_multiplier_apply(quarter, 5), 2);
    ck_assert_int_eq(tern_multiplier_apply_wide(quarter, 5), 1);
    ck_assert_int_eq(tern_multiplier_apply(tern_multiplier_make(1e-30), INT32_MAX), 0);
    ck_assert_int_eq(tern_multiplier_apply_wide(tern_multiplier_make(1e30), INT64_MIN), INT32_MIN);
}
END_TEST

START_TEST(each_format_breaks_ties_its_own_way)
{
    tern_value *x = tensor("float32[5] 1 -1 5 1e9 nan");
    tern_requant result = {TERN_INT8, 2, 10, TERN_ROUND_FIXED_POINT};

    assert_tensor(tern_emit_quantize(b, x, result), "int8[5] 11 9 13 127 10");
    assert_tensor(tern_emit_quantize(b, quantised("uint8[2] 105 255", 1, 100), result),
                  "int8[2] 13 88");
    result.rounding = TERN_ROUND_FLOAT;
    assert_tensor(tern_emit_quantize(b, x, result), "int8[5] 10 10 12 127 10");
    result.zero_point = 128;
    assert_refused(tern_emit_quantize(b, x, result), "zero point 128");
}
END_TEST

START_TEST(channels_survive_movement)
{
    static const float scales[] = {1, 10};
    static const int32_t zero_points[] = {0, 1};
    tern_value *x = per_channel("int8[2,2]", 0, scales, zero_points);

    assert_tensor(tern_emit_dequantize(b, x), "float32[2,2] 1 2 20 30");
    assert_tensor(tern_emit_dequantize(b, tern_emit_move_axis(b, x, 0, 1)),
                  "float32[2,2] 1 20 2 30");
    assert_tensor(tern_emit_dequantize(b, tern_emit_unsqueeze(b, x, 1)),
                  "float32[1,2,2] 1 2 20 30");
    assert_tensor(tern_emit_dequantize(b, tern_emit_narrow(b, x, 0, 1, 1)), "float32[1,2] 20 30");
    assert_tensor(tern_emit_dequantize(b, tern_emit_concat(b, 2, (tern_value *[]){x, x}, 1)),
                  "float32[2,4] 1 2 1 2 20 30 20 30");
    assert_refused(tern_emit_reshape(b, x, 1, (int64_t[]){4}), "scale per index");
    assert_refused(tern_emit_concat(b, 2, (tern_value *[]){x, x}, 0), "scale per index");
    assert_refused(
        tern_emit_concat(
            b, 2, (tern_value *[]){quantised("int8[1]", 1, 0), quantised("int8[1]", 2, 0)}, 0),
        "same quantisation");
}
END_TEST

START_TEST(arithmetic_rescales_and_clamps)
{
    tern_value *x = quantised("uint8[3] 12 18 0", 0.5f, 10); /* 1 4 -5 */
    tern_value *y = quantised("uint8[1] 8", 0.25f, 0);       /* 2 */
    tern_binary_attrs attrs = {.result = {TERN_UINT8, 0.5f, 100, TERN_ROUND_FIXED_POINT}};
    const tern_reduce_attrs mean = {TERN_REDUCE_MEAN, 1, attrs.result};

    assert_tensor(EMIT(tern_op_binary, &attrs, x, y), "uint8[3] 106 112 94");
    attrs.kind = TERN_BINARY_SUB;
    assert_tensor(EMIT(tern_op_binary, &attrs, x, y), "uint8[3] 98 104 86");
    attrs.kind = TERN_BINARY_MUL;
    attrs.activation = (tern_unary){TERN_UNARY_CLAMP, 0, 6};
    assert_tensor(EMIT(tern_op_binary, &attrs, x, y), "uint8[3] 104 112 100");
    assert_tensor(EMIT(tern_op_reduce, &mean, quantised("uint8[3] 12 14 22", 1, 10)),
                  "uint8[1] 112");
}
END_TEST

START_TEST(a_convolution_rounds_twice_and_a_dense_layer_once)
{
    static const float scales[] = {0.25f, 1};
    static const int32_t zero_points[] = {0, 2};
    const tern_requant result = {TERN_INT8, 1, 0, TERN_ROUND_FIXED_POINT};
    const tern_conv_attrs conv = {
        .window = {.stride = {1, 1}, .dilation = {1, 1}}, .groups = 1, .result = result};
    const tern_matmul_attrs dense = {.transpose_b = 1, .result = result};
    tern_value *x = quantised("uint8[1,1,1,2] 129 130", 1, 128);
    tern_value *bias = tensor("int32[2] 0 -1");

    /* The sums are 5 * 0.25 and (1 + 4 - 1) * 1. */
    assert_tensor(
        EMIT(tern_op_conv, &conv, x, per_channel("int8[2,1,1,2]", 0, scales, zero_points), bias),
        "int8[1,1,1,2] 2 4");
    assert_tensor(
        EMIT(tern_op_matmul, &dense, x, per_channel("int8[2,2]", 0, scales, zero_points), bias),
        "int8[1,1,1,2] 1 4");
    assert_refused(
        EMIT(tern_op_matmul, &dense, x, per_channel("int8[2,2]", 1, scales, zero_points)),
        "output channels");
}
END_TEST

START_TEST(averages_round_by_format)
{
    tern_pool_attrs attrs = {.kind = TERN_POOL_AVERAGE,
                             .size = {1, 2},
                             .window = {.stride = {1, 2}, .dilation = {1, 1}}};
    tern_value *x = quantised("int8[1,1,4,1] 2 3 -2 -3", 1, 0);

    assert_tensor(EMIT(tern_op_pool, &attrs, x), "int8[1,1,2,1] 3 -3");
    attrs.rounding = TERN_ROUND_FLOAT;
    assert_tensor(EMIT(tern_op_pool, &attrs, x), "int8[1,1,2,1] 2 -2");
}
END_TEST

START_TEST(dynamic_quantisation_feeds_an_integer_product)
{
    tern_value *x = tensor("float32[1,2] -10 500");
    tern_value *out[3];

    tern_emit_all(b, &tern_op_dynamic_quantize, NULL, 1, &x, out);
    assert_tensor(out[0], "uint8[1,2] 0 255");
    assert_tensor(out[1], "float32[] 2");
    assert_tensor(out[2], "uint8[] 5");
    assert_tensor(EMIT(tern_op_matmul_integer, NULL, out[0], tensor("int8[2,2]"), out[2],
                       tensor("int8[2] 0 1")),
                  "int32[1,2] 745 745");
}
END_TEST

void test_suite(TCase *tests)
{
    use_builder(tests);
    tcase_add_test(tests, multipliers_round_twice);
    tcase_add_test(tests, each_format_breaks_ties_its_own_way);
    tcase_add_test(tests, channels_survive_movement);
    tcase_add_test(tests, arithmetic_rescales_and_clamps);
    tcase_add_test(tests, a_convolution_rounds_twice_and_a_dense_layer_once);
    tcase_add_test(tests, averages_round_by_format);
    tcase_add_test(tests, dynamic_quantisation_feeds_an_integer_product);
}
