/* float16 and bfloat16 as bit patterns. Narrowing rounds to nearest, ties to even. */
#pragma once

#include <stdint.h>
#include <string.h>

static inline uint32_t tern_float_bits(float x)
{
    uint32_t bits;

    memcpy(&bits, &x, sizeof bits);
    return bits;
}

static inline float tern_float_from_bits(uint32_t bits)
{
    float x;

    memcpy(&x, &bits, sizeof x);
    return x;
}

static inline float tern_f16_to_f32(uint16_t half)
{
    const uint32_t sign = (uint32_t)(half & 0x8000) << 16;
    const uint32_t magnitude = half & 0x7fff;

    if (magnitude >= 0x7c00)
        return tern_float_from_bits(sign | 0x7f800000 | magnitude << 13);
    if (magnitude < 0x0400)
        return tern_float_from_bits(sign | tern_float_bits((float)magnitude * 0x1p-24f));
    return tern_float_from_bits(sign | ((magnitude << 13) + ((127 - 15) << 23)));
}

static inline uint16_t tern_f32_to_f16(float x)
{
    const uint32_t sign = tern_float_bits(x) >> 16 & 0x8000;
    const uint32_t magnitude = tern_float_bits(x) & 0x7fffffff;

    if (magnitude > 0x7f800000)
        return (uint16_t)(sign | 0x7e00);
    if (magnitude >= tern_float_bits(65520.0f))
        return (uint16_t)(sign | 0x7c00);
    if (magnitude < tern_float_bits(0x1p-14f)) {
        /* Floats near 0.5 are 2^-24 apart, as subnormal halves are: the addition rounds. */
        const float shifted = tern_float_from_bits(magnitude) + 0.5f;
        return (uint16_t)(sign | (tern_float_bits(shifted) - tern_float_bits(0.5f)));
    }

    const uint32_t rounded = magnitude + 0xfff + (magnitude >> 13 & 1);
    return (uint16_t)(sign | (rounded - ((127 - 15) << 23)) >> 13);
}

static inline float tern_bf16_to_f32(uint16_t half)
{
    return tern_float_from_bits((uint32_t)half << 16);
}

static inline uint16_t tern_f32_to_bf16(float x)
{
    const uint32_t bits = tern_float_bits(x);

    if ((bits & 0x7fffffff) > 0x7f800000)
        return (uint16_t)(bits >> 16 | 0x40);
    return (uint16_t)((bits + 0x7fff + (bits >> 16 & 1)) >> 16);
}
