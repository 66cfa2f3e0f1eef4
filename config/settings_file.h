/* Settings as JSON. Messages name the file, the line and the key. */
#pragma once

#include "config/settings.h"

/* The file of --config. Relative paths in it start from its folder. */
TERN_MUST_USE tern_status tern_settings_read(tern_settings *settings, const char *path,
                                             tern_error *err);
/* A model.json. */
TERN_MUST_USE tern_status tern_model_settings_read(tern_model_settings *settings, const char *path,
                                                   tern_error *err);
