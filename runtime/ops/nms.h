/* Non-maximum suppression, hard or soft. */
#pragma once

#include "runtime/ops/ops.h"

/* (boxes [B, N, 4], scores [B, C, N], overlap limit?, score limit?, sigma?), all float32, the last
 * three of one element each ->
 * (int64 [M, 3] rows of batch, class and box; float32 [M] their scores; their number as an int64
 * scalar), with zeros behind them. M is B * C * min(max_per_class, N).
 *
 * For each batch and class, takes boxes that score above the score limit (by default all), best
 * first, and drops those whose intersection over union with a taken one is above the overlap limit
 * (by default 0). With a sigma above 0, a smaller overlap lowers the score by the factor
 * exp(-overlap^2 / (2 sigma)). A box is two opposite corners. See tern_op_trim. */
extern const tern_op tern_op_nms;
typedef struct {
    int64_t max_per_class;
    int32_t centred;        /* A box is its centre and its size. */
    int32_t drops_at_limit; /* TFLite's: an overlap equal to the limit drops a box too. */
} tern_nms_attrs;
