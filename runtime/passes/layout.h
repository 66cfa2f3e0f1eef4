/* A transpose and a reshape, exchanged. Both see the axes as pieces: the finest division that the
 * shapes before and after the reshape have in common. */
#pragma once

#include "runtime/passes/rewrite.h"

/* Whether it moves only axes of length 1, so that the bytes stay as they are. */
bool tern_transpose_is_free(const tern_type *from, const int32_t *perm);

/* reshape(transpose(u)) as transpose(reshape(...u)), so that the transpose can sink further. Where
 * the reshape joins axes that are apart in u, as in a channel shuffle, a second transpose stays
 * behind. NULL if nothing is gained. */
tern_value *tern_sink_through_reshape(tern_builder *b, const tern_node *transpose,
                                      const tern_type *shape);
/* transpose(reshape(transpose(u))) with a single transpose; NULL if there is no such form. */
tern_value *tern_merge_across_reshape(tern_builder *b, const tern_node *first,
                                      const tern_node *second);
