/* The 8-bit micro-kernel for AVX-VNNI and AVX-512 VNNI. */
#pragma once

#define TILE_PAIRED false
#define DEPTH_GROUP 4
#define DEPTH_STEP 4
#define TILE_UNROLL 4
#define TILE_VECTORS (VF_REGISTERS == 32 ? 4 : 3)
#define TILE_MOST_ROWS 8

typedef struct {
    vint sums[TILE_MOST_ROWS][TILE_VECTORS];
} tile;

TERN_INLINE int tile_rows(int vectors)
{
    if (VF_REGISTERS == 32)
        return vectors == 4 ? 6 : 8;
    return vectors == 3 ? 4 : vectors == 2 ? 6 : 8;
}

TERN_INLINE bool tile_variant(const tern_q_multiplication *job)
{
    (void)job;
    return false;
}

TERN_INLINE void tile_add(tile *t, const uint8_t *const *starts, int64_t at, int64_t depth,
                          cursor *weights, tile_shape shape)
{
    const uint8_t *panel = weights->panel;
    const int64_t end = at + depth;

    do {
        vcells w[TILE_VECTORS];

        TERN_UNROLL
        for (int v = 0; v < shape.vectors; v++)
            w[v] = vc_load(panel + v * VB_BLOCK);
        TERN_UNROLL
        for (int r = 0; r < shape.rows; r++) {
            int32_t group;

            memcpy(&group, starts[r] + at, sizeof group);
            TERN_UNROLL
            for (int v = 0; v < shape.vectors; v++) {
                t->sums[r][v] = vi_dot(t->sums[r][v], vi_set(group), w[v]);
                VI_PIN(t->sums[r][v]);
            }
        }
        fetch_ahead(weights);
        panel += shape.vectors * VB_BLOCK;
        at += DEPTH_GROUP;
    } while (at != end);
    weights->panel = panel;
}
