/* A vector of bytes through a table of 256. */
#pragma once

#include "backends/cpu/quant/bytes.h"

#if defined(TERN_SIMD_AVX2) || defined(TERN_SIMD_AVX512)

/* A shuffle looks up 16 entries, and gives 0 for a negative index. So counting down by 16 and
 * joining the results by xor telescopes, if each part holds its difference from the one before. */
typedef struct {
    vbytes parts[2][8];
} vb_table;

#if defined(TERN_SIMD_AVX512)
#define vb_repeat(part) ((vbytes)_mm512_broadcast_i32x4(part))
#define vb_shuffle(part, index) ((vbytes)_mm512_shuffle_epi8((__m512i)(part), (__m512i)(index)))
#define vb_less_16(x) ((vbytes)_mm512_subs_epi8((__m512i)(x), _mm512_set1_epi8(16)))
#else
#define vb_repeat(part) ((vbytes)_mm256_broadcastsi128_si256(part))
#define vb_shuffle(part, index) ((vbytes)_mm256_shuffle_epi8((__m256i)(part), (__m256i)(index)))
#define vb_less_16(x) ((vbytes)_mm256_subs_epi8((__m256i)(x), _mm256_set1_epi8(16)))
#endif

TERN_INLINE void vb_table_load(vb_table *table, const uint8_t *entries)
{
    vbytes before = {0};

    for (int i = 0; i < 16; i++) {
        const vbytes part = vb_repeat(_mm_loadu_si128((const __m128i *)entries + i));

        table->parts[i / 8][i % 8] = i % 8 ? part ^ before : part;
        before = part;
    }
}

TERN_INLINE void vb_look_up(uint8_t *out, const uint8_t *in, const vb_table *table)
{
    vbytes low = (vbytes)vi_load_any(in);
    vbytes high = low ^ 0x80;
    vbytes found = {0};

    TERN_UNROLL
    for (int i = 0; i < 8; i++) {
        found ^= vb_shuffle(table->parts[0][i], low) ^ vb_shuffle(table->parts[1][i], high);
        low = vb_less_16(low);
        high = vb_less_16(high);
    }
    vi_store_any(out, (vint)found);
}

#elif defined(TERN_SIMD_NEON)

typedef struct {
    uint8x16x4_t parts[4];
} vb_table;

TERN_INLINE void vb_table_load(vb_table *table, const uint8_t *entries)
{
    TERN_UNROLL
    for (int i = 0; i < 4; i++)
        table->parts[i] = vld1q_u8_x4(entries + 64 * i);
}

TERN_INLINE void vb_look_up(uint8_t *out, const uint8_t *in, const vb_table *table)
{
    const uint8x16_t x = vld1q_u8(in);
    uint8x16_t found = vqtbl4q_u8(table->parts[0], x);

    TERN_UNROLL
    for (int i = 1; i < 4; i++)
        found |= vqtbl4q_u8(table->parts[i], veorq_u8(x, vdupq_n_u8((uint8_t)(64 * i))));
    vst1q_u8(out, found);
}

#else

typedef struct {
    const uint8_t *entries;
} vb_table;

TERN_INLINE void vb_table_load(vb_table *table, const uint8_t *entries)
{
    table->entries = entries;
}

TERN_INLINE void vb_look_up(uint8_t *out, const uint8_t *in, const vb_table *table)
{
    TERN_UNROLL
    for (int i = 0; i < VB_BLOCK; i++)
        out[i] = table->entries[in[i]];
}

#endif
