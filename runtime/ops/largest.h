/* The largest number in a short row. */
#pragma once

#include <math.h>

#include "runtime/base/numbers.h"

/* Rows are scanned in blocks of a fixed length, which compilers turn into vectors. */
#define TERN_BYTE_LANES 16
#define TERN_FLOAT_LANES 8

/* `flip` is 0x80 for signed bytes, which puts them in unsigned order. */
static inline uint8_t tern_largest_byte(const uint8_t *row, int32_t count, uint8_t flip)
{
    uint8_t lanes[TERN_BYTE_LANES] = {0};
    uint8_t largest = 0;

    if (count < TERN_BYTE_LANES) {
        for (int32_t i = 0; i < count; i++)
            largest = (uint8_t)tern_max(largest, row[i] ^ flip);
        return largest;
    }
    for (int64_t start = 0; start < count; start += TERN_BYTE_LANES) {
        const uint8_t *block = row + tern_min(start, count - TERN_BYTE_LANES);

        for (int i = 0; i < TERN_BYTE_LANES; i++) {
            const uint8_t byte = block[i] ^ flip;

            lanes[i] = byte > lanes[i] ? byte : lanes[i];
        }
    }
    for (int i = 0; i < TERN_BYTE_LANES; i++)
        largest = lanes[i] > largest ? lanes[i] : largest;
    return largest;
}

static inline float tern_largest_float(const float *row, int32_t count)
{
    float lanes[TERN_FLOAT_LANES];
    float largest = -INFINITY;
    int32_t start = 0;

    for (int i = 0; i < TERN_FLOAT_LANES; i++)
        lanes[i] = -INFINITY;
    for (; start <= count - TERN_FLOAT_LANES; start += TERN_FLOAT_LANES) {
        const float *block = row + start;

        for (int i = 0; i < TERN_FLOAT_LANES; i++)
            lanes[i] = block[i] > lanes[i] ? block[i] : lanes[i];
    }
    for (; start < count; start++)
        largest = row[start] > largest ? row[start] : largest;
    for (int i = 0; i < TERN_FLOAT_LANES; i++)
        largest = lanes[i] > largest ? lanes[i] : largest;
    return largest;
}
