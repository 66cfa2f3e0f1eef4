/* The state of compiling a plan, which compile.c drives and step.c offers to the backends. */
#pragma once

#include "runtime/plan/stages.h"

struct tern_compiler {
    tern_plan *plan;
    bool out_of_memory;
    /* By value id: the readers of a constant, recipes included, that are not compiled yet. */
    int *readers;
    /* The step in the making. */
    tern_step step;
    int operands_capacity;
    int nodes_capacity;
};

/* A constant as it is, in a memory space. The plan holds the reference. */
TERN_MUST_USE tern_status tern_compiler_constant(tern_compiler *compiler, tern_value *constant,
                                                 int space, const tern_weight **out,
                                                 tern_error *err);
