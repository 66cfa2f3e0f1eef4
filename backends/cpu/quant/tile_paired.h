/* The micro-kernel for levels that multiply 16-bit pairs. Winograd's identity (kernels.h) trades
 * half of the multiplications for additions, which more pipes can do. */
#pragma once

#define TILE_PAIRED true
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
        return vectors == 4 ? 4 : vectors == 3 ? 6 : 8;
    return vectors == 1 ? 8 : 4;
}

TERN_INLINE bool tile_variant(const tern_q_multiplication *job)
{
    return job->widened;
}

TERN_INLINE vshorts even_bytes(vint v)
{
#if defined(TERN_LEVEL_AVX2)
    /* One multiplication by (1, 0) does for two shifts, whose pipes a single row would wait for. */
    return (vshorts)_mm256_maddubs_epi16(_mm256_set1_epi16(1), (__m256i)v);
#else
    return (vshorts)((vushorts)v << 8) >> 8;
#endif
}

TERN_INLINE vshorts odd_bytes(vint v)
{
    return (vshorts)v >> 8;
}

TERN_INLINE vshorts broadcast_pair(const uint8_t *p)
{
    int32_t pair;

    memcpy(&pair, p, sizeof pair);
    return (vshorts)vi_set(pair);
}

/* The weights of one group: the pairs (w0, w1) in `front`, and (w2, w3) in `back`. */
TERN_INLINE void load_weights(const uint8_t *panel, int vectors, bool widened,
                              vshorts front[TILE_VECTORS], vshorts back[TILE_VECTORS])
{
    TERN_UNROLL
    for (int v = 0; v < vectors; v++) {
        if (widened) {
            front[v] = (vshorts)vi_load_any(panel + 2 * v * VB_BLOCK);
            back[v] = (vshorts)vi_load_any(panel + (2 * v + 1) * VB_BLOCK);
        } else {
            front[v] = even_bytes(vi_load_any(panel + v * VB_BLOCK));
            back[v] = odd_bytes(vi_load_any(panel + v * VB_BLOCK));
        }
    }
}

TERN_INLINE void tile_add(tile *t, const uint8_t *const *starts, int64_t at, int64_t depth,
                          cursor *weights, tile_shape shape)
{
    const uint8_t *panel = weights->panel;
    /* Without registers for the weights, each row takes them from memory. */
    const bool reload = shape.variant && (shape.rows + 2) * shape.vectors + 4 > VF_REGISTERS;
    const int64_t end = at + 2 * depth;

    do {
        vshorts front[TILE_VECTORS];
        vshorts back[TILE_VECTORS];

        load_weights(panel, shape.vectors, shape.variant, front, back);
        TERN_UNROLL
        for (int r = 0; r < shape.rows; r++) {
            const vshorts first = broadcast_pair(starts[r] + at);
            const vshorts second = broadcast_pair(starts[r] + at + 4);

            if (reload) {
                __asm__("" : "+r"(panel));
                load_weights(panel, shape.vectors, true, front, back);
            }
            TERN_UNROLL
            for (int v = 0; v < shape.vectors; v++) {
                t->sums[r][v] =
                    vi_dot(t->sums[r][v], (vcells)(first + back[v]), (vcells)(second + front[v]));
                VI_PIN(t->sums[r][v]);
            }
        }
        fetch_ahead(weights);
        panel += shape.vectors * VB_BLOCK * (shape.variant ? 2 : 1);
        at += 8;
    } while (at != end);
    weights->panel = panel;
}
