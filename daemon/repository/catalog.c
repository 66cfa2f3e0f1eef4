#include "daemon/repository/catalog.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "config/bundled.h"
#include "config/text_file.h"
#include "daemon/repository/folder.h"
#include "daemon/repository/scan.h"

static void *allocate(tern_scan *scan, size_t size)
{
    void *memory = tern_region_alloc(&scan->catalog->region, 1, size);

    scan->out_of_memory |= !memory;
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
    scan->out_of_memory |= !copy;
    return copy ? copy : "";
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

    tern_mark *mark = descriptor >= 0 ? allocate(scan, sizeof *mark) : NULL;
    if (mark) {
        *mark =
            (tern_mark){.descriptor = descriptor, .prefix = prefix, .next = scan->catalog->marks};
        scan->catalog->marks = mark;
    }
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

tern_found_model *tern_scan_add_model(tern_scan *scan, const char *name, const char *path)
{
    tern_catalog *catalog = scan->catalog;
    const char *fault = tern_is_utf8(name) ? NULL : "is not UTF-8";
    tern_found_model **link = &catalog->models;

    for (; *link; link = &(*link)->next) {
        if (strcmp((*link)->name, name) == 0)
            fault = "is taken by another model";
    }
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
    *link = model;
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

tern_key tern_found_version_stamp(const tern_found_version *version)
{
    tern_key stamp = {0};

    if (version->folder)
        stamp = tern_folder_stamp(version->folder, version->prefix);
    if (version->prefix && version->may_have_answers) {
        stamp = tern_key_add_key(stamp, tern_folder_stamp(version->folder, "input_"));
        stamp = tern_key_add_key(stamp, tern_folder_stamp(version->folder, "output_"));
    }
    if (version->file)
        stamp = tern_key_add_key(stamp, tern_file_stamp(version->file));
    if (version->labels)
        stamp = tern_key_add_key(stamp, tern_file_stamp(version->labels));
    return stamp;
}

static void stamp_versions(tern_found_model *model)
{
    const tern_key settings = tern_model_settings_key(&model->settings);

    for (tern_found_version *version = model->versions; version; version = version->next) {
        version->stamp = tern_found_version_stamp(version);
        version->identity = tern_key_add_key(settings, version->stamp);
    }
}

static void read_sources(tern_scan *scan, const tern_source *sources)
{
    for (scan->source = sources; scan->source; scan->source = scan->source->next) {
        watch_way_to(scan, scan->source->path);
        tern_layout_read(scan);
        tern_region_deinit(&scan->scratch);
    }
}

static void read_model_list(tern_scan *scan, tern_scope *scope)
{
    tern_error err;

    watch_way_to(scan, scope->model_list);
    tern_scan_watch(scan, scope->model_list, "");
    if (tern_scope_read_list(scope, &err) != TERN_OK)
        tern_scan_note(scan, &scan->catalog->warnings,
                       tern_scan_format(scan, "%s; the previous list stays in force", err.text));
    read_sources(scan, scope->listed);
}

tern_catalog *tern_catalog_scan(tern_scope *scope, const tern_watch *watch)
{
    tern_catalog *catalog = calloc(1, sizeof *catalog);
    tern_scan scan = {.catalog = catalog, .scope = scope, .watch = watch};

    if (!catalog)
        return NULL;
    if (scope->bundled) {
        tern_found_model *model = tern_scan_add_model(&scan, TERN_BUNDLED_NAME, "");

        if (model)
            tern_scan_add_version(&scan, model, 1);
    }
    read_sources(&scan, scope->sources);
    if (*scope->model_list)
        read_model_list(&scan, scope);
    for (tern_found_model *model = catalog->models; model; model = model->next)
        stamp_versions(model);

    if (!scan.out_of_memory)
        return catalog;
    tern_catalog_destroy(catalog);
    return NULL;
}

void tern_catalog_destroy(tern_catalog *catalog)
{
    if (!catalog)
        return;
    tern_region_deinit(&catalog->region);
    free(catalog);
}
