/* The 16-bit tiles of float/micro/reduced.c. Each instruction names its own extension, so the rest
 * of the file stays within the baseline. */
#pragma once

#include <sys/auxv.h>

#include "runtime/base/half.h"

static const format fp16 = {TERN_PRECISION_FP16, 8, 8};
static const format bf16 = {TERN_PRECISION_BF16, 6, 4};

enum {
    /* Float16 sums round at every step, so they are moved into float32 ones this often. */
    FP16_DEPTH = 64,
};

static bool has_fp16(const tern_cpu *cpu)
{
    return cpu->level >= TERN_CPU_DOTPROD && (getauxval(AT_HWCAP) & HWCAP_ASIMDHP);
}

static bool has_bf16(const tern_cpu *cpu)
{
    return cpu->level >= TERN_CPU_I8MM && (getauxval(AT_HWCAP2) & HWCAP2_BF16);
}

TERN_INLINE void narrow(uint16_t *to, vfloat x, format f)
{
    uint16x4_t halves;

    if (f.precision == TERN_PRECISION_FP16)
        halves = vreinterpret_u16_f16(vcvt_f16_f32(x));
    else
        __asm__ volatile(".arch_extension bf16\n bfcvtn %0.4h, %1.4s" : "=w"(halves) : "w"(x));
    vst1_u16(to, halves);
}

TERN_INLINE uint16x8_t fma_fp16(uint16x8_t sum, uint16x8_t weights, uint16x8_t x, int lane)
{
#define FMLA_CASE(n)                                                                               \
    case n:                                                                                        \
        __asm__ volatile(".arch_extension fp16\n fmla %0.8h, %1.8h, %2.h[" #n "]"                  \
                         : "+w"(sum)                                                               \
                         : "w"(weights), "x"(x));                                                  \
        break

    switch (lane) {
        FMLA_CASE(0);
        FMLA_CASE(1);
        FMLA_CASE(2);
        FMLA_CASE(3);
        FMLA_CASE(4);
        FMLA_CASE(5);
        FMLA_CASE(6);
    default:
        FMLA_CASE(7);
    }
    return sum;
}

/* Eight steps. A row of the panel is two vectors. */
TERN_INLINE void fp16_turn(uint16x8_t *halves, const uint16_t *a, const uint16_t *b, int rows)
{
    uint16x8_t x[8];

    TERN_UNROLL
    for (int r = 0; r < rows; r++)
        x[r] = vld1q_u16(a + 8 * r);
    TERN_UNROLL
    for (int i = 0; i < 16; i++) {
        const uint16x8_t weights = vld1q_u16(b + 8 * i);

        TERN_UNROLL
        for (int r = 0; r < rows; r++)
            halves[2 * r + i % 2] = fma_fp16(halves[2 * r + i % 2], weights, x[r], i / 2);
    }
}

TERN_INLINE void multiply_fp16_tile(vfloat *sums, const uint16_t *a, const uint16_t *b,
                                    int64_t depth, int rows)
{
    memset(sums, 0, (size_t)rows * PANEL_VECTORS * sizeof *sums);
    for (int64_t k = 0; k < depth;) {
        uint16x8_t halves[16];

        TERN_UNROLL
        for (int i = 0; i < 2 * rows; i++)
            halves[i] = vdupq_n_u16(0);
        for (const int64_t end = tern_min(k + FP16_DEPTH, depth); k < end; k += 8)
            fp16_turn(halves, a + k * rows, b + k * PANEL_COLUMNS, rows);
        OPAQUE(sums); /* They belong in memory: the registers are taken. */
        TERN_UNROLL
        for (int i = 0; i < 2 * rows; i++) {
            sums[2 * i] += vcvt_f32_f16(vreinterpret_f16_u16(vget_low_u16(halves[i])));
            sums[2 * i + 1] += vcvt_high_f32_f16(vreinterpretq_f16_u16(halves[i]));
        }
    }
}

/* BFMMLA multiplies two rows by two columns, four steps deep. */
TERN_INLINE void multiply_bf16_tile(vfloat *sums, const uint16_t *a, const uint16_t *b,
                                    int64_t depth, int rows)
{
    vfloat squares[3][8];

    TERN_UNROLL
    for (int i = 0; i < rows / 2 * 8; i++)
        squares[i / 8][i % 8] = vf_zero();
    for (int64_t k = 0; k < depth; k += 4, a += 4 * rows, b += 4 * PANEL_COLUMNS) {
        uint16x8_t x[3];

        TERN_UNROLL
        for (int r = 0; r < rows / 2; r++)
            x[r] = vld1q_u16(a + 8 * r);
        TERN_UNROLL
        for (int c = 0; c < 8; c++) {
            const uint16x8_t weights = vld1q_u16(b + 8 * c);

            TERN_UNROLL
            for (int r = 0; r < rows / 2; r++)
                __asm__ volatile(".arch_extension bf16\n bfmmla %0.4s, %1.8h, %2.8h"
                                 : "+w"(squares[r][c])
                                 : "w"(x[r]), "w"(weights));
        }
    }
    TERN_UNROLL
    for (int r = 0; r < rows / 2; r++) {
        TERN_UNROLL
        for (int v = 0; v < PANEL_VECTORS; v++) {
            const float64x2_t left = vreinterpretq_f64_f32(squares[r][2 * v]);
            const float64x2_t right = vreinterpretq_f64_f32(squares[r][2 * v + 1]);

            sums[2 * r * PANEL_VECTORS + v] = vreinterpretq_f32_f64(vzip1q_f64(left, right));
            sums[(2 * r + 1) * PANEL_VECTORS + v] = vreinterpretq_f32_f64(vzip2q_f64(left, right));
        }
    }
}

TERN_INLINE void multiply_narrow(vfloat *sums, const uint16_t *a, const uint16_t *b, int64_t depth,
                                 format f)
{
    if (f.precision == TERN_PRECISION_FP16)
        multiply_fp16_tile(sums, a, b, depth, f.rows);
    else
        multiply_bf16_tile(sums, a, b, depth, f.rows);
}
