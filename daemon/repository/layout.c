/* The layouts in which models may lie on disk; docs/repository.md draws them. */
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>

#include "config/settings_file.h"
#include "config/triton_config.h"
#include "daemon/repository/folder.h"
#include "daemon/repository/scan.h"
#include "runtime/base/numbers.h"

/* A folder, listed after its watch was set. */
typedef struct {
    tern_folder folder;
    int descriptor;
    const char *problem; /* If set, it could not be listed. */
} place;

static place enter(tern_scan *scan, const char *path, const char *watched_prefix)
{
    place entered = {.descriptor = tern_scan_watch(scan, path, watched_prefix)};
    tern_error err;
    const tern_status status = tern_folder_list(&scan->scratch, path, &entered.folder, &err);

    if (tern_scan_check(scan, status, &err) != TERN_OK)
        entered.problem = tern_scan_format(scan, "%s", err.text);
    return entered;
}

static bool is_model_file(const tern_folder_item *item)
{
    const char *extension = strrchr(item->name, '.');

    return !item->is_folder && extension &&
           (strcasecmp(extension, ".tflite") == 0 || strcasecmp(extension, ".onnx") == 0);
}

static bool is_version_folder(const tern_folder_item *item, int64_t *number)
{
    return item->is_folder && tern_version_parse(item->name, number);
}

static int count_model_files(const tern_folder *folder)
{
    int count = 0;

    for (int i = 0; i < folder->count; i++)
        count += is_model_file(&folder->items[i]);
    return count;
}

static const tern_folder_item *choose_model_file(const tern_folder *folder, const char *wanted)
{
    if (*wanted)
        return tern_folder_find_file(folder, wanted);

    const tern_folder_item *usual = tern_folder_find_file(folder, "model.tflite");
    if (!usual)
        usual = tern_folder_find_file(folder, "model.onnx");
    if (usual || count_model_files(folder) != 1)
        return usual;
    for (int i = 0;; i++) {
        if (is_model_file(&folder->items[i]))
            return &folder->items[i];
    }
}

static const char *explain_no_model(tern_scan *scan, const tern_folder *folder, const char *wanted,
                                    const char *expected)
{
    if (*wanted)
        return tern_scan_format(scan, "%s has no %s", folder->path, wanted);
    if (count_model_files(folder) > 1)
        return tern_scan_format(scan, "%s has several model files; choose one with model-file",
                                folder->path);
    if (tern_folder_find_file(folder, "saved_model.pb"))
        return tern_scan_format(
            scan, "%s is a SavedModel; convert it to model.tflite or model.onnx", folder->path);
    return tern_scan_format(scan, "%s has no %s", folder->path, expected);
}

static void read_settings(tern_scan *scan, tern_found_model *model, const tern_folder_item *triton,
                          const tern_folder_item *json)
{
    const tern_source *source = scan->source;
    tern_model_settings *settings = &model->settings;
    const char *ignored = "";
    tern_status status = TERN_OK;
    tern_error err;

    if (triton)
        status = tern_triton_read_config(&scan->scratch, triton->path, settings, &ignored, &err);
    if (triton && *ignored)
        tern_scan_note(scan, &scan->catalog->warnings,
                       tern_scan_format(scan, "%s: these mean nothing to Tern and are ignored: %s",
                                        triton->path, ignored));
    if (json && status == TERN_OK)
        status = tern_model_settings_read(settings, json->path, &err);
    if (tern_scan_check(scan, status, &err) != TERN_OK) {
        model->problem = tern_scan_format(scan, "%s", err.text);
        model->misconfigured = true;
    }
    if (source->versions)
        settings->versions = *source->versions;
    if (source->version_labels)
        settings->version_labels = *source->version_labels;
}

/* A version's own labels go before its model's. */
static void find_labels(tern_scan *scan, const tern_found_model *model, const tern_folder *near,
                        const tern_folder *far, tern_found_version *version)
{
    const char *named = model->settings.labels;
    const char *name = *named ? named : "labels.txt";
    const tern_folder_item *item = tern_folder_find_file(near, name);

    if (!item)
        item = tern_folder_find_file(far, name);
    if (item)
        version->labels = tern_scan_format(scan, "%s", item->path);
    else if (*named)
        version->problem =
            tern_scan_format(scan, "%s has no %s, the labels' file", far->path, name);
}

/* `file` lies in `here`, or is NULL if there is none. */
static tern_found_version *add_version(tern_scan *scan, tern_found_model *model, int64_t number,
                                       const place *here, const tern_folder_item *file)
{
    tern_found_version *version = tern_scan_add_version(scan, model, number);

    if (!version)
        return NULL;
    version->folder = tern_scan_format(scan, "%s", here->folder.path);
    version->may_have_answers = true;
    version->descriptors[0] = here->descriptor;
    if (file) {
        version->file = tern_scan_format(scan, "%s", file->path);
        version->bytes = file->bytes;
        version->descriptors[1] = file->is_link ? tern_scan_watch(scan, file->path, "") : -1;
    }
    return version;
}

static void read_version_folder(tern_scan *scan, tern_found_model *model, const place *home,
                                const char *path, int64_t number)
{
    const place here = enter(scan, path, "");
    const char *wanted = model->settings.model_file;
    const tern_folder_item *file = choose_model_file(&here.folder, wanted);
    tern_found_version *version = add_version(scan, model, number, &here, file);

    if (!version)
        return;
    find_labels(scan, model, &here.folder, &home->folder, version);
    if (here.problem)
        version->problem = here.problem;
    else if (!file)
        version->problem =
            explain_no_model(scan, &here.folder, wanted, "model.tflite or model.onnx");
}

/* A model's folder without version folders holds version 1 itself. */
static void read_unversioned(tern_scan *scan, tern_found_model *model, const place *home)
{
    const char *wanted = model->settings.model_file;
    const tern_folder_item *file = choose_model_file(&home->folder, wanted);
    tern_found_version *version = file ? add_version(scan, model, 1, home, file) : NULL;

    if (version)
        find_labels(scan, model, &home->folder, &home->folder, version);
    if (!file)
        model->problem = explain_no_model(scan, &home->folder, wanted,
                                          "version such as 1/model.tflite or 1/model.onnx");
}

static void read_model_folder(tern_scan *scan, const char *name, const place *home)
{
    const tern_folder *folder = &home->folder;
    tern_found_model *model = tern_scan_add_model(scan, name, folder->path);

    if (!model)
        return;
    model->problem = home->problem;
    read_settings(scan, model, tern_folder_find_file(folder, "config.pbtxt"),
                  tern_folder_find_file(folder, "model.json"));
    if (model->problem)
        return;
    for (int i = 0; i < folder->count; i++) {
        int64_t number;

        if (is_version_folder(&folder->items[i], &number))
            read_version_folder(scan, model, home, folder->items[i].path, number);
    }
    if (!model->versions)
        read_unversioned(scan, model, home);
}

static const char *stem_of(tern_scan *scan, const char *name)
{
    const char *extension = strrchr(name, '.');
    const size_t length = extension ? (size_t)(extension - name) : strlen(name);

    return tern_scan_format(scan, "%.*s", (int)length, name);
}

/* A model file among others. Its own files share its stem: STEM.model.json, STEM.labels.txt, and
 * external data such as STEM.onnx.data. Failing those, model.json and labels.txt apply. */
static void read_model_file(tern_scan *scan, const place *here, const tern_folder_item *file)
{
    const tern_folder *folder = &here->folder;
    const char *stem = stem_of(scan, file->name);
    const char *name = scan->source->name ? scan->source->name : stem;
    tern_found_model *model = tern_scan_add_model(scan, name, file->path);

    if (!model)
        return;

    const tern_folder_item *json =
        tern_folder_find_file(folder, tern_scan_format(scan, "%s.model.json", stem));
    read_settings(scan, model, NULL, json ? json : tern_folder_find_file(folder, "model.json"));

    tern_found_version *version = model->problem ? NULL : add_version(scan, model, 1, here, file);
    if (!version)
        return;
    version->prefix = tern_scan_format(scan, "%s", file->name);
    version->may_have_answers = strcmp(stem, "model") == 0;
    tern_scan_add_own_files(scan, version, folder, file->name);
    if (version->may_have_answers) {
        tern_scan_add_own_files(scan, version, folder, "input_");
        tern_scan_add_own_files(scan, version, folder, "output_");
    }
    if (*model->settings.labels)
        tern_scan_watch(scan, folder->path, model->settings.labels);

    const tern_folder_item *labels =
        tern_folder_find_file(folder, tern_scan_format(scan, "%s.labels.txt", stem));
    if (labels && !*model->settings.labels)
        version->labels = tern_scan_format(scan, "%s", labels->path);
    else
        find_labels(scan, model, folder, folder, version);
}

static void read_repository(tern_scan *scan, const place *root)
{
    for (int i = 0; i < root->folder.count; i++) {
        const tern_folder_item *item = &root->folder.items[i];

        if (item->is_folder) {
            const place home = enter(scan, item->path, "");

            read_model_folder(scan, item->name, &home);
        } else if (is_model_file(item)) {
            read_model_file(scan, root, item);
        }
    }
}

/* True if a numbered folder holds a model file, or if numbered folders without versions of their
 * own are all there is. Otherwise it is a repository, whose models may be named with digits. */
static bool is_model_folder(tern_scan *scan, const tern_folder *folder)
{
    bool any_numbered = false;
    bool any_model = false;

    for (int i = 0; i < folder->count; i++) {
        const tern_folder_item *item = &folder->items[i];
        tern_folder inside;
        tern_error err;
        int64_t number;

        if (!is_version_folder(item, &number)) {
            any_model |= item->is_folder || is_model_file(item);
            continue;
        }
        any_numbered = true;
        if (tern_scan_check(scan, tern_folder_list(&scan->scratch, item->path, &inside, &err),
                            &err) != TERN_OK)
            continue;
        if (count_model_files(&inside) > 0)
            return true;
        for (int j = 0; j < inside.count; j++)
            any_model |= is_version_folder(&inside.items[j], &number);
    }
    return any_numbered && !any_model;
}

static const char *base_name(const char *path)
{
    const char *slash = strrchr(path, '/');

    return slash ? slash + 1 : path;
}

/* A link keeps its own name, so that swapping it does not rename the model. */
static const char *name_of_folder(tern_scan *scan, const char *path)
{
    const char *name = base_name(path);
    char real[PATH_MAX];

    if ((strcmp(name, ".") == 0 || strcmp(name, "..") == 0) && realpath(path, real))
        return tern_scan_format(scan, "%s", base_name(real));
    return name;
}

static place enter_shared(tern_scan *scan, const char *path, const char *watched_prefix)
{
    if (scan->last_shared.path && strcmp(scan->last_shared.path, path) == 0)
        return (place){.folder = scan->last_shared,
                       .descriptor = tern_scan_watch(scan, path, watched_prefix)};

    const place entered = enter(scan, path, watched_prefix);
    scan->last_shared = entered.folder;
    return entered;
}

/* The folder may be a busy one, such as /tmp, so only the names that matter are watched. */
static void read_file_source(tern_scan *scan, const char *path, const struct stat *info)
{
    static const char *const companions[] = {"model.json", "labels.txt", "input_", "output_"};
    const char *name = base_name(path);
    const int length = (int)tern_max(name - path - 1, 1);
    const char *folder = name == path ? "." : tern_scan_format(scan, "%.*s", length, path);

    for (size_t i = 0; i < TERN_COUNT_OF(companions); i++)
        tern_scan_watch(scan, folder, companions[i]);

    const place here = enter_shared(scan, folder, stem_of(scan, name));
    const tern_folder_item *listed = tern_folder_find_file(&here.folder, name);
    const tern_folder_item file = {
        .name = name,
        .path = path,
        .is_link = listed && listed->is_link,
        .bytes = info->st_size,
    };

    read_model_file(scan, &here, &file);
}

void tern_layout_read(tern_scan *scan)
{
    const tern_source *source = scan->source;
    struct stat info;

    if (stat(source->path, &info) == 0 && !S_ISDIR(info.st_mode)) {
        read_file_source(scan, source->path, &info);
        return;
    }

    const place root = enter(scan, source->path, "");
    if (root.problem)
        tern_scan_note(scan, &scan->catalog->unreadable, source->path);
    if (source->name)
        read_model_folder(scan, source->name, &root);
    else if (root.problem)
        tern_scan_note(scan, &scan->catalog->warnings,
                       tern_scan_format(scan, "%s; its models stay as they are", root.problem));
    else if (is_model_folder(scan, &root.folder))
        read_model_folder(scan, name_of_folder(scan, source->path), &root);
    else
        read_repository(scan, &root);
}
