/* Depthwise convolution, one output row at a time. The vectors run along the channels. */
#include "backends/cpu/float/micro/micro.h"

enum {
    MAX_PIXELS = 8,
    MAX_WIDTH = 7,
};

/* All constants. */
typedef struct {
    int width;
    int stride;
    int pixels;
} run_shape;

/* Adds one row of the kernel to a run of neighbouring outputs, loading each input once. Inputs
 * outside [first, end) are padding, which only half a kernel at either side can be. */
TERN_INLINE void add_kernel_row(vfloat *sums, run_shape shape, const float *row, int64_t offset,
                                int64_t pitch, const vfloat *weights, int64_t first, int64_t end)
{
    const int span = (shape.pixels - 1) * shape.stride + shape.width;

    TERN_UNROLL
    for (int i = 0; i < span; i++, offset += pitch) {
        if ((i < shape.width / 2 && i < first) || (i >= span - shape.width / 2 && i >= end))
            continue;

        vfloat x = vf_load(row + offset);
        OPAQUE(offset);
        TERN_UNROLL
        for (int tap = 0; tap < shape.width; tap++) {
            const int pixel = (i - tap) / shape.stride;

            if (i >= tap && (i - tap) % shape.stride == 0 && pixel < shape.pixels)
                sums[pixel] = vf_fma(x, weights[tap], sums[pixel]);
        }
    }
}

TERN_INLINE void convolve_run(const tern_f32_depthwise_row *p, int64_t x, run_shape shape)
{
    const tile_shape tile = {shape.pixels, 1, VF_LANES};
    const int64_t left = x * shape.stride - p->pad;
    const int64_t end = p->in_width - left;
    const int64_t pitch = p->in_pitch;

    for (int64_t next = 0; next < p->channels; next += VF_LANES) {
        /* The last vector overlaps the one before, instead of being partial. */
        const int64_t channel = tern_min(next, p->channels - VF_LANES);
        const float *from = p->weights + channel;
        vfloat sums[MAX_PIXELS];

        start_tile(sums, tile, p->out.bias, channel);
        for (int64_t r = 0; r < p->row_count; r++) {
            vfloat weights[MAX_WIDTH];

            TERN_UNROLL
            for (int tap = 0; tap < shape.width; tap++, from += p->weight_pitch)
                weights[tap] = vf_load(from);
            add_kernel_row(sums, shape, p->rows[r], left * pitch + channel, pitch, weights, -left,
                           end);
        }
        finish_tile(sums, tile, &p->out, x, channel);
    }
}

typedef void (*runs_fn)(const tern_f32_depthwise_row *p, int64_t x, int64_t end);

#define DEFINE_RUNS(width, stride, pixels)                                                         \
    static void runs_##width##_##stride##_##pixels(const tern_f32_depthwise_row *p, int64_t x,     \
                                                   int64_t end)                                    \
    {                                                                                              \
        for (; x < end; x += (pixels))                                                             \
            convolve_run(p, x, (run_shape){width, stride, pixels});                                \
    }
#define LIST_RUNS(width, stride, pixels)                                                           \
    [(width) / 2][stride][pixels] = runs_##width##_##stride##_##pixels,

#define RUNS_OF(each, w, s)                                                                        \
    each(w, s, 1) each(w, s, 2) each(w, s, 3) each(w, s, 4) each(w, s, 5) each(w, s, 6)            \
        each(w, s, 7) each(w, s, 8)
#if TERN_SIMD_PORTABLE /* A last resort, which is kept small. */
#define ALL_RUNS(each) RUNS_OF(each, 3, 1)
#else
#define ALL_RUNS(each)                                                                             \
    RUNS_OF(each, 3, 1)                                                                            \
    RUNS_OF(each, 3, 2) RUNS_OF(each, 5, 1) RUNS_OF(each, 5, 2) RUNS_OF(each, 7, 1)
#endif

ALL_RUNS(DEFINE_RUNS)

static const runs_fn runs[MAX_WIDTH / 2 + 1][3][MAX_PIXELS + 1] = {ALL_RUNS(LIST_RUNS)};

static bool has_runs(const tern_f32_depthwise_row *p)
{
    const int64_t half = p->kernel_width / 2;
    const int64_t overhang =
        (p->out_width - 1) * p->stride + p->kernel_width - p->pad - p->in_width;

    return p->kernel_width % 2 && p->kernel_width <= MAX_WIDTH && p->stride <= 2 &&
           runs[half][p->stride][1] && p->dilation == 1 && p->pad <= half && overhang <= half &&
           p->channels >= VF_LANES && p->out_width <= INT32_MAX;
}

static void convolve_in_runs(const tern_f32_depthwise_row *p)
{
    const runs_fn *by_pixels = runs[p->kernel_width / 2][p->stride];
    const uint32_t width = (uint32_t)p->out_width;
    const uint32_t count = (width + MAX_PIXELS - 1) / MAX_PIXELS;
    const uint32_t pixels = width / count;
    const uint32_t longer = (width - pixels * count) * (pixels + 1);

    if (longer)
        by_pixels[pixels + 1](p, 0, longer);
    by_pixels[pixels](p, longer, width);
}

/* Any kernel: a run of outputs that all have the taps [first, end) inside the image. */
TERN_INLINE void convolve_taps(const tern_f32_depthwise_row *p, int64_t x, int64_t channel,
                               tile_shape tile, int64_t first, int64_t end)
{
    const int64_t pixel_step = p->stride * p->in_pitch;
    vfloat sums[MAX_PIXELS];

    start_tile(sums, tile, p->out.bias, channel);
    for (int64_t r = 0; r < p->row_count; r++) {
        const float *weights = p->weights + r * p->kernel_width * p->weight_pitch + channel;

        for (int64_t tap = first; tap < end; tap++) {
            const vfloat weight = load_column(weights + tap * p->weight_pitch, 0, tile);
            const int64_t left = x * p->stride + tap * p->dilation - p->pad;
            const float *from = p->rows[r] + left * p->in_pitch + channel;

            TERN_UNROLL
            for (int i = 0; i < tile.rows; i++)
                sums[i] = vf_fma(load_column(from + i * pixel_step, 0, tile), weight, sums[i]);
        }
    }
    finish_tile(sums, tile, &p->out, x, channel);
}

TERN_INLINE void convolve_pixels(const tern_f32_depthwise_row *p, int64_t x, int pixels,
                                 int64_t first, int64_t end)
{
    int64_t channel = 0;

    for (; channel + VF_LANES <= p->channels; channel += VF_LANES)
        convolve_taps(p, x, channel, (tile_shape){pixels, 1, VF_LANES}, first, end);
    if (channel < p->channels)
        convolve_taps(p, x, channel, (tile_shape){pixels, 1, (int)(p->channels % VF_LANES)}, first,
                      end);
}

static void convolve_any(const tern_f32_depthwise_row *p)
{
    for (int64_t x = 0; x < p->out_width;) {
        const int64_t left = x * p->stride - p->pad;
        const int64_t first = tern_ceil_div(tern_max(-left, 0), p->dilation);
        const int64_t end =
            tern_min(tern_ceil_div(tern_max(p->in_width - left, 0), p->dilation), p->kernel_width);
        /* How far the window can move before a tap enters or leaves the image. */
        int64_t room = p->in_width - 1 - left - (end - 1) * p->dilation;

        if (first > 0)
            room = tern_min(room, -left - (first - 1) * p->dilation - 1);

        const int64_t stop = tern_min(x + 1 + tern_max(room, 0) / p->stride, p->out_width);
        for (; x + 6 <= stop; x += 6)
            convolve_pixels(p, x, 6, first, end);
        for (; x + 2 <= stop; x += 2)
            convolve_pixels(p, x, 2, first, end);
        for (; x < stop; x++)
            convolve_pixels(p, x, 1, first, end);
    }
}

void f32_depthwise(const tern_f32_depthwise_row *p)
{
    if (has_runs(p))
        convolve_in_runs(p);
    else
        convolve_any(p);
    finish_activation(&p->out, 0, p->out_width, p->channels);
}
