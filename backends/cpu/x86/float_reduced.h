/* The bfloat16 tile of float/micro/reduced.c, for AVX512-BF16. A build that lacks AVX-512, as that
 * of the tests does, gets the two instructions in plain C. */
#pragma once

#include "runtime/base/half.h"

static const format bf16 = {TERN_PRECISION_BF16, 6, VF_LANES};

#ifdef __AVX512F__
static bool has_bf16(const tern_cpu *cpu)
{
    return cpu->level == TERN_CPU_AVX512_VNNI && __builtin_cpu_supports("avx512bf16");
}

TERN_INLINE void narrow(uint16_t *to, vfloat x, format f)
{
    __m256i halves;

    (void)f;
    __asm__ volatile("vcvtneps2bf16 %1, %0" : "=v"(halves) : "v"(x));
    _mm256_storeu_si256((__m256i *)to, halves);
}

/* Each lane holds two steps. */
TERN_INLINE vfloat dot_pairs(vfloat sum, vint weights, vint x)
{
    __asm__ volatile("vdpbf16ps %2, %1, %0" : "+v"(sum) : "v"(weights), "v"(x));
    return sum;
}
#else
static bool has_bf16(const tern_cpu *cpu)
{
    return cpu->level == TERN_CPU_AVX512_VNNI;
}

static void narrow(uint16_t *to, vfloat x, format f)
{
    (void)f;
    for (int i = 0; i < VF_LANES; i++)
        to[i] = tern_f32_to_bf16(x[i]);
}

static vfloat dot_pairs(vfloat sum, vint weights, vint x)
{
    sum += (vfloat)((vuint)weights & 0xffff0000) * (vfloat)((vuint)x & 0xffff0000);
    return sum + (vfloat)((vuint)weights << 16) * (vfloat)((vuint)x << 16);
}
#endif

TERN_INLINE void multiply_narrow(vfloat *sums, const uint16_t *a, const uint16_t *b, int64_t depth,
                                 format f)
{
    vfloat tile[MAX_SUMS];

    TERN_UNROLL
    for (int i = 0; i < f.rows * PANEL_VECTORS; i++)
        tile[i] = vf_zero();
    for (size_t k = 0; k < (size_t)depth; k += 2, b += 2 * PANEL_COLUMNS) {
        const uint16_t *steps = a + k / f.group * f.rows * f.group + k % f.group;
        vint weights[PANEL_VECTORS];

        TERN_UNROLL
        for (int v = 0; v < PANEL_VECTORS; v++)
            weights[v] = vi_load((const int32_t *)b + v * VF_LANES);
        TERN_UNROLL
        for (int r = 0; r < f.rows; r++) {
            int32_t pair;

            memcpy(&pair, steps + r * f.group, sizeof pair);
            TERN_UNROLL
            for (int v = 0; v < PANEL_VECTORS; v++)
                tile[r * PANEL_VECTORS + v] =
                    dot_pairs(tile[r * PANEL_VECTORS + v], weights[v], vi_set(pair));
        }
    }
    TERN_UNROLL
    for (int i = 0; i < f.rows * PANEL_VECTORS; i++)
        sums[i] = tile[i];
}
