/* Up to four element-wise operators in a row, on WIDTH floats. Link i combines the value so far
 * with operand i + 1, unless its KINDS entry is negative, and then applies a function. */
#include "functions.cl"
#include "walk.cl"

INLINE float4 load(const arguments args, global const float *data, view v, int walker, int index)
{
    if (WIDTH == 4 && STRIDES[walker * MAX_RANK] != 0)
        return *(global const float4 *)(data + place(v, index));
    return data[place(v, index)];
}

INLINE float follow_link(const arguments args, int link, float x, float other)
{
    if (KINDS[link] >= 0)
        x = combine(KINDS[link], SWAPPED[link] ? other : x, SWAPPED[link] ? x : other);
    return apply(FUNCTIONS[link], as_float(ALPHAS[link]), as_float(BETAS[link]), x);
}

INLINE float4 follow(const arguments args, int link, float4 x, global const float *data, view v,
                     int index)
{
    if (link >= LINKS)
        return x;

    const float4 other = KINDS[link] >= 0 ? load(args, data, v, link + 1, index) : (float4)0;
    x.s0 = follow_link(args, link, x.s0, other.s0);
    if (WIDTH == 4) {
        x.s1 = follow_link(args, link, x.s1, other.s1);
        x.s2 = follow_link(args, link, x.s2, other.s2);
        x.s3 = follow_link(args, link, x.s3, other.s3);
    }
    return x;
}

KERNEL chain(OPERANDS)
{
    const int element = get_global_id(0) * WIDTH;
    int at[WALKERS];

    if (get_global_id(0) >= ITEMS)
        return;
    walk(args, element, at);

    float4 value = load(args, INPUT(float, x0), args.x0, 0, at[0]);
    value = follow(args, 0, value, INPUT(float, x1), args.x1, at[1]);
    value = follow(args, 1, value, INPUT(float, x2), args.x2, at[2]);
    value = follow(args, 2, value, INPUT(float, x3), args.x3, at[3]);
    value = follow(args, 3, value, INPUT(float, x4), args.x4, at[4]);

    global float *out = OUTPUT(float, y) + place(args.y, element);
    if (WIDTH == 4)
        *(global float4 *)out = value;
    else
        *out = value.s0;
}
