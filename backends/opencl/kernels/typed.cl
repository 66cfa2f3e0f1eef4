/* Element-wise operators that involve other types than float32: cast, select, comparisons, and
 * integer and logical arithmetic. */
#include "elements.cl"
#include "walk.cl"

INLINE void cast_element(OPERANDS, int from, int to)
{
    global void *out = OUTPUT(void, y);

    if (!is_float(X_DTYPE) && !is_float(Y_DTYPE)) {
        store_integer(Y_DTYPE, out, to, load_integer(X_DTYPE, INPUT(void, x0), from));
        return;
    }

    const float x = load_float(X_DTYPE, INPUT(void, x0), from);
    const long highest = BITS == 63 ? LONG_MAX : (1L << BITS) - 1;
    if (Y_DTYPE == dtype_float32)
        ((global float *)out)[to] = x;
    else if (Y_DTYPE == dtype_float16)
        vstore_half_rte(x, to, (global half *)out);
    else if (Y_DTYPE == dtype_bool)
        store_integer(Y_DTYPE, out, to, x != 0);
    else
        store_integer(Y_DTYPE, out, to,
                      isnan(x) ? 0 : clamp(convert_long_sat(x), SIGNED ? ~highest : 0, highest));
}

INLINE bool compare(int kind, bool less, bool equal, bool greater)
{
    switch (kind) {
    case binary_equal:
        return equal;
    case binary_not_equal:
        return !equal;
    case binary_less:
        return less;
    case binary_less_equal:
        return less || equal;
    case binary_greater:
        return greater;
    default:
        return greater || equal;
    }
}

INLINE long combine_integers(int kind, long a, long b)
{
    switch (kind) {
    case binary_add:
        return (ulong)a + (ulong)b;
    case binary_sub:
        return (ulong)a - (ulong)b;
    case binary_mul:
        return (ulong)a * (ulong)b;
    case binary_min:
        return min(a, b);
    case binary_max:
        return max(a, b);
    case binary_and:
        return a & b;
    case binary_or:
        return a | b;
    case binary_xor:
        return a ^ b;
    default:
        return compare(kind, a < b, a == b, b < a);
    }
}

INLINE long combine_elements(OPERANDS, int first, int second)
{
    if (X_DTYPE != dtype_float32)
        return combine_integers(KIND, load_integer(X_DTYPE, INPUT(void, x0), first),
                                load_integer(X_DTYPE, INPUT(void, x1), second));

    const float a = INPUT(float, x0)[first];
    const float b = INPUT(float, x1)[second];
    return compare(KIND, a < b, a == b, b < a);
}

INLINE void select_element(OPERANDS, const int *at, int to)
{
    global const uchar *a = INPUT(uchar, x1) + (size_t)place(args.x1, at[1]) * BYTES;
    global const uchar *b = INPUT(uchar, x2) + (size_t)place(args.x2, at[2]) * BYTES;

    move(BYTES, OUTPUT(uchar, y) + (size_t)to * BYTES,
         INPUT(uchar, x0)[place(args.x0, at[0])] ? a : b);
}

KERNEL typed(OPERANDS)
{
    int at[WALKERS];

    if (get_global_id(0) >= ITEMS)
        return;
    walk(args, get_global_id(0), at);

    const int from = place(args.x0, at[0]);
    const int to = place(args.y, get_global_id(0));
    if (INPUTS == 3) {
        select_element(PASS_OPERANDS, at, to);
    } else if (INPUTS == 2) {
        store_integer(Y_DTYPE, OUTPUT(void, y), to,
                      combine_elements(PASS_OPERANDS, from, place(args.x1, at[1])));
    } else if (KIND == unary_not) {
        const long x = load_integer(X_DTYPE, INPUT(void, x0), from);

        store_integer(Y_DTYPE, OUTPUT(void, y), to, X_DTYPE == dtype_bool ? !x : ~x);
    } else {
        cast_element(PASS_OPERANDS, from, to);
    }
}
