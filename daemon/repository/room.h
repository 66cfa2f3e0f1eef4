/* Keeps the loaded models within max-memory-bytes. */
#pragma once

#include "daemon/repository/repository.h"

/* Puts on-demand models to sleep, longest unused first, until `bytes` more fit the budget. */
TERN_MUST_USE tern_status tern_make_room(tern_repository *repository,
                                         const tern_served_version *version, int64_t bytes,
                                         tern_error *err);
