/* The 8-bit micro-kernel for cores without dot products, such as Cortex-A53 and A72. Two products
 * share a 16-bit lane before they are widened, which is exact unless both weights are -128. */
#pragma once

#define TILE_PAIRED false
#define TILE_STARTS_AT_ZERO
#define DEPTH_GROUP 4
#define DEPTH_STEP 8
#define TILE_UNROLL 8
#define TILE_VECTORS 2
#define TILE_MOST_ROWS 4

/* Each column has two lanes. */
typedef struct {
    vint sums[TILE_MOST_ROWS][TILE_VECTORS][2];
} tile;

TERN_INLINE int tile_rows(int vectors)
{
    (void)vectors;
    return 4;
}

TERN_INLINE bool tile_variant(const tern_q_multiplication *job)
{
    return job->has_lowest;
}

TERN_INLINE void add_products(vint sums[2], const int8x16_t x[2], const int8x16_t w[2],
                              bool one_by_one)
{
    int16x8_t low = vmull_s8(vget_low_s8(x[0]), vget_low_s8(w[0]));
    int16x8_t high = vmull_high_s8(x[0], w[0]);

    if (one_by_one) {
        sums[0] = vpadalq_s16(sums[0], vmull_s8(vget_low_s8(x[1]), vget_low_s8(w[1])));
        sums[1] = vpadalq_s16(sums[1], vmull_high_s8(x[1], w[1]));
    } else {
        low = vmlal_s8(low, vget_low_s8(x[1]), vget_low_s8(w[1]));
        high = vmlal_high_s8(high, x[1], w[1]);
    }
    sums[0] = vpadalq_s16(sums[0], low);
    sums[1] = vpadalq_s16(sums[1], high);
}

TERN_INLINE int8x16_t broadcast_group(const uint8_t *p)
{
    int32_t group;

    memcpy(&group, p, sizeof group);
    return (int8x16_t)vdupq_n_s32(group);
}

TERN_INLINE void tile_add(tile *t, const uint8_t *const *starts, int64_t at, int64_t depth,
                          cursor *weights, tile_shape shape)
{
    const uint8_t *panel = weights->panel;
    const int64_t end = at + depth;

    do {
        int8x16_t w[TILE_VECTORS][2];

        TERN_UNROLL
        for (int v = 0; v < shape.vectors; v++) {
            w[v][0] = (int8x16_t)vld1q_u8(panel + v * VB_BLOCK);
            w[v][1] = (int8x16_t)vld1q_u8(panel + (shape.vectors + v) * VB_BLOCK);
        }
        TERN_UNROLL
        for (int r = 0; r < shape.rows; r++) {
            const int8x16_t x[2] = {broadcast_group(starts[r] + at),
                                    broadcast_group(starts[r] + at + DEPTH_GROUP)};

            TERN_UNROLL
            for (int v = 0; v < shape.vectors; v++)
                add_products(t->sums[r][v], x, w[v], shape.variant);
        }
        fetch_ahead(weights);
        panel += 2 * shape.vectors * VB_BLOCK;
        at += DEPTH_STEP;
    } while (at != end);
    weights->panel = panel;
}

TERN_INLINE vint tile_sums(const tile *t, int row, int vector)
{
    return vpaddq_s32(t->sums[row][vector][0], t->sums[row][vector][1]);
}
