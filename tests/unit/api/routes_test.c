#include <jansson.h>

#include "api/http/routes.h"
#include "tests/unit/suite.h"

static json_t *load_description(void)
{
    static const unsigned char text[] = {
#include "api/openapi.inc"
    };
    json_error_t error;
    json_t *description =
        json_loadb((const char *)text, sizeof text, JSON_REJECT_DUPLICATES, &error);

    ck_assert_msg(description, "line %d: %s", error.line, error.text);
    return description;
}

START_TEST(openapi_lists_exactly_the_routes)
{
    json_t *description = load_description();
    json_t *paths = json_object_get(description, "paths");
    const tern_route *route;
    size_t count = 0;

    for (; (route = tern_route_at(count)); count++) {
        const char *method = strcmp(route->method, "GET") == 0 ? "get" : "post";
        json_t *path = json_object_get(paths, route->path);
        json_t *operation = json_object_get(path, method);

        ck_assert_msg(operation && json_object_size(path) == 1, "%s is missing", route->path);
        ck_assert_msg((json_object_get(operation, "security") != NULL) ==
                          (route->clearance == TERN_CLEARANCE_NONE),
                      "%s: the need for a token differs", route->path);
    }
    ck_assert_uint_eq(json_object_size(paths), count);
    json_decref(description);
}
END_TEST

START_TEST(each_route_is_found_by_its_own_path)
{
    tern_api api = {.settings.metrics_path = "/other", .budget.limit = 1 << 20};
    const tern_route *route;

    for (size_t i = 0; (route = tern_route_at(i)); i++) {
        tern_rest_call *rest = tern_call_create(&api, sizeof *rest);
        const tern_route *found;
        tern_error err;

        assert_ok(tern_route_find(rest, route->method, route->path, &found, &err), err);
        ck_assert_ptr_eq(found, route);
        ck_assert_str_eq(rest->name, strstr(route->path, "{name}") ? "{name}" : "");
        ck_assert_str_eq(rest->version, strstr(route->path, "{version}") ? "{version}" : "");
        ck_assert_str_eq(rest->label, strstr(route->path, "{label}") ? "{label}" : "");
        tern_call_release(&rest->call);
    }
}
END_TEST

void test_suite(TCase *tests)
{
    tcase_add_test(tests, openapi_lists_exactly_the_routes);
    tcase_add_test(tests, each_route_is_found_by_its_own_path);
}
