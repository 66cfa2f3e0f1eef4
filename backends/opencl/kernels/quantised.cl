/* Quantize and dequantize, and add, sub and mul of quantised numbers. DTYPES, ZEROS, SCALES,
 * MANTISSAS and SHIFTS have an entry for each input and then one for the result. */
#include "elements.cl"
#include "requant.cl"
#include "walk.cl"

#pragma OPENCL FP_CONTRACT OFF

#define RESULT 2

INLINE int in_steps(const arguments args, float real)
{
    return round_steps(real / as_float(SCALES[RESULT]), IN_FLOAT);
}

INLINE int combine_steps(const arguments args, int a, int b)
{
    const int sign = KIND == binary_sub ? -1 : 1;

    if (IN_FLOAT) {
        const float x = a * as_float(SCALES[0]);
        const float y = sign * b * as_float(SCALES[1]);

        return in_steps(args, KIND == binary_mul ? x * y : x + y);
    }
    if (KIND == binary_mul)
        return scale_fixed(convert_int_sat((long)a * b), MANTISSAS[RESULT], SHIFTS[RESULT]);

    const long x = scale_fixed(a * (1 << HEADROOM), MANTISSAS[0], SHIFTS[0]);
    const long y = scale_fixed(b * (1 << HEADROOM), MANTISSAS[1], SHIFTS[1]);
    return scale_fixed(convert_int_sat(x + sign * y), MANTISSAS[RESULT], SHIFTS[RESULT]);
}

KERNEL quantised(OPERANDS)
{
    int at[WALKERS];
    int steps;

    if (get_global_id(0) >= ITEMS)
        return;
    walk(args, get_global_id(0), at);

    const int to = place(args.y, get_global_id(0));
    const float a = load_float(DTYPES[0], INPUT(void, x0), place(args.x0, at[0])) - ZEROS[0];
    if (DTYPES[RESULT] == dtype_float32) {
        OUTPUT(float, y)[to] = a * as_float(SCALES[0]);
        return;
    }
    if (INPUTS == 2) {
        const int b = load_integer(DTYPES[1], INPUT(void, x1), place(args.x1, at[1]));

        steps = combine_steps(args, a, b - ZEROS[1]);
    } else if (IN_FLOAT || DTYPES[0] == dtype_float32) {
        steps = in_steps(args, a * as_float(SCALES[0]));
    } else {
        steps = scale_fixed(a, MANTISSAS[RESULT], SHIFTS[RESULT]);
    }
    store_integer(DTYPES[RESULT], OUTPUT(void, y), to, clamp(steps + ZEROS[RESULT], LOW, HIGH));
}
