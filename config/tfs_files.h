/* TensorFlow Serving's settings files. Messages name the file and the line. */
#pragma once

#include "config/settings.h"

/* Appends the models of a models.config to `sources`. */
TERN_MUST_USE tern_status tern_tfs_read_models(tern_region *region, const char *path,
                                               tern_source **sources, tern_error *err);
TERN_MUST_USE tern_status tern_tfs_read_batching(tern_settings *settings, const char *path,
                                                 tern_error *err);
TERN_MUST_USE tern_status tern_tfs_read_monitoring(tern_settings *settings, const char *path,
                                                   tern_error *err);

/* PEM text, in the region. */
typedef struct {
    const char *certificate;
    const char *key;
    const char *client_ca; /* NULL unless clients are verified. */
} tern_tfs_ssl;

TERN_MUST_USE tern_status tern_tfs_read_ssl(tern_region *region, const char *path,
                                            tern_tfs_ssl *out, tern_error *err);
