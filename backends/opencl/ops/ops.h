/* The operators that the opencl backend runs. */
#pragma once

#include "backends/opencl/step.h"
#include "runtime/ops/ops.h"

/* Kernels index with 32 bits. No tensor that reaches them is larger than this, or empty. */
#define TERN_CL_MOST_ELEMENTS (INT64_C(1) << 30)

typedef struct {
    const tern_op *op;
    /* Optional: why the node cannot run here, or NULL if it can. */
    const char *(*objection)(const tern_node *node);
    tern_status (*compile)(tern_cl_step *step, tern_node *node, tern_error *err);
} tern_cl_op;

extern const tern_cl_op tern_cl_attention;
extern const tern_cl_op tern_cl_binary;
extern const tern_cl_op tern_cl_broadcast;
extern const tern_cl_op tern_cl_cast;
extern const tern_cl_op tern_cl_concat;
extern const tern_cl_op tern_cl_conv;
extern const tern_cl_op tern_cl_conv_transpose;
extern const tern_cl_op tern_cl_dequantize;
extern const tern_cl_op tern_cl_gather;
extern const tern_cl_op tern_cl_layer_norm;
extern const tern_cl_op tern_cl_matmul;
extern const tern_cl_op tern_cl_pad;
extern const tern_cl_op tern_cl_pool;
extern const tern_cl_op tern_cl_quantize;
extern const tern_cl_op tern_cl_reduce;
extern const tern_cl_op tern_cl_reshape;
extern const tern_cl_op tern_cl_resize;
extern const tern_cl_op tern_cl_retag;
extern const tern_cl_op tern_cl_select;
extern const tern_cl_op tern_cl_slice;
extern const tern_cl_op tern_cl_softmax;
extern const tern_cl_op tern_cl_transpose;
extern const tern_cl_op tern_cl_unary;
