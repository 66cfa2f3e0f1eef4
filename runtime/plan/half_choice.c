/* Products run in float16, and so does the lighter work between them. What comes before the first
 * product or after the last, such as the decoding of boxes, keeps float32. */
#include "runtime/plan/half_choice.h"

#include <math.h>
#include <stdlib.h>

#include "runtime/ops/coarsen.h"
#include "runtime/ops/ops.h"
#include "runtime/plan/magnitude.h"

/* Half of float16's range, so that there is room to add to it. */
#define LARGEST_CONSTANT 0x1p15f
/* A constant with nothing larger would lose digits among the subnormal numbers. */
#define LEAST_CONSTANT 0x1p-12f
/* The kernels add up in two stages, which is accurate for this many terms. */
#define LONGEST_SUM 65536

enum {
    MOST_OPERANDS = 4,
    PRODUCT_BIAS = 2,
    PRODUCT_RESIDUAL = 3,
    ATTENTION_MASK = 3,
};

typedef enum {
    KEEPS_FLOAT32,
    PRODUCT,    /* Worth the casts around it. */
    ARITHMETIC, /* It rounds, so it runs in float16 only on the way to a product. */
    MOVE,       /* It loses nothing. */
} node_role;

typedef struct {
    bool may_be_huge; /* Or may need all its digits, as a position does. */
    bool is_wanted;   /* By a product, in float16. */
    bool is_half;
} value_facts;

typedef struct {
    tern_plan *plan;
    node_role *roles;    /* By position. */
    value_facts *values; /* By id. */
    tern_error *err;
} chooser;

bool tern_half_is_asked(const tern_plan *plan, const tern_node *node)
{
    const tern_precision precision = plan->planner->options.precision;
    /* The passes move transposes past the casts that widen. */
    const bool was_half =
        node->was_half || (node->op == &tern_op_transpose && tern_half_behind(node->inputs[0]));

    return (precision == TERN_PRECISION_FP16 || (precision == TERN_PRECISION_AUTO && was_half)) &&
           tern_device_has_precision(node->device, TERN_PRECISION_FP16);
}

bool tern_half_keeps_float32(const tern_node *node, int index)
{
    return node->op == &tern_op_attention ? index == ATTENTION_MASK
                                          : node->op == &tern_op_layer_norm && index > 0;
}

bool tern_half_takes_input(const tern_node *node, int index)
{
    const tern_value *input = node->inputs[index];

    return input && input->type.dtype == TERN_FLOAT32 && !tern_half_keeps_float32(node, index);
}

tern_value *tern_half_behind(const tern_value *value)
{
    const tern_node *cast = value->producer;

    if (!cast || cast->op != &tern_op_cast || value->type.dtype != TERN_FLOAT32)
        return NULL;
    return cast->inputs[0]->type.dtype == TERN_FLOAT16 ? cast->inputs[0] : NULL;
}

static bool is_product(const tern_op *op)
{
    return op == &tern_op_conv || op == &tern_op_conv_transpose || op == &tern_op_matmul ||
           op == &tern_op_attention;
}

static bool is_unary(const tern_node *node, tern_unary_kind kind)
{
    return node->op == &tern_op_unary && ((const tern_unary *)node->attrs)->kind == kind;
}

static bool is_binary(const tern_node *node, tern_binary_kind kind)
{
    return node->op == &tern_op_binary && ((const tern_binary_attrs *)node->attrs)->kind == kind;
}

/* Whether its results may leave float16's range although its inputs are ordinary. */
static bool grows(const tern_node *node)
{
    if (node->op == &tern_op_cast)
        return !tern_dtype_is_float(node->inputs[0]->type.dtype) &&
               tern_dtype_size(node->inputs[0]->type.dtype) > 1;
    return node->op == &tern_op_dft || node->op == &tern_op_cumulate ||
           is_unary(node, TERN_UNARY_SQUARE) || is_unary(node, TERN_UNARY_EXP) ||
           is_binary(node, TERN_BINARY_POW) || is_binary(node, TERN_BINARY_SQUARED_DIFFERENCE);
}

/* Whether its results are ordinary again although its inputs may be huge. */
static bool tames(const tern_node *node)
{
    static const tern_unary_kind taming[] = {
        TERN_UNARY_SIGMOID, TERN_UNARY_TANH, TERN_UNARY_SQRT, TERN_UNARY_RSQRT,
        TERN_UNARY_LOG,     TERN_UNARY_SIN,  TERN_UNARY_COS,  TERN_UNARY_RECIPROCAL,
    };

    for (size_t i = 0; i < TERN_COUNT_OF(taming); i++) {
        if (is_unary(node, taming[i]))
            return true;
    }
    return node->op == &tern_op_softmax || node->op == &tern_op_layer_norm ||
           (is_binary(node, TERN_BINARY_DIV) && !node->inputs[1]->is_constant);
}

static bool is_held(float number)
{
    return number == 0 || number >= LEAST_CONSTANT;
}

static tern_unary function_of(const tern_node *node)
{
    if (node->op == &tern_op_unary)
        return *(const tern_unary *)node->attrs;
    if (node->op == &tern_op_binary)
        return ((const tern_binary_attrs *)node->attrs)->activation;
    if (node->op == &tern_op_conv || node->op == &tern_op_conv_transpose)
        return ((const tern_conv_attrs *)node->attrs)->activation;
    if (node->op == &tern_op_matmul)
        return ((const tern_matmul_attrs *)node->attrs)->activation;
    if (node->op == &tern_op_pool)
        return ((const tern_pool_attrs *)node->attrs)->activation;
    return (tern_unary){0};
}

/* A bound such as 1e-12, which guards a division or a logarithm, must not become 0. */
static bool has_held_attributes(const tern_node *node)
{
    const tern_unary f = function_of(node);

    return is_held(fabsf(f.alpha)) && is_held(fabsf(f.beta));
}

/* Asks its device about a copy of the node whose tensors are float16. */
static bool has_half_kernel(const tern_node *node)
{
    tern_value operands[MOST_OPERANDS];
    tern_value *inputs[MOST_OPERANDS];
    tern_value result = *node->outputs[0];
    tern_value *output = &result;
    tern_node trial = *node;

    if (node->n_inputs > MOST_OPERANDS)
        return false;
    for (int i = 0; i < node->n_inputs; i++) {
        inputs[i] = node->inputs[i];
        if (!tern_half_takes_input(node, i))
            continue;
        operands[i] = *node->inputs[i];
        operands[i].type.dtype = TERN_FLOAT16;
        inputs[i] = &operands[i];
    }
    result.type.dtype = TERN_FLOAT16;
    trial.inputs = inputs;
    trial.outputs = &output;
    return node->device->backend->supports(node->device, &trial, NULL);
}

static bool is_plain_product(const tern_node *node)
{
    const double terms =
        node->op->flops(node) / 2 / (double)tern_type_count(&node->outputs[0]->type);

    /* One that follows `coarsen` is done in 8 bits. */
    return terms <= LONGEST_SUM && !tern_value_made_by(node->inputs[0], &tern_op_coarsen);
}

static node_role role_by_kind(const tern_plan *plan, const tern_node *node)
{
    if (!tern_half_is_asked(plan, node) || node->n_outputs != 1 ||
        node->outputs[0]->type.dtype != TERN_FLOAT32 || node->n_inputs == 0 ||
        !tern_half_takes_input(node, 0))
        return KEEPS_FLOAT32;
    if (node->op->flags & TERN_OP_MOVES)
        return node->op == &tern_op_gather && node->inputs[0]->is_constant ? KEEPS_FLOAT32 : MOVE;
    if (node->op->flags & TERN_OP_TAKES_HALVES || !has_half_kernel(node) ||
        !has_held_attributes(node))
        return KEEPS_FLOAT32;
    if (is_product(node->op))
        return is_plain_product(node) ? PRODUCT : KEEPS_FLOAT32;
    return ARITHMETIC;
}

/* Measures a constant, unless it is a table or a weight that will stay as it is. */
static tern_status check_constant(chooser *c, tern_node *node, int index)
{
    node_role *role = &c->roles[node->position];
    tern_value *constant = node->inputs[index];
    float largest;

    if (*role == KEEPS_FLOAT32 && constant->is_weight && !(node->op->flags & TERN_OP_ELEMENTWISE))
        return TERN_OK;
    TERN_TRY(tern_plan_magnitude(c->plan, constant, &largest, c->err));
    c->values[constant->id].may_be_huge = largest > LARGEST_CONSTANT;
    if (!is_held(largest) && !(*role == PRODUCT && index >= PRODUCT_BIAS))
        *role = KEEPS_FLOAT32;
    return TERN_OK;
}

static tern_status find_role(chooser *c, tern_node *node)
{
    bool may_be_huge = grows(node);

    c->roles[node->position] = role_by_kind(c->plan, node);
    for (int i = 0; i < node->n_inputs; i++) {
        if (!tern_half_takes_input(node, i))
            continue;
        if (node->inputs[i]->is_constant)
            TERN_TRY(check_constant(c, node, i));
        if (!c->values[node->inputs[i]->id].may_be_huge)
            continue;
        c->roles[node->position] = KEEPS_FLOAT32;
        /* Trained weights bring their input back to ordinary sizes. */
        may_be_huge |= !is_product(node->op) || i > 0 || !node->inputs[1]->is_constant;
    }
    for (int i = 0; i < node->n_outputs; i++)
        c->values[node->outputs[i]->id].may_be_huge = may_be_huge && !tames(node);
    return TERN_OK;
}

static void find_wanted(chooser *c, const tern_node *node)
{
    const node_role role = c->roles[node->position];

    if (role == KEEPS_FLOAT32 || (role != PRODUCT && !c->values[node->outputs[0]->id].is_wanted))
        return;
    for (int i = 0; i < node->n_inputs; i++) {
        if (tern_half_takes_input(node, i))
            c->values[node->inputs[i]->id].is_wanted = true;
    }
}

static bool comes_in_half(const chooser *c, const tern_node *node, int index)
{
    const tern_value *input = node->inputs[index];

    return !tern_half_takes_input(node, index) || input->is_constant ||
           c->values[input->id].is_half || tern_half_behind(input);
}

static bool is_chosen(const chooser *c, const tern_node *node)
{
    const node_role role = c->roles[node->position];

    if (role == KEEPS_FLOAT32)
        return false;
    /* What is added to a product of two tensors may be a mask from the caller. */
    if (role == PRODUCT)
        return node->inputs[1]->is_constant || node->n_inputs <= PRODUCT_RESIDUAL ||
               comes_in_half(c, node, PRODUCT_RESIDUAL);
    for (int i = 0; i < node->n_inputs; i++) {
        if (!comes_in_half(c, node, i))
            return false;
    }
    return role == MOVE || c->values[node->outputs[0]->id].is_wanted;
}

static tern_status choose(chooser *c, bool *chosen)
{
    const tern_graph *graph = c->plan->trace.graph;

    for (tern_node *node = graph->first; node; node = node->next)
        TERN_TRY(find_role(c, node));
    for (const tern_node *node = graph->last; node; node = node->previous)
        find_wanted(c, node);
    for (const tern_node *node = graph->first; node; node = node->next) {
        chosen[node->position] = is_chosen(c, node);
        if (chosen[node->position])
            c->values[node->outputs[0]->id].is_half = true;
    }
    return TERN_OK;
}

tern_status tern_half_choose(tern_plan *plan, bool *chosen, tern_error *err)
{
    const tern_graph *graph = plan->trace.graph;
    chooser c = {
        .plan = plan,
        .roles = calloc((size_t)graph->n_nodes, sizeof *c.roles),
        .values = calloc((size_t)graph->n_values, sizeof *c.values),
        .err = err,
    };
    const tern_status status = c.roles && c.values ? choose(&c, chosen) : tern_no_memory(err);

    free(c.roles);
    free(c.values);
    return status;
}
