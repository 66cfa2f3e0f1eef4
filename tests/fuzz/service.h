/* In place of the daemon: api/service.h with a few small models, and no threads. */
#pragma once

#include "api/core/api.h"

/* With small limits. The models live as long as the process. */
void fuzz_api_init(tern_api *api);
/* Runs and finishes the requests that were submitted. */
void fuzz_api_work(tern_api *api);
/* Does the last work, and requires that all calls, memory and models have been given back. */
void fuzz_api_finish(tern_api *api);
