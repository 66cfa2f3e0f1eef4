#include "config/versions.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "runtime/base/numbers.h"

typedef struct {
    char text[128];
} list_item;

/* Takes the next item of a list with commas, without the spaces around it. */
static bool next_item(const char **list, list_item *item)
{
    const char *start = *list + strspn(*list, ", ");
    size_t length = strcspn(start, ",");

    *list = start + length;
    while (length > 0 && start[length - 1] == ' ')
        length--;
    snprintf(item->text, sizeof item->text, "%.*s", (int)length, start);
    return length > 0;
}

bool tern_version_parse(const char *text, int64_t *out)
{
    int64_t number = 0;

    if (!*text)
        return false;
    for (; *text; text++) {
        if (*text < '0' || *text > '9' || !tern_checked_mul(number, 10, &number) ||
            !tern_checked_add(number, *text - '0', &number))
            return false;
    }
    *out = number;
    return true;
}

tern_status tern_version_policy_add(tern_version_policy *policy, int64_t version, tern_error *err)
{
    if (version < 0)
        return tern_fail(err, TERN_INVALID, "version %" PRId64 " is negative", version);
    if (policy->n_listed == TERN_MAX_LISTED_VERSIONS)
        return tern_fail(err, TERN_INVALID, "at most %d versions can be listed",
                         TERN_MAX_LISTED_VERSIONS);
    policy->listed[policy->n_listed++] = version;
    return TERN_OK;
}

static tern_status refuse_policy(const char *text, tern_error *err)
{
    return tern_fail(err, TERN_INVALID,
                     "'%s' is not latest, latest:N, all, or version numbers such as 1,3", text);
}

tern_status tern_version_policy_parse(const char *text, tern_version_policy *out, tern_error *err)
{
    static const char counted[] = "latest:";
    list_item item;

    *out = (tern_version_policy){0};
    if (strcmp(text, "all") == 0)
        return TERN_OK;
    out->latest = 1;
    if (strcmp(text, "latest") == 0)
        return TERN_OK;
    if (strncmp(text, counted, strlen(counted)) == 0) {
        const bool parsed = tern_version_parse(text + strlen(counted), &out->latest);

        return parsed && out->latest > 0 ? TERN_OK : refuse_policy(text, err);
    }

    for (const char *rest = text; next_item(&rest, &item);) {
        int64_t version;

        if (!tern_version_parse(item.text, &version))
            return refuse_policy(text, err);
        TERN_TRY(tern_version_policy_add(out, version, err));
    }
    return out->n_listed ? TERN_OK : refuse_policy(text, err);
}

bool tern_version_policy_allows(const tern_version_policy *policy, int64_t version)
{
    for (int i = 0; i < policy->n_listed; i++) {
        if (policy->listed[i] == version)
            return true;
    }
    return policy->n_listed == 0;
}

tern_status tern_version_labels_add(tern_version_labels *labels, const char *label, int64_t version,
                                    tern_error *err)
{
    const size_t room = sizeof labels->items[0].label;
    int64_t earlier;

    if (!*label || strlen(label) >= room)
        return tern_fail(err, TERN_INVALID, "label '%s' must have 1 to %zu bytes", label, room - 1);
    if (version < 0)
        return tern_fail(err, TERN_INVALID, "label '%s' has a negative version", label);
    if (tern_version_labels_find(labels, label, &earlier))
        return tern_fail(err, TERN_INVALID, "label '%s' is given twice", label);
    if (labels->count == TERN_MAX_VERSION_LABELS)
        return tern_fail(err, TERN_INVALID, "a model can have at most %d labels",
                         TERN_MAX_VERSION_LABELS);
    snprintf(labels->items[labels->count].label, room, "%s", label);
    labels->items[labels->count++].version = version;
    return TERN_OK;
}

tern_status tern_version_labels_parse(const char *text, tern_version_labels *out, tern_error *err)
{
    list_item item;

    *out = (tern_version_labels){0};
    while (next_item(&text, &item)) {
        char *equals = strchr(item.text, '=');
        int64_t version;

        if (!equals || !tern_version_parse(equals + 1, &version))
            return tern_fail(err, TERN_INVALID, "'%s' is not a label and a version, as in stable=3",
                             item.text);
        *equals = '\0';
        TERN_TRY(tern_version_labels_add(out, item.text, version, err));
    }
    return TERN_OK;
}

bool tern_version_labels_find(const tern_version_labels *labels, const char *label,
                              int64_t *version)
{
    for (int i = 0; i < labels->count; i++) {
        if (strcmp(labels->items[i].label, label) == 0) {
            *version = labels->items[i].version;
            return true;
        }
    }
    return false;
}
