/* A depthwise convolution: four channels of ROWS by COLUMNS pixels. Loads are made whether or not
 * they fall in the padding, so that a specialised kernel can share them between its pixels. */
#include "factors.cl"

INLINE SUM4 load_pixel(OPERANDS, int image, int y, int x, int n)
{
    const int pixel = (image * IN[1] + clamp(y, 0, IN[1] - 1)) * IN[2] + clamp(x, 0, IN[2] - 1);
    const int4 at = pixel * args.x.pitch + min(n + (int4)(0, 1, 2, 3), N - 1) / MULTIPLIER;
    const SUM4 value = X_IN_FOURS ? four_x_at(PASS_OPERANDS, pixel * args.x.pitch + n)
                                  : (SUM4)(x_at(PASS_OPERANDS, at.s0), x_at(PASS_OPERANDS, at.s1),
                                           x_at(PASS_OPERANDS, at.s2), x_at(PASS_OPERANDS, at.s3));

    return ((uint)y < IN[1]) & ((uint)x < IN[2]) ? value : (SUM4)0;
}

INLINE int output_row(const arguments args, int image, int y, int x)
{
    return (image * OUT[1] + min(y, OUT[1] - 1)) * OUT[2] + min(x, OUT[2] - 1);
}

KERNEL depthwise(OPERANDS)
{
    const uint quads = (N + 3) / 4;
    const uint across = (OUT[2] + COLUMNS - 1) / COLUMNS;
    const uint down = (OUT[1] + ROWS - 1) / ROWS;
    const uint patch = (uint)get_global_id(0) / quads;
    const int n = (uint)get_global_id(0) % quads * 4;
    const int x = patch % across * COLUMNS;
    const int y = patch / across % down * ROWS;
    const int image = patch / across / down;
    const int top = y * STRIDE[1] - PAD[1];
    const int left = x * STRIDE[2] - PAD[2];
    SUM4 sums[ROWS * COLUMNS];

    if (get_global_id(0) >= ITEMS)
        return;
    UNROLL_FORM for (int i = 0; i < ROWS * COLUMNS; i++)
        sums[i] = initial_sums(PASS_OPERANDS,
                               output_row(args, image, y + i / COLUMNS, x + i % COLUMNS), n, N - n);
#if SPECIALISED
#if SMALL_WINDOW
#pragma unroll
#endif
#endif
    for (int tap = 0; tap < TAPS; tap++) {
        const SUM4 w = four_w_at(PASS_OPERANDS, tap * quads * 4 + n);
        const int dy = tap / SIZE[2] * DILATION[1];
        const int dx = tap % SIZE[2] * DILATION[2];

        UNROLL_FORM for (int i = 0; i < ROWS * COLUMNS; i++)
            sums[i] += w * load_pixel(PASS_OPERANDS, image, top + (dy + i / COLUMNS * STRIDE[1]),
                                      left + (dx + i % COLUMNS * STRIDE[2]), n);
    }
    UNROLL_FORM for (int i = 0; i < ROWS * COLUMNS; i++) {
        if (y + i / COLUMNS < OUT[1] && x + i % COLUMNS < OUT[2])
            store_sums(PASS_OPERANDS, output_row(args, image, y + i / COLUMNS, x + i % COLUMNS), n,
                       N - n, sums[i]);
    }
}
