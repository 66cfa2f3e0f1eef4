/* Adds up the SPLITS partial products in `parts` [SPLITS, M, N], and finishes them. */
#include "tail.cl"

KERNEL product_join(OPERANDS)
{
    const uint quads = (N + 3) / 4;
    const int m = (uint)get_global_id(0) / quads;
    const int n = (uint)get_global_id(0) % quads * 4;

    if (get_global_id(0) >= ITEMS)
        return;

    SUM4 sums = initial_sums(PASS_OPERANDS, m, n, N - n);
    UNROLL_SHAPE for (int split = 0; split < SPLITS; split++)
        sums += load_columns(args, INPUT(SUM, parts) + (split * M + m) * N + n, N - n);
    store_sums(PASS_OPERANDS, m, n, N - n, sums);
}
