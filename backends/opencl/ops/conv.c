/* Convolutions, as products whose rows are what a window sees. */
#include "backends/opencl/ops/conv.h"

static tern_cl_window window_of(const tern_node *node)
{
    const tern_conv_attrs *attrs = node->attrs;

    return tern_cl_window_of(node, &attrs->window, &node->inputs[1]->type.dims[1]);
}

static int64_t depth_of(const tern_node *node)
{
    const tern_type *weights = &node->inputs[1]->type;

    return tern_type_span(weights, 1, weights->rank);
}

static const char *objection(const tern_node *node)
{
    const tern_cl_window window = window_of(node);
    const char *found = tern_cl_window_objection(&window);

    return found ? found : tern_cl_layer_objection(node, depth_of(node));
}

static bool is_pointwise(const tern_cl_window *window)
{
    for (int axis = 0; axis < 3; axis++) {
        if (window->size[axis] != 1 || window->stride[axis] != 1 || window->pad[axis] != 0 ||
            window->in[axis] != window->out[axis])
            return false;
    }
    return true;
}

static bool is_depthwise(const tern_node *node)
{
    const tern_conv_attrs *attrs = node->attrs;
    const tern_value *weights = node->inputs[1];

    return node->op == &tern_op_conv && attrs->groups > 1 && weights->is_constant &&
           weights->type.rank == 4 && tern_type_row_length(&weights->type) == 1;
}

/* With the output channels in `groups` parts. Declares all operands but the weights. */
static tern_status begin_product(tern_cl_step *step, const tern_node *node, int64_t groups,
                                 bool x_in_fours, tern_cl_product *p, tern_error *err)
{
    const tern_conv_attrs *attrs = node->attrs;
    const tern_type *y = &node->outputs[0]->type;
    const int64_t n = tern_type_row_length(y) / groups;
    tern_cl_layer layer = {
        .x_in_fours = x_in_fours,
        .tail = {.in_fours = n % 4 == 0, .activation = attrs->activation, .result = attrs->result},
    };

    TERN_TRY(tern_cl_layer_begin(step, node, &layer, err));
    *p = tern_cl_product_make("conv", &layer, tern_type_span(y, 0, y->rank - 1), n, depth_of(node));
    p->inner = groups;
    p->is_grouped = groups > 1;
    p->channels = tern_type_row_length(&node->inputs[1]->type);
    p->window = window_of(node);
    p->is_windowed = !is_pointwise(&p->window);
    p->is_transposed = p->is_windowed && node->op == &tern_op_conv_transpose;
    p->w_steps[1] = p->n * p->k;
    p->w_row_step = 1;
    p->w_column_step = p->k;
    return TERN_OK;
}

static tern_status compile(tern_cl_step *step, tern_node *node, tern_error *err)
{
    const tern_conv_attrs *attrs = node->attrs;
    tern_value *filters = node->inputs[1];
    const bool depthwise = is_depthwise(node);
    const int64_t multiplier = filters->type.dims[0] / attrs->groups;
    const bool x_in_fours = depthwise ? multiplier == 1 && attrs->groups % 4 == 0
                                      : tern_type_row_length(&filters->type) % 4 == 0;
    tern_cl_product p;

    TERN_TRY(begin_product(step, node, depthwise ? 1 : attrs->groups, x_in_fours, &p, err));
    if (!filters->is_constant) {
        tern_cl_layer_read_weights(step, filters, &p.layer);
        return tern_cl_add_product(step, &p, err);
    }

    const tern_cl_weights weights = {filters, p.inner, p.k, p.n, p.n * p.k, 1, p.k};
    tern_cl_layer_plan_weights(step, &weights, &p.layer);
    tern_cl_product_use_packed(&p);
    if (!depthwise && tern_cl_winograd_suits(&p))
        return tern_cl_add_winograd_or_product(step, &p, &weights, err);
    TERN_TRY(tern_cl_layer_pack_weights(step, &weights, &p.layer, err));
    return depthwise ? tern_cl_add_depthwise(step, &p, multiplier, err)
                     : tern_cl_add_product(step, &p, err);
}

const tern_cl_op tern_cl_conv = {&tern_op_conv, objection, compile};
const tern_cl_op tern_cl_conv_transpose = {&tern_op_conv_transpose, objection, compile};
