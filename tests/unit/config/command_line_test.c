#include "config/command_line.h"

#include "tests/unit/suite.h"

/* `words` ends with NULL. */
static tern_settings *parse(const char *program, char **words)
{
    tern_command_line line = {.program = program, .argv = words};
    tern_settings *settings;
    tern_error err;
    bool bad_usage;

    while (words[line.argc])
        line.argc++;
    assert_ok(tern_command_line_read(&line, &settings, &bad_usage, &err), err);
    return settings;
}

static void check_ports(tern_settings *settings, const char *host, int http, int grpc, int metrics)
{
    ck_assert_str_eq(settings->host, host);
    ck_assert_int_eq(settings->http.port, http);
    ck_assert_int_eq(settings->grpc.port, grpc);
    ck_assert_int_eq(settings->metrics.port, metrics);
    tern_settings_destroy(settings);
}

START_TEST(each_name_brings_its_own_defaults)
{
    char *none[] = {NULL};

    check_ports(parse("tern", none), "127.0.0.1", 8501, 8500, TERN_PORT_OFF);
    check_ports(parse("tensorflow_model_server", none), "0.0.0.0", TERN_PORT_OFF, 8500,
                TERN_PORT_OFF);
    check_ports(parse("tritonserver", none), "0.0.0.0", 8000, 8001, 8002);
}
END_TEST

START_TEST(foreign_flags_keep_terns_defaults_and_their_own_meaning)
{
    check_ports(parse("tern", (char *[]){"--port=9000", "--rest_api_port=0", NULL}), "127.0.0.1",
                TERN_PORT_OFF, 9000, TERN_PORT_OFF);
    check_ports(parse("tritonserver", (char *[]){"--allow-http", "false", "--http-port=1", NULL}),
                "0.0.0.0", TERN_PORT_OFF, 8001, 8002);
}
END_TEST

START_TEST(a_switch_takes_only_a_word_of_truth_after_it)
{
    tern_settings *settings = parse("tern", (char *[]){"--batching", "off", "--cors", "m/", NULL});

    ck_assert(!settings->model.batching);
    ck_assert(settings->cors);
    ck_assert_str_eq(settings->sources->path, "m");
    ck_assert_ptr_null(settings->sources->next);
    tern_settings_destroy(settings);
}
END_TEST

START_TEST(only_some_changes_reload_a_version)
{
    tern_settings *plain = parse("tern", (char *[]){NULL});
    tern_settings *policy = parse("tern", (char *[]){"--versions=all", "--cors", NULL});
    tern_settings *backends = parse("tern", (char *[]){"--backends=ref", NULL});
    const tern_key key = tern_model_settings_key(&plain->model);

    ck_assert(tern_key_equal(key, tern_model_settings_key(&policy->model)));
    ck_assert(!tern_key_equal(key, tern_model_settings_key(&backends->model)));
    ck_assert_str_eq(tern_settings_need_restart(plain, policy), "cors");
    ck_assert_ptr_null(tern_settings_need_restart(plain, backends));
    tern_settings_destroy(plain);
    tern_settings_destroy(policy);
    tern_settings_destroy(backends);
}
END_TEST

void test_suite(TCase *tests)
{
    tcase_add_test(tests, each_name_brings_its_own_defaults);
    tcase_add_test(tests, foreign_flags_keep_terns_defaults_and_their_own_meaning);
    tcase_add_test(tests, a_switch_takes_only_a_word_of_truth_after_it);
    tcase_add_test(tests, only_some_changes_reload_a_version);
}
