/* The distinct rows of a matrix. */
#pragma once

#include "runtime/ops/ops.h"

/* (x [N, M]), of any plain type -> (int64 [N] where each distinct row first occurs; int64 [N] which
 * of them each row is; int64 [N] how often each occurs; their number as an int64 scalar), with
 * zeros behind them. See tern_op_trim. */
extern const tern_op tern_op_unique;
typedef struct {
    int32_t sorted; /* Ascending; otherwise in the order in which they first occur. */
} tern_unique_attrs;
