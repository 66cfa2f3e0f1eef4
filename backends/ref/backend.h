/* `ref`: runs every core operator with its plain implementation, on one thread. */
#pragma once

#include "runtime/plan/backend.h"

extern const tern_backend tern_backend_ref;
