/* The table is made by running the nodes' own reference code, so it agrees with `ref` exactly. */
#include "backends/cpu/quant/table.h"

#define MOST_NODES 12
#define ENTRIES 256

/* Nodes in running order, which read only the input, each other and one-element constants. */
typedef struct {
    tern_value *input;
    tern_node *nodes[MOST_NODES];
    int count;
} chain;

/* Which node makes `value`, or -1. */
static int maker_of(const chain *c, const tern_value *value)
{
    for (int i = 0; i < c->count; i++) {
        if (c->nodes[i]->outputs[0] == value)
            return i;
    }
    return -1;
}

static bool can_join(const chain *c, const tern_node *node)
{
    if (node->op != &tern_op_unary && node->op != &tern_op_binary &&
        node->op != &tern_op_quantize && node->op != &tern_op_dequantize &&
        node->op != &tern_op_retag)
        return false;

    const tern_type *out = &node->outputs[0]->type;
    if ((out->dtype != TERN_FLOAT32 && !tern_q_is_plainly_quantised(out)) ||
        !tern_type_same_shape(out, &c->input->type))
        return false;
    for (int i = 0; i < node->n_inputs; i++) {
        const tern_value *value = node->inputs[i];
        const bool scalar = value->is_constant && tern_type_count(&value->type) == 1;

        if (!scalar && value != c->input && maker_of(c, value) < 0)
            return false;
    }
    return true;
}

/* The earliest node outside the chain that reads what the first `count` nodes make. */
static tern_node *first_reader(const chain *c, int count)
{
    tern_node *first = NULL;

    for (int i = 0; i < count; i++) {
        for (const tern_use *use = c->nodes[i]->outputs[0]->uses; use; use = use->next) {
            const bool inside = use->node->n_outputs && maker_of(c, use->node->outputs[0]) >= 0;

            if (!inside && (!first || use->node->position < first->position))
                first = use->node;
        }
    }
    return first;
}

/* Keeps the longest chain that ends in bytes, and of which nothing else is needed. */
static void grow(chain *c)
{
    int best = 1;

    while (c->count < MOST_NODES && !c->nodes[c->count - 1]->outputs[0]->is_output) {
        tern_node *next = first_reader(c, c->count);

        if (!next || next->claimed || next->device != c->nodes[0]->device || !can_join(c, next))
            break;
        c->nodes[c->count++] = next;
        if (tern_q_is_byte(next->outputs[0]->type.dtype) && !first_reader(c, c->count - 1))
            best = c->count;
    }
    c->count = best;
}

static tern_key add_type(tern_key key, const tern_type *type)
{
    key = tern_key_add_int(tern_key_add_int(key, type->dtype), type->quant.zero_point);
    return tern_key_add_bytes(key, &type->quant.scale, sizeof type->quant.scale);
}

static tern_key key_of(const chain *c)
{
    tern_key key = add_type(tern_key_add_text((tern_key){0}, "table_q8"), &c->input->type);

    for (int i = 0; i < c->count; i++) {
        const tern_node *node = c->nodes[i];

        key = tern_key_add_text(key, node->op->name);
        if (node->op->attrs_size)
            key = tern_key_add_bytes(key, node->attrs, node->op->attrs_size);
        for (int j = 0; j < node->n_inputs; j++) {
            const tern_value *value = node->inputs[j];

            key = value->is_constant ? tern_key_add_key(key, value->key)
                                     : tern_key_add_int(key, maker_of(c, value));
        }
    }
    return key;
}

static tern_value as_row(const tern_value *value, int64_t length)
{
    tern_value row = {.name = value->name, .type = tern_type_make(value->type.dtype, 1, &length)};

    row.type.quant = value->type.quant;
    row.type.quant.channels = 0;
    return row;
}

/* Runs node `index` on every entry. rows[0] is the input's, and rows[i + 1] is node i's. */
static tern_status evaluate(const chain *c, int index, float (*rows)[ENTRIES], tern_error *err)
{
    tern_node node = *c->nodes[index];
    tern_value values[3];
    tern_value *pointers[3] = {&values[0], &values[1], &values[2]};
    const void *inputs[2] = {NULL, NULL};
    void *output = rows[index + 1];

    for (int i = 0; i < node.n_inputs; i++) {
        tern_value *value = node.inputs[i];

        values[i] = as_row(value, value->is_constant ? 1 : ENTRIES);
        inputs[i] = rows[maker_of(c, value) + 1];
        if (value->is_constant)
            TERN_TRY(tern_value_data(value, &inputs[i], err));
    }
    values[2] = as_row(node.outputs[0], ENTRIES);
    node.inputs = pointers;
    node.outputs = pointers + 2;
    return node.op->reference(&node, &(tern_buffers){.inputs = inputs, .outputs = &output}, err);
}

static tern_status fill(void *user, void *packed, tern_error *err)
{
    const chain *c = user;
    float rows[MOST_NODES + 1][ENTRIES];
    uint8_t *table = packed;

    for (int i = 0; i < ENTRIES; i++)
        ((uint8_t *)rows[0])[i] = (uint8_t)i;
    for (int i = 0; i < c->count; i++)
        TERN_TRY(evaluate(c, i, rows, err));
    for (int i = 0; i < ENTRIES; i++)
        table[i] = ((const uint8_t *)rows[c->count])[i];
    return TERN_OK;
}

/* Arithmetic would be quicker, but one entry that it rounds the other way recurs all over a tensor.
 */
static bool is_onnx_rescale(const tern_node *node)
{
    return node->op == &tern_op_quantize && tern_q_is_byte(node->outputs[0]->type.dtype) &&
           ((const tern_requant *)node->attrs)->rounding == TERN_ROUND_FLOAT;
}

tern_status tern_q_table_claim(tern_compiler *compiler, tern_node *node, tern_value **input,
                               tern_value **output, const uint8_t **table, tern_error *err)
{
    chain c = {.input = node->inputs[node->inputs[0]->is_constant ? node->n_inputs - 1 : 0]};
    const void *packed;

    *table = NULL;
    if (c.input->is_constant || !tern_q_is_plainly_quantised(&c.input->type) || !can_join(&c, node))
        return TERN_OK;
    c.nodes[c.count++] = node;
    grow(&c);
    if (c.count == 1 && !is_onnx_rescale(node))
        return TERN_OK;

    TERN_TRY(tern_step_weights(compiler, key_of(&c), ENTRIES, fill, &c, &packed, err));
    for (int i = 1; i < c.count; i++)
        tern_step_claim(compiler, c.nodes[i]);
    *input = c.input;
    *output = c.nodes[c.count - 1]->outputs[0];
    *table = packed;
    return TERN_OK;
}
