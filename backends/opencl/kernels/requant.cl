/* The arithmetic of runtime/ops/requant.h. Results are yet to be given their zero point, and are
 * small enough that adding one cannot overflow. */

#define FAR (1 << 30)

INLINE int bounded(long x)
{
    return clamp(x, (long)-FAR, (long)FAR);
}

/* x times a multiplier: its mantissa and shift. */
INLINE int scale_fixed(int x, int mantissa, int shift)
{
    const long raised = convert_int_sat((long)x << max(shift, 0));
    const long product = (raised * mantissa + (1 << 30)) >> 31;

    if (shift >= 0)
        return bounded(product);
    return (product + (1L << (-shift - 1)) - (product < 0)) >> -shift;
}

/* The same with one rounding, ties away from zero. */
INLINE int scale_once(int x, int mantissa, int shift)
{
    const long product = (long)x * mantissa;

    return bounded((product + (1L << (30 - shift)) - (product < 0)) >> (31 - shift));
}

INLINE int round_steps(float steps, bool ties_to_even)
{
    const float whole = ties_to_even ? rint(steps) : round(steps);

    return isnan(steps) ? 0 : (int)clamp(whole, (float)-FAR, (float)FAR);
}
