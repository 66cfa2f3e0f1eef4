#include "daemon/repository/scope.h"

#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tests/unit/suite.h"

static const char *const folders[] = {"models", "models/a", "models-private"};

static tern_status relist(const tern_scope *base, const char *path)
{
    const tern_model_listing model = {.name = "m", .base_path = path};
    tern_scope *scope = NULL;
    const tern_status status = tern_scope_relist(base, 1, &model, &scope, NULL);

    tern_scope_destroy(scope);
    return status;
}

START_TEST(model_control_stays_under_the_repository)
{
    char top[] = "/tmp/tern-scope-XXXXXX";
    tern_settings *settings = tern_settings_create();
    tern_scope *scope;
    tern_error err;

    ck_assert(mkdtemp(top) && chdir(top) == 0);
    for (size_t i = 0; i < TERN_COUNT_OF(folders); i++)
        ck_assert_int_eq(mkdir(folders[i], 0700), 0);
    ck_assert_int_eq(symlink("../models-private", "models/link"), 0);
    ck_assert(tern_source_add(&settings->region, &settings->sources, "models", NULL));
    assert_ok(tern_scope_create(settings, &scope, &err), err);

    ck_assert_int_eq(relist(scope, "models/a"), TERN_OK);
    ck_assert_int_eq(relist(scope, "models-private"), TERN_DENIED);
    ck_assert_int_eq(relist(scope, "models/../models-private"), TERN_DENIED);
    ck_assert_int_eq(relist(scope, "models/link"), TERN_DENIED);
    ck_assert_int_eq(relist(scope, "models/absent"), TERN_DENIED);
    ck_assert_int_eq(relist(scope, top), TERN_DENIED);

    unlink("models/link");
    for (size_t i = TERN_COUNT_OF(folders); i > 0; i--)
        rmdir(folders[i - 1]);
    rmdir(top);
    tern_scope_destroy(scope);
    tern_settings_destroy(settings);
}
END_TEST

void test_suite(TCase *tests)
{
    tcase_add_test(tests, model_control_stays_under_the_repository);
}
