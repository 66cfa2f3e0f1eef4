/* Made-up inputs for a signature: their types for planning at load, and data for trial runs. */
#pragma once

#include "runtime/network/signature.h"

/* Adds a slot without data for each input, with 1 for an open batch size and the sample
 * length for the others. */
TERN_MUST_USE tern_status tern_signature_sample_slots(const tern_signature *signature,
                                                      tern_slots *slots, tern_error *err);
/* Traces the graph for such inputs. The caller destroys trace->graph. */
TERN_MUST_USE tern_status tern_signature_trace(const tern_signature *signature, tern_trace *trace,
                                               tern_error *err);
/* Fails if a sample does not fit the branches that its integers choose, as a sample rate may. */
TERN_MUST_USE tern_status tern_signature_trace_branches(const tern_signature *signature,
                                                        tern_error *err);
