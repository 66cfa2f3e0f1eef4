/* A strided copy, WIDTH elements of BYTES at a time. */
#include "elements.cl"
#include "walk.cl"

KERNEL copy(OPERANDS)
{
    int at[WALKERS];

    if (get_global_id(0) >= ITEMS)
        return;
    walk(args, get_global_id(0) * WIDTH, at);
    move(BYTES * WIDTH, OUTPUT(uchar, y) + (size_t)place(args.y, Y_FIRST + at[1]) * BYTES,
         INPUT(uchar, x) + (size_t)place(args.x, X_FIRST + at[0]) * BYTES);
}
