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

/* A compiler for CPUs copies the code between barriers many times over, so it is kept in
 * functions there. */
#if HAS_FORM
#define STAGE INLINE
#else
#define STAGE static __attribute__((noinline))
#endif

typedef struct {
    SUM4 x[DEPTH][X_PITCH];
    SUM4 w[DEPTH][TILE_N / 4];
} block;

STAGE void find_origins(const arguments args, tile t, uint item, origin *origins)
{
    UNROLL_FORM for (int i = 0; i < X_LOADS; i++)
        origins[i] = find_origin(args, t.m + (item + i * GROUP) / (DEPTH / 4));
}

STAGE void fetch(OPERANDS, tile t, uint item, const origin *origins, int k, SUM4 *x, SUM4 *w)
{
    UNROLL_FORM for (int i = 0; i < X_LOADS; i++)
        x[i] = load_x(PASS_OPERANDS, t, origins[i], k + item % (DEPTH / 4) * 4);
    UNROLL_FORM for (int i = 0; i < W_LOADS; i++) {
        const uint quad = item + i * GROUP;

        if (W_QUADS % GROUP == 0 || quad < W_QUADS)
            w[i] = load_w(PASS_OPERANDS, t, k + quad / (TILE_N / 4), t.n + quad % (TILE_N / 4) * 4);
    }
}

STAGE void stash(local block *to, uint item, const SUM4 *x, const SUM4 *w)
{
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

STAGE void multiply(local const block *from, int item_m, int item_n, SUM4 sums[ROWS][QUADS])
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

STAGE void begin_all(OPERANDS, tile t, int m, int n, SUM4 sums[ROWS][QUADS])
{
    UNROLL_FORM for (int r = 0; r < ROWS; r++) {
        UNROLL_FORM for (int q = 0; q < QUADS; q++)
            sums[r][q] =
                begin_sums(PASS_OPERANDS, t, m + r / 4 * 4 * ITEMS_M + r % 4, n + 4 * q * ITEMS_N);
    }
}

STAGE void end_all(OPERANDS, tile t, int m, int n, SUM4 sums[ROWS][QUADS])
{
    UNROLL_FORM for (int r = 0; r < ROWS; r++) {
        UNROLL_FORM for (int q = 0; q < QUADS; q++)
            end_sums(PASS_OPERANDS, t, m + r / 4 * 4 * ITEMS_M + r % 4, n + 4 * q * ITEMS_N,
                     sums[r][q]);
    }
}

KERNEL product_tiled(OPERANDS)
{
    local block blocks[2];
    const tile t = find_tile(args);
    const uint item = get_local_id(0);
    const int item_n = item % PATCH_N + item / 32 % (ITEMS_N / PATCH_N) * PATCH_N;
    const int item_m = item % 32 / PATCH_N + item / 32 / (ITEMS_N / PATCH_N) * PATCH_M;
    origin origins[X_LOADS];
    SUM4 x[X_LOADS];
    SUM4 w[W_LOADS];
    SUM4 sums[ROWS][QUADS];
    int side = 0;

    find_origins(args, t, item, origins);
    fetch(PASS_OPERANDS, t, item, origins, t.k, x, w);
    begin_all(PASS_OPERANDS, t, t.m + 4 * item_m, t.n + 4 * item_n, sums);
#pragma unroll 1
    for (int k = t.k; k < t.k_end; k += DEPTH) {
        stash(&blocks[side], item, x, w);
        barrier(CLK_LOCAL_MEM_FENCE);
        if (k + DEPTH < t.k_end)
            fetch(PASS_OPERANDS, t, item, origins, k + DEPTH, x, w);
        multiply(&blocks[side], item_m, item_n, sums);
        side ^= 1;
    }
    end_all(PASS_OPERANDS, t, t.m + 4 * item_m, t.n + 4 * item_n, sums);
}
