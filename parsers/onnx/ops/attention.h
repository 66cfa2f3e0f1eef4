/* What the standard's attention operators and ONNX Runtime's share. */
#pragma once

#include "parsers/onnx/ops/compose.h"

/* Queries, keys and values are [B, H, S, D] here, and masks broadcast to [B, H, S, T]. */

/* [B, S, H * D] as [B, H, S, D], and back. */
tern_value *tern_onnx_split_heads(tern_builder *b, tern_value *x, int64_t heads);
tern_value *tern_onnx_join_heads(tern_builder *b, tern_value *x);
/* Repeats each head in turn until there are `heads`. */
tern_value *tern_onnx_repeat_heads(tern_builder *b, tern_value *x, int64_t heads);
/* x behind `past`, which may be absent. */
tern_value *tern_onnx_append(tern_builder *b, tern_value *past, tern_value *x);
/* The additive form of a bool mask: 0 where it is true, else `fill`. It is added to `mask`, which
 * may be absent. */
tern_value *tern_onnx_restrict(tern_builder *b, tern_value *mask, tern_value *allowed,
                               tern_dtype dtype, double fill);
/* int64 [S, T]: how far each key lies after each query, when both count from 0. */
tern_value *tern_onnx_distances(tern_builder *b, int64_t queries, int64_t keys);
/* A scale of 0 means 1 / sqrt(D). */
tern_value *tern_onnx_attend(tern_builder *b, tern_value *q, tern_value *k, tern_value *v,
                             tern_value *mask, float scale);
/* Rotates the first 2 * R features of x by the angles of cos and sin, which are [B, S, R]. */
tern_value *tern_onnx_rotate(tern_builder *b, tern_value *x, tern_value *cos, tern_value *sin,
                             bool interleaved);
