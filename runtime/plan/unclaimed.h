/* Takes the stand-ins that no real backend wants, so that a graph can be planned and shown. Running
 * one fails. */
#pragma once

#include "runtime/plan/backend.h"

extern const tern_backend tern_backend_unclaimed;
