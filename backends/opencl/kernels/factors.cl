/* The two factors of a product, as numbers of the sums' type without their zero points. */
#include "tail.cl"

INLINE SUM x_at(OPERANDS, int at)
{
    return INPUT(X_TYPE, x)[at] - (SUM)X_ZERO;
}

INLINE SUM4 four_x_at(OPERANDS, int at)
{
    return TO_SUM4(*(global const JOIN(X_TYPE, 4) *)(INPUT(X_TYPE, x) + at)) - (SUM)X_ZERO;
}

INLINE SUM4 four_w_at(OPERANDS, int at)
{
#if HALF_WEIGHTS
    return vloada_half4(0, INPUT(half, w) + at);
#else
    return TO_SUM4(*(global const JOIN(W_TYPE, 4) *)(INPUT(W_TYPE, w) + at)) - (SUM)W_ZERO;
#endif
}
