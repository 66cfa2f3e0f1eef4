/* Matches paths against the table of routes. */
#include <ctype.h>
#include <stdlib.h>

#include "api/http/routes.h"

enum {
    MAX_PLACEHOLDERS = 2
};

typedef struct {
    char kind; /* The first letter of its name. */
    const char *text;
    size_t length;
} placeholder;

/* Fixed words match in any case, as with TensorFlow Serving, and a final slash does no harm. */
static bool match(const char *pattern, const char *path, placeholder found[MAX_PLACEHOLDERS])
{
    /* In TensorFlow Serving's paths a colon starts the verb. */
    const char *stops = strncmp(pattern, "/v1/", 4) == 0 ? "/:" : "/";
    int count = 0;

    memset(found, 0, MAX_PLACEHOLDERS * sizeof *found);
    while (*pattern) {
        if (*pattern != '{') {
            if (*pattern != *path && *pattern != tolower((unsigned char)*path))
                return false;
            pattern++;
            path++;
            continue;
        }

        const size_t length = strcspn(path, stops);
        if (length == 0)
            return false;
        found[count++] = (placeholder){.kind = pattern[1], .text = path, .length = length};
        pattern = strchr(pattern, '}') + 1;
        path += length;
    }
    return *path == '\0' || strcmp(path, "/") == 0;
}

static tern_status decode(tern_call *call, const placeholder *part, char **out, tern_error *err)
{
    char *text = tern_call_alloc(call, part->length + 1, 1);

    if (!text)
        return tern_call_no_memory(call, err);
    *out = text;
    for (const char *at = part->text; at < part->text + part->length; at++) {
        if (at[0] != '%' || !isxdigit((unsigned char)at[1]) || !isxdigit((unsigned char)at[2])) {
            *text++ = *at;
            continue;
        }

        const char digits[] = {at[1], at[2], '\0'};
        *text = (char)strtol(digits, NULL, 16);
        if (*text++ == '\0')
            return tern_fail(err, TERN_INVALID, "the path holds a NUL character (%%00)");
        at += 2;
    }
    return TERN_OK;
}

static tern_status set_placeholders(tern_rest_call *rest, const placeholder *found, tern_error *err)
{
    rest->name = "";
    rest->version = "";
    rest->label = "";
    for (int i = 0; i < MAX_PLACEHOLDERS && found[i].kind; i++) {
        char **field = &rest->name;

        if (found[i].kind == 'v')
            field = &rest->version;
        else if (found[i].kind == 'l')
            field = &rest->label;
        TERN_TRY(decode(&rest->call, &found[i], field, err));
    }
    return TERN_OK;
}

tern_outcome tern_route_find(tern_rest_call *rest, const char *method, const char *path,
                             const tern_route **out, tern_error *err)
{
    const char *wanted = strcmp(method, "HEAD") == 0 ? "GET" : method;
    const tern_route *route;
    placeholder found[MAX_PLACEHOLDERS];

    if (strcmp(path, rest->call.api->settings.metrics_path) == 0)
        path = "/metrics";
    for (size_t i = 0; (route = tern_route_at(i)); i++) {
        if (!match(route->path, path, found))
            continue;
        *out = route;
        if (strcmp(route->method, wanted) == 0)
            return set_placeholders(rest, found, err);
        tern_error_set(err, "%.300s takes %s, not %.20s", path, route->method, method);
        return TERN_WRONG_METHOD;
    }
    return tern_fail(err, TERN_NOT_FOUND,
                     "there is no route %.20s %.300s; /openapi.json lists them", method, path);
}
