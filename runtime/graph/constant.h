/* The data of constants in a static graph. */
#pragma once

#include "runtime/graph/graph.h"

/* Runs the constant's recipe if need be. The data stays until planning ends or, while a step is
 * compiled, until that step is done. */
TERN_MUST_USE tern_status tern_value_data(tern_value *constant, const void **data, tern_error *err);
/* True if `value` is a plain constant with exactly one element, which goes to `number`. */
bool tern_value_scalar(tern_value *value, double *number);
/* Frees data that the recipe can make again. */
void tern_value_forget_data(tern_value *constant);
