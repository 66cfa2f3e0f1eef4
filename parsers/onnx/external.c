/* Weights that are stored in other files. A model may only read what is inside its own folder. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "parsers/onnx/loader.h"
#include "runtime/base/system_error.h"

static const char *find_entry(const tern_onnx_tensor_proto *proto, const char *key)
{
    for (size_t i = 0; i < proto->n_external_data; i++) {
        if (strcmp(proto->external_data[i]->key, key) == 0)
            return proto->external_data[i]->value;
    }
    return NULL;
}

/* Leaves `out` alone if there is no such entry. */
static tern_status read_number(const tern_onnx_tensor_proto *proto, const char *key, int64_t *out,
                               tern_error *err)
{
    const char *text = find_entry(proto, key);
    char *end;

    if (!text)
        return TERN_OK;
    errno = 0;
    *out = strtoll(text, &end, 10);
    if (end == text || *end || errno || *out < 0)
        return tern_fail(err, TERN_BAD_MODEL, "its %s is '%.40s', not a number of bytes", key,
                         text);
    return TERN_OK;
}

static bool climbs(const char *location)
{
    for (const char *part = location; *part; part += strspn(part, "/")) {
        const size_t length = strcspn(part, "/");

        if (length == 2 && memcmp(part, "..", 2) == 0)
            return true;
        part += length;
    }
    return false;
}

static tern_status open_inside(const char *folder, const char *location, int *fd, tern_error *err)
{
    char root[PATH_MAX];
    char joined[PATH_MAX];
    char path[PATH_MAX];

    /* Refused unseen, so that the message does not tell which files exist elsewhere. */
    if (location[0] == '/' || climbs(location))
        return tern_fail(err, TERN_DENIED, "must be a path inside the model's folder");
    if (!realpath(*folder ? folder : ".", root))
        return tern_fail_errno(err);
    if (snprintf(joined, sizeof joined, "%s/%s", root, location) >= (int)sizeof joined)
        return tern_fail(err, TERN_BAD_MODEL, "the path is too long");
    if (!realpath(joined, path))
        return tern_fail_errno(err);

    const size_t length = strcmp(root, "/") == 0 ? 0 : strlen(root);
    if (strncmp(path, root, length) != 0 || (path[length] && path[length] != '/'))
        return tern_fail(err, TERN_DENIED,
                         "is a link that leaves the model's folder; put a copy there");
    *fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOFOLLOW);
    return *fd < 0 ? tern_fail_errno(err) : TERN_OK;
}

static tern_status read_range(int fd, int64_t offset, size_t bytes, tern_blob **out,
                              tern_error *err)
{
    struct stat info;

    if (fstat(fd, &info) != 0)
        return tern_fail_errno(err);
    if (!S_ISREG(info.st_mode))
        return tern_fail(err, TERN_BAD_MODEL, "is not a file");
    if (offset > info.st_size || bytes > (size_t)(info.st_size - offset))
        return tern_fail(err, TERN_BAD_MODEL,
                         "has %" PRId64 " bytes, and the tensor needs %zu from offset %" PRId64,
                         (int64_t)info.st_size, bytes, offset);
    *out = tern_blob_create(bytes);
    if (!*out)
        return tern_no_memory(err);

    for (size_t done = 0; done < bytes;) {
        const ssize_t got =
            pread(fd, (char *)(*out)->data + done, bytes - done, offset + (int64_t)done);

        if (got == 0)
            return tern_fail(err, TERN_FAILED, "shrank while it was being read");
        if (got < 0 && errno != EINTR)
            return tern_fail_errno(err);
        if (got > 0)
            done += (size_t)got;
    }
    return TERN_OK;
}

static tern_status read_location(tern_onnx_loader *loader, const tern_onnx_tensor_proto *proto,
                                 const char *location, size_t bytes, tern_blob **out)
{
    int64_t offset = 0;
    int64_t length = 0;
    int fd = -1;

    if (!loader->input->folder)
        return tern_fail(loader->err, TERN_UNSUPPORTED,
                         "cannot be read for a model in memory; load the model from its file");
    TERN_TRY(read_number(proto, "offset", &offset, loader->err));
    TERN_TRY(read_number(proto, "length", &length, loader->err));
    if (length && (size_t)length != bytes)
        return tern_fail(loader->err, TERN_BAD_MODEL,
                         "its length is %" PRId64 " bytes, and the shape needs %zu", length, bytes);
    TERN_TRY(tern_onnx_spend(loader, bytes));
    TERN_TRY(open_inside(loader->input->folder, location, &fd, loader->err));

    const tern_status status = read_range(fd, offset, bytes, out, loader->err);
    close(fd);
    return status;
}

tern_status tern_onnx_read_external(tern_onnx_loader *loader, const tern_onnx_tensor_proto *proto,
                                    size_t bytes, tern_blob **out)
{
    const char *location = find_entry(proto, "location");

    if (!location)
        return tern_fail(loader->err, TERN_BAD_MODEL, "has external data without a location");

    const tern_status status = read_location(loader, proto, location, bytes, out);
    return status == TERN_OK ? status
                             : tern_wrap(loader->err, status, "external data '%s'", location);
}
