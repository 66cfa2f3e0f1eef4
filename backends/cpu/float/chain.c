#include "backends/cpu/float/chain.h"

/* One item, while it runs. */
typedef struct {
    const tern_f32_chain *step;
    tern_f32_image input;
    int64_t image;
    tern_range channels;
    tern_range in_columns;
    tern_range out_columns;
    float *ring;
    int64_t filled; /* Rows before this one have been through the ring. */
} cursor;

static void repeat_channels(const cursor *at, tern_range pixels, float *to)
{
    const tern_f32_layer *layer = &at->step->depthwise;
    const int64_t times = layer->out_channels / layer->in_channels;

    for (int64_t pixel = pixels.first; pixel < pixels.first + pixels.count; pixel++) {
        const float *from = at->input.data + pixel * at->input.pitch;

        for (int64_t channel = 0; channel < layer->in_channels; channel++) {
            for (int64_t i = 0; i < times; i++)
                *to++ = from[channel];
        }
    }
}

/* The strip's first in row `y` of the depthwise layer's input, counted through the batch. */
static int64_t first_pixel(const cursor *at, int64_t y)
{
    const tern_f32_layer *layer = &at->step->depthwise;

    return (at->image * layer->height.in + y) * layer->width.in + at->in_columns.first;
}

/* Brings the inputs of output rows [first, end) into the ring. */
static void fill_ring(cursor *at, int64_t first, int64_t end)
{
    const tern_f32_chain *step = at->step;
    const tern_f32_axis *down = &step->depthwise.height;
    const int64_t width = at->in_columns.count;
    const int64_t needed =
        tern_min((end - 1) * down->stride - down->pad + tern_f32_axis_span(down), down->in);
    tern_f32_output out = step->expand.layer.tail;

    out.data = at->ring;
    out = tern_f32_output_at(&out, 0, step->expands ? at->channels.first : 0);
    out.pitch = at->channels.count;
    at->filled = tern_max(at->filled, first * down->stride - down->pad);
    while (at->filled < needed) {
        const int64_t slot = at->filled % step->ring_rows;
        const int64_t rows =
            step->strips > 1 ? 1 : tern_min(needed - at->filled, step->ring_rows - slot);
        const tern_range pixels = {first_pixel(at, at->filled), rows * width};

        out.data = at->ring + slot * width * out.pitch;
        if (step->expands)
            tern_f32_conv_pixels(&step->expand, at->input, pixels, at->channels, &out,
                                 at->ring + step->ring_floats + step->band_floats);
        else
            repeat_channels(at, pixels, out.data);
        at->filled += rows;
    }
}

static const float *input_row(const cursor *at, int64_t y)
{
    const int64_t row_floats = at->in_columns.count * at->channels.count;

    if (at->step->ring_rows)
        return at->ring + (uint32_t)y % (uint32_t)at->step->ring_rows * row_floats;
    return at->input.data + first_pixel(at, y) * at->input.pitch + at->channels.first;
}

/* Output rows [first, end) of the depthwise layer, to `out`, which starts at the first. */
static void convolve_rows(const cursor *at, int64_t first, int64_t end, const tern_f32_output *out)
{
    const tern_f32_chain *step = at->step;
    const tern_f32_layer *layer = &step->depthwise;
    const tern_f32_axis *down = &layer->height;
    tern_f32_depthwise_row row;

    row.in_width = at->in_columns.count;
    row.in_pitch = step->ring_rows ? at->channels.count : at->input.pitch;
    row.weight_pitch = layer->out_channels;
    row.kernel_width = layer->width.kernel;
    row.stride = layer->width.stride;
    row.dilation = layer->width.dilation;
    row.pad = layer->width.pad + at->in_columns.first - at->out_columns.first * row.stride;
    row.out_width = at->out_columns.count;
    row.channels = at->channels.count;
    for (int64_t y = first; y < end; y++) {
        int64_t skipped = 0;

        row.row_count = 0;
        for (int64_t tap = 0; tap < down->kernel; tap++) {
            const int64_t under = y * down->stride + tap * down->dilation - down->pad;

            if (under < 0)
                skipped++;
            else if (under < down->in)
                row.rows[row.row_count++] = input_row(at, under);
        }
        row.out = tern_f32_output_at(out, (y - first) * row.out_width, 0);
        if (!step->weights) {
            step->kernels->max_pool(&row);
            continue;
        }
        row.weights = step->weights + at->channels.first;
        if (row.row_count)
            row.weights += skipped * row.kernel_width * row.weight_pitch;
        step->kernels->depthwise(&row);
    }
}

static tern_range channels_of(const tern_f32_chain *step, int64_t part)
{
    if (step->expands)
        return tern_f32_conv_channels(&step->expand, step->channel_parts, part);
    return tern_range_part(step->depthwise.out_channels, TERN_ALIGNMENT / sizeof(float),
                           step->channel_parts, part);
}

static void run_band(cursor *at, int64_t first, int64_t end, const tern_f32_output *out)
{
    const tern_f32_chain *step = at->step;
    const tern_f32_layer *layer = &step->depthwise;
    tern_f32_output band = layer->tail;

    if (step->ring_rows)
        fill_ring(at, first, end);
    if (!step->projects) {
        convolve_rows(at, first, end, out);
        return;
    }
    band.data = at->ring + step->ring_floats;
    band.pitch = layer->out_channels;
    convolve_rows(at, first, end, &band);
    tern_f32_conv_pixels(&step->project, (tern_f32_image){band.data, band.pitch},
                         (tern_range){0, (end - first) * at->out_columns.count},
                         (tern_range){0, step->project.layer.out_channels}, out, NULL);
}

static tern_range columns_read_by(const tern_f32_chain *step, tern_range out)
{
    const tern_f32_axis *across = &step->depthwise.width;

    if (step->strips == 1)
        return (tern_range){0, across->in};

    const int64_t left = out.first * across->stride - across->pad;
    const int64_t right = left + (out.count - 1) * across->stride + tern_f32_axis_span(across);
    const int64_t first = tern_clamp(left, 0, across->in);
    return (tern_range){first, tern_clamp(right, first, across->in) - first};
}

/* What a thread's last item left in its ring. */
typedef struct {
    int64_t next_item;
    int64_t filled;
} ring_note;

static void run_item(const void *context, int64_t item, int thread)
{
    const tern_f32_run *run = context;
    const tern_f32_chain *step = run->params;
    const tern_f32_layer *layer = &step->depthwise;
    const int64_t part = item / step->row_parts;
    const int64_t strip = part / step->channel_parts;
    const tern_range columns =
        tern_range_part(layer->width.out, 1, step->strips, strip % step->strips);
    const tern_range rows =
        tern_range_part(layer->height.out, 1, step->row_parts, item % step->row_parts);
    const tern_f32_output whole = tern_f32_run_output(run, tern_f32_chain_last(step));
    float *scratch = tern_f32_run_scratch(run, step->scratch_floats, thread);
    ring_note *note = (ring_note *)scratch;
    cursor at = {
        .step = step,
        .input = tern_f32_run_input(run),
        .image = strip / step->strips,
        .in_columns = columns_read_by(step, columns),
        .out_columns = columns,
        .channels = channels_of(step, part % step->channel_parts),
        .ring = scratch + TERN_CHAIN_NOTE_FLOATS,
        .filled = step->ring_rows && rows.first && note->next_item == item ? note->filled : 0,
    };

    for (int64_t y = rows.first; y < rows.first + rows.count; y += step->band_rows) {
        const int64_t pixel = (at.image * layer->height.out + y) * layer->width.out + columns.first;
        const tern_f32_output out = tern_f32_output_at(&whole, pixel, at.channels.first);

        run_band(&at, y, tern_min(y + step->band_rows, rows.first + rows.count), &out);
    }
    *note = (ring_note){item + 1, at.filled};
}

tern_status tern_f32_chain_run(const void *params, const tern_frame *frame, tern_error *err)
{
    const tern_f32_chain *step = params;
    const tern_f32_run run = {.frame = frame};
    const int threads = step->threads > 1 ? tern_pool_threads(frame->pool) : 1;
    const int64_t strips = step->depthwise.batch * step->strips;

    (void)err;
    for (int thread = 0; step->ring_rows && thread < threads; thread++)
        *(ring_note *)tern_f32_run_scratch(&run, step->scratch_floats, thread) = (ring_note){0};
    return tern_f32_run_items(step, frame, step->threads,
                              strips * step->channel_parts * step->row_parts, run_item);
}
