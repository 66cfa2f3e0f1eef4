#include "daemon/commands/inputs.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "api/core/overrides.h"
#include "api/media/audio/decoder.h"
#include "daemon/commands/npz.h"
#include "parsers/common/npy.h"

#define UNNAMED (-1)

typedef struct {
    const char *path;
    int input; /* The one that NAME= says, or UNNAMED. */
    bool is_photo;
    tern_npz archive;      /* Empty unless it is one. */
    bool names_its_arrays; /* After inputs. */
} given_file;

typedef struct {
    tern_subject *subject;
    bool keeps_photos;
    tern_error *err;
} reader;

static int find_input(const reader *r, const char *name)
{
    return tern_servable_find_input(r->subject->served, name);
}

static tern_status split_argument(const reader *r, const char *argument, given_file *out)
{
    const char *equals = strchr(argument, '=');

    *out = (given_file){.path = argument, .input = UNNAMED};
    if (!equals || access(argument, F_OK) == 0)
        return TERN_OK;

    char *name = strndup(argument, (size_t)(equals - argument));
    if (!name)
        return tern_no_memory(r->err);
    out->path = equals + 1;
    out->input = find_input(r, name);
    if (out->input < 0)
        tern_error_set(r->err, "the model has no input '%s'; 'tern inspect' lists them", name);
    free(name);
    return out->input < 0 ? TERN_INVALID : TERN_OK;
}

/* Whoever reads the whole file reports what is wrong with it. */
static size_t read_head(const char *path, char *head, size_t capacity)
{
    struct stat info;
    FILE *file = stat(path, &info) == 0 && S_ISREG(info.st_mode) ? fopen(path, "rbe") : NULL;

    if (!file)
        return 0;

    const size_t bytes = fread(head, 1, capacity, file);
    fclose(file);
    return bytes;
}

bool tern_is_sound_file(const char *path, bool is_expected)
{
    char head[16];
    const size_t bytes = read_head(path, head, sizeof head);

    if (is_expected)
        return bytes > 0 && !tern_is_npy(head, bytes) && !tern_is_npz(head, bytes);
    return tern_audio_is_file(head, bytes) && !tern_image_format_name(head, bytes);
}

static bool is_photo_file(const char *path)
{
    char head[16];

    return tern_is_image(head, read_head(path, head, sizeof head));
}

static tern_status identify(const reader *r, given_file *file)
{
    char head[16];
    const size_t bytes = read_head(file->path, head, sizeof head);

    file->is_photo = tern_is_image(head, bytes);
    if (!tern_is_npz(head, bytes))
        return TERN_OK;

    const tern_status status = tern_npz_open(&file->archive, file->path, r->err);
    for (int i = 0; i < file->archive.count; i++)
        file->names_its_arrays |= find_input(r, file->archive.arrays[i].name) >= 0;
    return status == TERN_OK ? status : tern_wrap(r->err, status, "%s", file->path);
}

/* `array` is one of the file's archive, or NULL. */
static tern_status set_input(const reader *r, int input, const given_file *file,
                             const tern_npz_array *array)
{
    tern_subject *subject = r->subject;
    const char *name = tern_servable_input(subject->served, input)->name;
    tern_tensor *tensor;

    if (subject->input_paths[input])
        return tern_fail(r->err, TERN_INVALID, "input '%s' is given twice", name);
    if (input >= subject->n_inputs && (!r->keeps_photos || file->is_photo))
        return tern_fail(r->err, TERN_INVALID,
                         "'%s' has a default, which only an array given to 'tern run' can replace",
                         name);
    if (file->is_photo)
        return tern_subject_read_photo(subject, input, file->path, r->keeps_photos, r->err);
    if (array) {
        const int64_t max_bytes = subject->loaded.settings.options.max_tensor_bytes;
        const tern_status status = tern_npz_read(array, max_bytes, &tensor, r->err);

        if (status != TERN_OK)
            return tern_wrap(r->err, status, "%s: array '%s'", file->path, array->name);
    } else {
        TERN_TRY(tern_npy_read(file->path, &tensor, r->err));
    }
    return tern_subject_take_array(subject, input, file->path, tensor, r->keeps_photos, r->err);
}

/* From an archive it takes the only array, or the one of that name. */
static tern_status set_named_input(const reader *r, const given_file *file)
{
    const char *name = tern_servable_input(r->subject->served, file->input)->name;
    const tern_npz *archive = &file->archive;

    if (archive->count <= 1)
        return set_input(r, file->input, file, archive->arrays);
    for (int i = 0; i < archive->count; i++) {
        if (strcmp(archive->arrays[i].name, name) == 0)
            return set_input(r, file->input, file, &archive->arrays[i]);
    }
    return tern_fail(r->err, TERN_INVALID, "%s has several arrays, and none is named '%s'",
                     file->path, name);
}

static tern_status set_inputs_by_array_names(const reader *r, const given_file *file)
{
    for (int i = 0; i < file->archive.count; i++) {
        const tern_npz_array *array = &file->archive.arrays[i];
        const int input = find_input(r, array->name);

        if (input >= 0)
            TERN_TRY(set_input(r, input, file, array));
        else
            fprintf(stderr, "tern: %s: array '%s' is left out, since no input has that name\n",
                    file->path, array->name);
    }
    return TERN_OK;
}

static tern_status set_next_input(const reader *r, const given_file *file,
                                  const tern_npz_array *array)
{
    const tern_subject *subject = r->subject;
    const int photo_input = subject->served->photo_input;

    if (file->is_photo && subject->served->takes_lone_photo && !subject->input_paths[photo_input])
        return set_input(r, photo_input, file, array);
    for (int input = 0; input < subject->n_inputs; input++) {
        if (!subject->input_paths[input])
            return set_input(r, input, file, array);
    }
    return tern_fail(r->err, TERN_INVALID, "%s: more inputs are given than the model takes (%d)",
                     file->path, subject->n_inputs);
}

/* numpy.savez calls arrays without names arr_0, arr_1 and so on. The order of named ones means
 * nothing. */
static tern_status fill_gaps(const reader *r, const given_file *file)
{
    const tern_npz *archive = &file->archive;

    if (archive->count <= 1)
        return set_next_input(r, file, archive->arrays);
    for (int i = 0; i < archive->count; i++) {
        char unnamed[32];

        snprintf(unnamed, sizeof unnamed, "arr_%d", i);
        if (strcmp(archive->arrays[i].name, unnamed) != 0)
            return tern_fail(r->err, TERN_INVALID,
                             "%s: the model has no input '%s'; 'tern inspect' lists them",
                             file->path, archive->arrays[i].name);
        TERN_TRY(set_next_input(r, file, &archive->arrays[i]));
    }
    return TERN_OK;
}

static tern_status read_files(const reader *r, int count, const char *const *arguments,
                              given_file *files)
{
    for (int i = 0; i < count; i++) {
        TERN_TRY(split_argument(r, arguments[i], &files[i]));
        TERN_TRY(identify(r, &files[i]));
        if (files[i].input != UNNAMED)
            TERN_TRY(set_named_input(r, &files[i]));
        else if (files[i].names_its_arrays)
            TERN_TRY(set_inputs_by_array_names(r, &files[i]));
    }
    for (int i = 0; i < count; i++) {
        if (files[i].input == UNNAMED && !files[i].names_its_arrays)
            TERN_TRY(fill_gaps(r, &files[i]));
    }
    return TERN_OK;
}

/* One that is no photo fails in its turn, unless it may be an array for a further input. */
static bool are_many_photos(const tern_subject *subject, int count, const char *const *arguments)
{
    int photos = 0;

    for (int i = 0; i < count && photos < 2; i++)
        photos += is_photo_file(arguments[i]);
    return subject->served->takes_lone_photo && count > 1 &&
           photos > (subject->n_inputs > 1 ? 1 : 0);
}

tern_status tern_inputs_read(tern_subject *subject, int count, const char *const *arguments,
                             bool keeps_photos, tern_error *err)
{
    const reader r = {.subject = subject, .keeps_photos = keeps_photos, .err = err};

    if (keeps_photos && are_many_photos(subject, count, arguments)) {
        subject->n_photo_paths = count;
        subject->photo_paths = arguments;
        return TERN_OK;
    }

    given_file *files = calloc((size_t)count + 1, sizeof *files);
    if (!files)
        return tern_no_memory(err);

    const tern_status status = read_files(&r, count, arguments, files);
    for (int i = 0; i < count; i++)
        tern_npz_close(&files[i].archive);
    free(files);
    return status;
}
