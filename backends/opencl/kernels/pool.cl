/* Pooling of WIDTH channels of one pixel. The window's lists are depth, height and width. */
#include "elements.cl"

/* As tern_pool_kind. */
enum {
    pool_max,
    pool_average,
    pool_average_padded
};

/* How many taps from `origin` on lie before `end`. */
INLINE int taps_before(const arguments args, int axis, int origin, int end)
{
    return clamp((end - origin + DILATION[axis] - 1) / DILATION[axis], 0, SIZE[axis]);
}

INLINE float4 load(OPERANDS, int at)
{
    if (WIDTH == 4)
        return *(global const float4 *)(INPUT(float, x) + at);
    return load_float(DTYPE, INPUT(void, x), at);
}

/* TFLite rounds the average of the stored numbers, and ONNX that of the real ones. */
INLINE float quantised_average(const arguments args, float total, int n_inside, int divisor)
{
    const float real = total - ZERO * n_inside;

    return IN_FLOAT ? rint(real / divisor) + ZERO : round((real + ZERO * divisor) / divisor);
}

KERNEL pool(OPERANDS)
{
    const int channel = (uint)get_global_id(0) % (CHANNELS / WIDTH) * WIDTH;
    const int pixel = (uint)get_global_id(0) / (CHANNELS / WIDTH);
    uint image = pixel;
    int origin[3];
    int first[3];
    int end[3];
    int n_inside = 1;
    int divisor = 1;

    if (get_global_id(0) >= ITEMS)
        return;
    UNROLL for (int axis = 2; axis >= 0; axis--) {
        origin[axis] = image % OUT[axis] * STRIDE[axis] - PAD[axis];
        first[axis] = taps_before(args, axis, origin[axis], 0);
        end[axis] = taps_before(args, axis, origin[axis], IN[axis]);
        n_inside *= end[axis] - first[axis];
        divisor *= taps_before(args, axis, origin[axis], IN[axis] + PAD_AFTER[axis]);
        image /= OUT[axis];
    }
    divisor = max(KIND == pool_average_padded ? divisor : n_inside, 1);

    float4 total = KIND == pool_max ? -INFINITY : 0;
    for (int kz = first[0]; kz < end[0]; kz++) {
        for (int ky = first[1]; ky < end[1]; ky++) {
            const int plane = image * IN[0] + origin[0] + kz * DILATION[0];
            const int row = (plane * IN[1] + origin[1] + ky * DILATION[1]) * IN[2] + origin[2];

            for (int kx = first[2]; kx < end[2]; kx++) {
                const float4 value =
                    load(PASS_OPERANDS, (row + kx * DILATION[2]) * args.x.pitch + channel);

                total = KIND == pool_max ? LARGER(total, value) : total + value;
            }
        }
    }
    if (KIND != pool_max && DTYPE == dtype_float32)
        total /= divisor;
    else if (KIND != pool_max)
        total = quantised_average(args, total.s0, n_inside, divisor);
    total = CLAMP(total, (float4)as_float(LOW), (float4)as_float(HIGH));

    const int to = pixel * args.y.pitch + channel;
    if (WIDTH == 4)
        *(global float4 *)(OUTPUT(float, y) + to) = total;
    else
        store_float(DTYPE, OUTPUT(void, y), to, total.s0);
}
