/* What gathering and scattering share. Input 0 is the tensor, and input 1 the indices. */
#pragma once

#include "runtime/ops/infer.h"
#include "runtime/ops/walk.h"

tern_status tern_check_indexed(const tern_node *node, tern_error *err);
/* The shape of what coordinates select, as gather_nd gives it. */
tern_status tern_infer_coordinates(const tern_node *node, int batch_dims, tern_type *selected,
                                   tern_error *err);
/* Indices along `axis` that stand at positions of the tensor, as gather_elements takes them. */
tern_status tern_check_element_indices(const tern_node *node, int axis, tern_error *err);

/* Reads entry `position` of the indices as an index along `axis` of the tensor. */
tern_status tern_read_index(const tern_node *node, const tern_buffers *buffers, int64_t position,
                            int axis, int64_t *index, tern_error *err);
/* Reads coordinates number `tuple`, which begin at `first_axis`. `block` comes in as the row-major
 * position over the axes before, and leaves as that over the indexed axes too. */
tern_status tern_read_coordinates(const tern_node *node, const tern_buffers *buffers, int64_t tuple,
                                  int first_axis, int64_t *block, tern_error *err);
/* Walks the indices one at a time: lines[0] is each one's position, and lines[1] the same position
 * in the tensor but for 0 along `axis`. */
void tern_walk_init_element_indices(tern_walk *walk, const tern_node *node, int axis);
