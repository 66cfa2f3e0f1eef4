/* Reads TFLite (LiteRT) models.
 *
 * The model's attachments are its metadata buffers, under their own names (such as
 * "TFLITE_METADATA"), and the zip archive at the end of the file, if there is one, as a
 * self-contained archive named "associated_files.zip". */
#pragma once

#include "runtime/graph/model.h"

extern const tern_parser tern_parser_tflite;

/* The name of every supported operator, builtin or custom, in no order; NULL past the last. */
const char *tern_tflite_operator_name(int index);
