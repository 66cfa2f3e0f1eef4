/* What every kernel starts with.
 *
 * Before this text the host defines (source.c):
 * - each of the call's numbers, in capitals, as a literal or as a field of `args`;
 * - OPERANDS, the parameter list, and PASS_OPERANDS, which hands it on to a function;
 * - `args.name`, the view of each operand. */

#define KERNEL kernel __attribute__((reqd_work_group_size(GROUP, 1, 1))) void
#define INLINE static inline __attribute__((always_inline))
#define UNROLL _Pragma("unroll")

/* A function that switches on a shape is small only once that is known. */
#if SPECIALISED
#define SWITCHING INLINE
#define UNROLL_SHAPE UNROLL
#else
#define SWITCHING static __attribute__((noinline))
#define UNROLL_SHAPE
#endif

/* Where even the form is passed at run time, compiling quickly matters most. */
#if HAS_FORM
#define UNROLL_FORM UNROLL
#else
#define UNROLL_FORM _Pragma("unroll 1")
#endif

#define JOIN_NOW(a, b) a##b
#define JOIN(a, b) JOIN_NOW(a, b)

/* An operand's first element. */
#define INPUT(type, name) ((global const type *)(name##_memory + args.name.start))
#define OUTPUT(type, name) ((global type *)(name##_memory + args.name.start))

/* Where element `index` of a tensor lies in its view, whose rows may be further apart. */
INLINE int place(view v, int index)
{
    if (v.pitch == v.row_length)
        return index;
    return index + (uint)index / (uint)v.row_length * (v.pitch - v.row_length);
}

/* Unlike the built-in ones, these keep NaN. */
#define CLAMP(x, low, high) LOWER(RAISE(x, low), high)
#define RAISE(x, low) ((x) < (low) ? (low) : (x))
#define LOWER(x, high) ((x) > (high) ? (high) : (x))
#define SMALLER(a, b) ((a) < (b) || isnan(a) ? (a) : (b))
#define LARGER(a, b) ((a) > (b) || isnan(a) ? (a) : (b))
