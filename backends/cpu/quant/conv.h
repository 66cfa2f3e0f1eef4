/* An 8-bit convolution as a product whose rows are runs of the image, read where they lie. */
#pragma once

#include "backends/cpu/quant/product.h"

/* A sliding window along one axis. */
typedef struct {
    int64_t length;
    int64_t kernel;
    int64_t stride;
    int64_t dilation;
    int64_t pad; /* Before. */
    int64_t out;
} tern_q_axis;

/* Axis 0 or 1 of a two-dimensional convolution node. */
tern_q_axis tern_q_axis_of(const tern_node *node, int axis);

/* How much of the padded axis the window reaches. */
static inline int64_t tern_q_axis_span(const tern_q_axis *axis)
{
    return (axis->out - 1) * axis->stride + (axis->kernel - 1) * axis->dilation + 1;
}

/* Whether the padded image is small enough to be written out. */
bool tern_q_padding_is_modest(const tern_q_axis *y, const tern_q_axis *x, tern_error *why_not);
/* Whether `node` is a two-dimensional `op` with constant 8-bit weights. */
bool tern_q_is_byte_conv(const tern_node *node, const tern_op *op, tern_error *why_not);

/* A copy of the input, padded with its zero point and in the form that the kernels take. */
typedef struct {
    const tern_q_product_kernels *kernels;
    int64_t images;
    int64_t channels;
    tern_q_axis y;
    tern_q_axis x;
    uint8_t flip;
    int32_t zero_point; /* As staged. */
    int64_t pixel_bytes;
    int64_t items;
    size_t bytes; /* With TERN_Q_SLACK, and aligned. */
} tern_q_image;

tern_q_image tern_q_image_plan(const tern_q_product_kernels *kernels, const tern_compiler *compiler,
                               const tern_type *type, const tern_q_axis *y, const tern_q_axis *x);
void tern_q_image_stage(const tern_q_image *image, const tern_handle *input, uint8_t *staged,
                        tern_pool *pool);

typedef struct {
    tern_q_product product;
    tern_q_image image;
    bool stages_image;
    unsigned input_flags; /* For tern_step_read. */
    size_t scratch_bytes;
} tern_q_convolution;

/* Plans a convolution of `node`'s input, with weights that are quantised like `node`'s. */
TERN_MUST_USE tern_status tern_q_convolution_plan(tern_q_convolution *conv, const tern_cpu *cpu,
                                                  tern_compiler *compiler, const tern_node *node,
                                                  const tern_q_axis axes[2], int64_t out_channels,
                                                  tern_error *err);
/* Fills in the source of `operands`. */
void tern_q_convolution_run(const tern_q_convolution *conv, const tern_handle *input,
                            tern_q_operands operands, tern_pool *pool);

/* Compiles `node` with Winograd's transform, if that is exact and faster. */
TERN_MUST_USE tern_status tern_q_compile_winograd(const tern_cpu *cpu, tern_compiler *compiler,
                                                  tern_node *node, bool *compiled, tern_error *err);
