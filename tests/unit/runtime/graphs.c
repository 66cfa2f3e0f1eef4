#include "tests/unit/runtime/graphs.h"

#include <math.h>

tern_value *channels_first_conv(tern_builder *b, tern_value *x, int64_t channels, int64_t kernel,
                                bool depthwise, uint64_t seed)
{
    const int64_t inputs = x->type.dims[1];
    const tern_type shape =
        FLOATS(depthwise ? inputs : channels, kernel, kernel, depthwise ? 1 : inputs);
    const int32_t pad = (int32_t)kernel / 2;
    const tern_conv_attrs attrs = {
        .window = {{1, 1}, {1, 1}, {pad, pad}, {pad, pad}},
        .groups = depthwise ? (int32_t)inputs : 1,
    };
    tern_value *weights =
        tern_emit_binary_scalar(b, TERN_BINARY_MUL, test_random_constant(b, &shape, seed),
                                1 / sqrt((double)tern_type_span(&shape, 1, 4)));

    x = tern_emit(b, &tern_op_conv, &attrs, 2,
                  (tern_value *[]){tern_emit_move_axis(b, x, 1, 3), weights});
    return tern_emit_move_axis(b, x, 3, 1);
}

double relative_error(const float *actual, const float *expected, int64_t count)
{
    double largest = 1e-2;
    double worst = 0;

    for (int64_t i = 0; i < count; i++) {
        const double error = fabs((double)actual[i] - expected[i]);

        largest = fmax(largest, fabs(expected[i]));
        worst = isnan(error) ? INFINITY : fmax(worst, error);
    }
    return worst / largest;
}

tern_network *check_against_ref(tern_runtime *runtime, const test_model *model)
{
    tern_network *plain = test_network(runtime, model, "ref");
    tern_network *optimised = test_network(runtime, model, NULL);
    tern_tensor *inputs[TEST_MAX_TENSORS] = {0};
    tern_tensor *expected[TEST_MAX_TENSORS] = {0};
    tern_tensor *actual[TEST_MAX_TENSORS] = {0};
    tern_error err;

    for (int i = 0; i < model->n_inputs; i++)
        inputs[i] = test_random_tensor(&model->inputs[i], (uint64_t)i);
    assert_ok(tern_run(tern_network_signature(plain, 0), inputs, expected, &err), err);
    assert_ok(tern_run(tern_network_signature(optimised, 0), inputs, actual, &err), err);
    for (int i = 0; i < model->n_outputs; i++) {
        ck_assert(tern_type_equal(&actual[i]->type, &expected[i]->type));
        ck_assert_double_le(
            relative_error(actual[i]->data, expected[i]->data, tern_type_count(&actual[i]->type)),
            1e-4);
    }
    for (int i = 0; i < TEST_MAX_TENSORS; i++) {
        tern_tensor_destroy(inputs[i]);
        tern_tensor_destroy(expected[i]);
        tern_tensor_destroy(actual[i]);
    }
    tern_network_destroy(plain);
    return optimised;
}
