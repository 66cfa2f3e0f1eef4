#include "tests/fuzz/mutate.h"

#include <math.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/base/numbers.h"
#include "runtime/base/status.h"

enum {
    WIRE_VARINT = 0,
    WIRE_FIXED64 = 1,
    WIRE_BYTES = 2,
    WIRE_FIXED32 = 5,
    VARINT_BYTES = 10,
    TRIES = 20,
};

typedef struct {
    int wire;
    uint64_t number; /* A varint's value, or the length of the bytes. */
    size_t start;
    size_t after_tag;
    size_t contents;
    size_t end;
} field;

static size_t below(size_t limit, unsigned *seed)
{
    return (size_t)rand_r(seed) % limit;
}

static uint64_t other_number(uint64_t old, unsigned *seed)
{
    static const int64_t edges[] = {
        -1,        -2,        255,       1000,       1 << 15,   1 << 16,   1 << 24,   1 << 30,
        INT32_MAX, INT32_MIN, 1LL << 31, UINT32_MAX, 1LL << 32, 1LL << 62, INT64_MAX, INT64_MIN,
    };

    switch (below(6, seed)) {
    case 0:
        return old + below(3, seed) - 1;
    case 1:
        return below(3, seed);
    case 2:
        return below(20, seed);
    case 3:
        return below(200, seed);
    default:
        return (uint64_t)edges[below(TERN_COUNT_OF(edges), seed)];
    }
}

/* As bits. */
static uint64_t other_float(unsigned *seed)
{
    static const float edges[] = {0, -1, 0.5f, 1e-38f, 1e-9f, 1e9f, 3e38f, INFINITY, NAN};
    uint32_t bits;

    memcpy(&bits, &edges[below(TERN_COUNT_OF(edges), seed)], sizeof bits);
    return bits;
}

/* Prefers numbers that look like sizes, axes and types. */
static void mutate_word(uint8_t *data, size_t size, size_t width, unsigned *seed)
{
    const bool real = width == sizeof(float) && below(6, seed) == 0;
    uint64_t number = 0;
    size_t at = 0;

    if (size < width)
        return;
    for (int i = 0; i < TRIES; i++) {
        at = width * below(size / width, seed);
        memcpy(&number, data + at, width);
        if (real ? number >> 27 == 7 : number < 12)
            break;
    }
    number = real ? other_float(seed) : other_number(number, seed);
    memcpy(data + at, &number, width);
}

void fuzz_mutate_flatbuffer(uint8_t *data, size_t size, unsigned *seed)
{
    static const size_t widths[] = {1, 1, 2, 4, 4, 4, 4, 4};

    mutate_word(data, size, widths[below(TERN_COUNT_OF(widths), seed)], seed);
}

static bool read_varint(const uint8_t *data, size_t size, size_t *at, uint64_t *out)
{
    *out = 0;
    for (int shift = 0; shift < 64 && *at < size; shift += 7) {
        *out |= (uint64_t)(data[*at] & 0x7f) << shift;
        if (data[(*at)++] < 0x80)
            return true;
    }
    return false;
}

static size_t write_varint(uint8_t *out, uint64_t number)
{
    size_t bytes = 0;

    for (; number >= 0x80; number >>= 7)
        out[bytes++] = (uint8_t)(number | 0x80);
    out[bytes] = (uint8_t)number;
    return bytes + 1;
}

static bool read_field(const uint8_t *data, size_t size, size_t at, field *out)
{
    uint64_t tag;

    *out = (field){.start = at};
    if (!read_varint(data, size, &at, &tag) || tag < 8)
        return false;
    out->wire = (int)(tag & 7);
    out->after_tag = at;
    if (out->wire == WIRE_FIXED32 || out->wire == WIRE_FIXED64)
        out->number = out->wire == WIRE_FIXED32 ? 4 : 8;
    else if (out->wire > WIRE_BYTES || !read_varint(data, size, &at, &out->number))
        return false;

    const uint64_t length = out->wire == WIRE_VARINT ? 0 : out->number;
    out->contents = at;
    out->end = at + length;
    return length <= size - at;
}

/* Longer fields are likelier, up to a point. False if the bytes are not a message. */
static bool choose_field(const uint8_t *data, size_t size, unsigned *seed, field *out)
{
    size_t total = 0;
    field each;

    for (size_t at = 0; at < size; at = each.end) {
        if (!read_field(data, size, at, &each))
            return false;

        const size_t weight = each.wire == WIRE_BYTES ? tern_min(1 + each.number, 200) : 12;
        total += weight;
        if (below(total, seed) < weight)
            *out = each;
    }
    return total > 0;
}

/* Replaces the bytes from `start` to `end`, if there is room. `piece` must not lie after `end`. */
static size_t splice(uint8_t *data, size_t size, size_t capacity, size_t start, size_t end,
                     const uint8_t *piece, size_t bytes)
{
    if (size - (end - start) + bytes > capacity)
        return size;
    memmove(data + start + bytes, data + end, size - end);
    memmove(data + start, piece, bytes);
    return size - (end - start) + bytes;
}

static size_t mutate_leaf(uint8_t *data, size_t size, size_t capacity, unsigned *seed)
{
    if (size > 0 && size % 4 == 0 && below(4, seed) > 0) {
        mutate_word(data, size, size % 8 == 0 && below(2, seed) ? 8 : 4, seed);
        return size;
    }
    return LLVMFuzzerMutate(data, size, tern_min(size + 16, capacity));
}

static size_t mutate_contents(uint8_t *data, size_t size, size_t capacity, const field *chosen,
                              unsigned *seed)
{
    uint8_t *copy = malloc(VARINT_BYTES + capacity);
    uint8_t prefix[VARINT_BYTES];

    if (!copy)
        return size;

    uint8_t *contents = memcpy(copy + VARINT_BYTES, data + chosen->contents, chosen->number);
    const size_t length = fuzz_mutate_protobuf(contents, chosen->number, capacity, seed);
    const size_t prefix_bytes = write_varint(prefix, length);
    memcpy(contents - prefix_bytes, prefix, prefix_bytes);
    size = splice(data, size, capacity, chosen->after_tag, chosen->end, contents - prefix_bytes,
                  prefix_bytes + length);
    free(copy);
    return size;
}

size_t fuzz_mutate_protobuf(uint8_t *data, size_t size, size_t capacity, unsigned *seed)
{
    uint8_t varint[VARINT_BYTES];
    field chosen = {0};

    if (!choose_field(data, size, seed, &chosen))
        return mutate_leaf(data, size, capacity, seed);
    if (below(30, seed) == 0)
        return splice(data, size, capacity, chosen.start, chosen.end, data, 0);
    if (below(30, seed) == 0)
        return splice(data, size, capacity, chosen.end, chosen.end, data + chosen.start,
                      chosen.end - chosen.start);
    if (chosen.wire == WIRE_BYTES)
        return mutate_contents(data, size, capacity, &chosen, seed);
    if (chosen.wire == WIRE_VARINT)
        return splice(data, size, capacity, chosen.after_tag, chosen.end, varint,
                      write_varint(varint, other_number(chosen.number, seed)));

    const uint64_t bits = other_float(seed);
    memcpy(data + chosen.contents, &bits, chosen.number);
    return size;
}
