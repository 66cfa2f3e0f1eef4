/* Fills protobuf-c's structs from the text format, led by their descriptors. */
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "parsers/common/protobuf.h"
#include "parsers/common/textproto.h"
#include "runtime/base/numbers.h"

/* At worst the tree and the structs take about this many bytes for each byte of text. */
#define MAX_GROWTH 64

typedef struct {
    tern_region *region;
    const tern_text_schema *schema;
} reader;

static bool is_unread(const tern_text_schema *schema, const char *name)
{
    for (const char *const *field = schema->unread_fields; *field; field++) {
        if (strcmp(name, *field) == 0)
            return true;
    }
    return false;
}

static bool is_in(char c, const char *set)
{
    return c && strchr(set, c);
}

bool tern_protobuf_is_text(const tern_text_schema *schema, const void *data, size_t bytes)
{
    const char *at = data;
    const char *end = at + bytes;
    char name[32] = "";

    if (bytes >= 3 && memcmp(at, "\xef\xbb\xbf", 3) == 0)
        at += 3;
    for (bool comment = false; at < end && (comment || is_in(*at, "# \t\r\n")); at++)
        comment = *at == '#' || (comment && !is_in(*at, "\r\n"));
    for (size_t i = 0; i + 1 < sizeof name && at < end && !is_in(*at, ":{< \t\r\n"); i++)
        name[i] = *at++;
    return is_unread(schema, name) ||
           protobuf_c_message_descriptor_get_field_by_name(schema->root, name);
}

static size_t element_bytes(ProtobufCType type)
{
    switch (type) {
    case PROTOBUF_C_TYPE_BYTES:
        return sizeof(ProtobufCBinaryData);
    case PROTOBUF_C_TYPE_STRING:
    case PROTOBUF_C_TYPE_MESSAGE:
        return sizeof(void *);
    case PROTOBUF_C_TYPE_INT64:
    case PROTOBUF_C_TYPE_UINT64:
    case PROTOBUF_C_TYPE_DOUBLE:
        return 8;
    default:
        return 4;
    }
}

static tern_status fail_field(const tern_text_field *field, const char *problem, tern_error *err)
{
    return tern_fail(err, TERN_BAD_MODEL, "line %d: '%s' %s", field->line, field->name, problem);
}

static tern_status read_int32(const ProtobufCFieldDescriptor *about, const tern_text_field *field,
                              int32_t *out, tern_error *err)
{
    const ProtobufCEnumValue *named =
        about->type == PROTOBUF_C_TYPE_ENUM
            ? protobuf_c_enum_descriptor_get_value_by_name(about->descriptor, field->text)
            : NULL;
    int64_t number = named ? named->value : 0;

    if (!named)
        TERN_TRY(tern_text_int(field, &number, err));
    if (number < INT32_MIN || number > INT32_MAX)
        return fail_field(field, "does not fit 32 bits", err);
    *out = (int32_t)number;
    return TERN_OK;
}

static tern_status read_uint64(const tern_text_field *field, uint64_t *out, tern_error *err)
{
    char *end;

    errno = 0;
    *out = strtoull(field->text, &end, 0);
    if (field->kind != TERN_TEXT_WORD || field->text[0] == '-' || *end || errno)
        return fail_field(field, "must be a whole number from 0 to 2^64 - 1", err);
    return TERN_OK;
}

static tern_status read_message(const reader *r, const ProtobufCMessageDescriptor *about,
                                const tern_text_field *tree, void **out, tern_error *err);

static tern_status read_element(const reader *r, const ProtobufCFieldDescriptor *about,
                                const tern_text_field *field, void *out, tern_error *err)
{
    double real;
    bool truth;

    switch (about->type) {
    case PROTOBUF_C_TYPE_MESSAGE:
        return read_message(r, about->descriptor, field, out, err);
    case PROTOBUF_C_TYPE_STRING:
    case PROTOBUF_C_TYPE_BYTES:
        if (field->kind != TERN_TEXT_STRING)
            return fail_field(field, "must be a string in quotes", err);
        if (about->type == PROTOBUF_C_TYPE_STRING)
            *(const char **)out = field->text;
        else
            *(ProtobufCBinaryData *)out =
                (ProtobufCBinaryData){field->length, (uint8_t *)field->text};
        return TERN_OK;
    case PROTOBUF_C_TYPE_FLOAT:
        TERN_TRY(tern_text_float(field, &real, err));
        *(float *)out = (float)real;
        return TERN_OK;
    case PROTOBUF_C_TYPE_BOOL:
        TERN_TRY(tern_text_bool(field, &truth, err));
        *(protobuf_c_boolean *)out = truth;
        return TERN_OK;
    case PROTOBUF_C_TYPE_DOUBLE:
        return tern_text_float(field, out, err);
    case PROTOBUF_C_TYPE_INT64:
        return tern_text_int(field, out, err);
    case PROTOBUF_C_TYPE_UINT64:
        return read_uint64(field, out, err);
    default:
        return read_int32(about, field, out, err);
    }
}

static size_t count_from(const tern_text_field *first)
{
    size_t count = 0;

    for (const tern_text_field *field = first; field; field = field->next)
        count += strcmp(field->name, first->name) == 0;
    return count;
}

static tern_status read_field(const reader *r, const ProtobufCFieldDescriptor *about,
                              const tern_text_field *field, char *message, tern_error *err)
{
    void *member = message + about->offset;
    void *quantifier = message + about->quantifier_offset;

    if (about->label != PROTOBUF_C_LABEL_REPEATED) {
        if (count_from(field) > 1)
            return fail_field(field, "is given again further on", err);
        if (about->quantifier_offset)
            *(protobuf_c_boolean *)quantifier = true;
        return read_element(r, about, field, member, err);
    }

    const size_t bytes = element_bytes(about->type);
    size_t *count = quantifier;
    char **elements = member;
    if (!*elements)
        *elements = tern_region_alloc(r->region, count_from(field), bytes);
    if (!*elements)
        return tern_no_memory(err);
    return read_element(r, about, field, *elements + bytes * (*count)++, err);
}

static tern_status read_message(const reader *r, const ProtobufCMessageDescriptor *about,
                                const tern_text_field *tree, void **out, tern_error *err)
{
    if (tree->kind != TERN_TEXT_MESSAGE)
        return fail_field(tree, "must be a message in braces", err);
    *out = tern_region_alloc(r->region, 1, about->sizeof_message);
    if (!*out)
        return tern_no_memory(err);
    protobuf_c_message_init(about, *out);

    for (const tern_text_field *field = tree->fields; field && about->n_fields;
         field = field->next) {
        const ProtobufCFieldDescriptor *known =
            protobuf_c_message_descriptor_get_field_by_name(about, field->name);

        if (known)
            TERN_TRY(read_field(r, known, field, *out, err));
        else if (!is_unread(r->schema, field->name))
            return tern_fail(err, TERN_BAD_MODEL, "line %d: '%s' has no field '%s'", field->line,
                             *tree->name ? tree->name : "model", field->name);
    }
    return TERN_OK;
}

tern_status tern_protobuf_read_text(tern_protobuf *decoder, const tern_text_schema *schema,
                                    const tern_blob *file, void *out)
{
    const int64_t max_text_bytes = tern_max(decoder->max_model_bytes / MAX_GROWTH, 1 << 16);
    const reader r = {&decoder->region, schema};
    tern_error *err = decoder->err;
    tern_text_field *tree;
    void *model = NULL;

    if ((int64_t)file->bytes > max_text_bytes)
        return tern_fail(err, TERN_LIMIT,
                         "has %zu bytes, and max-model-bytes allows %" PRId64
                         " in text format; save the model in binary form",
                         file->bytes, max_text_bytes);

    tern_status status = tern_text_parse(r.region, file->data, file->bytes, &tree, err);
    if (status == TERN_OK)
        status = read_message(&r, schema->root, tree, &model, err);
    memcpy(out, &model, sizeof model);
    return status == TERN_INVALID ? TERN_BAD_MODEL : status;
}
