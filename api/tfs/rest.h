/* The handlers of TensorFlow Serving's REST routes. */
#pragma once

#include "api/http/rest.h"
#include "api/tfs/tfs.h"

tern_status tern_tfs_rest_predict(tern_call *call, tern_error *err);
tern_status tern_tfs_rest_status(tern_call *call, tern_error *err);
tern_status tern_tfs_rest_metadata(tern_call *call, tern_error *err);
