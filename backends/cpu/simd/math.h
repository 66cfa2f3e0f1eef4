/* Elementary functions and activations on vectors, to about 1e-6. A NaN gives a NaN, and infinities
 * and large arguments give the function's limit, but SiLU, GELU and hard swish of -infinity may be
 * NaN. */
#pragma once

#include <math.h>

#include "backends/cpu/simd/simd.h"
#include "runtime/ops/kinds.h"

/* Coefficients go from the highest power to the constant. */
TERN_INLINE vfloat vf_polynomial(vfloat x, const float *coefficients, int count)
{
#if TERN_SIMD_NEON
    /* NEON's multiply-add overwrites its addend, so each step of Horner's rule needs a copy of a
     * constant. Terms taken in pairs need half as many, and wait less for each other. */
    if (count % 2 == 0) {
        vfloat pairs = vf_fma(x, vf_set(coefficients[0]), vf_set(coefficients[1]));

        TERN_UNROLL
        for (int i = 2; i < count; i += 2)
            pairs = vf_fma(pairs, x * x,
                           vf_fma(x, vf_set(coefficients[i]), vf_set(coefficients[i + 1])));
        return pairs;
    }
#endif
    vfloat sum = vf_set(coefficients[0]);

    TERN_UNROLL
    for (int i = 1; i < count; i++)
        sum = vf_fma(sum, x, vf_set(coefficients[i]));
    return sum;
}

#if TERN_SIMD_FP16
#include "backends/cpu/arm/math_fp16.h"
#else
/* Adding this rounds a float to a whole number n, and leaves n + 127 in its low bits. */
#define VF_EXPONENT_SHIFTER (0x1.8p23f + 127)

/* 2^(x * factor), for a product that rounds to a whole number from -127, which gives 0, to 128,
 * which gives infinity. It is quicker than vf_exp_bounded, and loses a digit at those ends. */
TERN_INLINE vfloat vf_power_of_two(vfloat x, float factor)
{
    static const float series[] = {0.00132647273f, 0.00967151299f, 0.0555073358f,
                                   0.240222424f,   0.693147004f,   1.0f};
    const vfloat shifted = vf_fma(x, vf_set(factor), vf_set(VF_EXPONENT_SHIFTER));
    const vfloat fraction = vf_fma(x, vf_set(factor), VF_EXPONENT_SHIFTER - shifted);

    return vf_polynomial(fraction, series, 6) * (vfloat)((vuint)shifted << 23);
}

/* exp(x - n * log(2)), where n is the whole number nearest to x / log(2). */
TERN_INLINE vfloat vf_exp_remainder(vfloat x, vfloat n)
{
    static const float series[] = {0.008289291f, 0.04189782f, 0.16667652f,
                                   0.4999915f,   0.9999997f,  1.0f};
    const vfloat coarse = vf_fma(n, vf_set(-0.693359375f), x);

    return vf_polynomial(vf_fma(n, vf_set(2.12194440e-4f), coarse), series, 6);
}

/* For x from -88, which gives 0, to 88.7, which gives infinity. */
TERN_INLINE vfloat vf_exp_bounded(vfloat x)
{
    const vfloat shifted = vf_fma(x, vf_set((float)M_LOG2E), vf_set(VF_EXPONENT_SHIFTER));

    return vf_exp_remainder(x, shifted - VF_EXPONENT_SHIFTER) * (vfloat)((vuint)shifted << 23);
}

/* For x <= 0, as softmax has it. A result below the normal floats is 0. */
TERN_INLINE vfloat vf_exp_nonpositive(vfloat x)
{
    return vf_exp_bounded(vf_max(vf_set(-88.0f), x));
}

TERN_INLINE vfloat vf_exp(vfloat x)
{
    const vfloat bounded = vf_clamp(x, vf_set(-104.0f), vf_set(89.0f));
    const vfloat shifted = vf_fma(bounded, vf_set((float)M_LOG2E), vf_set(VF_EXPONENT_SHIFTER));
    /* 2^n comes in two factors, since it may itself be too large or too small for a float. */
    const vuint exponents = ((vuint)shifted + 127) & 0x1ff;
    const vuint half = exponents >> 1;

    return vf_exp_remainder(bounded, shifted - VF_EXPONENT_SHIFTER) * (vfloat)(half << 23) *
           (vfloat)((exponents - half) << 23);
}

TERN_INLINE vfloat vf_log(vfloat x)
{
    static const float series[] = {2.0f / 9, 2.0f / 7, 2.0f / 5, 2.0f / 3, 2.0f};
    const uint32_t root_half_bits = 0x3f3504f3;
    const vmask tiny = vf_less(x, vf_set(0x1p-126f));
    /* x = m * 2^n with m within a factor of sqrt(2) of 1, and log(m) = 2 atanh(s). */
    const vuint bits = (vuint)vf_select(tiny, x * 0x1p24f, x) - root_half_bits;
    const vfloat n = vf_from_int((vint)bits >> 23) - vf_select(tiny, vf_set(24.0f), vf_zero());
    const vfloat m = (vfloat)((bits & 0x7fffff) + root_half_bits);
    const vfloat s = (m - 1.0f) / (m + 1.0f);
    vfloat y = vf_fma(n, vf_set((float)M_LN2), s * vf_polynomial(s * s, series, 5));

    y = vf_select(vf_less(x, vf_set(INFINITY)), y, x);
    y = vf_select(vf_equal(x, vf_zero()), vf_set(-INFINITY), y);
    return vf_select(vf_less(x, vf_zero()), vf_set(NAN), y);
}

/* top / (1 + exp(-x)) */
TERN_INLINE vfloat vf_times_sigmoid(vfloat top, vfloat x)
{
    const vfloat bounded = vf_clamp(x, vf_set(-88.7f), vf_set(88.0f));

    return top / (vf_power_of_two(bounded, -(float)M_LOG2E) + 1.0f);
}

TERN_INLINE vfloat vf_sigmoid(vfloat x)
{
    return 1.0f / (vf_exp_bounded(vf_clamp(-x, vf_set(-88.0f), vf_set(88.7f))) + 1.0f);
}

TERN_INLINE vfloat vf_silu(vfloat x)
{
    return vf_times_sigmoid(x, x);
}

/* This and vf_erf are minimax rational fits, up to where the function is 1 as a float. */
TERN_INLINE vfloat vf_tanh(vfloat x)
{
    static const float above[] = {1.33547898e-08f, 2.06091886e-05f, 3.49559521e-03f,
                                  1.33810318e-01f, 1.0f};
    static const float below[] = {7.77661483e-07f, 3.28564596e-04f, 2.58770098e-02f,
                                  4.67143474e-01f, 1.0f};
    const vfloat bounded = vf_clamp(x, vf_set(-9.0f), vf_set(9.0f));
    const vfloat square = bounded * bounded;
    const vfloat y = bounded * vf_polynomial(square, above, 5) / vf_polynomial(square, below, 5);

    return vf_clamp(y, vf_set(-1.0f), vf_set(1.0f));
}

TERN_INLINE vfloat vf_erf(vfloat x)
{
    static const float above[] = {2.15104423e-06f, 2.86508663e-04f, 3.61504655e-03f,
                                  5.23106404e-02f, 1.86248896e-01f, 1.12837915f};
    static const float below[] = {3.92135796e-05f, 1.13509446e-03f, 1.46672111e-02f,
                                  1.12491675e-01f, 4.98391742e-01f, 1.0f};
    const vfloat square = x * x;
    const vfloat y = x * vf_polynomial(square, above, 6) / vf_polynomial(square, below, 6);
    const vfloat limit = (vfloat)(((vint)x & INT32_MIN) | (vint)vf_set(1.0f));

    return vf_select(vf_less(vf_set(3.8f * 3.8f), square), limit, y);
}

/* The normal distribution's tail beyond |x| is fitted as 0.5 / p(|x|)^16. Taking it as 1 + erf
 * would cancel, and leave small results with few right digits. */
TERN_INLINE vfloat vf_gelu(vfloat x)
{
    static const float fit[] = {
        1.00566752e-06f, -3.88161199e-06f, 8.11913292e-05f, -1.54947107e-05f,
        3.32077281e-03f, 2.11256447e-02f,  4.98690897e-02f, 1.0f};
    vfloat power = vf_polynomial(vf_abs(x), fit, 8);

    TERN_UNROLL
    for (int i = 0; i < 4; i++)
        power *= power;

    const vfloat tail = 0.5f / power;
    return x * vf_select(vf_less(x, vf_zero()), tail, 1.0f - tail);
}

/* (1 + tanh(u)) / 2 is sigmoid(2 u). */
TERN_INLINE vfloat vf_gelu_tanh(vfloat x)
{
    const float slope = (float)(2 * M_2_SQRTPI * M_SQRT1_2);

    return vf_times_sigmoid(x, x * vf_fma(x * x, vf_set(slope * 0.044715f), vf_set(slope)));
}
#endif

TERN_INLINE vfloat vf_hard_sigmoid(vfloat x, float alpha, float beta)
{
    return vf_clamp(vf_fma(x, vf_set(alpha), vf_set(beta)), vf_zero(), vf_set(1.0f));
}

/* For the kinds that can be fused, up to TERN_UNARY_GELU_TANH. It is large unless `f.kind` is a
 * constant, so a kernel's tail does better to clamp in registers and leave the rest to
 * vf_activate_rows. */
TERN_INLINE vfloat vf_activate(tern_unary f, vfloat x)
{
    switch (f.kind) {
    case TERN_UNARY_CLAMP:
        return vf_clamp(x, vf_set(f.alpha), vf_set(f.beta));
    case TERN_UNARY_LEAKY_RELU:
        return vf_select(vf_less(x, vf_zero()), x * vf_set(f.alpha), x);
    case TERN_UNARY_SIGMOID:
        return vf_sigmoid(x);
    case TERN_UNARY_TANH:
        return vf_tanh(x);
    case TERN_UNARY_HARD_SIGMOID:
        return vf_hard_sigmoid(x, f.alpha, f.beta);
    case TERN_UNARY_HARD_SWISH:
        return x * vf_hard_sigmoid(x, 1.0f / 6, 0.5f);
    case TERN_UNARY_SILU:
        return vf_silu(x);
    case TERN_UNARY_GELU:
        return vf_gelu(x);
    case TERN_UNARY_GELU_TANH:
        return vf_gelu_tanh(x);
    default:
        return x;
    }
}

/* Applies a fused activation in place to `rows` runs of `length` floats, `pitch` apart. */
#define vf_activate_rows TERN_AT_LEVEL(tern_activate_rows)
void vf_activate_rows(const tern_unary *f, tern_real *data, int64_t rows, int64_t length,
                      int64_t pitch);
