/* Nearest and linear resizing of up to two axes. */
#include <math.h>

#include "backends/opencl/ops/ops.h"
#include "runtime/ops/resize.h"

/* As in kernels/resize.cl. */
typedef struct {
    int32_t first;
    int32_t second;
    float share;
} samples;

/* The axes that change, in order. Where there are fewer than two, -1 stands for one of length 1
 * before all others. */
typedef struct {
    const tern_node *node;
    int count;
    int axes[2];
} resizing;

static resizing find_axes(const tern_node *node)
{
    const tern_type *x = &node->inputs[0]->type;
    resizing r = {.node = node, .axes = {-1, -1}};

    for (int axis = 0; axis < x->rank; axis++) {
        if (tern_resize_leaves_alone(node, axis))
            continue;
        r.axes[0] = r.axes[1];
        r.axes[1] = axis;
        r.count++;
    }
    return r;
}

static int64_t length_of(const tern_value *value, int axis)
{
    return axis < 0 ? 1 : value->type.dims[axis];
}

static samples samples_of(const tern_node *node, int axis, int64_t position)
{
    const tern_resize_attrs *attrs = node->attrs;

    if (axis < 0)
        return (samples){0};

    const double last = (double)length_of(node->inputs[0], axis) - 1;
    const double exact = tern_resize_coordinate(attrs, axis, position);
    const double at = fmin(fmax(exact, 0), last);
    if (attrs->mode == TERN_RESIZE_NEAREST)
        return (samples){.first = (int32_t)tern_resize_round(attrs->nearest, at)};
    return (samples){(int32_t)floor(at), (int32_t)ceil(at), (float)(at - floor(at))};
}

static tern_status fill_table(void *user, void *packed, tern_error *err)
{
    const resizing *r = user;
    samples *next = packed;

    (void)err;
    for (int i = 0; i < 2; i++) {
        for (int64_t at = 0; at < length_of(r->node->outputs[0], r->axes[i]); at++)
            *next++ = samples_of(r->node, r->axes[i], at);
    }
    return TERN_OK;
}

static const char *objection(const tern_node *node)
{
    const tern_resize_attrs *attrs = node->attrs;
    const tern_type *x = &node->inputs[0]->type;

    for (int axis = 0; axis < x->rank; axis++) {
        if (attrs->stretch[axis] > 1)
            return "it is antialiased";
    }
    if (attrs->mode == TERN_RESIZE_CUBIC || attrs->extrapolate)
        return "it is cubic or extrapolates";
    if (attrs->mode == TERN_RESIZE_LINEAR && x->dtype == TERN_FLOAT64)
        return "no kernel for this type";
    return find_axes(node).count > 2 ? "more than two axes change" : NULL;
}

static tern_status compile(tern_cl_step *step, tern_node *node, tern_error *err)
{
    const tern_resize_attrs *attrs = node->attrs;
    tern_value *x = node->inputs[0];
    tern_value *y = node->outputs[0];
    resizing r = find_axes(node);
    const int64_t lengths[] = {length_of(x, r.axes[0]), length_of(x, r.axes[1])};
    const int64_t new_lengths[] = {length_of(y, r.axes[0]), length_of(y, r.axes[1])};
    tern_cl_operand table = {.bytes = (size_t)(new_lengths[0] + new_lengths[1]) * sizeof(samples)};
    tern_cl_call call;

    TERN_TRY(tern_cl_pack(step, tern_key_add_key(tern_node_key(node), tern_type_key(&x->type)),
                          fill_table, &r, &table, err));
    tern_cl_call_init_items(&call, "resize", tern_type_count(&y->type));
    tern_cl_bind(&call, "x", tern_cl_read(step, x, TERN_STRIDED));
    tern_cl_bind(&call, "table", table);
    tern_cl_bind(&call, "y", tern_cl_write(step, y, TERN_STRIDED));
    tern_cl_shape(&call, "NEAREST", attrs->mode == TERN_RESIZE_NEAREST);
    tern_cl_shape(&call, "DTYPE", x->type.dtype);
    tern_cl_shape(&call, "BYTES", (int64_t)tern_dtype_size(x->type.dtype));
    tern_cl_shape(&call, "INNER", tern_type_span(&x->type, r.axes[1] + 1, x->type.rank));
    tern_cl_shape(&call, "MIDDLE",
                  r.count == 2 ? tern_type_span(&x->type, r.axes[0] + 1, r.axes[1]) : 1);
    tern_cl_set_list(&call, TERN_CL_ARGUMENT, "LENGTHS", 2, lengths);
    tern_cl_set_list(&call, TERN_CL_ARGUMENT, "NEW_LENGTHS", 2, new_lengths);
    return tern_cl_step_add(step, &call, err);
}

const tern_cl_op tern_cl_resize = {&tern_op_resize, objection, compile};
