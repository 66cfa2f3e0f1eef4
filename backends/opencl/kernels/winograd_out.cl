/* Winograd's F(4x4, 3x3): four channels of `parts` [36, TILES, N], to four by four pixels. */
#include "tail.cl"

/* Six numbers to four, `step` apart. */
INLINE void transform(const float4 *m, float4 *out, int step)
{
    out[0] = m[0] + (m[1] + m[2]) + (m[3] + m[4]);
    out[step] = (m[1] - m[2]) + 2 * (m[3] - m[4]);
    out[2 * step] = (m[1] + m[2]) + 4 * (m[3] + m[4]);
    out[3 * step] = (m[1] - m[2]) + 8 * (m[3] - m[4]) + m[5];
}

KERNEL winograd_out(OPERANDS)
{
    const uint item = get_global_id(0);
    const uint across = (OUT[2] + 3) / 4;
    const uint down = (OUT[1] + 3) / 4;
    const uint patch = item / (N / 4);
    const int n = item % (N / 4) * 4;
    const int left = patch % across * 4;
    const int top = patch / across % down * 4;
    const int image = patch / across / down;
    float4 rows[4 * 6];

    if (item >= ITEMS)
        return;
    UNROLL for (int x = 0; x < 6; x++) {
        float4 column[6];

        UNROLL for (int y = 0; y < 6; y++)
            column[y] = INPUT(float4, parts)[(6 * y + x) * ITEMS + item];
        transform(column, rows + x, 6);
    }
    UNROLL for (int y = 0; y < 4; y++) {
        float4 sums[4];

        transform(rows + 6 * y, sums, 1);
        UNROLL for (int x = 0; x < 4; x++) {
            const int row = (image * OUT[1] + top + y) * OUT[2] + left + x;

            if (top + y < OUT[1] && left + x < OUT[2])
                store_sums(PASS_OPERANDS, row, n, 4,
                           sums[x] + initial_sums(PASS_OPERANDS, row, n, 4));
        }
    }
}
