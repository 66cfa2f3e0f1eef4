/* Triton's config.pbtxt. */
#pragma once

#include "config/settings.h"

/* Adds the fields that mean nothing here to the list `*ignored`, which lives in `region`. Messages
 * name the file and the line. */
TERN_MUST_USE tern_status tern_triton_read_config(tern_region *region, const char *path,
                                                  tern_model_settings *settings,
                                                  const char **ignored, tern_error *err);
