/* Any element-wise function from one byte to another is a table of 256 entries. */
#pragma once

#include "backends/cpu/quant/quant.h"

/* If `node` starts several nodes that together are such a function, claims them and gives the
 * function's input, output and table. Otherwise `*table` is NULL. */
TERN_MUST_USE tern_status tern_q_table_claim(tern_compiler *compiler, tern_node *node,
                                             tern_value **input, tern_value **output,
                                             const uint8_t **table, tern_error *err);
