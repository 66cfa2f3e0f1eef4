/* Pieces for building and running test graphs. */
#pragma once

#include "tests/unit/models.h"
#include "tests/unit/suite.h"

#define FLOATS(...)                                                                                \
    {                                                                                              \
        .dtype = TERN_FLOAT32, .rank = TERN_COUNT_OF(((int64_t[]){__VA_ARGS__})), .dims = {        \
            __VA_ARGS__                                                                            \
        }                                                                                          \
    }

/* A "same" convolution on [N, C, H, W], between transposes, as the ONNX parser emits it. */
tern_value *channels_first_conv(tern_builder *b, tern_value *x, int64_t channels, int64_t kernel,
                                bool depthwise, uint64_t seed);
/* Runs the model on seeded inputs with `ref` alone and with the default backends, and checks that
 * they agree. Returns the optimised network. */
tern_network *check_against_ref(tern_runtime *runtime, const test_model *model);
/* The largest difference, as a share of `expected`'s largest magnitude. Both are float32. */
double relative_error(const float *actual, const float *expected, int64_t count);
