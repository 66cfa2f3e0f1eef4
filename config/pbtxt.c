#include "config/pbtxt.h"

#include <inttypes.h>
#include <string.h>

#include "config/flags.h"
#include "config/text_file.h"

tern_status tern_pbtxt_read(tern_region *region, const char *path, tern_pbtxt_reader read,
                            void *target, tern_error *err)
{
    tern_text_field *root;
    char *text;

    TERN_TRY(tern_text_file_read(region, path, &text, err));

    tern_status status = tern_text_parse(region, text, strlen(text), &root, err);
    if (status == TERN_OK)
        status = read(root, target, err);
    if (status == TERN_OK)
        return TERN_OK;
    return tern_wrap(err, status == TERN_BAD_MODEL ? TERN_INVALID : status, "%s", path);
}

static tern_status check_field(const tern_text_field *field, const char *const *known,
                               tern_error *err)
{
    tern_suggestion suggestion = {.typed = field->name};

    for (; *known; known++) {
        if (strcmp(*known, field->name) == 0)
            return TERN_OK;
        tern_suggestion_offer(&suggestion, *known);
    }
    if (suggestion.best)
        return tern_fail(err, TERN_INVALID, "line %d: unknown field '%s'; did you mean '%s'?",
                         field->line, field->name, suggestion.best);
    return tern_fail(err, TERN_INVALID, "line %d: unknown field '%s'", field->line, field->name);
}

tern_status tern_pbtxt_check(const tern_text_field *message, const char *const *known,
                             tern_error *err)
{
    if (message->kind != TERN_TEXT_MESSAGE)
        return tern_fail(err, TERN_INVALID, "line %d: %s needs a block in { }", message->line,
                         message->name);
    for (const tern_text_field *field = message->fields; field; field = field->next)
        TERN_TRY(check_field(field, known, err));
    return TERN_OK;
}

tern_status tern_pbtxt_once(const tern_text_field *field, tern_error *err)
{
    for (const tern_text_field *other = field ? field->next : NULL; other; other = other->next) {
        if (strcmp(other->name, field->name) == 0)
            return tern_fail(err, TERN_INVALID, "line %d: %s is already given on line %d",
                             other->line, field->name, field->line);
    }
    return TERN_OK;
}

static tern_status read_count(const tern_text_field *field, int64_t *out, tern_error *err)
{
    if (field && field->kind == TERN_TEXT_MESSAGE) {
        TERN_TRY(tern_pbtxt_check(field, (const char *[]){"value", NULL}, err));
        field = field->fields;
        TERN_TRY(tern_pbtxt_once(field, err));
    }
    if (!field)
        return TERN_OK;
    TERN_TRY(tern_text_int(field, out, err));
    if (*out < 0)
        return tern_fail(err, TERN_INVALID, "line %d: %s is %" PRId64 ", and cannot be negative",
                         field->line, field->name, *out);
    return TERN_OK;
}

tern_status tern_pbtxt_count(const tern_text_field *field, int64_t *out, tern_error *err)
{
    TERN_TRY(tern_pbtxt_once(field, err));
    return read_count(field, out, err);
}

tern_status tern_pbtxt_string(const tern_text_field *field, const char **out, tern_error *err)
{
    TERN_TRY(tern_pbtxt_once(field, err));
    if (field && field->kind != TERN_TEXT_STRING)
        return tern_fail(err, TERN_INVALID, "line %d: %s needs a string in quotes", field->line,
                         field->name);
    if (field)
        *out = field->text;
    return TERN_OK;
}

static tern_status read_specific(const tern_text_field *specific, tern_version_policy *out,
                                 tern_error *err)
{
    TERN_TRY(tern_pbtxt_check(specific, (const char *[]){"versions", NULL}, err));
    if (!specific->fields)
        return tern_fail(err, TERN_INVALID, "line %d: specific lists no versions", specific->line);
    for (const tern_text_field *field = specific->fields; field; field = field->next) {
        int64_t version = 0;

        TERN_TRY(read_count(field, &version, err));
        if (tern_version_policy_add(out, version, err) != TERN_OK)
            return tern_wrap(err, TERN_INVALID, "line %d", field->line);
    }
    return TERN_OK;
}

tern_status tern_pbtxt_policy(const tern_text_field *field, tern_version_policy *out,
                              tern_error *err)
{
    if (!field)
        return TERN_OK;
    TERN_TRY(tern_pbtxt_once(field, err));
    TERN_TRY(tern_pbtxt_check(field, (const char *[]){"latest", "all", "specific", NULL}, err));

    const tern_text_field *choice = field->fields;
    *out = (tern_version_policy){.latest = 1};
    if (!choice)
        return TERN_OK;
    if (choice->next)
        return tern_fail(err, TERN_INVALID, "line %d: give one of latest, all and specific",
                         choice->next->line);
    if (strcmp(choice->name, "specific") == 0)
        return read_specific(choice, out, err);
    if (strcmp(choice->name, "all") == 0) {
        out->latest = 0;
        return TERN_OK;
    }
    TERN_TRY(tern_pbtxt_check(choice, (const char *[]){"num_versions", NULL}, err));
    TERN_TRY(tern_pbtxt_count(choice->fields, &out->latest, err));
    if (out->latest == 0)
        out->latest = 1;
    return TERN_OK;
}
