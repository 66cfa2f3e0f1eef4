/* The insides of networks and signatures. */
#pragma once

#include "runtime/network.h"

struct tern_signature {
    tern_network *network;
    const char *name;
    tern_graph *graph;
    tern_binding *inputs;
    tern_binding *outputs;
    int64_t sample_length; /* For open dimensions past the first: one that was seen to work. */
    tern_rows rows;
    const char *why_not_merged;
};

struct tern_network {
    tern_runtime *runtime;
    tern_model model; /* Its region also holds the signatures. */
    tern_signature *signatures;
    tern_plan_cache plans;
    tern_workspaces workspaces;
    tern_share share;
    _Atomic uint64_t copies;
};

/* Describes an entry of the network's model, and makes its first plan where the shapes allow. */
TERN_MUST_USE tern_status tern_signature_init(tern_signature *signature, tern_network *network,
                                              const tern_entry *entry, tern_error *err);

/* Input `index` with `rows` for an open first dimension, and the sample length for the others. */
tern_type tern_signature_sample_type(const tern_signature *signature, int index, int64_t rows);
/* Traces the graph for such inputs, without data. The caller destroys trace->graph. */
TERN_MUST_USE tern_status tern_signature_trace(const tern_signature *signature, int64_t rows,
                                               tern_trace *trace, tern_error *err);
