/* In place of the daemon: api/service.h with one small model, "m", and no threads. */
#pragma once

#include "api/service.h"

/* Lives as long as the process. */
tern_service *fuzz_service(void);
/* Runs and finishes the requests that were submitted. */
void fuzz_service_work(tern_service *service);
/* Whether every reference to the model has come back. */
bool fuzz_service_is_idle(const tern_service *service);
