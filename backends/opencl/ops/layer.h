/* The operands of a matrix product or convolution, and how its sums become results. */
#pragma once

#include "backends/opencl/ops/ops.h"

/* As in kernels/tail.cl. */
typedef enum {
    TERN_CL_SCALED_FIXED,
    TERN_CL_SCALED_ONCE,
    TERN_CL_SCALED_IN_FLOAT,
} tern_cl_scaling;

/* Zeroed but for `y` and `in_fours`, it stores the sums as they are. */
typedef struct {
    tern_cl_operand bias;
    tern_cl_operand residual;
    tern_cl_operand factors; /* Each channel's, for a quantised result. */
    tern_cl_operand y;
    bool in_fours;
    tern_unary activation;
    tern_requant result;
    tern_cl_scaling scaling;
} tern_cl_tail;

/* Zeroed, the types are float32. */
typedef struct {
    tern_cl_operand x;
    tern_cl_operand w;
    tern_dtype x_dtype;
    tern_dtype w_dtype;
    int32_t x_zero;
    int32_t w_zero;
    bool x_in_fours;
    bool w_in_fours;
    bool half_products;
    tern_cl_tail tail;
} tern_cl_layer;

/* Constant weights as [groups, depth, columns], and the steps along those axes in the constant.
 * They are packed in that order, with the columns rounded up to four. */
typedef struct {
    tern_value *value;
    int64_t groups;
    int64_t depth;
    int64_t columns;
    int64_t group_step;
    int64_t depth_step;
    int64_t column_step;
} tern_cl_weights;

/* For a node with the inputs (x, weights, bias?, residual?) that sums `depth` products. */
const char *tern_cl_layer_objection(const tern_node *node, int64_t depth);
/* Declares all but the weights. `layer` comes with the tail's activation, result and scaling, and
 * with x_in_fours and the tail's in_fours. */
TERN_MUST_USE tern_status tern_cl_layer_begin(tern_cl_step *step, const tern_node *node,
                                              tern_cl_layer *layer, tern_error *err);
/* For weights that are read as they are. */
void tern_cl_layer_read_weights(tern_cl_step *step, tern_value *weights, tern_cl_layer *layer);
/* For those that are packed: first the type and size, which tuning needs, and then the data. */
void tern_cl_layer_plan_weights(const tern_cl_step *step, const tern_cl_weights *weights,
                                tern_cl_layer *layer);
TERN_MUST_USE tern_status tern_cl_layer_pack_weights(tern_cl_step *step,
                                                     const tern_cl_weights *weights,
                                                     tern_cl_layer *layer, tern_error *err);

/* For kernels/tail.cl, and for kernels/factors.cl, which includes it. */
void tern_cl_set_tail(tern_cl_call *call, const tern_cl_tail *tail, bool sums_integers);
void tern_cl_set_layer(tern_cl_call *call, const tern_cl_layer *layer);
/* Adds what the layer's speed depends on. */
tern_key tern_cl_layer_key(tern_key key, const tern_cl_layer *layer);
