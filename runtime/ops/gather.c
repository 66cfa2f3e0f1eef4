/* Operators that read at indices which come from data, and non_zero, which makes such indices. */
#include <string.h>

#include "runtime/ops/attributes.h"
#include "runtime/ops/indices.h"

static tern_status check_batch_dims(const tern_node *node, int batch_dims, tern_error *err)
{
    const tern_type *x = tern_input_type(node, 0);
    const tern_type *indices = tern_input_type(node, 1);

    for (int axis = 0; axis < batch_dims; axis++) {
        if (x->dims[axis] != indices->dims[axis])
            return tern_fail(err, TERN_INVALID, "%s and its indices, %s, differ in batch axis %d",
                             tern_type_format(x).text, tern_type_format(indices).text, axis);
    }
    return TERN_OK;
}

/* The bytes of the axes from `axis` on. */
static size_t block_bytes(const tern_type *x, int axis)
{
    return (size_t)tern_type_span(x, axis, x->rank) * tern_dtype_size(x->dtype);
}

static tern_status gather_infer(const tern_node *node, tern_type *out, tern_error *err)
{
    const tern_gather_attrs *attrs = node->attrs;
    const tern_type *x = tern_input_type(node, 0);
    const tern_type *indices = tern_input_type(node, 1);

    TERN_TRY(tern_check_indexed(node, err));
    TERN_TRY(tern_check_axis(x, attrs->axis, err));
    TERN_TRY(tern_check_range(attrs->batch_dims, 0, tern_min(attrs->axis, indices->rank),
                              "batch_dims", err));
    TERN_TRY(check_batch_dims(node, attrs->batch_dims, err));
    TERN_TRY(tern_check_range(x->rank - 1 + indices->rank - attrs->batch_dims, 0, TERN_MAX_RANK,
                              "the result's rank", err));

    *out = tern_type_make(x->dtype, attrs->axis, x->dims);
    out->quant = x->quant;
    for (int axis = attrs->batch_dims; axis < indices->rank; axis++)
        out->dims[out->rank++] = indices->dims[axis];
    for (int axis = attrs->axis + 1; axis < x->rank; axis++)
        out->dims[out->rank++] = x->dims[axis];
    return TERN_OK;
}

static tern_status gather_reference(const tern_node *node, const tern_buffers *buffers,
                                    tern_error *err)
{
    const tern_gather_attrs *attrs = node->attrs;
    const tern_type *x = tern_input_type(node, 0);
    const tern_type *indices = tern_input_type(node, 1);
    const int64_t n_outer = tern_type_span(x, 0, attrs->axis);
    const int64_t outer_per_batch = tern_type_span(x, attrs->batch_dims, attrs->axis);
    const int64_t n_indices = tern_type_span(indices, attrs->batch_dims, indices->rank);
    const size_t bytes = block_bytes(x, attrs->axis + 1);
    const char *source = buffers->inputs[0];
    char *target = buffers->outputs[0];

    for (int64_t outer = 0; outer < n_outer && !tern_checkpoint(); outer++) {
        const int64_t first = outer / outer_per_batch * n_indices;

        for (int64_t i = 0; i < n_indices && !tern_checkpoint(); i++) {
            int64_t index;

            TERN_TRY(tern_read_index(node, buffers, first + i, attrs->axis, &index, err));
            memcpy(target, source + (outer * x->dims[attrs->axis] + index) * bytes, bytes);
            target += bytes;
        }
    }
    return TERN_OK;
}

static int gather_follow(const tern_node *node, int input, int axis, int output)
{
    const tern_gather_attrs *attrs = node->attrs;

    if (input == 1)
        return axis < attrs->batch_dims ? axis : axis - attrs->batch_dims + attrs->axis;
    if (axis <= attrs->axis)
        return axis < attrs->axis ? axis : -1;
    return axis + tern_output_type(node, output)->rank - tern_input_type(node, 0)->rank;
}

static const tern_attr gather_attrs[] = {
    {"axis", TERN_ATTR_AXIS, TERN_FIELD(tern_gather_attrs, axis)},
    {"batch_dims", TERN_ATTR_INT32, TERN_FIELD(tern_gather_attrs, batch_dims)},
    {"refuses_negative", TERN_ATTR_FLAG, TERN_FIELD(tern_gather_attrs, refuses_negative),
     .flags = TERN_ATTR_UNUSUAL},
    {0},
};

const tern_op tern_op_gather = {
    .name = "gather",
    .summary = "Takes the entries along an axis that indices name.",
    .operands = "x, indices",
    .flags = TERN_OP_TAKES_HALVES | TERN_OP_MOVES,
    .attrs = gather_attrs,
    .attrs_size = sizeof(tern_gather_attrs),
    .min_inputs = 2,
    .max_inputs = 2,
    .n_outputs = 1,
    .infer = gather_infer,
    .reference = gather_reference,
    .follow_axis = gather_follow,
};

static tern_status gather_nd_infer(const tern_node *node, tern_type *out, tern_error *err)
{
    const tern_gather_attrs *attrs = node->attrs;

    TERN_TRY(tern_check_range(attrs->axis, 0, 0, "axis", err));
    TERN_TRY(tern_infer_coordinates(node, attrs->batch_dims, out, err));
    return check_batch_dims(node, attrs->batch_dims, err);
}

static tern_status gather_nd_reference(const tern_node *node, const tern_buffers *buffers,
                                       tern_error *err)
{
    const int batch_dims = ((const tern_gather_attrs *)node->attrs)->batch_dims;
    const tern_type *indices = tern_input_type(node, 1);
    const int64_t n_tuples = tern_type_span(indices, 0, indices->rank - 1);
    const int64_t tuples_per_batch = tern_type_span(indices, batch_dims, indices->rank - 1);
    const size_t bytes =
        block_bytes(tern_input_type(node, 0), batch_dims + (int)tern_type_row_length(indices));
    const char *source = buffers->inputs[0];
    char *target = buffers->outputs[0];

    for (int64_t tuple = 0; tuple < n_tuples && !tern_checkpoint(); tuple++) {
        int64_t block = tuple / tuples_per_batch;

        TERN_TRY(tern_read_coordinates(node, buffers, tuple, batch_dims, &block, err));
        memcpy(target + tuple * bytes, source + block * bytes, bytes);
    }
    return TERN_OK;
}

static int gather_nd_follow(const tern_node *node, int input, int axis, int output)
{
    const int batch_dims = ((const tern_gather_attrs *)node->attrs)->batch_dims;
    const tern_type *indices = tern_input_type(node, 1);

    if (input == 1)
        return axis < indices->rank - 1 ? axis : -1;
    if (axis < batch_dims + tern_type_row_length(indices))
        return axis < batch_dims ? axis : -1;
    return axis + tern_output_type(node, output)->rank - tern_input_type(node, 0)->rank;
}

const tern_op tern_op_gather_nd = {
    .name = "gather_nd",
    .summary = "Takes the elements or blocks at given coordinates.",
    .operands = "x, coordinates [..., depth]. The axis is 0.",
    .flags = TERN_OP_TAKES_HALVES,
    .attrs = gather_attrs,
    .attrs_size = sizeof(tern_gather_attrs),
    .min_inputs = 2,
    .max_inputs = 2,
    .n_outputs = 1,
    .infer = gather_nd_infer,
    .reference = gather_nd_reference,
    .follow_axis = gather_nd_follow,
};

static tern_status gather_elements_infer(const tern_node *node, tern_type *out, tern_error *err)
{
    const tern_type *x = tern_input_type(node, 0);
    const tern_type *indices = tern_input_type(node, 1);

    *out = tern_type_make(x->dtype, indices->rank, indices->dims);
    out->quant = x->quant;
    return tern_check_element_indices(node, ((const tern_axis_attrs *)node->attrs)->axis, err);
}

static tern_status gather_elements_reference(const tern_node *node, const tern_buffers *buffers,
                                             tern_error *err)
{
    const int axis = ((const tern_axis_attrs *)node->attrs)->axis;
    const tern_type *x = tern_input_type(node, 0);
    const int64_t stride = tern_type_span(x, axis + 1, x->rank);
    const size_t size = tern_dtype_size(x->dtype);
    const char *source = buffers->inputs[0];
    char *target = buffers->outputs[0];
    tern_walk walk;

    tern_walk_init_element_indices(&walk, node, axis);
    while (tern_walk_next(&walk)) {
        const int64_t position = walk.lines[0].start;
        int64_t index;

        TERN_TRY(tern_read_index(node, buffers, position, axis, &index, err));
        memcpy(target + position * size, source + (walk.lines[1].start + index * stride) * size,
               size);
    }
    return TERN_OK;
}

static int gather_elements_follow(const tern_node *node, int input, int axis, int output)
{
    if (axis == ((const tern_axis_attrs *)node->attrs)->axis)
        return input == 1 ? axis : -1;
    return tern_follow_broadcast(tern_input_type(node, 0), axis, tern_output_type(node, output));
}

const tern_op tern_op_gather_elements = {
    .name = "gather_elements",
    .summary = "Takes one element along an axis for each index.",
    .operands = "x, indices",
    .flags = TERN_OP_TAKES_HALVES,
    .attrs = tern_axis_table,
    .attrs_size = sizeof(tern_axis_attrs),
    .min_inputs = 2,
    .max_inputs = 2,
    .n_outputs = 1,
    .infer = gather_elements_infer,
    .reference = gather_elements_reference,
    .follow_axis = gather_elements_follow,
};

static tern_status non_zero_infer(const tern_node *node, tern_type *out, tern_error *err)
{
    const tern_type *x = tern_input_type(node, 0);

    out[0] = tern_type_make(TERN_INT64, 2, (int64_t[]){tern_type_count(x), x->rank});
    out[1] = tern_type_make(TERN_INT64, 0, NULL);
    return tern_check_takes(x, TERN_TAKES_PLAIN | TERN_TAKES_QUANTISED, "the input", err);
}

static tern_status non_zero_reference(const tern_node *node, const tern_buffers *buffers,
                                      tern_error *err)
{
    const tern_type *x = tern_input_type(node, 0);
    const int64_t count = tern_type_count(x);
    int64_t *coordinates = buffers->outputs[0];
    int64_t n_found = 0;

    (void)err;
    for (int64_t i = 0; i < count && !tern_checkpoint_at(i); i++) {
        int64_t rest = i;

        if (tern_load_float(buffers->inputs[0], x->dtype, i) == x->quant.zero_point)
            continue;
        for (int axis = x->rank - 1; axis >= 0; axis--) {
            coordinates[n_found * x->rank + axis] = rest % x->dims[axis];
            rest /= x->dims[axis];
        }
        n_found++;
    }
    for (int64_t i = n_found * x->rank; i < count * x->rank; i++)
        coordinates[i] = 0;
    *(int64_t *)buffers->outputs[1] = n_found;
    return TERN_OK;
}

const tern_op tern_op_non_zero = {
    .name = "non_zero",
    .summary = "Lists the coordinates of the elements that are not 0.",
    .operands = "x -> coordinates [elements of x, rank], how many of them are used",
    .min_inputs = 1,
    .max_inputs = 1,
    .n_outputs = 2,
    .infer = non_zero_infer,
    .reference = non_zero_reference,
};
