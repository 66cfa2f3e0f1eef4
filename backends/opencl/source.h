/* From a call to the text of its program. */
#pragma once

#include "backends/opencl/call.h"

/* Identifies the embedded kernels. */
tern_key tern_cl_sources_key(void);
/* Identifies the text that tern_cl_source would give. */
tern_key tern_cl_source_key(const tern_cl_call *call, tern_cl_binding level);
/* For the caller to free; NULL when out of memory. */
char *tern_cl_source(const tern_cl_call *call, tern_cl_binding level);
