#include "parsers/common/npy.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "parsers/common/npy_strings.h"
#include "runtime/base/numbers.h"

/* The file is the magic string, two version bytes, the header's length (2 bytes in version 1, then
 * 4), a Python dictionary as text, and the data. */
static const char magic[] = "\x93NUMPY";
enum {
    MAGIC_BYTES = sizeof magic - 1,
    MAX_HEADER_BYTES = 4095,
};

static const char *const type_codes[TERN_DTYPE_COUNT] = {
    [TERN_FLOAT32] = "f4", [TERN_FLOAT16] = "f2",   [TERN_BFLOAT16] = "V2", [TERN_FLOAT64] = "f8",
    [TERN_INT8] = "i1",    [TERN_UINT8] = "u1",     [TERN_INT16] = "i2",    [TERN_UINT16] = "u2",
    [TERN_INT32] = "i4",   [TERN_UINT32] = "u4",    [TERN_INT64] = "i8",    [TERN_UINT64] = "u8",
    [TERN_BOOL] = "b1",    [TERN_COMPLEX64] = "c8",
};

typedef struct {
    tern_type type;
    bool big_endian;
    bool fortran_order;
    tern_npy_strings strings;
} layout;

/* The text after "'key':", or "". */
static const char *find_entry(const char *header, const char *key)
{
    const char *found = strstr(header, key);

    if (!found)
        return "";
    found += strlen(key);
    return found + strspn(found, "'\": ");
}

static tern_status parse_dtype(const char *text, layout *out, tern_error *err)
{
    out->big_endian = *text == '>';
    text += *text && strchr("<>|=", *text);

    const size_t length = strcspn(text, "'\"");
    if ((*text == 'U' || *text == 'S') && length < 10 &&
        strspn(text + 1, "0123456789") == length - 1) {
        out->type.dtype = TERN_STRING;
        out->strings =
            (tern_npy_strings){*text == 'U', out->big_endian, strtoul(text + 1, NULL, 10)};
        return TERN_OK;
    }
    if (*text == 'O')
        return tern_fail(err, TERN_INVALID,
                         "holds Python objects; save strings with array.astype(str)");
    for (int dtype = 0; dtype < TERN_DTYPE_COUNT; dtype++) {
        if (length == 2 && type_codes[dtype] && strncmp(text, type_codes[dtype], length) == 0) {
            out->type.dtype = (tern_dtype)dtype;
            return TERN_OK;
        }
    }
    return tern_fail(err, TERN_INVALID, "holds NumPy type '%.*s', not plain numbers or strings",
                     (int)tern_min(length, 20), text);
}

static tern_status parse_shape(const char *text, tern_type *type, tern_error *err)
{
    if (*text++ != '(')
        return tern_fail(err, TERN_INVALID, "its header has no shape");
    for (text += strspn(text, " "); *text != ')'; text += strspn(text, "L, ")) {
        char *end;
        const int64_t length = strtoll(text, &end, 10);

        if (end == text)
            return tern_fail(err, TERN_INVALID, "the shape in its header is damaged");
        if (type->rank == TERN_MAX_RANK)
            return tern_fail(err, TERN_INVALID, "has more than %d dimensions", TERN_MAX_RANK);
        type->dims[type->rank++] = length;
        text = end;
    }
    return tern_type_check(type, INT64_MAX / 4, err);
}

bool tern_is_npy(const void *head, size_t bytes)
{
    return bytes >= MAGIC_BYTES && memcmp(head, magic, MAGIC_BYTES) == 0;
}

static tern_status parse_header(const unsigned char *file, size_t bytes, layout *out,
                                size_t *data_offset, tern_error *err)
{
    if (bytes >= 2 && memcmp(file, "PK", 2) == 0)
        return tern_fail(err, TERN_INVALID, "is a .npz archive; save one array with numpy.save");
    if (bytes < MAGIC_BYTES + 6 || !tern_is_npy(file, bytes))
        return tern_fail(err, TERN_INVALID, "is not a .npy file; write one with numpy.save");

    const size_t length_bytes = file[MAGIC_BYTES] == 1 ? 2 : 4;
    const size_t start = MAGIC_BYTES + 2 + length_bytes;
    uint32_t length = 0;
    memcpy(&length, file + MAGIC_BYTES + 2, length_bytes);
    if (length > bytes - start || length > MAX_HEADER_BYTES)
        return tern_fail(err, TERN_INVALID, "its header is cut short or too long");

    char header[MAX_HEADER_BYTES + 1];
    memcpy(header, file + start, length);
    header[length] = '\0';
    *data_offset = start + length;
    out->fortran_order = *find_entry(header, "fortran_order") == 'T';
    TERN_TRY(parse_dtype(find_entry(header, "descr"), out, err));
    return parse_shape(find_entry(header, "shape"), &out->type, err);
}

/* The row-major index of the element that Fortran order has at `index`. */
static int64_t from_fortran_order(const tern_type *type, const int64_t *strides, int64_t index)
{
    int64_t target = 0;

    for (int axis = 0; axis < type->rank; axis++) {
        target += index % type->dims[axis] * strides[axis];
        index /= type->dims[axis];
    }
    return target;
}

static tern_status parse_strings(const layout *file, const unsigned char *from, size_t bytes,
                                 tern_tensor **out, tern_error *err)
{
    const tern_type *type = &file->type;
    const size_t size = tern_npy_string_bytes(file->strings);
    const int64_t count = tern_type_count(type);
    int64_t strides[TERN_MAX_RANK];
    tern_tensor *tensor;
    tern_status status = TERN_OK;

    if (count > 0 && (size == 0 || bytes / size < (size_t)count))
        return tern_fail(err, TERN_INVALID,
                         "is cut short: %s needs %zu bytes for each, and it has %zu",
                         tern_type_format(type).text, size, bytes);
    TERN_TRY(tern_tensor_create(TERN_STRING, type->rank, type->dims, &tensor, err));
    tern_type_strides(type, strides);
    for (int64_t i = 0; i < count && status == TERN_OK; i++)
        status = tern_npy_read_string(
            file->strings, from + (size_t)i * size, tensor,
            file->fortran_order ? from_fortran_order(type, strides, i) : i, err);
    if (status == TERN_OK)
        *out = tensor;
    else
        tern_tensor_destroy(tensor);
    return status;
}

static void copy_from_fortran_order(const tern_type *type, const unsigned char *from,
                                    unsigned char *to)
{
    const size_t size = tern_dtype_size(type->dtype);
    const int64_t count = tern_type_count(type);
    int64_t strides[TERN_MAX_RANK];

    tern_type_strides(type, strides);
    for (int64_t i = 0; i < count; i++)
        memcpy(to + from_fortran_order(type, strides, i) * size, from + i * size, size);
}

static void swap_bytes(unsigned char *data, size_t bytes, size_t width)
{
    for (unsigned char *number = data; number < data + bytes; number += width) {
        for (size_t i = 0; i < width / 2; i++) {
            const unsigned char low = number[i];

            number[i] = number[width - 1 - i];
            number[width - 1 - i] = low;
        }
    }
}

/* NumPy takes any byte but 0 as true, and kernels count on 1. */
static void normalise_bools(uint8_t *values, size_t count)
{
    for (size_t i = 0; i < count; i++)
        values[i] = values[i] != 0;
}

tern_status tern_npy_parse(const void *data, size_t bytes, tern_tensor **out, tern_error *err)
{
    layout file = {0};
    size_t offset;

    TERN_TRY(parse_header(data, bytes, &file, &offset, err));
    if (file.type.dtype == TERN_STRING)
        return parse_strings(&file, (const unsigned char *)data + offset, bytes - offset, out, err);

    const tern_type *type = &file.type;
    const size_t needed = tern_type_bytes(type);
    if (bytes - offset < needed)
        return tern_fail(err, TERN_INVALID, "is cut short: %s needs %zu bytes, and it has %zu",
                         tern_type_format(type).text, needed, bytes - offset);
    TERN_TRY(tern_tensor_create(type->dtype, type->rank, type->dims, out, err));

    const unsigned char *from = (const unsigned char *)data + offset;
    if (file.fortran_order)
        copy_from_fortran_order(type, from, (*out)->data);
    else
        memcpy((*out)->data, from, needed);
    if (file.big_endian)
        swap_bytes((*out)->data, needed,
                   type->dtype == TERN_COMPLEX64 ? sizeof(float) : tern_dtype_size(type->dtype));
    if (type->dtype == TERN_BOOL)
        normalise_bools((*out)->data, needed);
    return TERN_OK;
}

tern_status tern_npy_read(const char *path, tern_tensor **out, tern_error *err)
{
    tern_blob *file = NULL;
    tern_status status = tern_blob_read_file(path, INT64_MAX, &file, err);

    if (status == TERN_OK)
        status = tern_npy_parse(file->data, file->bytes, out, err);
    tern_blob_release(file);
    return status == TERN_OK ? status : tern_wrap(err, status, "%s", path);
}

static void write_header(FILE *file, const tern_type *type, tern_npy_strings strings)
{
    enum {
        PREFIX_BYTES = MAGIC_BYTES + 4,
        TOTAL_BYTES = 256
    };
    const char order = tern_dtype_size(type->dtype) == 1 ? '|' : '<';
    char code[24];

    if (type->dtype == TERN_STRING)
        snprintf(code, sizeof code, "%c%zu", strings.is_unicode ? 'U' : 'S', strings.width);
    else
        snprintf(code, sizeof code, "%s", type_codes[type->dtype]);
    fprintf(file, "%s%c%c%c%c", magic, 1, 0, TOTAL_BYTES - PREFIX_BYTES, 0);

    int length = fprintf(file, "{'descr': '%c%s', 'fortran_order': False, 'shape': (", order, code);
    for (int i = 0; i < type->rank; i++)
        length += fprintf(file, "%" PRId64 ",", type->dims[i]);
    fprintf(file, "%-*s\n", TOTAL_BYTES - PREFIX_BYTES - length - 1, ")}");
}

tern_status tern_npy_write(const char *path, const tern_tensor *tensor, tern_error *err)
{
    const bool has_strings = tensor->type.dtype == TERN_STRING;
    tern_npy_strings strings = {0};

    if (has_strings && tern_npy_choose_strings(tensor, &strings, err) != TERN_OK)
        return tern_wrap(err, TERN_UNSUPPORTED, "%s", path);

    FILE *file = fopen(path, "wbe");
    if (!file)
        return tern_fail(err, TERN_FAILED, "%s: %s", path, strerror(errno));
    write_header(file, &tensor->type, strings);
    if (has_strings)
        tern_npy_write_strings(strings, tensor, file);
    else
        fwrite(tensor->data, 1, tern_tensor_bytes(tensor), file);

    const bool failed = ferror(file);
    if (fclose(file) != 0 || failed)
        return tern_fail(err, TERN_FAILED, "%s: %s", path, strerror(errno));
    return TERN_OK;
}
