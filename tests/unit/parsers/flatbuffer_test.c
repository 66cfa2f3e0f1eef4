#include "parsers/common/flatbuffer.h"

#include <string.h>

#include "parsers/common/flexbuffer.h"
#include "tests/unit/suite.h"

/* A table with the int16 -2 in slot 0, nothing in slot 1 and the int32s {7, -1} in slot 2. */
static const uint8_t table[] = {
    20, 0, 0,  0, 'T', 'E', 'S', 'T',                     /* Root, identifier. */
    10, 0, 12, 0, 4,   0,   0,   0,   8,   0,   0,   0,   /* Vtable. */
    12, 0, 0,  0, 254, 255, 0,   0,   4,   0,   0,   0,   /* Table. */
    2,  0, 0,  0, 7,   0,   0,   0,   255, 255, 255, 255, /* Vector. */
};

/* {"a": -3, "b": [4, 5]} */
static const uint8_t map[] = {
    'a', 0,  'b', 0,             /* Keys. */
    2,   4,  5,                  /* Vector. */
    2,   8,  7,                  /* Offsets to the keys. */
    2,   1,  2,   253, 9, 4, 44, /* Map. */
    4,   36, 1,                  /* Root. */
};

START_TEST(fields_and_defaults)
{
    tern_flatbuffer buffer = {.data = table, .bytes = sizeof table};
    const tern_fb_table root = tern_fb_root(&buffer);
    const tern_fb_vector vector = tern_fb_array(root, 2, 4);

    ck_assert(tern_fb_has_identifier(table, sizeof table, "TEST"));
    ck_assert_int_eq(tern_fb_int(root, 0, 2, 9), -2);
    ck_assert_int_eq(tern_fb_int(root, 1, 2, 9), 9);
    ck_assert(!tern_fb_child(root, 3).present);
    ck_assert_int_eq(tern_fb_int_at(vector, 1), -1);
    ck_assert(!buffer.damaged);
    ck_assert_int_eq(tern_fb_int_at(vector, 2), 0);
    ck_assert(buffer.damaged);
}
END_TEST

START_TEST(every_truncation_is_noticed)
{
    for (size_t bytes = 0; bytes < sizeof table; bytes++) {
        tern_flatbuffer buffer = {.data = table, .bytes = bytes};

        ck_assert_uint_eq(tern_fb_array(tern_fb_root(&buffer), 2, 4).count, 0);
        ck_assert(buffer.damaged);
    }
}
END_TEST

START_TEST(map_entries_and_defaults)
{
    tern_flex_map options;
    int64_t numbers[2];

    ck_assert(tern_flex_open_map(map, sizeof map, &options));
    ck_assert_double_eq(tern_flex_number(&options, "a", 9), -3);
    ck_assert_double_eq(tern_flex_number(&options, "b", 9), 9);
    ck_assert_double_eq(tern_flex_number(&options, "c", 9), 9);
    ck_assert_uint_eq(tern_flex_ints(&options, "b", numbers, 1), 0);
    ck_assert_uint_eq(tern_flex_ints(&options, "b", numbers, 2), 2);
    ck_assert_int_eq(numbers[1], 5);
}
END_TEST

/* Under AddressSanitizer this also shows that no read leaves the buffer. */
START_TEST(damaged_map_stays_in_bounds)
{
    uint8_t copy[sizeof map];
    tern_flex_map options;
    int64_t numbers[2];

    for (size_t change = 0; change < 256 * sizeof map; change++) {
        memcpy(copy, map, sizeof map);
        copy[change / 256] = (uint8_t)change;
        if (!tern_flex_open_map(copy, sizeof copy, &options))
            continue;
        tern_flex_number(&options, "a", 0);
        tern_flex_string_is(&options, "b", "text");
        ck_assert_uint_le(tern_flex_ints(&options, "b", numbers, 2), 2);
    }
}
END_TEST

void test_suite(TCase *tests)
{
    tcase_add_test(tests, fields_and_defaults);
    tcase_add_test(tests, every_truncation_is_noticed);
    tcase_add_test(tests, map_entries_and_defaults);
    tcase_add_test(tests, damaged_map_stays_in_bounds);
}
