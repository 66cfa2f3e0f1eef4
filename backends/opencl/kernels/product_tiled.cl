/* A product through local memory. While the group multiplies one block of DEPTH along K, the next
 * is on its way into registers, and then goes to the other half of local memory.
 *
 * A work-item's outputs are blocks of four by four, spread over the tile so that neighbours read
 * neighbouring local memory. */
#include "product.cl"

#define X_QUADS (TILE_M * DEPTH / 4)
#define W_QUADS (TILE_N * DEPTH / 4)
#define X_LOADS ((X_QUADS + GROUP - 1) / GROUP)
#define W_LOADS ((W_QUADS + GROUP - 1) / GROUP)
/* x is stored transposed, and the spare quad spreads its columns over the banks. */
#define X_PITCH (TILE_M / 4 + 1)
/* Thirty-two neighbouring work-items cover eight quads by four, the shape that reads least. */
#define PATCH_N (ITEMS_N < 8 ? ITEMS_N : 8)
#define PATCH_M (32 / PATCH_N)

typedef struct {
    SUM4 x[DEPTH][X_PITCH];
    SUM4 w[DEPTH][TILE_N / 4];
} block;

INLINE void fetch(OPERANDS, tile t, const origin *origins, int k, SUM4 *x, SUM4 *w)
{
    const uint item = get_local_id(0);

    UNROLL_FORM for (int i = 0; i < X_LOADS; i++)
        x[i] = load_x(PASS_OPERANDS, t, origins[i], k + item % (DEPTH / 4) * 4);
    UNROLL_FORM for (int i = 0; i < W_LOADS; i++) {
        const uint quad = item + i * GROUP;

        if (W_QUADS % GROUP == 0 || quad < W_QUADS)
            w[i] = load_w(PASS_OPERANDS, t, k + quad / (TILE_N / 4), t.n + quad % (TILE_N / 4) * 4);
    }
}

INLINE void stash(local block *to, const SUM4 *x, const SUM4 *w)
{
    const uint item = get_local_id(0);

    UNROLL_FORM for (int i = 0; i < X_LOADS; i++) {
        const uint quad = item + i * GROUP;
        local SUM *column = (local SUM *)to->x[item % (DEPTH / 4) * 4] + quad / (DEPTH / 4);

        if (X_QUADS % GROUP != 0 && quad >= X_QUADS)
            continue;
        column[0] = x[i].s0;
        column[4 * X_PITCH] = x[i].s1;
        column[8 * X_PITCH] = x[i].s2;
        column[12 * X_PITCH] = x[i].s3;
    }
    UNROLL_FORM for (int i = 0; i < W_LOADS; i++) {
        const uint quad = item + i * GROUP;

        if (W_QUADS % GROUP == 0 || quad < W_QUADS)
            to->w[quad / (TILE_N / 4)][quad % (TILE_N / 4)] = w[i];
    }
}

INLINE void multiply(local const block *from, int item_m, int item_n, SUM4 sums[ROWS][QUADS])
{
    UNROLL_FORM for (int k = 0; k < DEPTH; k++) {
        UNROLL_FORM for (int r = 0; r < ROWS; r += 4) {
            const SUM4 x = from->x[k][item_m + r / 4 * ITEMS_M];

            UNROLL_FORM for (int q = 0; q < QUADS; q++) {
                const SUM4 w = from->w[k][item_n + q * ITEMS_N];

                sums[r][q] += x.s0 * w;
                sums[r + 1][q] += x.s1 * w;
                sums[r + 2][q] += x.s2 * w;
                sums[r + 3][q] += x.s3 * w;
            }
        }
    }
}

KERNEL product_tiled(OPERANDS)
{
    local block blocks[2];
    const tile t = find_tile(args);
    const uint item = get_local_id(0);
    const int item_n = item % PATCH_N + item / 32 % (ITEMS_N / PATCH_N) * PATCH_N;
    const int item_m = item % 32 / PATCH_N + item / 32 / (ITEMS_N / PATCH_N) * PATCH_M;
    const int m = t.m + 4 * item_m;
    const int n = t.n + 4 * item_n;
    origin origins[X_LOADS];
    SUM4 x[X_LOADS];
    SUM4 w[W_LOADS];
    SUM4 sums[ROWS][QUADS];
    int side = 0;

    UNROLL_FORM for (int i = 0; i < X_LOADS; i++)
        origins[i] = find_origin(args, t.m + (item + i * GROUP) / (DEPTH / 4));
    fetch(PASS_OPERANDS, t, origins, t.k, x, w);
    UNROLL_FORM for (int r = 0; r < ROWS; r++) {
        UNROLL_FORM for (int q = 0; q < QUADS; q++)
            sums[r][q] =
                begin_sums(PASS_OPERANDS, t, m + r / 4 * 4 * ITEMS_M + r % 4, n + 4 * q * ITEMS_N);
    }

#pragma unroll 1
    for (int k = t.k; k < t.k_end; k += DEPTH) {
        stash(&blocks[side], x, w);
        barrier(CLK_LOCAL_MEM_FENCE);
        if (k + DEPTH < t.k_end)
            fetch(PASS_OPERANDS, t, origins, k + DEPTH, x, w);
        multiply(&blocks[side], item_m, item_n, sums);
        side ^= 1;
    }

    UNROLL_FORM for (int r = 0; r < ROWS; r++) {
        UNROLL_FORM for (int q = 0; q < QUADS; q++)
            end_sums(PASS_OPERANDS, t, m + r / 4 * 4 * ITEMS_M + r % 4, n + 4 * q * ITEMS_N,
                     sums[r][q]);
    }
}
