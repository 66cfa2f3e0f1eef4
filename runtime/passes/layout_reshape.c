#include "runtime/base/numbers.h"
#include "runtime/passes/layout.h"

typedef struct {
    int64_t length;
    int order; /* Sorts the pieces as they lie in u. */
    int axis;  /* Of the reshape's result. */
} piece;

/* In the order of the reshape's input and result. */
typedef struct {
    int count;
    piece items[TERN_MAX_RANK];
} pieces;

bool tern_transpose_is_free(const tern_type *from, const int32_t *perm)
{
    int previous = -1;

    for (int i = 0; i < from->rank; i++) {
        if (from->dims[perm[i]] == 1)
            continue;
        if (perm[i] < previous)
            return false;
        previous = perm[i];
    }
    return true;
}

/* The transpose's axes longer than 1, with those joined that it leaves side by side. */
static pieces list_runs(const tern_node *transpose)
{
    const int32_t *perm = ((const tern_transpose_attrs *)transpose->attrs)->perm;
    const tern_type *u = &transpose->inputs[0]->type;
    pieces runs = {0};
    int previous = TERN_MAX_RANK;

    for (int i = 0; i < u->rank; i++) {
        if (u->dims[perm[i]] == 1)
            continue;
        if (previous < perm[i] && tern_type_span(u, previous + 1, perm[i]) == 1)
            runs.items[runs.count - 1].length *= u->dims[perm[i]];
        else
            runs.items[runs.count++] = (piece){u->dims[perm[i]], perm[i] * TERN_MAX_RANK, 0};
        previous = perm[i];
    }
    return runs;
}

static bool cut_into_pieces(const tern_node *transpose, const tern_type *shape, pieces *out)
{
    pieces runs = list_runs(transpose);
    piece *run = runs.items;

    out->count = 0;
    for (int axis = 0; axis < shape->rank; axis++) {
        for (int64_t left = shape->dims[axis]; left > 1;) {
            const int64_t length = tern_min(left, run->length);

            if (left % length || run->length % length || out->count == TERN_MAX_RANK)
                return false;
            out->items[out->count++] = (piece){length, run->order++, axis};
            left /= length;
            run->length /= length;
            if (run->length == 1)
                run++;
        }
    }
    return true;
}

/* Where piece `index` lies in u, among the pieces. */
static int position_in_source(const pieces *all, int index)
{
    int position = 0;

    for (int i = 0; i < all->count; i++)
        position += all->items[i].order < all->items[index].order;
    return position;
}

/* The reshape's result with its axes in the order `axes`, made from u with at most one transpose.
 * With a NULL builder, only reports through `moves` whether it needs that one. */
static tern_value *emit_in_order(tern_builder *b, tern_value *u, const pieces *all,
                                 const tern_type *shape, const int32_t *axes, bool *moves)
{
    int64_t split[TERN_MAX_RANK];
    int64_t joined[TERN_MAX_RANK];
    int32_t perm[TERN_MAX_RANK];
    int count = 0;

    *moves = false;
    for (int i = 0; i < shape->rank; i++) {
        joined[i] = shape->dims[axes[i]];
        for (int j = 0; j < all->count; j++) {
            if (all->items[j].axis != axes[i])
                continue;
            perm[count] = position_in_source(all, j);
            split[perm[count]] = all->items[j].length;
            *moves |= perm[count] != count;
            count++;
        }
    }
    if (!b)
        return NULL;
    if (*moves)
        u = tern_emit_transpose(b, tern_emit_reshape(b, u, count, split), perm);
    return tern_emit_reshape(b, u, shape->rank, joined);
}

/* Orders the result's axes as their first pieces lie in u. An axis of length 1 stays in front, or
 * beside its neighbour, which is where a convolution will want it. */
static void order_like_source(const pieces *all, int rank, int32_t *axes)
{
    int keys[TERN_MAX_RANK];

    for (int axis = 0; axis < rank; axis++) {
        int index = 0;

        while (index + 1 < all->count && all->items[index].axis < axis)
            index++;

        const int neighbour = all->count ? all->items[index].axis : rank;
        while (index > 0 && all->items[index - 1].axis == neighbour)
            index--;
        keys[axis] = all->count && axis >= all->items[0].axis ? all->items[index].order : -1;
    }
    for (int axis = 0; axis < rank; axis++) {
        int position = 0;

        for (int other = 0; other < rank; other++)
            position += keys[other] < keys[axis] || (keys[other] == keys[axis] && other < axis);
        axes[position] = axis;
    }
}

tern_value *tern_sink_through_reshape(tern_builder *b, const tern_node *transpose,
                                      const tern_type *shape)
{
    tern_value *u = transpose->inputs[0];
    int32_t axes[TERN_MAX_RANK];
    int32_t back[TERN_MAX_RANK];
    pieces all;
    bool moves;

    if (!cut_into_pieces(transpose, shape, &all))
        return NULL;
    order_like_source(&all, shape->rank, axes);
    emit_in_order(NULL, u, &all, shape, axes, &moves);
    if (moves &&
        (tern_transpose_is_free(shape, axes) || !tern_value_sole_reader(transpose->outputs[0])))
        return NULL;
    for (int i = 0; i < shape->rank; i++)
        back[axes[i]] = i;
    return tern_emit_transpose(b, emit_in_order(b, u, &all, shape, axes, &moves), back);
}

tern_value *tern_merge_across_reshape(tern_builder *b, const tern_node *first,
                                      const tern_node *second)
{
    const tern_type *shape = &second->inputs[0]->type;
    const int32_t *axes = ((const tern_transpose_attrs *)second->attrs)->perm;
    pieces all;
    bool moves;

    if (!cut_into_pieces(first, shape, &all))
        return NULL;
    return emit_in_order(b, first->inputs[0], &all, shape, axes, &moves);
}
