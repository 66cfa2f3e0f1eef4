#include <math.h>

#include "backends/cpu/vector/kernels/window.h"
#include "backends/cpu/vector/operators.h"
#include "backends/cpu/vector/range.h"

enum {
    HEIGHT,
    WIDTH
};

typedef struct {
    tern_window_fn kernel;
    const tern_pool_attrs *attrs;
    const tern_type *from;
    const tern_type *to;
    int64_t size; /* Of an element. */
    /* The output columns whose windows lie wholly inside the input. */
    int64_t inner_begin;
    int64_t inner_end;
} pooler;

/* One window along one axis. */
typedef struct {
    int64_t first; /* Its first position inside the input. */
    int64_t inside;
    int64_t counted; /* By an average. */
} extent;

/* How many of a window's entries lie before `limit`. */
static int64_t entries_before(int64_t limit, int64_t start, int64_t dilation, int64_t size)
{
    const int64_t room = tern_max(limit - start, 0);

    return tern_min(dilation == 1 ? room : tern_ceil_div(room, dilation), size);
}

static extent extent_at(const tern_pool_attrs *attrs, const tern_type *from, int axis,
                        int64_t index)
{
    const tern_window *window = &attrs->window;
    const int64_t length = from->dims[1 + axis];
    const int64_t dilation = window->dilation[axis];
    const int64_t size = attrs->size[axis];
    const int64_t start = index * window->stride[axis] - window->pad_before[axis];
    const int64_t skipped = entries_before(0, start, dilation, size);
    const int64_t inside = entries_before(length, start, dilation, size) - skipped;

    return (extent){start + skipped * dilation, inside,
                    attrs->kind == TERN_POOL_AVERAGE_PADDED
                        ? entries_before(length + window->pad_after[axis], start, dilation, size)
                        : inside};
}

static void run_rows(const void *params, const tern_range *range)
{
    const pooler *p = params;
    const tern_pool_attrs *attrs = p->attrs;
    const bool clamps = attrs->activation.kind == TERN_UNARY_CLAMP;
    const int64_t pitch = range->operands[0].pitch;
    const int64_t to_width = p->to->dims[2];
    tern_window_run run = {
        .channels = p->from->dims[3],
        .from_step = attrs->window.stride[WIDTH] * pitch,
        .to_step = range->operands[1].pitch,
        .row_stride = attrs->window.dilation[HEIGHT] * p->from->dims[2] * pitch,
        .column_stride = attrs->window.dilation[WIDTH] * pitch,
        .low = clamps ? attrs->activation.alpha : -INFINITY,
        .high = clamps ? attrs->activation.beta : INFINITY,
    };

    for (int64_t row = range->begin; row < range->end; row++) {
        const extent down = extent_at(attrs, p->from, HEIGHT, row % p->to->dims[1]);
        const int64_t from_row = row / p->to->dims[1] * p->from->dims[1] + down.first;

        for (int64_t x = 0; x < to_width; x += run.pixels) {
            const extent across = extent_at(attrs, p->from, WIDTH, x);

            run.from = (const char *)range->operands[0].data +
                       (from_row * p->from->dims[2] + across.first) * pitch * p->size;
            run.to = (char *)range->operands[1].data + (row * to_width + x) * run.to_step * p->size;
            run.pixels = x == p->inner_begin ? tern_max(p->inner_end - x, 1) : 1;
            run.height = down.inside;
            run.width = across.inside;
            run.scale = 1.0f / (float)(down.counted * across.counted);
            p->kernel(&run);
        }
    }
}

static tern_window_fn kernel_for(const tern_cpu *cpu, const tern_node *node)
{
    const tern_window_kernels *kernels = TERN_SIMD_TABLE(tern_window, cpu);
    const tern_pool_attrs *attrs = node->attrs;
    const tern_dtype dtype = node->inputs[0]->type.dtype;

    if (dtype == TERN_FLOAT32)
        return attrs->kind == TERN_POOL_MAX ? kernels->max : kernels->average;
    if (attrs->kind != TERN_POOL_MAX || attrs->activation.kind != TERN_UNARY_IDENTITY)
        return NULL;
    return dtype == TERN_UINT8 ? kernels->max_u8 : dtype == TERN_INT8 ? kernels->max_i8 : NULL;
}

static bool supports(const tern_cpu *cpu, const tern_node *node, tern_error *why_not)
{
    const tern_pool_attrs *attrs = node->attrs;
    const tern_type *from = &node->inputs[0]->type;

    if (from->rank != 4)
        return tern_vector_decline(why_not, "no kernel for pooling in three dimensions");
    for (int axis = HEIGHT; axis <= WIDTH; axis++) {
        const int64_t last = node->outputs[0]->type.dims[1 + axis] - 1;

        if (attrs->window.dilation[axis] > from->dims[1 + axis] ||
            extent_at(attrs, from, axis, 0).inside < 1 ||
            extent_at(attrs, from, axis, last).inside < 1)
            return tern_vector_decline(why_not, "a window may hold nothing but padding");
    }
    return kernel_for(cpu, node) != NULL;
}

static bool is_global_average(const tern_node *node)
{
    const tern_pool_attrs *attrs = node->attrs;
    const tern_type *from = &node->inputs[0]->type;

    for (int axis = HEIGHT; axis <= WIDTH; axis++) {
        const extent e = extent_at(attrs, from, axis, 0);

        if (node->outputs[0]->type.dims[1 + axis] != 1 || e.inside != from->dims[1 + axis] ||
            e.counted != e.inside)
            return false;
    }
    return attrs->kind != TERN_POOL_MAX && attrs->activation.kind == TERN_UNARY_IDENTITY;
}

static tern_status compile(const tern_cpu *cpu, tern_compiler *compiler, tern_node *node,
                           tern_error *err)
{
    const tern_pool_attrs *attrs = node->attrs;
    const tern_window *window = &attrs->window;
    const tern_type *from = &node->inputs[0]->type;
    const tern_type *to = &node->outputs[0]->type;

    if (is_global_average(node))
        return tern_vector_compile_reduction(cpu, compiler, node, TERN_REDUCE_MEAN,
                                             tern_around_axes(from, 1, 2), err);

    pooler *p = tern_step_alloc(compiler, 1, sizeof *p);
    if (!p)
        return tern_no_memory(err);

    const int64_t reach = (int64_t)(attrs->size[WIDTH] - 1) * window->dilation[WIDTH];
    *p = (pooler){
        .kernel = kernel_for(cpu, node),
        .attrs = attrs,
        .from = from,
        .to = to,
        .size = (int64_t)tern_dtype_size(from->dtype),
        .inner_begin = tern_ceil_div(window->pad_before[WIDTH], window->stride[WIDTH]),
        .inner_end = entries_before(from->dims[2] - reach, -window->pad_before[WIDTH],
                                    window->stride[WIDTH], to->dims[2]),
    };
    tern_step_read(compiler, node->inputs[0], TERN_STRIDED);
    tern_step_write(compiler, node->outputs[0], TERN_STRIDED);

    const int64_t taps = tern_min((int64_t)attrs->size[HEIGHT] * attrs->size[WIDTH], 1024);
    const tern_range_work work = {
        .name = attrs->kind == TERN_POOL_MAX ? "max_pool" : "average_pool",
        .run = run_rows,
        .params = p,
        .units = to->dims[0] * to->dims[1],
        .unit_cost = to->dims[2] * to->dims[3] * p->size * (taps + 1),
    };
    return tern_range_step(cpu, compiler, &work, err);
}

const tern_cpu_family tern_vector_pool = {supports, compile};
