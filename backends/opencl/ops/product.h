/* A batch of products y [M, N] = x [M, K] w [K, N]: what convolutions, matrix products and
 * attention all come down to. */
#pragma once

#include "backends/opencl/ops/layer.h"
#include "backends/opencl/ops/window.h"
#include "backends/opencl/tune.h"

typedef struct {
    const char *name;
    tern_cl_layer layer;
    int64_t m;
    int64_t n;
    int64_t k;
    /* The batch has two axes. Steps count rows for x and y, and elements for w. */
    int64_t outer;
    int64_t inner;
    int64_t x_steps[2];
    int64_t w_steps[2];
    int64_t y_steps[2];
    int64_t x_row_step;
    int64_t y_row_step;
    int64_t w_row_step;
    int64_t w_column_step;
    /* The inner axis counts a convolution's groups, which lie side by side in x and y. */
    bool is_grouped;
    int64_t channels; /* Of x, in each group. */
    /* A row of x is what a window sees of an image. */
    bool is_windowed;
    tern_cl_window window;
    /* The convolution is transposed or, without a window, x is [K, M]. */
    bool is_transposed;
    /* What differs from one request to the next, as a text's length does: M, or also N and K. Such
     * sizes share the tuning of the next power of two. */
    bool m_varies;
    bool all_vary;
} tern_cl_product;

/* One product of dense matrices. */
tern_cl_product tern_cl_product_make(const char *name, const tern_cl_layer *layer, int64_t m,
                                     int64_t n, int64_t k);
/* Sets the steps for weights that are packed, a matrix for each index of the inner axis. */
void tern_cl_product_use_packed(tern_cl_product *product);

/* Candidates are below this. */
#define TERN_CL_PRODUCT_CANDIDATES (1 << 16)

/* A contest among the tilings that suit the product and the device. It borrows `product`. */
void tern_cl_product_contest(const tern_cl_device *device, const tern_cl_product *product,
                             tern_cl_contest *contest);
/* Tunes the product, whose weights are ready, and adds it to the step. */
TERN_MUST_USE tern_status tern_cl_add_product(tern_cl_step *step, const tern_cl_product *product,
                                              tern_error *err);
