/* The files of config/bundled that are built into the program. */
#pragma once

#include <stddef.h>

#define TERN_BUNDLED_NAME "fashion-mnist"

typedef struct {
    const void *data;
    size_t bytes;
} tern_bundled_file;

extern const tern_bundled_file tern_bundled_model;
extern const tern_bundled_file tern_bundled_labels;
