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

TERN_INLINE int16x8_t multiply_half(int8x16_t x, int8x16_t w, int half)
{
    return half ? vmull_high_s8(x, w) : vmull_s8(vget_low_s8(x), vget_low_s8(w));
}

TERN_INLINE int16x8_t multiply_add_half(int16x8_t sums, int8x16_t x, int8x16_t w, int half)
{
    return half ? vmlal_high_s8(sums, x, w) : vmlal_s8(sums, vget_low_s8(x), vget_low_s8(w));
}

/* One row. Each stage is done for all columns before the next, which suits in-order cores. */
TERN_INLINE void add_products(vint sums[TILE_VECTORS][2], const int8x16_t x[2],
                              int8x16_t w[TILE_VECTORS][2], tile_shape shape)
{
    const bool one_by_one = shape.variant;
    int16x8_t products[2 * TILE_VECTORS];

    TERN_UNROLL
    for (int group = 0; group < 2; group++) {
        TERN_UNROLL
        for (int i = 0; i < 2 * shape.vectors; i++) {
            products[i] = group && !one_by_one
                              ? multiply_add_half(products[i], x[group], w[i / 2][group], i % 2)
                              : multiply_half(x[group], w[i / 2][group], i % 2);
            VI_PIN(products[i]);
        }
        if (!group && !one_by_one)
            continue;
        TERN_UNROLL
        for (int i = 0; i < 2 * shape.vectors; i++) {
            sums[i / 2][i % 2] = vpadalq_s16(sums[i / 2][i % 2], products[i]);
            VI_PIN(sums[i / 2][i % 2]);
        }
    }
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
        int8x16_t x[TILE_MOST_ROWS][2];

        TERN_UNROLL
        for (int v = 0; v < shape.vectors; v++) {
            w[v][0] = (int8x16_t)vld1q_u8(panel + v * VB_BLOCK);
            w[v][1] = (int8x16_t)vld1q_u8(panel + (shape.vectors + v) * VB_BLOCK);
        }
        /* A row is loaded while the one before is multiplied. */
        TERN_UNROLL
        for (int r = 0; r <= shape.rows; r++) {
            if (r < shape.rows) {
                x[r][0] = broadcast_group(starts[r] + at);
                x[r][1] = broadcast_group(starts[r] + at + DEPTH_GROUP);
            }
            if (r > 0)
                add_products(t->sums[r - 1], x[r - 1], w, shape);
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
