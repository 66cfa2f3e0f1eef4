/* Sliding windows, and the way from ONNX's channels-first images to the core's and back. */
#pragma once

#include "parsers/onnx/ops/compose.h"

typedef enum {
    TERN_ONNX_PADS_GIVEN,
    TERN_ONNX_PADS_SAME_UPPER,
    TERN_ONNX_PADS_SAME_LOWER,
    TERN_ONNX_PADS_VALID,
} tern_onnx_auto_pad;

/* In the core's terms, where one-dimensional work has a height of 1 in front. */
typedef struct {
    int n_axes; /* 2 or 3. */
    int first;  /* The first axis that the file has too: 1 for one-dimensional work, else 0. */
    tern_onnx_auto_pad auto_pad;
    int32_t size[TERN_MAX_SPATIAL];
    tern_window window;
} tern_onnx_window;

/* [N, C, spatial...] as [N, spatial..., C] of rank 4 or 5. Fails unless x has rank 3 to 5. */
tern_value *tern_onnx_channels_last(tern_builder *b, tern_value *x);
/* The reverse, for an image that had `rank`. */
tern_value *tern_onnx_channels_first(tern_builder *b, tern_value *x, int rank);

/* Reads the attributes for an image of `rank`, from 3 to 5. The size is `kernel`, which has the
 * core's axes, or else the attribute `size_name`. */
tern_onnx_window tern_onnx_read_window(const tern_onnx_call *c, int rank, const int64_t *kernel,
                                       const char *size_name);
/* One number per spatial axis, from `least` up; `least` where none is given. */
void tern_onnx_read_spatial(const tern_onnx_call *c, const tern_onnx_window *w, const char *name,
                            int32_t least, int32_t *out);
/* Sets the pads that auto_pad asks for, over an image with these spatial lengths. */
void tern_onnx_auto_pad_window(tern_builder *b, tern_onnx_window *w, const int64_t *lengths);
/* How far the window reaches along an axis. */
int64_t tern_onnx_window_extent(const tern_onnx_window *w, int axis);
/* int64[taps, outputs]: where in the flattened image each tap of each window lies; for a tap in
 * the padding, the number of pixels. `counts` has the windows along each axis. */
tern_value *tern_onnx_window_positions(tern_builder *b, const tern_onnx_window *w,
                                       const int64_t *lengths, const int64_t *counts);

/* conv.c. x and the weights are channels-last, and the file's x had `rank`. */
tern_conv_attrs tern_onnx_conv_attrs(const tern_onnx_call *c, const tern_value *x,
                                     const tern_value *weights, int rank);
tern_value *tern_onnx_conv(tern_builder *b, const tern_onnx_call *c);

/* pool.c. x is channels-last, and the file's x had `rank`. */
tern_value *tern_onnx_average_pool(const tern_onnx_call *c, tern_value *x, int rank);
