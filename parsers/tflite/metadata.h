/* What a TFLite model's embedded metadata says about its image input and its classes. */
#pragma once

#include "runtime/graph/model.h"

typedef struct {
    bool has_normalisation;
    float mean[3];
    float std[3];
    const char *labels; /* The model's, not terminated; or NULL. */
    size_t labels_bytes;
} tern_tflite_metadata;

/* What is absent or damaged is left out: the model runs without it. */
tern_tflite_metadata tern_tflite_read_metadata(const tern_model *model);
