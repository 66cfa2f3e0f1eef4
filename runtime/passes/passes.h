/* The optional passes over a static graph. They hold for every backend. */
#pragma once

#include "runtime/graph/builder.h"

TERN_MUST_USE tern_status tern_optimise(tern_graph *graph, const tern_options *options,
                                        tern_error *err);
