/* [outer, LENGTHS[0], MIDDLE, LENGTHS[1], INNER] -> the same with NEW_LENGTHS. The host works out
 * each new position's samples, for the first axis and then the second. */
#include "elements.cl"

/* As in ops/resize.c. */
typedef struct {
    int first;
    int second;
    float share; /* Of the second. */
} samples;

INLINE float blend(float a, float b, float share)
{
    return share == 0 ? a : a * (1 - share) + b * share;
}

INLINE float blend_along(OPERANDS, int line, samples across)
{
    global const void *data = INPUT(void, x);

    return blend(load_float(DTYPE, data, place(args.x, line + across.first * INNER)),
                 load_float(DTYPE, data, place(args.x, line + across.second * INNER)),
                 across.share);
}

KERNEL resize(OPERANDS)
{
    const uint element = get_global_id(0);
    const uint pixel = element / INNER;
    const uint line = pixel / NEW_LENGTHS[1];
    const uint plane = line / MIDDLE;

    if (element >= ITEMS)
        return;

    const samples down = INPUT(samples, table)[plane % NEW_LENGTHS[0]];
    const samples across = INPUT(samples, table)[NEW_LENGTHS[0] + pixel % NEW_LENGTHS[1]];
    const int line_length = LENGTHS[1] * INNER;
    const int plane_length = MIDDLE * line_length;
    const int start = plane / NEW_LENGTHS[0] * LENGTHS[0] * plane_length +
                      line % MIDDLE * line_length + element % INNER;
    const int upper = start + down.first * plane_length;
    const int to = place(args.y, element);

    if (NEAREST) {
        move(BYTES, OUTPUT(uchar, y) + (size_t)to * BYTES,
             INPUT(uchar, x) + (size_t)place(args.x, upper + across.first * INNER) * BYTES);
        return;
    }

    const int lower = start + down.second * plane_length;
    const float value = blend(blend_along(PASS_OPERANDS, upper, across),
                              blend_along(PASS_OPERANDS, lower, across), down.share);
    store_float(DTYPE, OUTPUT(void, y), to, DTYPE == dtype_float32 ? value : round(value));
}
