/* The harness's tensors: seeded, fenced by guard pages, and compared. */
#pragma once

#include "tests/unit/cpu/harness.h"

typedef struct {
    tern_tensor *tensor;
    char *mapping;
    size_t mapped_bytes;
} fenced_tensor;

uint64_t test_seed(void);
void fill_randomly(uint64_t *state, const tern_type *type, number_range range, void *data);
/* Its memory, which touches the guard page after it or the one before it, holds all ones. */
fenced_tensor fenced_create(const tern_type *type, bool guard_after);
void fenced_destroy(fenced_tensor *fenced);

/* `got` has rows that are `pitch` elements apart. Describes the first difference in `why`. */
bool results_agree(const kernel_case *c, const tern_tensor *expected, const void *got,
                   int64_t pitch, tern_error *why);
