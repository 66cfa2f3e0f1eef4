#include "runtime/plugin/describe.h"

#include "runtime/graph/constant.h"
#include "runtime/ops/source_ops.h"
#include "runtime/ops/unary.h"

enum {
    MOST_ATTRIBUTES = 8
};

typedef struct {
    tern_plugin_node node;
    const tern_plugin_attribute *pointers[MOST_ATTRIBUTES];
    tern_plugin_attribute attributes[MOST_ATTRIBUTES];
    double numbers[MOST_ATTRIBUTES][TERN_MAX_RANK];
} description;

void *tern_describer_alloc(tern_describer *d, size_t count, size_t size)
{
    void *memory = tern_region_alloc(&d->region, count, size);

    if (!memory)
        d->status = tern_no_memory(d->err);
    return memory;
}

static const tern_plugin_tensor *describe_value(tern_describer *d, tern_value *value)
{
    tern_plugin_tensor *tensor = value ? tern_describer_alloc(d, 1, sizeof *tensor) : NULL;

    if (!tensor)
        return NULL;

    const tern_quant *quant = &value->type.quant;
    *tensor = (tern_plugin_tensor){
        .id = value->id,
        .dtype = value->type.dtype,
        .rank = value->type.rank,
        .dims = value->type.dims,
        .n_scales = quant->channels ? quant->channels : tern_type_is_quantised(&value->type),
        .quantised_axis = quant->axis,
        .scales = quant->channels ? quant->scales : &quant->scale,
        .zero_points = quant->channels ? quant->zero_points : &quant->zero_point,
        .is_constant = value->is_constant,
    };
    if (value->is_constant && d->with_data && d->status == TERN_OK)
        d->status = tern_value_data(value, &tensor->data, d->err);
    return tensor;
}

const tern_plugin_tensor *const *tern_describe_values(tern_describer *d, int count,
                                                      tern_value *const *values)
{
    const tern_plugin_tensor **tensors = tern_describer_alloc(d, (size_t)count, sizeof *tensors);

    for (int i = 0; tensors && i < count; i++)
        tensors[i] = describe_value(d, values[i]);
    return tensors;
}

/* Returns the place for its numbers. */
static double *add_attribute(description *out, const char *name, const char *text, int count)
{
    const int index = out->node.n_attributes++;

    out->attributes[index] = (tern_plugin_attribute){name, text, count, out->numbers[index]};
    out->pointers[index] = &out->attributes[index];
    return out->numbers[index];
}

static void add_number(description *out, const char *name, double number)
{
    *add_attribute(out, name, NULL, 1) = number;
}

static void add_int32s(description *out, const char *name, int count, const int32_t *values)
{
    double *numbers = add_attribute(out, name, NULL, count);

    for (int i = 0; i < count; i++)
        numbers[i] = values[i];
}

static void add_int64s(description *out, const char *name, int count, const int64_t *values)
{
    double *numbers = add_attribute(out, name, NULL, count);

    for (int i = 0; i < count; i++)
        numbers[i] = (double)values[i];
}

static void add_parameters(description *out, tern_unary function)
{
    double *numbers = add_attribute(out, "parameters", NULL, 2);

    numbers[0] = function.alpha;
    numbers[1] = function.beta;
}

static void add_activation(description *out, tern_unary function)
{
    add_attribute(out, "activation", tern_unary_name(function.kind), 0);
    add_parameters(out, function);
}

static void add_window(description *out, const tern_window *window, int axes)
{
    add_int32s(out, "stride", axes, window->stride);
    add_int32s(out, "dilation", axes, window->dilation);
    add_int32s(out, "pad_before", axes, window->pad_before);
    add_int32s(out, "pad_after", axes, window->pad_after);
}

static bool describe_pool(description *out, const tern_pool_attrs *attrs, int axes)
{
    out->node.op = attrs->kind == TERN_POOL_MAX ? "max_pool" : "average_pool";
    add_int32s(out, "size", axes, attrs->size);
    add_window(out, &attrs->window, axes);
    add_activation(out, attrs->activation);
    return attrs->kind != TERN_POOL_AVERAGE_PADDED && !attrs->overhang[0] && !attrs->overhang[1] &&
           !attrs->overhang[2];
}

static bool describe_reduce(description *out, const tern_reduce_attrs *attrs, int rank)
{
    static const char *const names[] = {
        [TERN_REDUCE_SUM] = "reduce_sum",         [TERN_REDUCE_MEAN] = "reduce_mean",
        [TERN_REDUCE_MAX] = "reduce_max",         [TERN_REDUCE_MIN] = "reduce_min",
        [TERN_REDUCE_PRODUCT] = "reduce_product",
    };
    int32_t axes[TERN_MAX_RANK];
    int count = 0;

    for (int axis = 0; axis < rank; axis++) {
        if (attrs->axes >> axis & 1)
            axes[count++] = axis;
    }
    out->node.op = names[attrs->kind];
    add_int32s(out, "axes", count, axes);
    return true;
}

static bool describe_movement(description *out, const tern_node *node, int rank)
{
    if (node->op == &tern_op_transpose) {
        add_int32s(out, "perm", rank, ((const tern_transpose_attrs *)node->attrs)->perm);
    } else if (node->op == &tern_op_concat) {
        add_number(out, "axis", ((const tern_axis_attrs *)node->attrs)->axis);
    } else if (node->op == &tern_op_slice) {
        const tern_slice_attrs *attrs = node->attrs;

        add_int64s(out, "start", rank, attrs->start);
        add_int64s(out, "step", rank, attrs->step);
    } else if (node->op == &tern_op_pad) {
        const tern_pad_attrs *attrs = node->attrs;

        add_int64s(out, "before", rank, attrs->before);
        return attrs->mode == TERN_PAD_CONSTANT;
    } else {
        return node->op == &tern_op_reshape || node->op == &tern_op_quantize ||
               node->op == &tern_op_dequantize;
    }
    return true;
}

static bool describe_operator(description *out, const tern_node *node)
{
    const int rank = node->outputs[0]->type.rank;

    out->node.op = node->op->name;
    if (node->op == &tern_op_stand_in) {
        const tern_stand_in_attrs *attrs = node->attrs;

        out->node.op = attrs->name;
        out->node.is_custom = true;
        out->node.options = attrs->options;
        out->node.options_bytes = attrs->options_bytes;
    } else if (node->op == &tern_op_unary) {
        const tern_unary *function = node->attrs;

        out->node.op = tern_unary_name(function->kind);
        add_parameters(out, *function);
    } else if (node->op == &tern_op_binary) {
        const tern_binary_attrs *attrs = node->attrs;

        out->node.op = tern_binary_name(attrs->kind);
        add_activation(out, attrs->activation);
    } else if (node->op == &tern_op_conv || node->op == &tern_op_conv_transpose) {
        const tern_conv_attrs *attrs = node->attrs;

        add_window(out, &attrs->window, rank - 2);
        add_number(out, "groups", attrs->groups);
        add_activation(out, attrs->activation);
    } else if (node->op == &tern_op_matmul) {
        const tern_matmul_attrs *attrs = node->attrs;

        add_int32s(out, "transpose", 2, (int32_t[]){attrs->transpose_a, attrs->transpose_b});
        add_activation(out, attrs->activation);
    } else if (node->op == &tern_op_softmax) {
        const tern_softmax_attrs *attrs = node->attrs;

        out->node.op = attrs->logarithm ? "log_softmax" : "softmax";
        add_number(out, "axis", attrs->axis);
    } else if (node->op == &tern_op_pool) {
        return describe_pool(out, node->attrs, rank - 2);
    } else if (node->op == &tern_op_reduce) {
        return describe_reduce(out, node->attrs, rank);
    } else {
        return describe_movement(out, node, rank);
    }
    return true;
}

const tern_plugin_node *tern_describe_node(tern_describer *d, const tern_node *node)
{
    description *out = tern_describer_alloc(d, 1, sizeof *out);

    if (!out || !describe_operator(out, node))
        return NULL;
    out->node.attributes = out->pointers;
    out->node.n_inputs = node->n_inputs;
    out->node.inputs = tern_describe_values(d, node->n_inputs, node->inputs);
    out->node.n_outputs = node->n_outputs;
    out->node.outputs = tern_describe_values(d, node->n_outputs, node->outputs);
    return &out->node;
}
