/* What defines an operator. */
#pragma once

#include "runtime/base/strings.h"
#include "runtime/exec/turn.h"
#include "runtime/graph/graph.h"

typedef struct tern_attr tern_attr;
typedef struct tern_builder tern_builder;
typedef struct tern_control tern_control;

/* The memory of one reference run. Tensors are dense and aligned to their element size; their
 * types are the node's. An absent input is NULL. */
typedef struct {
    const void *const *inputs;
    void *const *outputs;
    void *scratch;              /* scratch_bytes() of uninitialised memory. */
    tern_string_store *strings; /* With TERN_OP_MAKES_STRINGS. */
} tern_buffers;

enum {
    /* Takes float16 and bfloat16 itself. Without this flag the builder widens such inputs to
     * float32 and narrows the float32 results again. */
    TERN_OP_TAKES_HALVES = 1 << 0,
    /* Each output element depends only on the input elements at the same (broadcast) position,
     * and the attributes name no axis. */
    TERN_OP_ELEMENTWISE = 1 << 1,
    /* Output 0 is input 0's bytes, so the planner lets them share memory. */
    TERN_OP_VIEW = 1 << 2,
    /* Never folded or merged with a twin. */
    TERN_OP_OPAQUE = 1 << 3,
    /* Its results may be new strings. Those last as long as the run, so it is never folded. */
    TERN_OP_MAKES_STRINGS = 1 << 4,
    /* It only rearranges elements, so it runs in the precision of the operators around it. */
    TERN_OP_MOVES = 1 << 5,
};

struct tern_op {
    const char *name;

    /* A core operator, found in static graphs, has these. */
    const char *summary;  /* One sentence for docs/operators.md. */
    const char *operands; /* Likewise: its inputs, any further outputs, and what is not obvious. */
    unsigned flags;
    const tern_attr *attrs; /* Describes its struct (runtime/ops/attributes.h); NULL for none. */
    size_t attrs_size;
    int min_inputs; /* These first inputs are never absent. */
    int max_inputs;
    int n_outputs;
    /* Optional: fills in what a caller of the public builder may leave to the inputs' shapes, such
     * as a dimension of -1. It has only node->inputs. */
    tern_status (*settle)(const tern_node *node, void *attrs, tern_error *err);
    /* Checks everything that `reference` and the backends rely on, and gives the output types;
     * node->outputs is not set yet. Senseless attributes are TERN_BAD_MODEL, shapes that do not
     * fit are TERN_INVALID. The builder checks the results against the size limit. */
    tern_status (*infer)(const tern_node *node, tern_type *outputs, tern_error *err);
    /* The plain implementation: the `ref` backend and the constant folder. It checks every index
     * that comes from data, allocates only to work on strings, and is not called if all outputs are
     * empty. Its long loops pass checkpoints (runtime/exec/turn.h), as every tern_walk does. */
    tern_status (*reference)(const tern_node *node, const tern_buffers *buffers, tern_error *err);
    /* Optional. */
    size_t (*scratch_bytes)(const tern_node *node);
    /* Optional, for batching; element-wise operators and views need none. If index i along `axis`
     * of input `input` affects only index i along one axis of output `output`, and is treated like
     * every other index, returns that axis. Otherwise -1. */
    int (*follow_axis)(const tern_node *node, int input, int axis, int output);
    /* Optional: multiplications and additions per run, for profiles, placement and limits. */
    double (*flops)(const tern_node *node);

    /* A source operator, made by a parser, has this instead. It is called for each plan with the
     * node's inputs as values of the static graph, emits core operators, and stores one value per
     * output. It fails through the builder. node->inputs and node->outputs hold declared types. */
    void (*lower)(tern_builder *b, const tern_node *node, tern_value *const *inputs,
                  tern_value **outputs);
    /* Optional, for a source operator: what can be refused at load, without shapes. */
    tern_status (*check)(const tern_node *node, tern_error *err);
    /* Control flow that cannot be traced is run between two plans (runtime/exec/control.h). */
    tern_status (*interpret)(tern_control *control, const tern_node *node, tern_error *err);
};
