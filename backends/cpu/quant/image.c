#include "backends/cpu/quant/conv.h"

#include <string.h>

typedef struct {
    const tern_q_image *image;
    const tern_handle *input;
    uint8_t *staged;
} loop;

tern_q_image tern_q_image_plan(const tern_q_product_kernels *kernels, const tern_compiler *compiler,
                               const tern_type *type, const tern_q_axis *y, const tern_q_axis *x)
{
    const int64_t rows = type->dims[0] * tern_q_axis_span(y);
    const int64_t pixel_bytes = type->dims[3] * tern_q_staged_bytes(kernels);
    const int64_t bytes = rows * tern_q_axis_span(x) * pixel_bytes;

    return (tern_q_image){
        .kernels = kernels,
        .images = type->dims[0],
        .channels = type->dims[3],
        .y = *y,
        .x = *x,
        .flip = tern_q_flip(type->dtype, kernels->takes_signed),
        .zero_point = tern_q_flipped(type->quant.zero_point, type->dtype, kernels->takes_signed),
        .pixel_bytes = pixel_bytes,
        .items = tern_min(rows, tern_q_items(compiler, (double)bytes / 4)),
        .bytes = tern_q_aligned(bytes + TERN_Q_SLACK),
    };
}

static void pad(const tern_q_image *image, uint8_t *to, int64_t pixels)
{
    const int64_t bytes = pixels * image->pixel_bytes;
    const uint16_t word = (uint16_t)image->zero_point;
    const uint16_t words[8] = {word, word, word, word, word, word, word, word};
    int64_t i = 0;

    if (!image->kernels->paired) {
        memset(to, image->zero_point, (size_t)bytes);
        return;
    }
    for (; i + (int64_t)sizeof words <= bytes; i += sizeof words)
        memcpy(to + i, words, sizeof words);
    for (; i < bytes; i += sizeof word)
        memcpy(to + i, &word, sizeof word);
}

static void stage_rows(const void *context, int64_t item, int thread)
{
    const loop *shared = context;
    const tern_q_image *image = shared->image;
    const int64_t height = tern_q_axis_span(&image->y);
    const int64_t width = tern_q_axis_span(&image->x);
    const int64_t left = tern_min(image->x.pad, width);
    const int64_t inside = tern_min(image->x.length, width - left);
    const int64_t pitch = shared->input->pitch;
    const int64_t rows = image->images * height;

    (void)thread;
    for (int64_t row = item * rows / image->items; row < (item + 1) * rows / image->items; row++) {
        const int64_t y = row % height - image->y.pad;
        uint8_t *to = shared->staged + row * width * image->pixel_bytes;

        if (y < 0 || y >= image->y.length) {
            pad(image, to, width);
            continue;
        }

        const int64_t pixel = (row / height * image->y.length + y) * image->x.length;
        pad(image, to, left);
        to += left * image->pixel_bytes;
        image->kernels->stage(to, image->pixel_bytes,
                              (const uint8_t *)shared->input->data + pixel * pitch, pitch, inside,
                              image->channels, image->flip);
        pad(image, to + inside * image->pixel_bytes, width - left - inside);
    }
}

void tern_q_image_stage(const tern_q_image *image, const tern_handle *input, uint8_t *staged,
                        tern_pool *pool)
{
    const loop shared = {image, input, staged};

    tern_pool_for(pool, image->items, stage_rows, &shared);
}
