/* Sub-tensors. Going backwards, producers are made to write straight into a Concat's output or the
 * caller's buffer; going forwards, slices and reshapes become views of what they read. A value is
 * written once, so its other readers do not matter, as long as they can follow a pitch. */
#include "runtime/ops/ops.h"
#include "runtime/plan/stages.h"

static tern_place *place_in_step(const tern_step *step, const tern_value *value)
{
    for (int i = 0; i < step->n_operands; i++) {
        if (step->operands[i].value == value)
            return step->operands[i].place;
    }
    return NULL;
}

static bool is_free(const tern_place *place)
{
    return place && place->in_arena && !place->parent;
}

static int64_t row_count(const tern_type *type)
{
    return tern_type_span(type, 0, type->rank - 1);
}

static bool is_dense(const tern_place *place)
{
    return place->handle.pitch == tern_type_row_length(&place->value->type);
}

/* Whether `child` may lie `offset` bytes into `parent`, whose own place is settled. */
static bool is_aligned(const tern_place *child, const tern_place *parent, size_t offset,
                       int64_t pitch)
{
    const tern_type *type = &child->value->type;

    if (!child->in_fours)
        return true;
    for (; parent; parent = parent->parent)
        offset += parent->handle.offset;
    return offset % (4 * tern_dtype_size(type->dtype)) == 0 &&
           (pitch % 4 == 0 || pitch == tern_type_row_length(type));
}

/* Puts `child` at a row and column of `parent`, with the parent's pitch, if it can take that. */
static bool nest(tern_place *child, tern_place *parent, int64_t row, int64_t column)
{
    const tern_type *type = &child->value->type;
    const int64_t pitch = row_count(type) > 1 ? parent->handle.pitch : tern_type_row_length(type);
    const size_t offset =
        (size_t)(row * parent->handle.pitch + column) * tern_dtype_size(type->dtype);

    if ((child->dense_only && pitch != tern_type_row_length(type)) ||
        !is_aligned(child, parent, offset, pitch))
        return false;
    child->parent = parent;
    child->handle.offset = offset;
    child->handle.pitch = pitch;
    return true;
}

static void share_concat(tern_step *step, const tern_node *node, tern_place *whole)
{
    const int axis = ((const tern_axis_attrs *)node->attrs)->axis;
    const tern_type *type = &whole->value->type;
    const bool by_columns = axis == type->rank - 1;
    bool all_in_place = true;
    int64_t start = 0;

    if (!by_columns && tern_type_span(type, 0, axis) != 1)
        return;
    for (int i = 0; i < node->n_inputs; i++) {
        const tern_type *part_type = &node->inputs[i]->type;
        tern_place *part = place_in_step(step, node->inputs[i]);

        if (tern_type_count(part_type) == 0)
            continue;
        if (!is_free(part) || !nest(part, whole, by_columns ? 0 : start, by_columns ? start : 0))
            all_in_place = false;
        start += by_columns ? part_type->dims[axis] : row_count(part_type);
    }
    if (all_in_place)
        step->kind = TERN_STEP_VIEW;
}

static void share_slice(tern_step *step, const tern_slice_attrs *slice, tern_place *whole,
                        tern_place *part)
{
    const tern_type *type = &whole->value->type;
    const int last = type->rank - 1;
    bool spans_rows = false;
    int64_t row = 0;

    for (int axis = 0; axis <= last; axis++) {
        if (slice->step[axis] != 1 && slice->count[axis] > 1)
            return;
        if (axis == last)
            break;
        /* The rows taken must follow each other. */
        if (spans_rows && slice->count[axis] != type->dims[axis])
            return;
        spans_rows |= slice->count[axis] > 1;
        row = row * type->dims[axis] + slice->start[axis];
    }
    if (last >= 0 && nest(part, whole, row, slice->start[last]))
        step->kind = TERN_STEP_VIEW;
}

static void share_bytes(tern_step *step, tern_place *child, tern_place *parent)
{
    if (!is_dense(parent) || !is_aligned(child, parent, 0, child->handle.pitch))
        return;
    child->parent = parent;
    step->kind = TERN_STEP_VIEW;
}

static const tern_node *lone_node(const tern_step *step)
{
    const bool lone = step->kind == TERN_STEP_KERNEL && step->n_nodes == 1;

    return lone && step->nodes[0]->n_inputs > 0 && step->nodes[0]->n_outputs == 1 ? step->nodes[0]
                                                                                  : NULL;
}

static void share_backwards(tern_step *step, const tern_node *node)
{
    tern_place *input = place_in_step(step, node->inputs[0]);
    tern_place *output = place_in_step(step, node->outputs[0]);

    if (!output)
        return;
    if (node->op == &tern_op_concat)
        share_concat(step, node, output);
    else if (node->op->flags & TERN_OP_VIEW && !is_free(output) && is_free(input))
        share_bytes(step, input, output);
}

static void share_forwards(tern_step *step, const tern_node *node)
{
    tern_place *input = place_in_step(step, node->inputs[0]);
    tern_place *output = place_in_step(step, node->outputs[0]);

    if (!input || input->base == TERN_NO_BASE || !is_free(output))
        return;
    if (node->op == &tern_op_slice)
        share_slice(step, node->attrs, input, output);
    else if (node->op->flags & TERN_OP_VIEW)
        share_bytes(step, output, input);
}

void tern_plan_share_views(tern_plan *plan)
{
    for (int i = plan->n_steps - 1; i >= 0; i--) {
        if (lone_node(&plan->steps[i]))
            share_backwards(&plan->steps[i], plan->steps[i].nodes[0]);
    }
    for (int i = 0; i < plan->n_steps; i++) {
        if (lone_node(&plan->steps[i]))
            share_forwards(&plan->steps[i], plan->steps[i].nodes[0]);
    }
}
