/* Convolution by Winograd's method. An item transforms a block of tiles, multiplies each plane by
 * that plane's weights, and transforms the products back. Where the tiles are few and the weights
 * many, all tiles are transformed first, and an item takes some of the output channels.
 *
 * The transforms add up all the pixels of a patch. So a tile whose patch holds a NaN, an infinity
 * or a number that dwarfs one of its windows is computed directly instead. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "backends/cpu/float/conv.h"
#include "backends/cpu/float/steps.h"

enum {
    MAX_PATCH = 36,
    /* Weights come from memory, which takes about as long as multiplying this many tiles. */
    TILES_PER_FETCH = 12,
    /* The cost of transforming one vector of a plane, in vector multiply-adds. */
    TRANSFORM_COST = 6,
    /* And of finding and testing a pixel of a patch, however few its channels. */
    PIXEL_COST = 16,
    /* Planes a multiple of 4 KiB apart would all fall into one set of the cache. */
    PLANE_GAP = TERN_ALIGNMENT / sizeof(tern_real),
};

typedef struct {
    tern_f32_layer layer;
    const tern_f32_winograd *form;
    int side;
    tern_f32_matrix matrix; /* Of one plane. */
    const tern_real *weights;
    const tern_real *gains; /* How much each input channel counts in a pixel's energy. */
    const tern_real *zeros;
    tern_f32_conv direct;
    int64_t tiles_across;
    int64_t tiles_down;
    bool shares; /* The threads share all the tiles, and the parts are of the channels. */
    int64_t parts;
    tern_loop loop;
    int64_t in_plane; /* Floats of scratch memory for each plane. */
    int64_t out_plane;
    int64_t out_pitch;
} winograd;

typedef struct {
    int64_t image;
    int64_t y; /* Of the first output. */
    int64_t x;
} position;

static int64_t tile_count(const winograd *step)
{
    return step->layer.batch * step->tiles_down * step->tiles_across;
}

static position position_of(const winograd *step, int64_t tile)
{
    const int64_t row = tile / step->tiles_across;

    return (position){row / step->tiles_down, row % step->tiles_down * step->form->tile,
                      tile % step->tiles_across * step->form->tile};
}

static void advance(const winograd *step, position *at)
{
    at->x += step->form->tile;
    if (at->x < step->layer.width.out)
        return;
    at->x = 0;
    at->y += step->form->tile;
    if (at->y < step->layer.height.out)
        return;
    at->y = 0;
    at->image++;
}

static void find_edge_patch(const winograd *step, const tern_real **patch, tern_f32_image input,
                            position corner)
{
    const tern_window_axis down = step->layer.height;
    const tern_window_axis across = step->layer.width;
    const tern_real *zeros = step->zeros;

    for (int64_t y = corner.y; y < corner.y + step->side; y++) {
        const uint64_t width = y >= 0 && y < down.length ? (uint64_t)across.length : 0;
        const int64_t row = (corner.image * down.length + y) * across.length;

        for (int64_t x = corner.x; x < corner.x + step->side; x++)
            *patch++ = (uint64_t)x < width ? input.data + (row + x) * input.pitch : zeros;
    }
}

/* The exact test, for a patch that failed the quick one. */
static bool needs_direct(const winograd *step, const tern_real *const *patch, position at)
{
    const int kernel = step->form->kernel;
    const int64_t height = tern_min(step->form->tile, step->layer.height.out - at.y);
    const int64_t width = tern_min(step->form->tile, step->layer.width.out - at.x);
    float energies[MAX_PATCH] = {0};
    float total = 0;

    for (int i = 0; i < step->side * step->side; i++) {
        if (patch[i] != step->zeros)
            energies[i] = step->form->energy(patch[i], step->gains, step->layer.in_channels);
        total += energies[i];
    }
    for (int64_t y = 0; y < height; y++) {
        for (int64_t x = 0; x < width; x++) {
            float window = 0;

            for (int64_t row = y; row < y + kernel; row++) {
                for (int64_t column = x; column < x + kernel; column++)
                    window += energies[row * step->side + column];
            }
            if (window * TERN_WINOGRAD_MOST_CONTRAST < total)
                return true;
        }
    }
    return !isfinite(total);
}

/* Whether each tile is left to direct convolution. They lie where one more plane would. */
static bool *verdict_of(const winograd *step, tern_real *planes, int64_t tile)
{
    return (bool *)(planes + step->side * step->side * step->in_plane +
                    tile * step->layer.in_channels);
}

static void transform_inputs(const winograd *step, tern_real *planes, tern_f32_image input,
                             tern_part tiles)
{
    const tern_f32_layer *layer = &step->layer;
    const int64_t height = layer->height.length;
    const int64_t width = layer->width.length;
    position at = position_of(step, tiles.first);
    int64_t offsets[MAX_PATCH] = {0};

    for (int y = 0; y < step->side; y++) {
        for (int x = 0; x < step->side; x++)
            offsets[y * step->side + x] = (y * width + x) * input.pitch;
    }
    for (int64_t tile = 0; tile < tiles.count; tile++, advance(step, &at)) {
        const position corner = {at.image, at.y - layer->height.before, at.x - layer->width.before};
        const tern_real *patch[MAX_PATCH];

        if (corner.y < 0 || corner.x < 0 || corner.y + step->side > height ||
            corner.x + step->side > width) {
            find_edge_patch(step, patch, input, corner);
        } else {
            const tern_real *first =
                input.data + ((at.image * height + corner.y) * width + corner.x) * input.pitch;

            for (int i = 0; i < MAX_PATCH; i++)
                patch[i] = first + offsets[i];
        }

        const bool even = step->form->input(planes + tile * layer->in_channels, step->in_plane,
                                            patch, step->gains, layer->in_channels);
        *verdict_of(step, planes, tile) = !even && needs_direct(step, patch, at);
    }
}

/* Computes `tiles` neighbouring tiles of one row without the transforms. */
static void convolve_directly(const tern_item *item, position at, int64_t tiles, tern_part channels,
                              tern_real *scratch)
{
    const winograd *step = item->params;
    const tern_f32_layer *layer = &step->layer;
    const tern_f32_output whole = tern_f32_item_output(item, layer);

    for (int64_t y = at.y; y < tern_min(at.y + step->form->tile, layer->height.out); y++) {
        const tern_part pixels = {(at.image * layer->height.out + y) * layer->width.out + at.x,
                                  tern_min(tiles * step->form->tile, layer->width.out - at.x)};
        const tern_f32_output out = tern_f32_output_at(&whole, pixels.first, channels.first);

        tern_f32_conv_pixels(&step->direct, tern_f32_item_input(item), pixels, channels, &out,
                             scratch);
    }
}

static void finish_tiles(const tern_item *item, tern_real *inputs, tern_real *products,
                         tern_part tiles, tern_part channels)
{
    const winograd *step = item->params;
    const tern_f32_output whole = tern_f32_item_output(item, &step->layer);
    const int64_t height = step->layer.height.out;
    const int64_t width = step->layer.width.out;
    const int size = step->form->tile;
    position at = position_of(step, tiles.first);
    int64_t waiting = 0; /* Tiles up to this one that go directly, and do so together. */

    for (int64_t tile = 0; tile < tiles.count; tile++, advance(step, &at)) {
        if (!*verdict_of(step, inputs, tile)) {
            const tern_f32_output out = tern_f32_output_at(
                &whole, (at.image * height + at.y) * width + at.x, channels.first);

            step->form->output(&out, width, (int)tern_min(size, height - at.y),
                               (int)tern_min(size, width - at.x), products + tile * step->out_pitch,
                               step->out_plane, channels.count);
            continue;
        }
        waiting++;
        if (tile + 1 < tiles.count && at.x + size < width && *verdict_of(step, inputs, tile + 1))
            continue;
        convolve_directly(item, (position){at.image, at.y, at.x - (waiting - 1) * size}, waiting,
                          channels, products + step->side * step->side * step->out_plane);
        waiting = 0;
    }
}

static int64_t input_floats(const winograd *step)
{
    return (step->side * step->side + 1) * step->in_plane;
}

/* The inputs unless they are shared, the products, then what direct convolution needs. */
static int64_t own_floats(const winograd *step)
{
    return (step->shares ? 0 : input_floats(step)) + step->side * step->side * step->out_plane +
           step->direct.scratch_floats;
}

static void multiply_planes(const tern_item *item, tern_real *inputs, tern_part tiles,
                            tern_part channels, tern_real *products)
{
    const winograd *step = item->params;
    const tern_f32_matrix *matrix = &step->matrix;
    const int planes = step->side * step->side;
    const int64_t floats = tern_f32_matrix_floats(matrix);
    /* Whole vectors, which the output transform reads; the weights past the end are zeros. */
    const tern_part padded = {channels.first,
                              (int64_t)tern_round_up(channels.count, matrix->kernels->lanes)};
    const int64_t next_channel = (channels.first + channels.count) % matrix->panels.columns;
    tern_f32_product product = {
        .rows = tiles.count,
        .segments = 1,
        .depth = matrix->panels.depth,
        .a_pitch = matrix->panels.depth,
        .out.pitch = step->out_pitch,
    };

    for (int plane = 0; plane < planes; plane++) {
        const tern_real *weights = step->weights + plane * floats;

        product.a = inputs + plane * step->in_plane;
        product.out.data = products + plane * step->out_plane;
        product.b_next = plane + 1 < planes
                             ? weights + floats + channels.first * matrix->panels.depth
                             : step->weights + next_channel * matrix->panels.depth;
        tern_f32_matrix_multiply(matrix, weights, padded, &product);
    }
    finish_tiles(item, inputs, products, tiles, channels);
}

static void convolve_block(const tern_item *item)
{
    const winograd *step = item->params;
    const tern_part tiles = tern_part_of(tile_count(step), 1, step->parts, item->index);
    tern_real *inputs = item->scratch;

    transform_inputs(step, inputs, tern_f32_item_input(item), tiles);
    multiply_planes(item, inputs, tiles, (tern_part){0, step->matrix.panels.columns},
                    inputs + input_floats(step));
}

static void transform_share(const tern_item *item)
{
    const winograd *step = item->params;
    const tern_part tiles = {item->begin, item->end - item->begin};

    transform_inputs(step, (tern_real *)item->shared + tiles.first * step->matrix.panels.depth,
                     tern_f32_item_input(item), tiles);
}

static void convolve_channels(const tern_item *item)
{
    const winograd *step = item->params;

    multiply_planes(item, item->shared, (tern_part){0, tile_count(step)},
                    tern_f32_matrix_part(&step->matrix, step->parts, item->index), item->scratch);
}

static tern_status run_winograd(const void *params, const tern_frame *frame, tern_error *err)
{
    const winograd *step = params;

    (void)err;
    if (step->shares) {
        tern_loop first = step->loop;

        first.run = transform_share;
        first.units = tile_count(step);
        first.split.items = first.split.threads;
        tern_loop_run(&first, step, frame);
    }
    tern_loop_run(&step->loop, step, frame);
    return TERN_OK;
}

static int64_t planes_floats(const winograd *step)
{
    return step->side * step->side * tern_f32_matrix_floats(&step->matrix);
}

/* A channel counts by its largest weight, so that inputs in different units compare fairly. */
static void find_gains(tern_real *gains, const tern_real *weights, const tern_f32_layer *layer)
{
    const int64_t channels = layer->in_channels;
    const int64_t rows = layer->out_channels * tern_f32_layer_taps(layer);
    float largest = 0;

    memset(gains, 0, (size_t)channels * sizeof *gains);
    for (int64_t row = 0; row < rows; row++, weights += channels) {
        for (int64_t c = 0; c < channels; c++) {
            const float size = fabsf(tern_real_value(weights[c]));

            gains[c] = size > tern_real_value(gains[c]) ? tern_real_of(size) : gains[c];
        }
    }
    for (int64_t c = 0; c < channels; c++)
        largest = fmaxf(largest, tern_real_value(gains[c]));
    for (int64_t c = 0; c < channels; c++) {
        const float size = tern_real_value(gains[c]);

        /* Only their ratios count, so in float16 they are put where the sums stay in range. */
        gains[c] = tern_real_of(TERN_REAL_IS_HALF && size ? size / largest / 64 : size * size);
    }
}

/* One panel at a time: packed as for direct convolution, its taps are runs that lie as the planes'
 * panels do. */
static bool pack_planes(const void *context, tern_real *to, const tern_real *weights)
{
    const winograd *step = context;
    const tern_f32_matrix *matrix = &step->matrix;
    const tern_f32_kernels *kernels = matrix->kernels;
    const int64_t panels = matrix->panels.count;
    const int64_t depth = matrix->panels.depth * tern_f32_layer_taps(&step->layer);
    const int64_t widest = tern_panels_widest(&matrix->panels);
    tern_real *taps = malloc((size_t)(depth * widest) * sizeof(tern_real));

    if (!taps)
        return false;
    find_gains(to + planes_floats(step), weights, &step->layer);
    for (int64_t i = 0; i < panels; i++) {
        const tern_part columns = tern_f32_matrix_part(matrix, panels, i);
        const tern_f32_matrix panel = tern_f32_matrix_resized(matrix, depth, columns.count);

        tern_f32_matrix_pack(&panel, taps, weights + columns.first * depth, depth, true);
        step->form->weights(
            to + columns.first * matrix->panels.depth, tern_f32_matrix_floats(matrix), taps,
            matrix->panels.depth * (int64_t)tern_round_up(columns.count, kernels->lanes));
    }
    free(taps);
    return true;
}

static tern_f32_matrix plane_matrix(const tern_cpu *cpu, const tern_f32_layer *layer)
{
    return tern_f32_matrix_make(cpu, layer->in_channels, layer->out_channels, layer->in_channels);
}

static bool is_plain(const tern_window_axis *axis, int kernel)
{
    return axis->kernel == kernel && axis->stride == 1 && axis->dilation == 1;
}

/* Costs are for one image, so that every batch size makes the same choice and shares the weights.
 */
const tern_f32_winograd *tern_f32_winograd_for(const tern_cpu *cpu, const tern_f32_layer *layer)
{
    if (layer->groups > 1 || layer->node->inputs[0]->type.rank != 4 || layer->width.kernel < 3)
        return NULL;

    const tern_f32_matrix matrix = plane_matrix(cpu, layer);
    const int lanes = matrix.kernels->lanes;
    if (matrix.dots || layer->in_channels < lanes)
        return NULL;

    const int64_t in_vectors = tern_ceil_div(layer->in_channels, lanes);
    const int64_t out_vectors = tern_ceil_div(layer->out_channels, lanes);
    const double product = (double)(layer->in_channels * out_vectors);
    const tern_f32_winograd *best = NULL;
    /* It must win clearly, for it takes more memory and rounds more. */
    double least = 0.8 * product * (double)(layer->height.out * layer->width.out) *
                   (double)tern_f32_layer_taps(layer);

    for (int i = 0; i < TERN_WINOGRAD_FORMS; i++) {
        const tern_f32_winograd *form = &matrix.kernels->winograd[i];
        const int side = form->tile + form->kernel - 1;
        const int64_t tiles = tern_ceil_div(layer->height.out, form->tile) *
                              tern_ceil_div(layer->width.out, form->tile);
        const double transforms = (double)(in_vectors + out_vectors) * TRANSFORM_COST + PIXEL_COST;
        const double cost =
            side * side *
            (product * (double)tern_max(tiles, TILES_PER_FETCH) + (double)tiles * transforms);

        if (is_plain(&layer->height, form->kernel) && is_plain(&layer->width, form->kernel) &&
            cost < least) {
            best = form;
            least = cost;
        }
    }
    return best;
}

static void divide_work(winograd *step, const tern_cpu *cpu, const tern_compiler *compiler)
{
    const tern_f32_matrix *matrix = &step->matrix;
    const int64_t tile_rows = matrix->panels.gemm->rows;
    const int64_t tiles = tile_count(step);
    const int64_t planes = step->side * step->side;
    const int64_t l2_floats = (int64_t)(cpu->l2_bytes / sizeof(tern_real));
    const tern_split split =
        tern_f32_split(compiler, matrix->kernels, tern_f32_layer_work(&step->layer) / 2);
    const int64_t items = split.items;
    /* Every block reads all the weights. Where those outgrow the cache, it matters more to read
     * them seldom than to keep the block's own planes there. */
    const bool heavy = planes * tern_f32_matrix_floats(matrix) > l2_floats / 2;
    const int64_t fitting =
        l2_floats / 2 / (planes * (matrix->panels.depth + matrix->panels.columns));
    const int64_t block = tern_clamp(fitting / tile_rows, heavy ? 5 : 2, 8) * tile_rows;
    const int64_t blocks = tern_ceil_div(tiles, block);

    step->shares = heavy && split.threads > 1 && blocks < 2 * split.threads &&
                   matrix->panels.count >= 2 * split.threads;
    if (step->shares)
        step->parts = tern_min(items, matrix->panels.count);
    else
        step->parts =
            tern_min(tern_round_up(
                         tern_max(blocks, tern_min(items, tiles / (heavy ? block : 3 * tile_rows))),
                         split.threads),
                     tiles);

    const int64_t most_tiles = step->shares ? tiles : tern_ceil_div(tiles, step->parts);
    const int64_t widest = tern_f32_matrix_widest_part(matrix, step->shares ? step->parts : 1);
    step->out_pitch = (int64_t)tern_round_up(widest, matrix->kernels->lanes);
    step->in_plane = tern_f32_lines(most_tiles * matrix->panels.depth) | PLANE_GAP;
    step->out_plane = tern_f32_lines(most_tiles * step->out_pitch) | PLANE_GAP;
    step->loop =
        (tern_loop){.run = step->shares ? convolve_channels : convolve_block, .split = split};
    step->loop.split.items = step->parts;
}

tern_status tern_f32_compile_winograd(const tern_cpu *cpu, tern_compiler *compiler,
                                      const tern_f32_layer *layer, tern_error *err)
{
    static const char *const names[] = {"winograd_f2_3x3", "winograd_f4_3x3", "winograd_f2_5x5"};
    winograd *step = tern_step_alloc(compiler, 1, sizeof *step);
    const tern_real *zeros =
        tern_step_alloc(compiler, (size_t)layer->in_channels, sizeof(tern_real));

    if (!step || !zeros)
        return tern_no_memory(err);
    step->layer = *layer;
    step->zeros = zeros;
    step->matrix = plane_matrix(cpu, layer);
    step->form = tern_f32_winograd_for(cpu, layer);
    step->side = step->form->tile + step->form->kernel - 1;
    step->tiles_across = tern_ceil_div(layer->width.out, step->form->tile);
    step->tiles_down = tern_ceil_div(layer->height.out, step->form->tile);

    const tern_f32_kernels *kernels = step->matrix.kernels;
    divide_work(step, cpu, compiler);

    const tern_f32_packing packing = {
        .name = names[step->form - kernels->winograd],
        .variant = kernels->lanes,
        .floats = planes_floats(step) + layer->in_channels,
        .pack = pack_planes,
        .context = step,
    };
    TERN_TRY(tern_f32_layer_pack(layer, compiler, &packing, &step->weights, err));
    step->gains = step->weights + planes_floats(step);
    step->direct.layer = *layer;
    TERN_TRY(tern_f32_conv_prepare(&step->direct, cpu, compiler, err));

    const bool dense = tern_f32_conv_needs_dense_input(&step->direct);
    tern_f32_step_operands(compiler, layer->node->inputs[0], layer,
                           TERN_F32_IN_PLACE | (dense ? TERN_F32_DENSE_INPUT : 0));
    tern_f32_loop_set(&step->loop, packing.name, kernels, own_floats(step));
    tern_step_set_scratch(compiler,
                          tern_loop_scratch_bytes(&step->loop) +
                              (step->shares ? input_floats(step) * sizeof(tern_real) : 0));
    return tern_cpu_step_set(compiler, packing.name, kernels->level, run_winograd, step, err);
}
