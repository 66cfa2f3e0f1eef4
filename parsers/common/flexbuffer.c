/* A FlexBuffer ends with the root value, its type byte and its width. A type byte is a kind times
 * 4, plus the logarithm of the width of what the value points to. Offsets point backwards. A map
 * is laid out as: offset to the keys, their width, count, values, type bytes. */
#include "parsers/common/flexbuffer.h"

#include <string.h>

#include "runtime/base/half.h"

enum {
    KIND_NULL = 0,
    KIND_INT = 1,
    KIND_UINT = 2,
    KIND_FLOAT = 3,
    KIND_STRING = 5,
    KIND_MAP = 9,
    KIND_VECTOR = 10,
    KIND_INT_VECTOR = 11,
    KIND_UINT_VECTOR = 12,
    KIND_BOOL = 26,
};

typedef struct {
    int kind;
    size_t at;
    size_t bytes;
    size_t child_bytes;
} flex_value;

static bool holds(const tern_flex_map *map, size_t at, size_t count, size_t size)
{
    return at <= map->bytes && count <= (map->bytes - at) / size;
}

static bool is_width(size_t bytes)
{
    return bytes == 1 || bytes == 2 || bytes == 4 || bytes == 8;
}

/* 0 outside the buffer. */
static uint64_t load(const tern_flex_map *map, size_t at, size_t bytes)
{
    uint64_t number = 0;

    if (holds(map, at, 1, bytes))
        memcpy(&number, map->data + at, bytes);
    return number;
}

static int64_t load_signed(const tern_flex_map *map, size_t at, size_t bytes)
{
    const uint64_t sign = (uint64_t)1 << (8 * bytes - 1);

    return (int64_t)((load(map, at, bytes) ^ sign) - sign);
}

/* An offset that is too large wraps around to a place that `holds` refuses. */
static size_t follow(const tern_flex_map *map, size_t at, size_t bytes)
{
    return at - load(map, at, bytes);
}

static flex_value make_value(size_t at, size_t bytes, uint8_t type)
{
    return (flex_value){type >> 2, at, bytes, (size_t)1 << (type & 3)};
}

static bool text_is(const tern_flex_map *map, size_t at, const char *text)
{
    const size_t bytes = strlen(text) + 1;

    return holds(map, at, bytes, 1) && memcmp(map->data + at, text, bytes) == 0;
}

static flex_value find(const tern_flex_map *map, const char *key)
{
    const uint8_t *types = map->data + map->values + map->count * map->value_bytes;

    for (size_t i = 0; i < map->count; i++) {
        if (text_is(map, follow(map, map->keys + i * map->key_bytes, map->key_bytes), key))
            return make_value(map->values + i * map->value_bytes, map->value_bytes, types[i]);
    }
    return (flex_value){.kind = KIND_NULL};
}

bool tern_flex_open_map(const void *data, size_t bytes, tern_flex_map *map)
{
    *map = (tern_flex_map){.data = data, .bytes = bytes};
    if (bytes < 3)
        return false;

    const size_t root_bytes = map->data[bytes - 1];
    if (!is_width(root_bytes) || root_bytes > bytes - 2)
        return false;

    const flex_value root = make_value(bytes - 2 - root_bytes, root_bytes, map->data[bytes - 2]);
    const size_t width = root.child_bytes;
    map->values = follow(map, root.at, root.bytes);
    map->value_bytes = width;
    if (root.kind != KIND_MAP || map->values < 3 * width)
        return false;

    map->count = load(map, map->values - width, width);
    map->key_bytes = load(map, map->values - 2 * width, width);
    map->keys = follow(map, map->values - 3 * width, width);
    return is_width(map->key_bytes) && holds(map, map->keys, map->count, map->key_bytes) &&
           holds(map, map->values, map->count, width + 1);
}

double tern_flex_number(const tern_flex_map *map, const char *key, double fallback)
{
    const flex_value value = find(map, key);

    if (value.kind == KIND_INT)
        return (double)load_signed(map, value.at, value.bytes);
    if (value.kind == KIND_UINT || value.kind == KIND_BOOL)
        return (double)load(map, value.at, value.bytes);
    if (value.kind == KIND_FLOAT && value.bytes == sizeof(float))
        return tern_float_from_bits((uint32_t)load(map, value.at, value.bytes));
    if (value.kind == KIND_FLOAT && value.bytes == sizeof(double)) {
        double number;

        memcpy(&number, map->data + value.at, sizeof number);
        return number;
    }
    return fallback;
}

bool tern_flex_string_is(const tern_flex_map *map, const char *key, const char *text)
{
    const flex_value value = find(map, key);

    return value.kind == KIND_STRING && text_is(map, follow(map, value.at, value.bytes), text);
}

size_t tern_flex_ints(const tern_flex_map *map, const char *key, int64_t *out, size_t capacity)
{
    const flex_value value = find(map, key);

    if (value.kind != KIND_VECTOR && value.kind != KIND_INT_VECTOR &&
        value.kind != KIND_UINT_VECTOR)
        return 0;

    const size_t width = value.child_bytes;
    const size_t at = follow(map, value.at, value.bytes);
    const size_t count = load(map, at - width, width);
    if (count > capacity || !holds(map, at, count, width))
        return 0;
    for (size_t i = 0; i < count; i++) {
        out[i] = value.kind == KIND_UINT_VECTOR ? (int64_t)load(map, at + i * width, width)
                                                : load_signed(map, at + i * width, width);
    }
    return count;
}
