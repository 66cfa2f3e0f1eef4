#include "runtime/graph/undo.h"

#include <string.h>

#include "runtime/graph/unscale.h"
#include "runtime/ops/ops.h"

enum {
    /* Recipes may share their inputs, so a walk could otherwise double with each level. */
    MOST_VISITS = 256
};

typedef struct {
    tern_undo_found found;
    void *user;
    int visits;
    tern_error *err;
} search;

static tern_status follow(search *s, const tern_value *x, tern_undo undo);

static tern_status follow_step(search *s, const tern_value *input, tern_undo undo,
                               tern_undo_step step)
{
    if (undo.n_steps == TERN_MOST_UNDO_STEPS)
        return TERN_OK;
    step.result = tern_type_make(input->type.dtype, input->type.rank, input->type.dims);
    undo.steps[undo.n_steps++] = step;
    undo.bytes = tern_type_bytes(&input->type);
    return follow(s, input, undo);
}

static tern_status follow_transpose(search *s, const tern_node *node, const tern_undo *undo)
{
    const int32_t *perm = ((const tern_transpose_attrs *)node->attrs)->perm;
    const tern_layout dense = tern_layout_dense(&node->outputs[0]->type);
    tern_undo_step step = {.kind = TERN_UNDO_MOVE};

    for (int axis = 0; axis < node->outputs[0]->type.rank; axis++)
        step.from.strides[perm[axis]] = dense.strides[axis];
    return follow_step(s, node->inputs[0], *undo, step);
}

static tern_status follow_concat(search *s, const tern_node *node, const tern_undo *undo)
{
    const int axis = ((const tern_axis_attrs *)node->attrs)->axis;
    tern_undo_step step = {.kind = TERN_UNDO_MOVE,
                           .from = tern_layout_dense(&node->outputs[0]->type)};

    for (int i = 0; i < node->n_inputs; i++) {
        TERN_TRY(follow_step(s, node->inputs[i], *undo, step));
        step.from.start += node->inputs[i]->type.dims[axis] * step.from.strides[axis];
    }
    return TERN_OK;
}

/* Only one whose elements lie together. */
static tern_status follow_slice(search *s, const tern_node *node, tern_undo undo)
{
    const tern_slice_attrs *slice = node->attrs;
    const tern_type *whole = &node->inputs[0]->type;
    const tern_layout dense = tern_layout_dense(whole);
    int64_t inner = 1;

    for (int axis = whole->rank - 1; axis >= 0; axis--) {
        if (slice->count[axis] > 1 && slice->step[axis] * dense.strides[axis] != inner)
            return TERN_OK;
        inner *= slice->count[axis];
        undo.offset +=
            (size_t)(slice->start[axis] * dense.strides[axis]) * tern_dtype_size(whole->dtype);
    }
    return follow(s, node->inputs[0], undo);
}

static bool widens_halves(const tern_node *node)
{
    return node->op == &tern_op_cast && node->outputs[0]->type.dtype == TERN_FLOAT32 &&
           tern_dtype_is_half(node->inputs[0]->type.dtype);
}

/* `undo` gives a part of x. */
static tern_status follow(search *s, const tern_value *x, tern_undo undo)
{
    const tern_node *node = x->producer;

    if (!x->is_weight || ++s->visits > MOST_VISITS)
        return TERN_OK;
    if (!node)
        return s->found(s->user, x->blob, &undo, s->err);
    if (node->op->flags & TERN_OP_VIEW)
        return follow(s, node->inputs[0], undo);
    if (node->op == &tern_op_slice)
        return follow_slice(s, node, undo);
    if (undo.bytes < tern_type_bytes(&x->type))
        return TERN_OK;
    if (node->op == &tern_op_transpose)
        return follow_transpose(s, node, &undo);
    if (node->op == &tern_op_concat)
        return follow_concat(s, node, &undo);
    if (widens_halves(node))
        return follow_step(s, node->inputs[0], undo, (tern_undo_step){.kind = TERN_UNDO_NARROW});
    if (tern_recipe_scales(node))
        return follow_step(s, node->inputs[0], undo,
                           (tern_undo_step){.kind = TERN_UNDO_UNSCALE, .scaling = node});
    return TERN_OK;
}

tern_status tern_undo_find(const tern_value *constant, tern_undo_found found, void *user,
                           tern_error *err)
{
    search s = {.found = found, .user = user, .err = err};

    return follow(&s, constant, (tern_undo){.bytes = tern_type_bytes(&constant->type)});
}

tern_status tern_undo_keep(tern_undo *undo, tern_error *err)
{
    for (int i = 0; i < undo->n_steps; i++) {
        tern_undo_step *step = &undo->steps[i];

        if (step->scaling)
            TERN_TRY(tern_unscale_prepare(step->scaling, &step->corrections, err));
        step->scaling = NULL;
    }
    return TERN_OK;
}

void tern_undo_deinit(tern_undo *undo)
{
    for (int i = 0; i < undo->n_steps; i++)
        tern_blob_release(undo->steps[i].corrections);
}

size_t tern_undo_held_bytes(const tern_undo *undo)
{
    size_t bytes = 0;

    for (int i = 0; i < undo->n_steps; i++)
        bytes += undo->steps[i].corrections ? undo->steps[i].corrections->bytes : 0;
    return bytes;
}

static void run_step(const tern_undo_step *step, void *to, const void *from)
{
    const tern_type *type = &step->result;

    if (step->kind == TERN_UNDO_MOVE) {
        tern_copy_strided(type, to, tern_layout_dense(type), from, step->from);
    } else if (step->kind == TERN_UNDO_UNSCALE) {
        tern_unscale(step->corrections, to, from);
    } else {
        for (int64_t i = 0, count = tern_type_count(type); i < count; i++)
            tern_store_float(to, type->dtype, i, ((const float *)from)[i]);
    }
}

bool tern_undo_run(const tern_undo *undo, tern_blob *constant, void *weight)
{
    tern_blob *current = tern_blob_retain(constant);

    for (int i = 0; current && i < undo->n_steps; i++) {
        tern_blob *next = tern_blob_create(tern_type_bytes(&undo->steps[i].result));

        if (next)
            run_step(&undo->steps[i], next->data, current->data);
        tern_blob_release(current);
        current = next;
    }
    if (!current)
        return false;
    memcpy((char *)weight + undo->offset, current->data, undo->bytes);
    tern_blob_release(current);
    return true;
}
