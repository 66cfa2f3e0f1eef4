#include "runtime/graph/builder.h"

#include <inttypes.h>
#include <string.h>

#include "runtime/base/elements.h"
#include "runtime/base/numbers.h"
#include "runtime/graph/constant.h"
#include "runtime/graph/work.h"
#include "runtime/ops/ops.h"

enum {
    MAX_CORE_OUTPUTS = 8,
    /* Recipes are run by recursion, so a longer chain is computed at once. */
    MAX_RECIPE_DEPTH = 64,
    MAX_WEIGHT_GROWTH = 8,
};

void tern_builder_init(tern_builder *b, tern_graph *graph, const tern_options *options,
                       tern_error *err)
{
    static const int64_t ones[TERN_MAX_RANK] = {1, 1, 1, 1, 1, 1, 1, 1};

    *b = (tern_builder){.graph = graph, .options = options, .err = err};
    b->poison.name = "";
    b->poison.type = tern_type_make(TERN_FLOAT32, TERN_MAX_RANK, ones);
    b->poison.type.rank = 4;
}

tern_value *tern_builder_fail(tern_builder *b, tern_status code, const char *fmt, ...)
{
    va_list args;

    if (tern_builder_ok(b)) {
        va_start(args, fmt);
        tern_error_vset(b->err, fmt, args);
        va_end(args);
        b->status = code;
    }
    return &b->poison;
}

static tern_value *fail_no_memory(tern_builder *b)
{
    if (tern_builder_ok(b))
        b->status = tern_no_memory(b->err);
    return &b->poison;
}

void *tern_builder_alloc(tern_builder *b, size_t count, size_t size)
{
    void *memory = tern_region_alloc(&b->graph->region, count, size);

    if (!memory)
        fail_no_memory(b);
    return memory;
}

static void *copy(tern_builder *b, const void *data, size_t bytes)
{
    void *memory = tern_region_copy(&b->graph->region, data, bytes);

    if (!memory)
        fail_no_memory(b);
    return memory;
}

bool tern_builder_spend(tern_builder *b)
{
    if (++b->n_emitted > b->options->max_nodes)
        tern_builder_fail(b, TERN_LIMIT, "the plan has more than %" PRId64 " operators (max-nodes)",
                          b->options->max_nodes);
    if (tern_builder_ok(b))
        b->status = tern_checkpoint_status(b->err);
    return tern_builder_ok(b);
}

tern_value *tern_builder_value(tern_builder *b, const tern_type *type)
{
    if (tern_builder_ok(b))
        b->status = tern_type_check(type, b->options->max_tensor_bytes, b->err);
    if (!tern_builder_ok(b))
        return &b->poison;

    tern_value *value = tern_graph_add_value(b->graph, NULL);
    if (!value)
        return fail_no_memory(b);
    value->type = tern_type_make(type->dtype, type->rank, type->dims);
    value->type.quant = type->quant;
    value->has_dtype = true;
    return value;
}

/* Whether it stands in float32 for what the model has in float16. */
static bool is_widened(const tern_value *value)
{
    return value && value->type.dtype == TERN_FLOAT32 && !value->is_constant && value->producer &&
           value->producer->was_half && value->producer->op != &tern_op_cast;
}

static tern_node *create_node(tern_builder *b, const tern_op *op, int n_inputs,
                              tern_value *const *inputs, int n_outputs)
{
    if (!tern_builder_ok(b) || !tern_builder_spend(b))
        return NULL;

    tern_node *node = tern_builder_alloc(b, 1, sizeof *node);
    if (!node)
        return NULL;
    *node = (tern_node){
        .op = op,
        .name = b->source ? b->source->name : "",
        .origin = b->source ? b->source->origin : op->name,
        .was_half = b->source && b->source->was_half,
        .n_inputs = n_inputs,
        .inputs = copy(b, inputs, (size_t)n_inputs * sizeof *inputs),
        .n_outputs = n_outputs,
        .outputs = tern_builder_alloc(b, (size_t)n_outputs, sizeof *node->outputs),
    };
    for (int i = 0; i < n_inputs; i++)
        node->was_half |= is_widened(inputs[i]);
    return tern_builder_ok(b) ? node : NULL;
}

static void create_outputs(tern_builder *b, tern_node *node, const tern_type *types)
{
    for (int i = 0; i < node->n_outputs; i++) {
        node->outputs[i] = tern_builder_value(b, &types[i]);
        if (tern_builder_ok(b))
            node->outputs[i]->producer = node;
    }
}

static void link_node(tern_builder *b, tern_node *node)
{
    if (tern_builder_ok(b) && !tern_graph_link_node(b->graph, node, b->before))
        fail_no_memory(b);
}

static bool inputs_are_constant(const tern_node *node)
{
    for (int i = 0; i < node->n_inputs; i++) {
        if (node->inputs[i] && !node->inputs[i]->is_constant)
            return false;
    }
    return true;
}

static bool all_within(int count, tern_value *const *values, size_t bytes)
{
    for (int i = 0; i < count; i++) {
        if (values[i] && tern_type_bytes(&values[i]->type) > bytes)
            return false;
    }
    return true;
}

/* Unpacking or padding a weight leaves it one, but a broadcast does not. */
static bool makes_weights(const tern_node *node)
{
    int64_t count = 0;

    for (int i = 0; i < node->n_inputs; i++) {
        if (node->inputs[i] && node->inputs[i]->is_weight)
            count += tern_type_count(&node->inputs[i]->type);
    }
    return count > 0 && tern_type_count(&node->outputs[0]->type) <= MAX_WEIGHT_GROWTH * count;
}

/* Turns the outputs into constants, with the node as their recipe. */
static void fold(tern_builder *b, tern_node *node)
{
    const bool small = all_within(node->n_inputs, node->inputs, TERN_SMALL_CONSTANT_BYTES) &&
                       all_within(node->n_outputs, node->outputs, TERN_SMALL_CONSTANT_BYTES);
    tern_key key = tern_node_key(node);
    int depth = 1;

    for (int i = 0; i < node->n_inputs; i++) {
        tern_value *input = node->inputs[i];

        key = input ? tern_key_add_key(key, input->key) : tern_key_add_int(key, 0);
        if (input) {
            depth = (int)tern_max(depth, input->recipe_depth + 1);
            input->n_recipes++;
        }
    }
    node->max_folding_bytes = b->options->max_arena_bytes;
    for (int i = 0; i < node->n_outputs; i++) {
        node->outputs[i]->is_constant = true;
        node->outputs[i]->is_weight = makes_weights(node);
        node->outputs[i]->key = tern_key_add_int(key, i);
        node->outputs[i]->recipe_depth = depth;
    }
    if (!small && depth <= MAX_RECIPE_DEPTH)
        return;

    const void *unused;
    b->status = tern_value_data(node->outputs[0], &unused, b->err);
    for (int i = 0; i < node->n_outputs && tern_builder_ok(b); i++) {
        tern_value *output = node->outputs[i];

        if (small)
            output->key = tern_constant_key(&output->type, output->blob);
        /* A short recipe stays, so that passes can see what the constant was made from. */
        if (depth > MAX_RECIPE_DEPTH) {
            output->producer = NULL;
            output->recipe_depth = 0;
        }
    }
}

static void check_inputs(tern_builder *b, const tern_op *op, int count, tern_value *const *inputs)
{
    if (count < op->min_inputs || count > op->max_inputs) {
        tern_builder_fail(b, TERN_BAD_MODEL, "%s takes %d to %d inputs, not %d", op->name,
                          op->min_inputs, op->max_inputs, count);
        return;
    }
    for (int i = 0; i < op->min_inputs; i++) {
        if (!inputs[i])
            tern_builder_fail(b, TERN_BAD_MODEL, "input %d of %s is missing", i, op->name);
    }
}

static tern_value *cast(tern_builder *b, tern_value *x, tern_dtype dtype)
{
    return tern_emit(b, &tern_op_cast, &(tern_cast_attrs){.dtype = dtype}, 1, &x);
}

static bool is_half(const tern_value *value)
{
    return value && tern_dtype_is_half(value->type.dtype);
}

/* A chain of operators stays in float32, and is rounded only where it is stored. */
static bool has_wide_form(const tern_value *value)
{
    return value->wide && (value->wide->uses || value->wide->is_constant);
}

/* Whether it only moves results of such a chain, as the transposes around a convolution do. Casts
 * there would keep the passes from fusing anything. */
static bool continues_chain(const tern_node *node)
{
    bool continues = false;

    if (!(node->op->flags & TERN_OP_MOVES))
        return false;
    for (int i = 0; i < node->n_inputs; i++) {
        if (!is_half(node->inputs[i]) || node->inputs[i]->is_constant)
            continue;
        if (!has_wide_form(node->inputs[i]))
            return false;
        continues = true;
    }
    return continues;
}

/* Returns the type to narrow the results to, or float32 if no input was widened. */
static tern_dtype widen_halves(tern_builder *b, tern_node *node)
{
    tern_dtype narrow = TERN_FLOAT32;

    for (int i = 0; i < node->n_inputs; i++) {
        tern_value *input = node->inputs[i];

        if (!is_half(input))
            continue;
        narrow = input->type.dtype;
        node->was_half |= narrow == TERN_FLOAT16 && !input->is_constant;
        node->inputs[i] = has_wide_form(input) ? input->wide : cast(b, input, TERN_FLOAT32);
    }
    return narrow;
}

static tern_value *narrow_result(tern_builder *b, tern_value *result, tern_dtype narrow)
{
    if (narrow == TERN_FLOAT32 || result->type.dtype != TERN_FLOAT32)
        return result;

    tern_value *narrowed = cast(b, result, narrow);
    if (tern_builder_ok(b))
        narrowed->wide = result;
    return narrowed;
}

static void infer_and_add(tern_builder *b, tern_node *node)
{
    tern_type types[MAX_CORE_OUTPUTS];

    memset(types, 0, (size_t)node->n_outputs * sizeof *types);
    if (tern_builder_ok(b))
        b->status = node->op->infer(node, types, b->err);
    create_outputs(b, node, types);
    if (!tern_builder_ok(b))
        return;

    if (all_within(node->n_outputs, node->outputs, 0)) {
        for (int i = 0; i < node->n_outputs; i++)
            node->outputs[i] = tern_emit_constant(b, &types[i], NULL);
    } else if (inputs_are_constant(node) &&
               !(node->op->flags & (TERN_OP_OPAQUE | TERN_OP_MAKES_STRINGS))) {
        b->status = tern_node_check_work(node, TERN_REFERENCE_FLOPS_CEILING, b->options, b->err);
        if (tern_builder_ok(b))
            fold(b, node);
    } else {
        link_node(b, node);
    }
}

void tern_emit_all(tern_builder *b, const tern_op *op, const void *attrs, int n_inputs,
                   tern_value *const *inputs, tern_value **outputs)
{
    tern_dtype narrow = TERN_FLOAT32;

    check_inputs(b, op, n_inputs, inputs);

    tern_node *node = create_node(b, op, n_inputs, inputs, op->n_outputs);
    if (node) {
        node->attrs = copy(b, attrs, op->attrs_size);
        if (!(op->flags & TERN_OP_TAKES_HALVES) || continues_chain(node))
            narrow = widen_halves(b, node);
        infer_and_add(b, node);
    }
    for (int i = 0; i < op->n_outputs; i++)
        outputs[i] =
            node && tern_builder_ok(b) ? narrow_result(b, node->outputs[i], narrow) : &b->poison;
    /* The cast that ends a parser's widened formula keeps its float32 input, as narrow_result's
     * does. Casts that passes emit do not. */
    if (op == &tern_op_cast && !b->before && tern_builder_ok(b) &&
        outputs[0]->type.dtype == TERN_FLOAT16 && is_widened(inputs[0]))
        outputs[0]->wide = inputs[0];
}

tern_value *tern_emit(tern_builder *b, const tern_op *op, const void *attrs, int n_inputs,
                      tern_value *const *inputs)
{
    tern_value *outputs[MAX_CORE_OUTPUTS] = {&b->poison};

    tern_emit_all(b, op, attrs, n_inputs, inputs, outputs);
    return outputs[0];
}

void tern_emit_opaque(tern_builder *b, const tern_node *node, tern_value *const *inputs,
                      const tern_type *types, tern_value **outputs)
{
    tern_node *added = create_node(b, node->op, node->n_inputs, inputs, node->n_outputs);

    if (added) {
        added->attrs = node->attrs;
        create_outputs(b, added, types);
        link_node(b, added);
    }
    for (int i = 0; i < node->n_outputs; i++)
        outputs[i] = added && tern_builder_ok(b) ? added->outputs[i] : &b->poison;
}

tern_value *tern_emit_blob(tern_builder *b, const tern_type *type, tern_blob *blob)
{
    tern_value *value = tern_builder_value(b, type);

    if (tern_builder_ok(b))
        b->status = tern_value_set_constant(value, &value->type, blob, b->err);
    if (!tern_builder_ok(b))
        return &b->poison;
    value->key = tern_constant_key(type, blob);
    value->is_weight = blob->shelf != NULL;
    return value;
}

tern_value *tern_emit_constant(tern_builder *b, const tern_type *type, const void *data)
{
    tern_value *value = tern_builder_value(b, type);

    if (!tern_builder_ok(b))
        return value;
    value->blob = tern_blob_copy(data, tern_type_bytes(type));
    if (!value->blob)
        return fail_no_memory(b);
    value->is_constant = true;
    /* By content whatever its size: the next plan makes it again, and should find what was packed
     * from it. */
    value->key = tern_key_add_bytes(tern_type_key(type), value->blob->data, value->blob->bytes);
    return value;
}

tern_value *tern_emit_scalar(tern_builder *b, tern_dtype dtype, double number)
{
    const tern_type type = {.dtype = dtype};
    int64_t storage = 0;

    /* A complex number starts with its real part. */
    tern_store_float(&storage, dtype == TERN_COMPLEX64 ? TERN_FLOAT32 : dtype, 0, number);
    return tern_emit_constant(b, &type, &storage);
}

tern_value *tern_emit_ints(tern_builder *b, int count, const int64_t *numbers)
{
    const tern_type type = {.dtype = TERN_INT64, .rank = 1, .dims = {count}};

    return tern_emit_constant(b, &type, numbers);
}

/* The attributes of a retag cannot hold a scale per channel, so the type is set directly. */
static tern_value *retag_constant(tern_builder *b, tern_value *x, const tern_type *type)
{
    static const tern_requant no_tag;
    tern_node *node = create_node(b, &tern_op_retag, 1, &x, 1);

    if (!node)
        return &b->poison;
    node->attrs = &no_tag;
    create_outputs(b, node, type);
    if (!tern_builder_ok(b))
        return &b->poison;
    fold(b, node);
    if (tern_type_bytes(type) > TERN_SMALL_CONSTANT_BYTES)
        node->outputs[0]->key = tern_key_add_key(tern_type_key(type), x->key);
    return node->outputs[0];
}

tern_value *tern_emit_retag(tern_builder *b, tern_value *x, const tern_quant *quant)
{
    if (!x)
        return tern_builder_fail(b, TERN_BAD_MODEL, "a quantised input is missing");
    if (!tern_builder_ok(b))
        return &b->poison;

    tern_type type = x->type;
    type.quant = quant ? *quant : (tern_quant){0};
    if (tern_type_equal(&type, &x->type))
        return x;
    if (x->is_constant)
        return retag_constant(b, x, &type);
    if (type.quant.channels)
        return tern_builder_fail(b, TERN_UNSUPPORTED,
                                 "only constants may have a scale per channel");

    const tern_node *earlier = tern_value_made_by(x, &tern_op_retag);
    if (earlier)
        x = earlier->inputs[0];
    if (tern_type_equal(&type, &x->type))
        return x;

    const tern_requant tag = {
        .dtype = type.dtype,
        .scale = type.quant.scale,
        .zero_point = type.quant.zero_point,
    };
    return tern_emit(b, &tern_op_retag, &tag, 1, &x);
}

int tern_builder_axis(tern_builder *b, int64_t axis, int rank)
{
    if (axis >= -rank && axis < rank)
        return (int)(axis < 0 ? axis + rank : axis);
    tern_builder_fail(b, TERN_BAD_MODEL, "axis %" PRId64 " does not fit rank %d", axis, rank);
    return 0;
}
