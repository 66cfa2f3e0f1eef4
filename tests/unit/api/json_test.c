#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "api/json/tensor_reader.h"
#include "api/json/writer.h"
#include "runtime/base/half.h"
#include "tests/unit/suite.h"

static uint64_t next_random(void)
{
    static uint64_t state = 0x9e3779b97f4a7c15;

    state ^= state << 13;
    state ^= state >> 7;
    state ^= state << 17;
    return state;
}

/* Reads `text` from memory that has no more than the promised padding. */
static tern_status read_text(const char *text, tern_dtype dtype, tern_tensor_reader *reader,
                             tern_buffer *data, tern_error *err)
{
    const size_t length = strlen(text);
    char *padded = calloc(1, length + TERN_JSON_PADDING);
    tern_json json;

    memcpy(padded, text, length + 1);
    data->length = 0;
    tern_tensor_reader_init(reader, dtype, data);

    tern_status status = tern_json_open(&json, padded, length, err);
    if (status == TERN_OK)
        status = tern_tensor_reader_read(reader, &json, err);
    if (status == TERN_OK && json.at != json.end)
        status = tern_json_expected(&json, "the end", err);
    free(padded);
    return status;
}

static char *write_list(tern_dtype dtype, const void *values, int64_t count)
{
    tern_buffer text = {0};

    tern_json_put_tensor(&text, dtype, 1, &count, values);
    tern_buffer_append(&text, "", 1);
    return text.data;
}

static void assert_round_trip(tern_dtype dtype, const void *values, int64_t count)
{
    char *text = write_list(dtype, values, count);
    const size_t size = tern_dtype_size(dtype);
    tern_tensor_reader reader;
    tern_buffer data = {0};
    tern_error err;

    assert_ok(read_text(text, dtype, &reader, &data, &err), err);
    ck_assert_uint_eq(data.length, (size_t)count * size);
    ck_assert_msg(memcmp(data.data, values, data.length) == 0, "differs: %.200s", text);
    tern_buffer_clear(&data);
    free(text);
}

/* A stride of 1 in TERN_FLOAT_STRIDE tries all four thousand million. */
START_TEST(floats_read_back_to_the_same_bits)
{
    enum {
        BLOCK = 1 << 16
    };
    static float values[BLOCK];
    const char *setting = getenv("TERN_FLOAT_STRIDE");
    const uint64_t stride = setting ? strtoull(setting, NULL, 10) : 1021;
    int count = 0;

    for (uint64_t bits = 0; bits <= UINT32_MAX; bits += stride) {
        values[count] = tern_float_from_bits((uint32_t)bits);
        count += !isnan(values[count]);
        if (count == BLOCK || bits + stride > UINT32_MAX) {
            assert_round_trip(TERN_FLOAT32, values, count);
            count = 0;
        }
    }
    for (uint32_t exponent = 0; exponent < 255; exponent++) {
        for (uint32_t step = 0; step < 5; step++)
            values[count++] = tern_float_from_bits((exponent << 23) + step - (exponent ? 2 : 0));
    }
    assert_round_trip(TERN_FLOAT32, values, count);
}
END_TEST

/* Most clients read a double and then narrow it. */
START_TEST(floats_are_short_and_right_for_other_readers)
{
    int wrong = 0;
    int long_winded = 0;

    for (int i = 0; i < 100000; i++) {
        const float value = tern_float_from_bits((uint32_t)(next_random() % 0x7f800000));
        char *text = write_list(TERN_FLOAT32, &value, 1);
        char seven[32];

        wrong += strtof(text + 1, NULL) != value || (float)strtod(text + 1, NULL) != value;
        snprintf(seven, sizeof seven, "%.6e", value);
        long_winded += strchr(text, 'e') && strtof(seven, NULL) == value &&
                       (value < 1e6f || value > 1e20f) && strlen(text) > strlen(seven) + 2;
        free(text);
    }
    ck_assert_int_eq(wrong, 0);
    ck_assert_int_eq(long_winded, 0);
}
END_TEST

START_TEST(floats_look_as_people_write_them)
{
    const float values[] = {0,      -0.0f, 3,      0.1f,    1.0f / 3, 555557.5f, 9e6f,     1e10f,
                            0.001f, 3e-5f, 1e-45f, 3.4e38f, NAN,      INFINITY,  -INFINITY};
    char *text = write_list(TERN_FLOAT32, values, TERN_COUNT_OF(values));

    ck_assert_str_eq(text, "[0.0,-0.0,3.0,0.1,0.33333334,555557.5,9000000.0,1e+10,0.001,3e-05,"
                           "1e-45,3.4e+38,NaN,Infinity,-Infinity]");
    free(text);
}
END_TEST

static int count_misreadings(const char *number)
{
    const float single = strtof(number, NULL);
    const double twice = strtod(number, NULL);
    tern_tensor_reader reader;
    tern_buffer data = {0};
    char list[512];
    int wrong = 0;

    snprintf(list, sizeof list, "[%s, %s,%s]", number, number, number);
    if (read_text(list, TERN_FLOAT32, &reader, &data, NULL) == TERN_OK) {
        for (int i = 0; i < 3; i++)
            wrong += tern_float_bits(((float *)data.data)[i]) != tern_float_bits(single);
    } else {
        wrong += !isinf(single);
    }
    wrong += read_text(list, TERN_FLOAT64, &reader, &data, NULL) != TERN_OK ||
             *(double *)data.data != twice;
    tern_buffer_clear(&data);
    return wrong;
}

START_TEST(reading_rounds_correctly_at_ties)
{
    int wrong = 0;

    for (int i = 0; i < 30000; i++) {
        const uint32_t bits = (uint32_t)(next_random() % 0x7f7fffff);
        const double tie =
            ((double)tern_float_from_bits(bits) + tern_float_from_bits(bits + 1)) / 2;
        const double small = ((double)(next_random() % (1 << 24)) + (1 << 24) + 0.5) / (1 << 24);
        char text[160];

        snprintf(text, sizeof text, "%.*e", (int)(next_random() % 40), i % 2 ? tie : -tie);
        wrong += count_misreadings(text);
        snprintf(text, sizeof text, "%.*f", (int)(next_random() % 26), small / (1 << i % 9));
        wrong += count_misreadings(text);
        snprintf(text, sizeof text, "%.*f", (int)(next_random() % 40),
                 ldexp(i % 2 ? small : -small, (int)(next_random() % 128) - 64));
        wrong += count_misreadings(text);
    }
    ck_assert_int_eq(wrong, 0);
    ck_assert_int_eq(count_misreadings("16777217.000000000000000000000000001"), 0);
    ck_assert_int_eq(count_misreadings("0.0000000000000000000000000000000000000000000007007"), 0);
    ck_assert_int_eq(count_misreadings("1e-99999999999999999999999"), 0);
    ck_assert_int_eq(count_misreadings("3.4028235677973366e38"), 0);
    ck_assert_int_eq(count_misreadings("-0"), 0);
}
END_TEST

START_TEST(every_other_type_reads_back)
{
    static uint16_t halves[0x7c01];
    uint64_t words[512] = {0, UINT64_MAX, INT64_MAX, (uint64_t)INT64_MIN};

    for (size_t i = 0; i < TERN_COUNT_OF(halves); i++)
        halves[i] = (uint16_t)(i | (i & 1) << 15);
    assert_round_trip(TERN_FLOAT16, halves, TERN_COUNT_OF(halves));
    assert_round_trip(TERN_BFLOAT16, halves, TERN_COUNT_OF(halves));
    for (size_t i = 4; i < TERN_COUNT_OF(words); i++)
        words[i] = next_random() & ~((uint64_t)1 << 52);
    for (tern_dtype dtype = TERN_INT8; dtype <= TERN_UINT64; dtype++)
        assert_round_trip(dtype, words, (int64_t)(sizeof words / tern_dtype_size(dtype)));
    assert_round_trip(TERN_FLOAT64, words + 3, TERN_COUNT_OF(words) - 3);
    assert_round_trip(TERN_BOOL, (bool[]){true, false}, 2);
}
END_TEST

static const struct {
    tern_dtype dtype;
    const char *text;
    const char *type;
    const char *elements;
} accepted[] = {
    {TERN_FLOAT32, "\xef\xbb\xbf [ [1 ,2],\r\n\t[3,4e0] ]", "float32[2,2]", "[1.0,2.0,3.0,4.0]"},
    {TERN_FLOAT32, "2.5", "float32[]", "[2.5]"},
    {TERN_FLOAT32, "[[],[]]", "float32[2,0]", "[]"},
    {TERN_FLOAT32, "[NaN,-Infinity]", "float32[2]", "[NaN,-Infinity]"},
    {TERN_FLOAT16, "[1.00048828125001]", "float16[1]", "[1.0009766]"},
    {TERN_UINT8, "[1.0,2e2,2550e-1,-0]", "uint8[4]", "[1,200,255,0]"},
    {TERN_INT32, "[7.000000000000000000000000000,0e99999]", "int32[2]", "[7,0]"},
    {TERN_UINT64, "[1.8446744073709551615e19]", "uint64[1]", "[18446744073709551615]"},
    {TERN_BOOL, "[true,0,1,false]", "bool[4]", "[true,false,true,false]"},
};

START_TEST(plain_meanings_are_accepted)
{
    tern_tensor_reader reader;
    tern_buffer data = {0};
    tern_error err;

    assert_ok(read_text(accepted[_i].text, accepted[_i].dtype, &reader, &data, &err), err);

    const tern_type_text type = tern_type_format(&reader.type);
    char *elements = write_list(accepted[_i].dtype, data.data, tern_type_count(&reader.type));
    ck_assert_str_eq(type.text, accepted[_i].type);
    ck_assert_str_eq(elements, accepted[_i].elements);
    free(elements);
    tern_buffer_clear(&data);
}
END_TEST

static const struct {
    tern_dtype dtype;
    const char *text;
    const char *message;
} refused[] = {
    {TERN_UINT8, "[[1,2],[3,300]]", "element [1][1]: 300 is not a whole number in uint8's range"},
    {TERN_UINT8, "[-1]", "element [0]: -1 is not"},
    {TERN_INT8, "[-129]", "-128 to 127"},
    {TERN_INT32, "[1.5]", "1.5 is not a whole number"},
    {TERN_INT64, "[9223372036854775808]", "int64's range"},
    {TERN_INT64, "[1.00000000000000000000001]", "not a whole number"},
    {TERN_UINT64, "[18446744073709551616]", "uint64's range"},
    {TERN_UINT64, "[10000000000000000000.5]", "not a whole number"},
    {TERN_INT32, "[NaN]", "expected a whole number"},
    {TERN_BOOL, "[2]", "0 to 1"},
    {TERN_FLOAT32, "[0,1e39]", "element [1]: 1e39 is too large for float32"},
    {TERN_FLOAT16, "[65520]", "too large for float16"},
    {TERN_FLOAT32, "[[1,2],[3]]", "element [1]: the list has 1 items, but those before it have 2"},
    {TERN_FLOAT32, "[[],[1]]", "those before it have 0"},
    {TERN_FLOAT32, "[[1],2]", "expected a list"},
    {TERN_FLOAT32, "[1,[2]]", "expected a number"},
    {TERN_FLOAT32, "[1,\n \"2\"]", "at line 2, column 2, but found '\"2\"'"},
    {TERN_FLOAT32, "[null]", "found 'null'"},
    {TERN_FLOAT32, "[1,]", "expected a number"},
    {TERN_FLOAT32, "[01]", "expected a number"},
    {TERN_FLOAT32, "[1.]", "expected a number"},
    {TERN_FLOAT32, "[1e]", "expected a number"},
    {TERN_FLOAT32, "[0x10]", "expected ',' or ']'"},
    {TERN_FLOAT32, "[1 2]", "expected ',' or ']'"},
    {TERN_FLOAT32, "[1.5", "found the end of the text"},
    {TERN_FLOAT32, "[[[[[[[[[1]]]]]]]]]", "deeper than 8"},
    {TERN_FLOAT32, "\xff\xfe[", "UTF-16"},
    {TERN_FLOAT32, " ", "empty"},
};

START_TEST(errors_name_the_element)
{
    tern_tensor_reader reader;
    tern_buffer data = {0};
    tern_error err;

    ck_assert_int_eq(read_text(refused[_i].text, refused[_i].dtype, &reader, &data, &err),
                     TERN_INVALID);
    ck_assert_msg(strstr(err.text, refused[_i].message), "%s", err.text);
    tern_buffer_clear(&data);
}
END_TEST

static tern_json open_literal(const char *text)
{
    return (tern_json){.start = text, .at = text, .end = text + strlen(text)};
}

#define JSON(text) open_literal(text "\0\0\0\0\0\0\0\0")

START_TEST(strings_stay_text)
{
    tern_json json = JSON("\"a\\\"\\n\\u00e9\\ud83d\\ude00\xc3\xa9\"");
    tern_json bad[] = {JSON("\"\\ud83d\""), JSON("\"\xc0\xaf\""), JSON("\"a\\u0000\""),
                       JSON("\"\\x\""),     JSON("\"open\\"),     JSON("\"longer than the room\"")};
    tern_buffer out = {0};
    tern_error err;
    char text[16];

    assert_ok(tern_json_string(&json, text, sizeof text, &err), err);
    ck_assert_str_eq(text, "a\"\n\xc3\xa9\xf0\x9f\x98\x80\xc3\xa9");
    for (size_t i = 0; i < TERN_COUNT_OF(bad); i++)
        ck_assert_int_eq(tern_json_string(&bad[i], text, sizeof text, NULL), TERN_INVALID);

    tern_json_put_string(&out, "\"\\\n\xc3\xa9\xff\xc3");
    tern_buffer_append(&out, "", 1);
    ck_assert_str_eq(out.data, "\"\\\"\\\\\\u000a\xc3\xa9\\ufffd\\ufffd\"");
    tern_buffer_clear(&out);
}
END_TEST

START_TEST(looking_ahead_finds_only_the_own_keys)
{
    const tern_json json =
        JSON("{\"a\":[{\"k\":1},\"k\",[2]],\"b\":\"\\\"k\\\":}\",\"c\":\"k\", \"k\" : 7}");
    tern_json value;
    int64_t number;

    ck_assert(tern_json_find(&json, "k", SIZE_MAX, &value));
    ck_assert(tern_json_take_integer(&value, &number));
    ck_assert_int_eq(number, 7);
    ck_assert(!tern_json_find(&json, "k", 5, &value));
    ck_assert(!tern_json_find(&json, "d", SIZE_MAX, &value));
}
END_TEST

void test_suite(TCase *tests)
{
    tcase_add_test(tests, floats_read_back_to_the_same_bits);
    tcase_add_test(tests, floats_are_short_and_right_for_other_readers);
    tcase_add_test(tests, floats_look_as_people_write_them);
    tcase_add_test(tests, reading_rounds_correctly_at_ties);
    tcase_add_test(tests, every_other_type_reads_back);
    tcase_add_loop_test(tests, plain_meanings_are_accepted, 0, TERN_COUNT_OF(accepted));
    tcase_add_loop_test(tests, errors_name_the_element, 0, TERN_COUNT_OF(refused));
    tcase_add_test(tests, strings_stay_text);
    tcase_add_test(tests, looking_ahead_finds_only_the_own_keys);
}
