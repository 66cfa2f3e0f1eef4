#include "config/text_file.h"

#include <string.h>

#include "api/core/utf8.h"
#include "runtime/base/blob.h"

#define MAX_TEXT_BYTES ((int64_t)16 << 20)

static tern_status copy_text(tern_region *region, const tern_blob *file, char **text,
                             tern_error *err)
{
    static const char mark[] = "\xef\xbb\xbf";
    const char *start = file->data;
    size_t length = file->bytes;

    if (memchr(start, '\0', length))
        return tern_fail(err, TERN_INVALID, "holds zero bytes, as UTF-16 does; save it as UTF-8");
    if (length >= strlen(mark) && memcmp(start, mark, strlen(mark)) == 0) {
        start += strlen(mark);
        length -= strlen(mark);
    }
    *text = tern_region_text(region, start, length);
    return *text ? TERN_OK : tern_no_memory(err);
}

tern_status tern_text_file_read(tern_region *region, const char *path, char **text, tern_error *err)
{
    tern_blob *file = NULL;
    tern_status status = tern_blob_read_file(path, MAX_TEXT_BYTES, &file, err);

    if (status == TERN_OK)
        status = copy_text(region, file, text, err);
    tern_blob_release(file);
    return status == TERN_OK ? TERN_OK : tern_wrap(err, status, "%s", path);
}

/* Terminates the line at `*text`, and moves that to the next. */
static char *cut_line(char **text)
{
    char *line = *text + strspn(*text, " \t");
    char *end = line + strcspn(line, "\r\n");

    *text = end + (strncmp(end, "\r\n", 2) == 0 ? 2 : *end != '\0');
    while (end > line && (end[-1] == ' ' || end[-1] == '\t'))
        end--;
    *end = '\0';
    return line;
}

tern_status tern_lines_split(tern_region *region, char *text, tern_lines *out, tern_error *err)
{
    size_t most = 1;

    for (const char *at = text; *at; at++)
        most += *at == '\n' || *at == '\r';
    out->count = 0;
    out->lines = tern_region_alloc(region, most, sizeof *out->lines);
    if (!out->lines)
        return tern_no_memory(err);

    while (*text) {
        const char *line = cut_line(&text);

        if (!tern_is_utf8(line))
            return tern_fail(err, TERN_INVALID, "line %d is not UTF-8; save the file as UTF-8",
                             out->count + 1);
        out->lines[out->count++] = line;
    }
    while (out->count > 0 && !*out->lines[out->count - 1])
        out->count--;
    return TERN_OK;
}

tern_status tern_lines_read(tern_region *region, const char *path, tern_lines *out, tern_error *err)
{
    char *text;

    TERN_TRY(tern_text_file_read(region, path, &text, err));

    const tern_status status = tern_lines_split(region, text, out, err);
    return status == TERN_OK ? TERN_OK : tern_wrap(err, status, "%s", path);
}

bool tern_is_utf8(const char *text)
{
    while (*text) {
        const size_t length = tern_utf8_length(text);

        if (length == 0)
            return false;
        text += length;
    }
    return true;
}

char *tern_path_beside(tern_region *region, const char *file, const char *path)
{
    const char *slash = strrchr(file, '/');
    const int folder_length = slash && *path && *path != '/' ? (int)(slash - file) + 1 : 0;

    return tern_region_format(region, "%.*s%s", folder_length, file, path);
}
