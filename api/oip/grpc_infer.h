/* ModelInfer and ModelStreamInfer. */
#pragma once

#include "api/core/call.h"

/* The handler of both. */
tern_status tern_oip_grpc_infer(tern_call *call, tern_error *err);
/* A stream's response to a request that failed. `id` may be NULL. */
void tern_oip_grpc_report_failure(const char *id, const char *text, tern_buffer *out);
