/* A step of one convolution or dense layer. */
#include "backends/cpu/float/conv.h"
#include "backends/cpu/float/steps.h"

typedef struct {
    tern_f32_conv conv;
    int64_t threads;
    int64_t grain; /* The pixels are cut at multiples of this. */
    tern_f32_split split;
} direct;

static void run_item(const void *context, int64_t item, int thread)
{
    const tern_f32_run *run = context;
    const direct *step = run->params;
    const tern_f32_conv *conv = &step->conv;
    const tern_range pixels = tern_range_part(tern_f32_layer_pixels(&conv->layer), step->grain,
                                              step->split.row_parts, item % step->split.row_parts);
    const tern_range channels =
        tern_f32_conv_channels(conv, step->split.column_parts, item / step->split.row_parts);
    const tern_f32_output whole = tern_f32_run_output(run, &conv->layer);
    const tern_f32_output out = tern_f32_output_at(&whole, pixels.first, channels.first);

    tern_f32_conv_pixels(conv, tern_f32_run_input(run), pixels, channels, &out,
                         tern_f32_run_scratch(run, conv->scratch_floats, thread));
}

static tern_status run_direct(const void *params, const tern_frame *frame, tern_error *err)
{
    const direct *step = params;

    (void)err;
    return tern_f32_run_items(step, frame, step->threads,
                              step->split.row_parts * step->split.column_parts, run_item);
}

static const char *kernel_name(const tern_f32_conv *conv)
{
    static const char *const names[] = {"conv_1x1", "conv_rows", "conv_taps"};

    if (conv->matrix.dots)
        return "conv_dots";
    return conv->layer.node->op == &tern_op_matmul ? "dense" : names[conv->method];
}

tern_status tern_f32_compile_direct(const tern_cpu *cpu, tern_compiler *compiler,
                                    const tern_f32_layer *layer, tern_error *err)
{
    direct *step = tern_step_alloc(compiler, 1, sizeof *step);

    if (!step)
        return tern_no_memory(err);

    tern_f32_conv *conv = &step->conv;
    conv->layer = *layer;
    TERN_TRY(tern_f32_conv_prepare(conv, cpu, compiler, err));

    const tern_f32_kernels *kernels = conv->matrix.kernels;
    const int64_t pixels = tern_f32_layer_pixels(layer);
    const bool by_rows = conv->method == TERN_CONV_ROWS && layer->width.out <= conv->block &&
                         layer->width.out < pixels;
    /* With few pixels the time goes on reading the weights. */
    const double work = tern_f32_layer_work(layer) * (1 + 2 / (double)pixels);

    step->threads = tern_f32_threads_for(kernels, work, tern_compiler_threads(compiler));
    step->grain = by_rows ? layer->width.out : kernels->tile_rows;
    step->split = tern_f32_matrix_split(&conv->matrix, pixels, step->grain,
                                        tern_f32_conv_panels(conv), step->threads);
    tern_f32_step_operands(compiler, layer->node->inputs[0], layer,
                           TERN_F32_IN_PLACE |
                               (tern_f32_conv_needs_dense_input(conv) ? TERN_F32_DENSE_INPUT : 0));
    tern_f32_step_set(compiler, kernel_name(conv), kernels, run_direct, step, conv->scratch_floats);
    return TERN_OK;
}
