/* Padding. The lists start with the innermost axis. */
#include "elements.cl"

#define MAX_RANK 8

/* As tern_pad_mode. */
enum {
    pad_constant,
    pad_reflect,
    pad_symmetric,
    pad_edge,
    pad_wrap
};

INLINE int wrap(int position, int period)
{
    const int rest = position % period;

    return rest < 0 ? rest + period : rest;
}

SWITCHING int bring_inside(int mode, int position, int length)
{
    if (mode == pad_constant || mode == pad_edge || length == 1)
        return clamp(position, 0, length - 1);
    if (mode == pad_wrap)
        return wrap(position, length);

    const int repeats_edge = mode == pad_symmetric;
    const int period = 2 * (length - 1 + repeats_edge);
    const int phase = wrap(position, period);
    return phase < length ? phase : period - repeats_edge - phase;
}

KERNEL pad(OPERANDS)
{
    uint rest = get_global_id(0);
    bool inside = true;
    int index = 0;
    int stride = 1;

    if (rest >= ITEMS)
        return;
    UNROLL for (int axis = 0; axis < MAX_RANK; axis++) {
        if (axis >= RANK)
            continue;

        const int position = (int)(rest % (uint)DIMS[axis]) - BEFORE[axis];

        inside &= position >= 0 && position < LENGTHS[axis];
        index += bring_inside(MODE, position, LENGTHS[axis]) * stride;
        stride *= LENGTHS[axis];
        rest /= (uint)DIMS[axis];
    }

    const int to = place(args.y, get_global_id(0));
    global uchar *out = OUTPUT(uchar, y) + (size_t)to * BYTES;
    if (inside || MODE != pad_constant)
        move(BYTES, out, INPUT(uchar, x) + (size_t)place(args.x, index) * BYTES);
    else if (HAS_FILL)
        move(BYTES, out, INPUT(uchar, fill));
    else
        store_integer(WHOLE_DTYPE, OUTPUT(void, y), to, ZERO);
}
