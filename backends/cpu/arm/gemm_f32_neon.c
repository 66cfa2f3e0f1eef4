/* The float32 micro-kernels for NEON. */
#include "backends/cpu/arm/gemm_turns.h"

#define FMLA(x, lane)                                                                              \
    __asm__ volatile("fmla %0.4s, %1.4s, %2.s[" #lane "]" : "+w"(sum) : "w"(weights), "w"(x))

TERN_INLINE vfloat accumulate(vfloat sum, vfloat weights, vfloat x, tile_shape shape)
{
    (void)shape;
    FMLA(x[0], 0);
    return sum;
}

TERN_INLINE vfloat accumulate_lane(vfloat sum, vfloat weights, vfloat x, int lane)
{
    if (lane == 0)
        FMLA(x, 0);
    else if (lane == 1)
        FMLA(x, 1);
    else if (lane == 2)
        FMLA(x, 2);
    else
        FMLA(x, 3);
    return sum;
}

DEFINE_OWN_TILES(tiles_6x2_a53, 2, A53)
DEFINE_OWN_TILES(tiles_6x3_a53, 3, A53)
DEFINE_OWN_TILES(tiles_6x4_a53, 4, A53)
DEFINE_OWN_TILES(tiles_6x2_a55, 2, A55)
DEFINE_OWN_TILES(tiles_6x3_a55, 3, A55)
DEFINE_OWN_TILES(tiles_6x4_a55, 4, A55)

static void multiply_on_a53(const tern_f32_product *p)
{
    static const tiles_fn own[PANEL_VECTORS + 2] = {
        [2] = tiles_6x2_a53, [3] = tiles_6x3_a53, [4] = tiles_6x4_a53};

    multiply_with(p, own);
}

static void multiply_on_a55(const tern_f32_product *p)
{
    static const tiles_fn own[PANEL_VECTORS + 2] = {
        [2] = tiles_6x2_a55, [3] = tiles_6x3_a55, [4] = tiles_6x4_a55};

    multiply_with(p, own);
}

const tern_gemm tern_gemm_f32_neon = F32_GEMM(multiply);
const tern_gemm tern_gemm_f32_a53 = F32_GEMM(multiply_on_a53);
const tern_gemm tern_gemm_f32_a55 = F32_GEMM(multiply_on_a55);
