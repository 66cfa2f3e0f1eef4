/* What the program knows of model formats and of the files that a load reads. */
#pragma once

#include <stdbool.h>

#include "runtime/base/status.h"

typedef struct {
    const char *name;     /* For programs, as in "onnx". */
    const char *title;    /* For people, as in "ONNX". */
    const char *platform; /* In the Open Inference Protocol's metadata. */
    /* How the names of its files end, as in ".onnx". NULL if a model is always a folder. */
    const char *extension;
    /* A folder with a file of this name is a model, and the parser starts from that file. */
    const char *main_file;
    /* Patterns for the name of a file or folder that is taken as the model only if it is the one
     * match, and nothing beside it has the extension of a format. Unused ones are NULL. */
    const char *last_resorts[2];
    /* Where a Hugging Face repository keeps its files of this format, or NULL. */
    const char *hub_folder;
    /* With prefer-tflite-model, TensorFlow Serving's routes go by its tensors' own names. */
    bool prefers_tensor_names;
} tern_format;

/* In order of preference; NULL past the last. Defined in parsers/, which lists them. */
const tern_format *tern_format_at(int index);

/* In a model's metadata: the name of an input for which clients send JPEG or PNG files. The network
 * takes their pixels, as uint8 [height, width, channels], perhaps behind a batch. */
#define TERN_ENCODED_IMAGE_INPUT "encoded_image_input"
/* In a model's metadata, before a signature's name: why Tern cannot run that signature. */
#define TERN_LEFT_OUT_SIGNATURE "left_out_signature."
/* In a SavedModel's folder: the one file that a load reads, but that decides no result. */
#define TERN_WARM_UP_FILE "assets.extra/tf_serving_warmup_requests"

/* Hears of each file before a load opens it, whether it exists or not, and perhaps many times. A
 * failure ends the load. */
typedef struct {
    tern_status (*before_read)(void *user, const char *path, tern_error *err);
    void *user;
} tern_file_observer;

/* `observer` may be NULL. */
TERN_MUST_USE static inline tern_status tern_file_announce(const tern_file_observer *observer,
                                                           const char *path, tern_error *err)
{
    return observer ? observer->before_read(observer->user, path, err) : TERN_OK;
}
