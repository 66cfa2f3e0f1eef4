/* The regions that clients have registered: Triton's system shared memory extension. */
#pragma once

#include "api/core/api.h"
#include "api/oip/mapping.h"

typedef struct tern_shared_memory tern_shared_memory;

/* NULL when out of memory. */
tern_shared_memory *tern_shared_memory_create(void);
void tern_shared_memory_destroy(tern_shared_memory *memory);
/* From any thread. Returns a reference, which stays good if the region is unregistered. */
TERN_MUST_USE tern_status tern_shared_memory_find(const tern_api *api, const char *name,
                                                  tern_mapping **out, tern_error *err);
