/* The float16 micro-kernels. */
#include "backends/cpu/arm/gemm_turns.h"

/* The element must come from one of the first 16 registers. */
#define FMLA_CASE(lane)                                                                            \
    case lane:                                                                                     \
        __asm__ volatile("fmla %0.8h, %1.8h, %2.h[" #lane "]" : "+w"(sum) : "w"(weights), "x"(x)); \
        break

TERN_INLINE vfloat accumulate_lane(vfloat sum, vfloat weights, vfloat x, int lane)
{
    switch (lane) {
        FMLA_CASE(0);
        FMLA_CASE(1);
        FMLA_CASE(2);
        FMLA_CASE(3);
        FMLA_CASE(4);
        FMLA_CASE(5);
        FMLA_CASE(6);
    default:
        FMLA_CASE(7);
    }
    return sum;
}

TERN_INLINE vfloat accumulate(vfloat sum, vfloat weights, vfloat x, tile_shape shape)
{
    (void)shape;
    __asm__ volatile("fmla %0.8h, %1.8h, %2.h[0]" : "+w"(sum) : "w"(weights), "x"(x[0]));
    return sum;
}

DEFINE_OWN_TILES(tiles_6x2_fp16_a55, 2, A55)
DEFINE_OWN_TILES(tiles_6x3_fp16_a55, 3, A55)
DEFINE_OWN_TILES(tiles_6x4_fp16_a55, 4, A55)

static void multiply_on_a55(const tern_f32_product *p)
{
    static const tiles_fn own[PANEL_VECTORS + 2] = {
        [2] = tiles_6x2_fp16_a55, [3] = tiles_6x3_fp16_a55, [4] = tiles_6x4_fp16_a55};

    multiply_with(p, own);
}

const tern_gemm tern_gemm_fp16 = F32_GEMM(multiply);
const tern_gemm tern_gemm_fp16_a55 = F32_GEMM(multiply_on_a55);
