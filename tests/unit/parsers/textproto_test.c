#include <math.h>
#include <string.h>

#include "parsers/common/textproto.h"
#include "tests/unit/suite.h"

static tern_region region;
static tern_error err;

static void clean_up(void)
{
    tern_region_deinit(&region);
}

static const tern_text_field *parse(const char *text)
{
    tern_text_field *root;

    assert_ok(tern_text_parse(&region, text, strlen(text), &root, &err), err);
    return root;
}

START_TEST(lists_become_repeated_fields)
{
    const tern_text_field *root =
        parse("\xef\xbb\xbf# note\r\ninput [{ dims: [1, -0x10] }, < on: True >\r\n#\r];x: -inf");
    const tern_text_field *input = tern_text_find(root, "input");
    int64_t whole;
    double real;
    bool on;

    ck_assert_int_eq(input->line, 2);
    assert_ok(tern_text_int(input->fields->next, &whole, &err), err);
    ck_assert_int_eq(whole, -16);
    assert_ok(tern_text_bool(tern_text_find(input->next, "on"), &on, &err), err);
    ck_assert(on);
    assert_ok(tern_text_float(tern_text_find(root, "x"), &real, &err), err);
    ck_assert(real == -INFINITY);
    ck_assert_int_eq(tern_text_int(tern_text_find(root, "x"), &whole, &err), TERN_INVALID);
    ck_assert_str_eq(err.text, "line 4: 'x' must be a whole number, not -inf");
}
END_TEST

START_TEST(strings_are_unescaped_and_joined)
{
    const tern_text_field *field = parse("s: 'a\\000\\x41' \n \"#\\n\\u00e9\"")->fields;

    ck_assert_uint_eq(field->length, 7);
    ck_assert_mem_eq(field->text, "a\0A#\n\xc3\xa9", 8);
}
END_TEST

START_TEST(mistakes_name_their_line)
{
    static const char *const cases[][2] = {
        {"a {\n b: 1", "line 2: 'a' of line 1 has no closing '}'"},
        {"a: 1\n}", "line 2: expected a field name, found '}'"},
        {"a = 1", "line 1: expected ':' or '{' after a field name, found '='"},
        {"a: [1 2]", "line 1: expected ',' or ']', found '2'"},
        {"a: \"x\nb: 1", "line 1: a string has no closing \""},
        {"a:", "line 1: expected a value, but the text ends"},
    };
    tern_text_field *root;

    for (size_t i = 0; i < TERN_COUNT_OF(cases); i++) {
        ck_assert_int_eq(tern_text_parse(&region, cases[i][0], strlen(cases[i][0]), &root, &err),
                         TERN_INVALID);
        ck_assert_str_eq(err.text, cases[i][1]);
    }
}
END_TEST

START_TEST(nesting_is_bounded)
{
    static char text[200000];
    tern_text_field *root;

    for (size_t i = 0; i < sizeof text; i++)
        text[i] = i % 2 ? '{' : 'a';
    ck_assert_int_eq(tern_text_parse(&region, text, sizeof text, &root, &err), TERN_INVALID);
    ck_assert_str_eq(err.text, "line 1: messages nest more than 100 deep");
}
END_TEST

void test_suite(TCase *tests)
{
    tcase_add_checked_fixture(tests, NULL, clean_up);
    tcase_add_test(tests, lists_become_repeated_fields);
    tcase_add_test(tests, strings_are_unescaped_and_joined);
    tcase_add_test(tests, mistakes_name_their_line);
    tcase_add_test(tests, nesting_is_bounded);
}
