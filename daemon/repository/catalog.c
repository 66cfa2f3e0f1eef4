#include "daemon/repository/catalog.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "config/bundled.h"
#include "config/text_file.h"
#include "daemon/repository/scan.h"
#include "runtime/base/list.h"

tern_status tern_scan_check(tern_scan *scan, tern_status status, const tern_error *err)
{
    if (tern_is_shortage(status))
        scan->shortage = tern_fail(scan->err, status, "%s", err->text);
    return status;
}

static bool check_memory(tern_scan *scan, bool obtained)
{
    if (!obtained)
        scan->shortage = tern_no_memory(scan->err);
    return obtained;
}

static void *allocate(tern_scan *scan, size_t size)
{
    void *memory = tern_region_alloc(&scan->catalog->region, 1, size);

    check_memory(scan, memory != NULL);
    return memory;
}

const char *tern_scan_format(tern_scan *scan, const char *fmt, ...)
{
    char text[2 * PATH_MAX];
    va_list args;

    va_start(args, fmt);
    vsnprintf(text, sizeof text, fmt, args);
    va_end(args);

    const char *copy = tern_region_text(&scan->catalog->region, text, strlen(text));
    return check_memory(scan, copy != NULL) ? copy : "";
}

bool tern_notes_have(const tern_note *notes, const char *text)
{
    for (; notes; notes = notes->next) {
        if (strcmp(notes->text, text) == 0)
            return true;
    }
    return false;
}

void tern_scan_note(tern_scan *scan, tern_note **list, const char *text)
{
    tern_note *note = tern_notes_have(*list, text) ? NULL : allocate(scan, sizeof *note);

    if (!note)
        return;
    note->text = tern_scan_format(scan, "%s", text);
    while (*list)
        list = &(*list)->next;
    *list = note;
}

int tern_scan_watch(tern_scan *scan, const char *path, const char *prefix)
{
    if (!scan->watch)
        return -1;

    const int descriptor = tern_watch_add(scan->watch, path);
    if (descriptor < 0 && (errno == ENOSPC || errno == EMFILE || errno == ENOSYS))
        tern_scan_note(scan, &scan->catalog->warnings,
                       "changes to models may go unseen, because inotify is at its limit: raise "
                       "fs.inotify.max_user_watches and max_user_instances, or set poll-ms");

    tern_marks *marks = &scan->catalog->marks;
    if (descriptor >= 0 &&
        check_memory(scan, tern_list_reserve(&marks->items, &marks->capacity, marks->count + 1,
                                             sizeof *marks->items)))
        marks->items[marks->count++] = (tern_mark){.descriptor = descriptor, .prefix = prefix};
    return descriptor;
}

/* Watches for the path to be replaced or to appear: its own name in its parent, and likewise every
 * link and the first missing folder on the way. */
static void watch_way_to(tern_scan *scan, const char *path)
{
    for (const char *name = path + strspn(path, "/"); *name;) {
        const int length = (int)strcspn(name, "/");
        const int parent_length = (int)(name - path);
        const char *so_far = tern_scan_format(scan, "%.*s", parent_length + length, path);
        struct stat info;
        const bool missing = lstat(so_far, &info) != 0;

        if (missing || S_ISLNK(info.st_mode) || !name[length])
            tern_scan_watch(scan, tern_scan_format(scan, "%.*s.", parent_length, path),
                            tern_scan_format(scan, "%.*s", length, name));
        if (missing)
            return;
        name += length + strspn(name + length, "/");
    }
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(a, b);
}

tern_found_model *tern_scan_add_model(tern_scan *scan, const char *name, const char *path)
{
    tern_catalog *catalog = scan->catalog;
    const char *fault = tern_is_utf8(name) ? NULL : "is not UTF-8";

    if (tfind(name, &scan->names, compare_names))
        fault = "is taken by another model";
    if (fault) {
        tern_scan_note(
            scan, &catalog->warnings,
            tern_scan_format(scan, "%s is not served: its name '%s' %s", path, name, fault));
        return NULL;
    }

    tern_found_model *model = allocate(scan, sizeof *model);
    if (!model)
        return NULL;
    model->name = tern_scan_format(scan, "%s", name);
    model->origin = tern_scan_format(scan, "%s", scan->source ? scan->source->path : "");
    memcpy(&model->settings, &scan->scope->defaults, sizeof model->settings);
    check_memory(scan, tsearch(model->name, &scan->names, compare_names) != NULL);
    *scan->last_model = model;
    scan->last_model = &model->next;
    return model;
}

tern_found_version *tern_scan_add_version(tern_scan *scan, tern_found_model *model, int64_t number)
{
    tern_found_version **link = &model->versions;

    while (*link && (*link)->number > number)
        link = &(*link)->next;
    if (*link && (*link)->number == number) {
        tern_scan_note(scan, &scan->catalog->warnings,
                       tern_scan_format(scan,
                                        "model '%s' has two folders for version %" PRId64
                                        "; %s is the one served",
                                        model->name, number, (*link)->folder));
        return NULL;
    }

    tern_found_version *version = allocate(scan, sizeof *version);
    if (!version)
        return NULL;
    *version = (tern_found_version){.number = number, .descriptors = {-1, -1}, .next = *link};
    *link = version;
    return version;
}

void tern_scan_add_own_files(tern_scan *scan, tern_found_version *version,
                             const tern_folder *folder, const char *prefix)
{
    for (int i = tern_folder_seek(folder, prefix); i < folder->count; i++) {
        const tern_folder_item *item = &folder->items[i];

        if (strncmp(item->name, prefix, strlen(prefix)) != 0)
            return;
        if (!item->is_folder && !tern_is_log_file(item->name))
            tern_scan_note(scan, &version->own_files, item->path);
    }
}

tern_status tern_found_version_stamp(const tern_found_version *version, tern_key *out,
                                     tern_error *err)
{
    tern_key stamp = {0};

    if (version->folder && !version->prefix)
        TERN_TRY(tern_folder_stamp(version->folder, &stamp, err));
    for (const tern_note *file = version->own_files; file; file = file->next)
        stamp = tern_key_add_key(stamp, tern_file_stamp(file->text));
    if (version->file)
        stamp = tern_key_add_key(stamp, tern_file_stamp(version->file));
    if (version->labels)
        stamp = tern_key_add_key(stamp, tern_file_stamp(version->labels));
    *out = stamp;
    return TERN_OK;
}

static void stamp_versions(tern_scan *scan, tern_found_model *model)
{
    const tern_key settings = tern_model_settings_key(&model->settings);
    tern_error err;

    for (tern_found_version *version = model->versions; version; version = version->next) {
        tern_scan_check(scan, tern_found_version_stamp(version, &version->stamp, &err), &err);
        version->identity = tern_key_add_key(settings, version->stamp);
    }
}

static void read_sources(tern_scan *scan, const tern_source *sources)
{
    for (scan->source = sources; scan->source; scan->source = scan->source->next) {
        watch_way_to(scan, scan->source->path);
        tern_layout_read(scan);
    }
}

static void read_model_list(tern_scan *scan, tern_scope *scope)
{
    tern_error err;

    watch_way_to(scan, scope->model_list);
    tern_scan_watch(scan, scope->model_list, "");
    if (tern_scan_check(scan, tern_scope_read_list(scope, &err), &err) != TERN_OK)
        tern_scan_note(scan, &scan->catalog->warnings,
                       tern_scan_format(scan, "%s; the previous list stays in force", err.text));
    read_sources(scan, scope->listed);
}

static void leave_name(void *name)
{
    (void)name;
}

tern_status tern_catalog_scan(tern_scope *scope, const tern_watch *watch, tern_catalog **out,
                              tern_error *err)
{
    tern_catalog *catalog = calloc(1, sizeof *catalog);
    tern_scan scan = {.catalog = catalog, .scope = scope, .watch = watch, .err = err};

    if (!catalog)
        return tern_no_memory(err);
    scan.last_model = &catalog->models;
    if (scope->bundled) {
        tern_found_model *model = tern_scan_add_model(&scan, TERN_BUNDLED_NAME, "");

        if (model)
            tern_scan_add_version(&scan, model, 1);
    }
    read_sources(&scan, scope->sources);
    if (*scope->model_list)
        read_model_list(&scan, scope);
    for (tern_found_model *model = catalog->models; model; model = model->next)
        stamp_versions(&scan, model);

    tern_region_deinit(&scan.scratch);
    tdestroy(scan.names, leave_name);
    if (scan.shortage == TERN_OK)
        *out = catalog;
    else
        tern_catalog_destroy(catalog);
    return scan.shortage;
}

void tern_catalog_destroy(tern_catalog *catalog)
{
    if (!catalog)
        return;
    tern_region_deinit(&catalog->region);
    free(catalog->marks.items);
    free(catalog);
}
