/* A table starts with the signed distance back to its vtable, which is 16-bit words: its own size,
 * the table's size, then each field's place in the table or 0. Tables, vectors and strings are
 * reached by 32-bit forward offsets, and the last two start with a 32-bit count. */
#include "parsers/common/flatbuffer.h"

#include <string.h>

#include "runtime/base/half.h"

enum {
    OFFSET_BYTES = 4,
    VTABLE_HEADER_BYTES = 4
};

static void mark_damaged(tern_flatbuffer *buffer, size_t at)
{
    if (!buffer->damaged)
        buffer->damaged_at = at;
    buffer->damaged = true;
}

static bool holds(tern_flatbuffer *buffer, size_t at, size_t bytes)
{
    if (at <= buffer->bytes && bytes <= buffer->bytes - at)
        return true;
    mark_damaged(buffer, at);
    return false;
}

static uint64_t load(tern_flatbuffer *buffer, size_t at, size_t bytes)
{
    uint64_t number = 0;

    if (holds(buffer, at, bytes))
        memcpy(&number, buffer->data + at, bytes);
    return number;
}

static int64_t extend_sign(uint64_t number, size_t bytes)
{
    const uint64_t sign = (uint64_t)1 << (8 * bytes - 1);

    return (int64_t)((number ^ sign) - sign);
}

static size_t follow(tern_flatbuffer *buffer, size_t at)
{
    return at + load(buffer, at, OFFSET_BYTES);
}

static tern_fb_table open_table(tern_flatbuffer *buffer, size_t at)
{
    const tern_fb_table absent = {.buffer = buffer};

    if (!holds(buffer, at, OFFSET_BYTES))
        return absent;

    const size_t vtable = at - (size_t)extend_sign(load(buffer, at, OFFSET_BYTES), OFFSET_BYTES);
    const size_t vtable_bytes = load(buffer, vtable, 2);
    if (vtable_bytes < VTABLE_HEADER_BYTES || !holds(buffer, vtable, vtable_bytes)) {
        mark_damaged(buffer, at);
        return absent;
    }
    return (tern_fb_table){buffer, true, at, vtable, (vtable_bytes - VTABLE_HEADER_BYTES) / 2};
}

/* 0 if the field is absent. */
static size_t field_at(tern_fb_table table, int slot)
{
    if ((size_t)slot >= table.n_slots)
        return 0;

    const size_t place = load(table.buffer, table.vtable + VTABLE_HEADER_BYTES + 2 * slot, 2);
    return place ? table.at + place : 0;
}

bool tern_fb_has_identifier(const void *data, size_t bytes, const char *identifier)
{
    return bytes >= OFFSET_BYTES + 4 &&
           memcmp((const uint8_t *)data + OFFSET_BYTES, identifier, 4) == 0;
}

tern_fb_table tern_fb_root(tern_flatbuffer *buffer)
{
    return open_table(buffer, follow(buffer, 0));
}

bool tern_fb_has(tern_fb_table table, int slot)
{
    return field_at(table, slot) != 0;
}

uint64_t tern_fb_uint(tern_fb_table table, int slot, size_t bytes, uint64_t fallback)
{
    const size_t at = field_at(table, slot);

    return at ? load(table.buffer, at, bytes) : fallback;
}

int64_t tern_fb_int(tern_fb_table table, int slot, size_t bytes, int64_t fallback)
{
    const size_t at = field_at(table, slot);

    return at ? extend_sign(load(table.buffer, at, bytes), bytes) : fallback;
}

float tern_fb_float(tern_fb_table table, int slot, float fallback)
{
    return tern_float_from_bits(
        (uint32_t)tern_fb_uint(table, slot, sizeof(float), tern_float_bits(fallback)));
}

tern_fb_table tern_fb_child(tern_fb_table table, int slot)
{
    const size_t at = field_at(table, slot);

    if (!at)
        return (tern_fb_table){.buffer = table.buffer};
    return open_table(table.buffer, follow(table.buffer, at));
}

tern_fb_vector tern_fb_array(tern_fb_table table, int slot, size_t element_bytes)
{
    tern_flatbuffer *buffer = table.buffer;
    const tern_fb_vector empty = {buffer, buffer->data, 0, element_bytes};
    const size_t field = field_at(table, slot);

    if (!field)
        return empty;

    const size_t at = follow(buffer, field);
    const size_t count = load(buffer, at, OFFSET_BYTES);
    if (!holds(buffer, at + OFFSET_BYTES, count * element_bytes))
        return empty;
    return (tern_fb_vector){buffer, buffer->data + at + OFFSET_BYTES, count, element_bytes};
}

tern_fb_vector tern_fb_tables(tern_fb_table table, int slot)
{
    return tern_fb_array(table, slot, OFFSET_BYTES);
}

tern_fb_vector tern_fb_string(tern_fb_table table, int slot)
{
    return tern_fb_array(table, slot, 1);
}

/* The end of the buffer, where nothing can be read, for an index out of range. */
static size_t element_at(tern_fb_vector vector, size_t index)
{
    const size_t start = (size_t)(vector.data - vector.buffer->data);

    if (index < vector.count)
        return start + index * vector.element_bytes;
    mark_damaged(vector.buffer, start);
    return vector.buffer->bytes;
}

uint64_t tern_fb_uint_at(tern_fb_vector vector, size_t index)
{
    return load(vector.buffer, element_at(vector, index), vector.element_bytes);
}

int64_t tern_fb_int_at(tern_fb_vector vector, size_t index)
{
    return extend_sign(tern_fb_uint_at(vector, index), vector.element_bytes);
}

float tern_fb_float_at(tern_fb_vector vector, size_t index)
{
    return tern_float_from_bits((uint32_t)tern_fb_uint_at(vector, index));
}

tern_fb_table tern_fb_table_at(tern_fb_vector vector, size_t index)
{
    return open_table(vector.buffer, follow(vector.buffer, element_at(vector, index)));
}
