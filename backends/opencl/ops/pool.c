/* Pooling of float32 and of 8- and 16-bit integers. */
#include <math.h>

#include "backends/opencl/ops/lines.h"
#include "backends/opencl/ops/window.h"
#include "runtime/ops/requant.h"

static tern_cl_window window_of(const tern_node *node)
{
    const tern_pool_attrs *attrs = node->attrs;
    const int64_t size[] = {attrs->size[0], attrs->size[1], attrs->size[2]};

    return tern_cl_window_of(node, &attrs->window, size);
}

static const char *objection(const tern_node *node)
{
    const tern_pool_attrs *attrs = node->attrs;
    const tern_type *x = &node->inputs[0]->type;
    const tern_cl_window window = window_of(node);
    const bool is_narrow = tern_dtype_is_integer(x->dtype) && tern_dtype_size(x->dtype) <= 2;

    if (tern_cl_window_objection(&window) || x->dtype == TERN_FLOAT32)
        return tern_cl_window_objection(&window);
    if (!is_narrow || (!tern_type_is_quantised(x) && attrs->activation.kind != TERN_UNARY_IDENTITY))
        return "no kernel for this type";
    /* The kernel sums in float32. */
    if (attrs->kind != TERN_POOL_MAX &&
        tern_cl_window_taps(&window) > (1 << 23) >> 8 * tern_dtype_size(x->dtype))
        return "its window is too large to sum exactly";
    return NULL;
}

/* One window over the whole image would leave each work-item a long walk. */
static bool is_reduction(const tern_node *node, const tern_cl_window *window)
{
    const tern_pool_attrs *attrs = node->attrs;

    for (int axis = 0; axis < 3; axis++) {
        if (window->out[axis] != 1 || window->size[axis] != window->in[axis] ||
            window->dilation[axis] != 1 || window->pad[axis] != 0)
            return false;
    }
    return node->inputs[0]->type.dtype == TERN_FLOAT32 &&
           attrs->activation.kind == TERN_UNARY_IDENTITY;
}

static void set_bounds(tern_cl_call *call, const tern_pool_attrs *attrs, const tern_type *x)
{
    const bool clamps = attrs->activation.kind == TERN_UNARY_CLAMP;
    float low = clamps ? attrs->activation.alpha : -INFINITY;
    float high = clamps ? attrs->activation.beta : INFINITY;

    if (tern_type_is_quantised(x)) {
        const tern_requant type = tern_requant_of(x, attrs->rounding);
        const tern_int_range range = tern_requant_range(&type, attrs->activation);

        low = (float)range.low;
        high = (float)range.high;
    } else if (x->dtype != TERN_FLOAT32) {
        low = (float)tern_dtype_lowest(x->dtype);
    }
    tern_cl_argument(call, "LOW", tern_cl_bits(low));
    tern_cl_argument(call, "HIGH", tern_cl_bits(high));
}

static tern_status compile(tern_cl_step *step, tern_node *node, tern_error *err)
{
    const tern_pool_attrs *attrs = node->attrs;
    tern_value *x = node->inputs[0];
    tern_value *y = node->outputs[0];
    const tern_cl_window window = window_of(node);
    const int64_t channels = tern_type_row_length(&x->type);
    const int width = x->type.dtype == TERN_FLOAT32 && channels % 4 == 0 ? 4 : 1;
    tern_cl_call call;

    if (is_reduction(node, &window)) {
        const tern_reduce_attrs reduction = {
            .kind = attrs->kind == TERN_POOL_MAX ? TERN_REDUCE_MAX : TERN_REDUCE_MEAN,
            .axes = (1u << (x->type.rank - 1)) - 2,
        };

        return tern_cl_add_reduction(step, node, &reduction, err);
    }
    tern_cl_call_init_items(&call, "pool", tern_type_count(&y->type) / width);
    tern_cl_bind(&call, "x", tern_cl_read(step, x, tern_cl_flags(x, width)));
    tern_cl_bind(&call, "y", tern_cl_write(step, y, tern_cl_flags(y, width)));
    tern_cl_set_window(&call, &window);
    tern_cl_set_list(&call, TERN_CL_SHAPE, "PAD_AFTER", 3, window.pad_after);
    tern_cl_shape(&call, "KIND", attrs->kind);
    tern_cl_shape(&call, "WIDTH", width);
    tern_cl_shape(&call, "CHANNELS", channels);
    tern_cl_shape(&call, "DTYPE", x->type.dtype);
    tern_cl_shape(&call, "IN_FLOAT", attrs->rounding == TERN_ROUND_FLOAT);
    tern_cl_argument(&call, "ZERO", x->type.quant.zero_point);
    set_bounds(&call, attrs, &x->type);
    return tern_cl_step_add(step, &call, err);
}

const tern_cl_op tern_cl_pool = {&tern_op_pool, objection, compile};
