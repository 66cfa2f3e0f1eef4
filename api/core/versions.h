/* A list of model versions, for the operations that report on them. */
#pragma once

#include "api/core/call.h"

/* Valid until the handler returns. Each `reason` is UTF-8. */
typedef struct {
    size_t count;
    const tern_version_info *items;
} tern_version_list;

/* The versions of one model, or of all for a NULL name; only `version`, unless that is
 * TERN_LATEST_VERSION. Finding none of a named model fails with TERN_NOT_FOUND. */
TERN_MUST_USE tern_status tern_call_list_versions(tern_call *call, const char *name,
                                                  int64_t version, tern_version_list *out,
                                                  tern_error *err);
