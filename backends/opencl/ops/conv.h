/* The ways to convolve besides the plain product. Each takes that product. */
#pragma once

#include "backends/opencl/ops/product.h"

/* The product has a single group with all the output channels, and its weights are packed. */
TERN_MUST_USE tern_status tern_cl_add_depthwise(tern_cl_step *step, const tern_cl_product *product,
                                                int64_t multiplier, tern_error *err);

bool tern_cl_winograd_suits(const tern_cl_product *product);
/* Adds the product or its Winograd form, whichever is faster, and packs the weights for it. */
TERN_MUST_USE tern_status tern_cl_add_winograd_or_product(tern_cl_step *step,
                                                          const tern_cl_product *product,
                                                          const tern_cl_weights *weights,
                                                          tern_error *err);
