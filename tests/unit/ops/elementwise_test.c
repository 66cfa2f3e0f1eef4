#include "tests/unit/ops/fixture.h"

static tern_value *binary(tern_binary_kind kind, const char *x, const char *y)
{
    return tern_emit_binary(b, kind, tensor(x), tensor(y));
}

START_TEST(functions_keep_their_limits)
{
    tern_value *x = tensor("float32[4] -1000 0 1 nan");

    assert_tensor(tern_emit_unary(b, TERN_UNARY_SIGMOID, x), "float32[4] 0 0.5 0.7310586 nan");
    assert_tensor(tern_emit_unary(b, TERN_UNARY_GELU, x), "float32[4] 0 0 0.8413447 nan");
    assert_tensor(tern_emit_unary(b, TERN_UNARY_GELU_TANH, x), "float32[4] 0 0 0.841192 nan");
    assert_tensor(tern_emit_unary(b, TERN_UNARY_SOFTPLUS, tensor("float64[1] 1000")),
                  "float64[1] 1000");
    assert_tensor(tern_emit_unary(b, TERN_UNARY_ROUND, tensor("float16[3] 0.5 1.5 -2.5")),
                  "float16[3] 0 2 -2");
    assert_tensor(tern_emit_unary(b, TERN_UNARY_ABS, tensor("int8[2] -128 -3")), "int8[2] -128 3");
    assert_tensor(tern_emit_activation(b, (tern_unary){TERN_UNARY_CLAMP, 0, INFINITY},
                                       tensor("int64[2] -5 9007199254740993")),
                  "int64[2] 0 9007199254740993");
    assert_refused(tern_emit_unary(b, TERN_UNARY_EXP, tensor("int32[1]")), "int32[1]");
}
END_TEST

START_TEST(binary_broadcasts)
{
    assert_tensor(binary(TERN_BINARY_SUB, "float32[2,1] 10 20", "float32[3]"),
                  "float32[2,3] 9 8 7 19 18 17");
    assert_tensor(binary(TERN_BINARY_DIV, "float32[] 1", "float32[2]"), "float32[2] 1 0.5");
    assert_tensor(binary(TERN_BINARY_MUL, "float32[] 2", "float32[1,2]"), "float32[1,2] 2 4");
    assert_tensor(binary(TERN_BINARY_ADD, "float32[0,2]", "float32[1,2]"), "float32[0,2]");
    assert_tensor(
        tern_emit_select(b, tensor("bool[2,1] 1 0"), tensor("int16[2]"), tensor("int16[] 9")),
        "int16[2,2] 1 2 9 9");
    assert_refused(binary(TERN_BINARY_ADD, "float32[2]", "float32[3]"), "broadcast");
    assert_refused(binary(TERN_BINARY_ADD, "float32[2]", "int32[2]"), "element type");
}
END_TEST

START_TEST(integers_are_exact_and_wrap)
{
    const char *x = "int64[3] -7 7 -9223372036854775808";
    const char *y = "int64[3] 2 -2 -1";

    assert_tensor(binary(TERN_BINARY_DIV, x, y), "int64[3] -3 -3 -9223372036854775808");
    assert_tensor(binary(TERN_BINARY_FLOOR_DIV, x, y), "int64[3] -4 -4 -9223372036854775808");
    assert_tensor(binary(TERN_BINARY_MOD, x, y), "int64[3] -1 1 0");
    assert_tensor(binary(TERN_BINARY_FLOOR_MOD, x, y), "int64[3] 1 -1 0");
    assert_tensor(binary(TERN_BINARY_POW, "int32[3] 3 2 -1", "int32[3] 4 -1 -3"),
                  "int32[3] 81 0 -1");
    assert_tensor(binary(TERN_BINARY_SHIFT_RIGHT, "int8[] -8", "int8[2] 1 99"), "int8[2] -4 -1");
    assert_tensor(binary(TERN_BINARY_SHIFT_LEFT, "uint8[] 129", "uint8[2] 1 99"), "uint8[2] 2 0");
    assert_tensor(binary(TERN_BINARY_LESS, "uint64[2] 18446744073709551615 0", "uint64[] 1"),
                  "bool[2] 0 1");
    assert_refused(binary(TERN_BINARY_MOD, "int32[1]", "int32[1] 0"), "divided by 0");
}
END_TEST

START_TEST(nan_is_unordered_and_spreads)
{
    const char *x = "float32[3] nan -0 -2";

    assert_tensor(binary(TERN_BINARY_GREATER_EQUAL, x, "float32[] 0"), "bool[3] 0 1 0");
    assert_tensor(binary(TERN_BINARY_NOT_EQUAL, x, x), "bool[3] 1 0 0");
    assert_tensor(binary(TERN_BINARY_MAX, "float32[] -1", x), "float32[3] nan 0 -1");
}
END_TEST

START_TEST(cast_saturates_floats_and_wraps_integers)
{
    tern_value *x = tensor("float32[4] -1e30 -1.9 nan 1e30");

    assert_tensor(tern_emit_cast(b, x, TERN_INT8), "int8[4] -128 -1 0 127");
    assert_tensor(tern_emit_cast(b, x, TERN_UINT64), "uint64[4] 0 0 0 18446744073709551615");
    assert_tensor(tern_emit_cast(b, tensor("int32[2] 256 -1"), TERN_UINT8), "uint8[2] 0 255");
    assert_tensor(tern_emit_cast(b, tensor("int32[2] 256 0"), TERN_BOOL), "bool[2] 1 0");
    assert_tensor(
        tern_emit_cast(b, tern_emit_cast(b, tensor("int8[2]"), TERN_COMPLEX64), TERN_FLOAT32),
        "float32[2] 1 2");
}
END_TEST

START_TEST(the_registry_is_complete)
{
    int count = 0;

    for (const tern_op *op; (op = tern_op_at(count)); count++) {
        ck_assert_msg(op->summary && op->infer && op->reference, "%s is incomplete", op->name);
        for (int i = 0; i < count; i++)
            ck_assert_str_ne(tern_op_at(i)->name, op->name);
    }
    ck_assert_int_gt(count, 0);
}
END_TEST

void test_suite(TCase *tests)
{
    use_builder(tests);
    tcase_add_test(tests, functions_keep_their_limits);
    tcase_add_test(tests, binary_broadcasts);
    tcase_add_test(tests, integers_are_exact_and_wrap);
    tcase_add_test(tests, nan_is_unordered_and_spreads);
    tcase_add_test(tests, cast_saturates_floats_and_wraps_integers);
    tcase_add_test(tests, the_registry_is_complete);
}
