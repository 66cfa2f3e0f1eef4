/* An 8-bit product: what each block of the outer loop does with its rows and panels. */
#pragma once

#include "backends/cpu/gemm_loop.h"
#include "backends/cpu/quant/packing.h"

/* How a block of rows reaches the kernel. */
typedef enum {
    TERN_Q_IN_PLACE, /* The source is in staged form already. */
    TERN_Q_STAGE,    /* Each row is one run of raw bytes. */
    TERN_Q_GATHER,   /* Each row is staged runs that are too short to use in place. */
} tern_q_feed;

/* Bytes that must be readable past a source whose runs are gathered, or are padded in place. */
#define TERN_Q_SLACK 64

typedef struct {
    /* Set by the caller. The rows are the points of a grid, whose steps count source pixels. */
    tern_panels layout; /* Of one group. */
    int64_t groups;
    int64_t group_step; /* Bytes along a source pixel. */
    int64_t images;
    int64_t height;
    int64_t width;
    int64_t image_step;
    int64_t y_step;
    int64_t x_step;
    tern_q_feed feed;
    uint8_t flip;           /* To stage. */
    const int64_t *offsets; /* Of a row's runs in the source, in bytes. NULL for one run. */
    int64_t runs;           /* To gather. */
    bool is_in_chain;       /* It is run by tern_q_product_rows alone. */
    /* Set by tern_q_product_plan. */
    const tern_gemm *tiles; /* What multiplies. The layout may have another form of it. */
    const tern_q_tail_kernels *tails;
    tern_gemm_loop outer;
    int64_t staged_pitch;
    size_t interleaved_at; /* In a thread's scratch memory, or 0 if the rows stay apart. */
    size_t scratch_bytes;  /* At the start of the step's. */
} tern_q_product;

typedef enum {
    TERN_Q_TO_BYTES,
    TERN_Q_TO_FLOATS,
    TERN_Q_TO_SUMS,
} tern_q_output;

/* The operands of one run. */
typedef struct {
    const uint8_t *source;
    int64_t pixel_bytes;
    const void *packed;       /* One packing for each group. */
    int32_t input_zero_point; /* As staged, if it was not packed. */
    tern_q_output output;
    tern_handle out;
    tern_handle residual;
    const tern_q_ending *ending; /* For bytes. */
    /* For floats. */
    const float *scales; /* NULL for those that were packed. */
    bool scale_per_column;
    const float *bias; /* May be NULL. */
    tern_unary activation;
    /* For floats too, if each row has a quantisation of its own, with one group. Either may be
     * NULL. */
    const float *row_scales;
    const int32_t *negated_zero_points;
} tern_q_operands;

/* Makes `product` `rows` plain rows of `dtype`. */
void tern_q_product_init(tern_q_product *product, const tern_panels *layout, int64_t rows,
                         tern_dtype dtype);
double tern_q_product_cycles(const tern_panels *layout, int64_t rows);
void tern_q_product_plan(tern_q_product *product, const tern_cpu *cpu,
                         const tern_compiler *compiler);
void tern_q_product_run(const tern_q_product *product, const tern_q_operands *operands,
                        const tern_frame *frame);

/* Runs some rows of a product of one group on this thread. The output and the residual start at the
 * first of them. */
void tern_q_product_rows(const tern_q_product *product, const tern_q_operands *operands,
                         tern_part rows, void *scratch);

static inline int64_t tern_q_staged_bytes(const tern_gemm *gemm)
{
    return gemm->staging->paired ? 2 : 1;
}
