/* Element-wise operators: chains on float32, and single ones on other types. */
#include <math.h>

#include "backends/opencl/ops/ops.h"
#include "backends/opencl/ops/walk.h"
#include "runtime/ops/requant.h"

enum {
    MOST_LINKS = TERN_CL_MAX_WALKERS - 1,
    RESULT = 2, /* In the lists of kernels/quantised.cl. */
};

static const char *const input_names[] = {"x0", "x1", "x2", "x3", "x4"};

static bool is_link(const tern_node *node)
{
    if (node->outputs[0]->type.dtype != TERN_FLOAT32)
        return false;
    if (node->op == &tern_op_unary)
        return ((const tern_unary *)node->attrs)->kind <= TERN_UNARY_COS;
    return node->op == &tern_op_binary &&
           ((const tern_binary_attrs *)node->attrs)->kind <= TERN_BINARY_POW;
}

/* As kernels/chain.cl takes it. */
typedef struct {
    int n_links;
    tern_value *inputs[1 + MOST_LINKS];
    tern_value *result;
    int64_t kinds[MOST_LINKS];
    int64_t swapped[MOST_LINKS];
    int64_t functions[MOST_LINKS];
    int64_t alphas[MOST_LINKS];
    int64_t betas[MOST_LINKS];
} chain;

static void add_link(chain *c, const tern_node *node)
{
    const int link = c->n_links++;
    const tern_unary *function = node->attrs;

    c->kinds[link] = -1;
    if (node->op == &tern_op_binary) {
        const tern_binary_attrs *attrs = node->attrs;

        c->kinds[link] = attrs->kind;
        c->swapped[link] = node->inputs[0] != c->result;
        c->inputs[1 + link] = node->inputs[!c->swapped[link]];
        function = &attrs->activation;
    }
    c->functions[link] = function->kind;
    c->alphas[link] = tern_cl_bits(function->alpha);
    c->betas[link] = tern_cl_bits(function->beta);
    c->result = node->outputs[0];
}

static chain claim_chain(tern_compiler *compiler, const tern_node *node)
{
    chain c = {.inputs = {node->inputs[0]}, .result = node->inputs[0]};

    add_link(&c, node);
    while (c.n_links < MOST_LINKS) {
        tern_node *next = tern_step_follower(compiler, c.result);

        if (!next || !is_link(next) ||
            !tern_type_same_shape(&next->outputs[0]->type, &c.result->type))
            break;
        tern_step_claim(compiler, next);
        add_link(&c, next);
    }
    return c;
}

/* Each input is either repeated along the innermost axis, or runs along it. */
static void begin_call(tern_cl_step *step, tern_cl_call *call, const char *kernel,
                       const tern_cl_walk *walk, int width, tern_value *const *inputs,
                       tern_value *result)
{
    tern_cl_call_init_items(call, kernel, tern_type_count(&result->type) / width);
    tern_cl_set_walk(call, walk);
    for (int i = 0; i < walk->n_walkers; i++) {
        const int own_width = tern_cl_walk_stride(walk, i, 0) ? width : 1;

        tern_cl_bind(call, input_names[i],
                     tern_cl_read(step, inputs[i], tern_cl_flags(inputs[i], own_width)));
    }
    tern_cl_bind(call, "y", tern_cl_write(step, result, tern_cl_flags(result, width)));
}

static tern_status compile_chain(tern_cl_step *step, const tern_node *node, tern_error *err)
{
    const chain c = claim_chain(step->compiler, node);
    const tern_cl_walk walk = tern_cl_walk_broadcast(&c.result->type, 1 + MOST_LINKS, c.inputs);
    const int width = walk.dims[0] % 4 == 0 ? 4 : 1;
    tern_cl_call call;

    begin_call(step, &call, "chain", &walk, width, c.inputs, c.result);
    tern_cl_shape(&call, "WIDTH", width);
    tern_cl_shape(&call, "LINKS", c.n_links);
    tern_cl_set_list(&call, TERN_CL_SHAPE, "KINDS", MOST_LINKS, c.kinds);
    tern_cl_set_list(&call, TERN_CL_SHAPE, "SWAPPED", MOST_LINKS, c.swapped);
    tern_cl_set_list(&call, TERN_CL_SHAPE, "FUNCTIONS", MOST_LINKS, c.functions);
    tern_cl_set_list(&call, TERN_CL_ARGUMENT, "ALPHAS", MOST_LINKS, c.alphas);
    tern_cl_set_list(&call, TERN_CL_ARGUMENT, "BETAS", MOST_LINKS, c.betas);
    step->name = c.n_links > 1 ? "elementwise_chain" : node->op->name;
    return tern_cl_step_add(step, &call, err);
}

static void begin_lone_call(tern_cl_step *step, tern_cl_call *call, const char *kernel,
                            const tern_node *node)
{
    tern_value *const inputs[] = {node->inputs[0], tern_node_input(node, 1),
                                  tern_node_input(node, 2)};
    const tern_cl_walk walk = tern_cl_walk_broadcast(&node->outputs[0]->type, 3, inputs);

    begin_call(step, call, kernel, &walk, 1, inputs, node->outputs[0]);
    tern_cl_shape(call, "INPUTS", node->n_inputs);
    step->name = node->op->name;
}

static tern_status compile_typed(tern_cl_step *step, const tern_node *node, int kind,
                                 tern_error *err)
{
    const tern_dtype result = node->outputs[0]->type.dtype;
    const bool is_signed = tern_dtype_is_signed(result);
    tern_cl_call call;

    begin_lone_call(step, &call, "typed", node);
    tern_cl_shape(&call, "KIND", kind);
    tern_cl_shape(&call, "X_DTYPE", node->inputs[0]->type.dtype);
    tern_cl_shape(&call, "Y_DTYPE", result);
    tern_cl_shape(&call, "BYTES", (int64_t)tern_dtype_size(result));
    tern_cl_shape(&call, "SIGNED", is_signed);
    tern_cl_shape(&call, "BITS", 8 * (int64_t)tern_dtype_size(result) - is_signed);
    return tern_cl_step_add(step, &call, err);
}

/* The factors of TFLite's rules for each input and the result. */
static void set_multipliers(tern_cl_call *call, const tern_node *node, tern_binary_kind kind)
{
    const tern_type *a = &node->inputs[0]->type;
    const tern_type *b = &node->inputs[node->n_inputs - 1]->type;
    const float result = node->outputs[0]->type.quant.scale;
    const int headroom = tern_dtype_size(a->dtype) == 1 && tern_dtype_size(b->dtype) == 1 ? 20 : 15;
    const double common = 2.0 * fmaxf(a->quant.scale, b->quant.scale);
    double factors[3] = {0};
    int64_t mantissas[3];
    int64_t shifts[3];

    if (node->op == &tern_op_quantize) {
        factors[RESULT] = (double)a->quant.scale / result;
    } else if (node->op == &tern_op_binary && kind == TERN_BINARY_MUL) {
        factors[RESULT] = a->quant.scale * b->quant.scale / result;
    } else if (node->op == &tern_op_binary) {
        factors[0] = a->quant.scale / common;
        factors[1] = b->quant.scale / common;
        factors[RESULT] = common / ldexp(result, headroom);
    }
    for (int i = 0; i < 3; i++) {
        const tern_multiplier multiplier = tern_multiplier_make(factors[i]);

        mantissas[i] = multiplier.mantissa;
        shifts[i] = multiplier.shift;
    }
    tern_cl_shape(call, "HEADROOM", headroom);
    tern_cl_set_list(call, TERN_CL_ARGUMENT, "MANTISSAS", 3, mantissas);
    tern_cl_set_list(call, TERN_CL_ARGUMENT, "SHIFTS", 3, shifts);
}

static tern_status compile_quantised(tern_cl_step *step, const tern_node *node,
                                     const tern_binary_attrs *attrs, tern_error *err)
{
    const tern_type *types[] = {&node->inputs[0]->type, &node->inputs[node->n_inputs - 1]->type,
                                &node->outputs[0]->type};
    const tern_int_range range = attrs->result.scale != 0
                                     ? tern_requant_range(&attrs->result, attrs->activation)
                                     : (tern_int_range){0};
    int64_t dtypes[3];
    int64_t zeros[3];
    int64_t scales[3];
    tern_cl_call call;

    for (int i = 0; i < 3; i++) {
        dtypes[i] = types[i]->dtype;
        zeros[i] = types[i]->quant.zero_point;
        scales[i] = tern_cl_bits(tern_type_is_quantised(types[i]) ? types[i]->quant.scale : 1);
    }
    begin_lone_call(step, &call, "quantised", node);
    set_multipliers(&call, node, attrs->kind);
    tern_cl_shape(&call, "KIND", attrs->kind);
    tern_cl_shape(&call, "IN_FLOAT", attrs->result.rounding == TERN_ROUND_FLOAT);
    tern_cl_set_list(&call, TERN_CL_SHAPE, "DTYPES", 3, dtypes);
    tern_cl_set_list(&call, TERN_CL_ARGUMENT, "ZEROS", 3, zeros);
    tern_cl_set_list(&call, TERN_CL_ARGUMENT, "SCALES", 3, scales);
    tern_cl_argument(&call, "LOW", range.low);
    tern_cl_argument(&call, "HIGH", range.high);
    return tern_cl_step_add(step, &call, err);
}

/* Those that kernels/elements.cl reads as integers. */
static bool is_whole(tern_dtype dtype)
{
    return dtype == TERN_BOOL || (tern_dtype_is_integer(dtype) && dtype != TERN_UINT64);
}

static const char *unary_objection(const tern_node *node)
{
    const tern_unary *function = node->attrs;
    const bool inverts = function->kind == TERN_UNARY_NOT && is_whole(node->inputs[0]->type.dtype);

    return is_link(node) || inverts ? NULL : "no kernel for this function";
}

static tern_status compile_unary(tern_cl_step *step, tern_node *node, tern_error *err)
{
    return is_link(node) ? compile_chain(step, node, err)
                         : compile_typed(step, node, TERN_UNARY_NOT, err);
}

static const char *binary_objection(const tern_node *node)
{
    const tern_binary_attrs *attrs = node->attrs;
    const tern_binary_kind kind = attrs->kind;
    const tern_dtype dtype = node->inputs[0]->type.dtype;
    const bool compares = kind >= TERN_BINARY_EQUAL;
    const bool is_logic = kind >= TERN_BINARY_AND && kind <= TERN_BINARY_XOR;
    const bool is_arithmetic =
        kind <= TERN_BINARY_MAX && kind != TERN_BINARY_DIV && dtype != TERN_BOOL;

    if (is_link(node) || attrs->result.scale != 0 || (compares && dtype == TERN_FLOAT32))
        return NULL;
    if (is_whole(dtype) && attrs->activation.kind == TERN_UNARY_IDENTITY &&
        (compares || is_logic || is_arithmetic))
        return NULL;
    return "no kernel for this function";
}

static tern_status compile_binary(tern_cl_step *step, tern_node *node, tern_error *err)
{
    const tern_binary_attrs *attrs = node->attrs;

    if (is_link(node))
        return compile_chain(step, node, err);
    if (attrs->result.scale != 0)
        return compile_quantised(step, node, attrs, err);
    return compile_typed(step, node, attrs->kind, err);
}

static const char *cast_objection(const tern_node *node)
{
    const tern_dtype ends[] = {node->inputs[0]->type.dtype, node->outputs[0]->type.dtype};

    for (int i = 0; i < 2; i++) {
        if (!is_whole(ends[i]) && ends[i] != TERN_FLOAT32 && ends[i] != TERN_FLOAT16)
            return "no kernel for these types";
    }
    return NULL;
}

static tern_status compile_cast_or_select(tern_cl_step *step, tern_node *node, tern_error *err)
{
    return compile_typed(step, node, TERN_UNARY_IDENTITY, err);
}

static const char *quantisation_objection(const tern_node *node)
{
    const tern_type *ends[] = {&node->inputs[0]->type, &node->outputs[0]->type};

    for (int i = 0; i < 2; i++) {
        if (ends[i]->quant.channels)
            return "it has a scale for each channel";
        if (tern_type_is_quantised(ends[i]) && tern_dtype_size(ends[i]->dtype) > 2)
            return "quantised numbers have more than 16 bits";
    }
    return NULL;
}

static tern_status compile_quantisation(tern_cl_step *step, tern_node *node, tern_error *err)
{
    tern_binary_attrs attrs = {0};

    if (node->op == &tern_op_quantize)
        attrs.result = *(const tern_requant *)node->attrs;
    return compile_quantised(step, node, &attrs, err);
}

const tern_cl_op tern_cl_unary = {&tern_op_unary, unary_objection, compile_unary};
const tern_cl_op tern_cl_binary = {&tern_op_binary, binary_objection, compile_binary};
const tern_cl_op tern_cl_select = {&tern_op_select, NULL, compile_cast_or_select};
const tern_cl_op tern_cl_cast = {&tern_op_cast, cast_objection, compile_cast_or_select};
const tern_cl_op tern_cl_quantize = {&tern_op_quantize, quantisation_objection,
                                     compile_quantisation};
const tern_cl_op tern_cl_dequantize = {&tern_op_dequantize, quantisation_objection,
                                       compile_quantisation};
