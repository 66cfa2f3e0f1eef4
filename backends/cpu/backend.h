/* The `cpu` backend: Tern's own kernels, in three families. */
#pragma once

#include "backends/cpu/cpu.h"
#include "runtime/plan/backend.h"

extern const tern_backend tern_backend_cpu;

/* The first family that supports a node compiles it. `cpu` outlives every step. */
typedef struct {
    /* Sets `why_not`, which may be NULL, only to decline an operator that is its own. */
    bool (*supports)(const tern_cpu *cpu, const tern_node *node, tern_error *why_not);
    tern_status (*compile)(const tern_cpu *cpu, tern_compiler *compiler, tern_node *node,
                           tern_error *err);
} tern_cpu_family;

extern const tern_cpu_family tern_cpu_quant;  /* All that reads or writes quantised numbers. */
extern const tern_cpu_family tern_cpu_float;  /* Float products, convolutions and attention. */
extern const tern_cpu_family tern_cpu_vector; /* The rest. */
