/* Many small allocations that are freed together. A zeroed region is empty and ready. */
#pragma once

#include "runtime/base/status.h"

typedef struct {
    struct tern_region_chunk *chunks;
    size_t bytes; /* Taken from the system so far. */
} tern_region;

/* Zeroed and 16-byte aligned. All return NULL only when out of memory or on overflow. */
void *tern_region_alloc(tern_region *region, size_t count, size_t size);
void *tern_region_copy(tern_region *region, const void *data, size_t bytes);
/* A terminated copy of `length` bytes of text. */
char *tern_region_text(tern_region *region, const char *text, size_t length);
TERN_PRINTF(2, 3) char *tern_region_format(tern_region *region, const char *fmt, ...);
/* Frees everything and leaves the region empty. */
void tern_region_deinit(tern_region *region);
