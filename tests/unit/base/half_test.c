#include <math.h>

#include "runtime/base/half.h"
#include "tests/unit/suite.h"

START_TEST(every_half_survives_widening)
{
    int changed = 0;

    for (uint32_t bits = 0; bits <= UINT16_MAX; bits++) {
        const float half = tern_f16_to_f32((uint16_t)bits);
        const float brain = tern_bf16_to_f32((uint16_t)bits);

        changed += !isnan(half) && tern_f32_to_f16(half) != bits;
        changed += !isnan(brain) && tern_f32_to_bf16(brain) != bits;
    }
    ck_assert_int_eq(changed, 0);
}
END_TEST

START_TEST(narrowing_rounds_ties_to_even)
{
    ck_assert_uint_eq(tern_f32_to_f16(1.0f + 0x1p-11f), 0x3c00);
    ck_assert_uint_eq(tern_f32_to_f16(1.0f + 0x3p-11f), 0x3c02);
    ck_assert_uint_eq(tern_f32_to_f16(0x1p-25f), 0);
    ck_assert_uint_eq(tern_f32_to_f16(0x3p-25f), 2);
    ck_assert_uint_eq(tern_f32_to_f16(65519.0f), 0x7bff);
    ck_assert_uint_eq(tern_f32_to_f16(65520.0f), 0x7c00);
    ck_assert_uint_eq(tern_f32_to_bf16(1.0f + 0x1p-8f), 0x3f80);
    ck_assert(isnan(tern_f16_to_f32(tern_f32_to_f16(NAN))));
}
END_TEST

void test_suite(TCase *tests)
{
    tcase_add_test(tests, every_half_survives_widening);
    tcase_add_test(tests, narrowing_rounds_ties_to_even);
}
