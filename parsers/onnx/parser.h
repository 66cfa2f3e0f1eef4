/* ONNX models, binary or in protobuf's text format. */
#pragma once

#include "runtime/graph/model.h"

extern const tern_parser tern_parser_onnx;

typedef struct {
    const char *domain; /* Empty for the default one. */
    const char *name;   /* NULL past the last operator. */
} tern_onnx_operator;

/* Every operator that the parser takes, in no order. */
tern_onnx_operator tern_onnx_operator_at(int index);
