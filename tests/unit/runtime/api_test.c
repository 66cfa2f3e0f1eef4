/* The promises of tern.h, as an embedder meets them. */
#include <stdio.h>
#include <string.h>

#include "tests/unit/suite.h"

#define BUNDLED SOURCE_ROOT "/config/bundled/model.onnx"

#define assert_fails(call, status, words)                                                          \
    do {                                                                                           \
        ck_assert_int_eq(call, status);                                                            \
        ck_assert_msg(strstr(err.text, words), "%s", err.text);                                    \
    } while (0)

static tern_runtime *runtime;
static tern_error err;

static void start_runtime(void)
{
    assert_ok(tern_runtime_create(NULL, &runtime, &err), err);
}

static void end_runtime(void)
{
    tern_runtime_destroy(runtime);
}

static tern_status load_from_memory(const tern_options *options, tern_network **out)
{
    static char bytes[1 << 20];
    FILE *file = fopen(BUNDLED, "rb");

    ck_assert_ptr_nonnull(file);

    const size_t size = fread(bytes, 1, sizeof bytes, file);
    fclose(file);

    const tern_status status = tern_network_load_memory(runtime, bytes, size, options, out, &err);
    memset(bytes, 0, size);
    return status;
}

START_TEST(a_network_describes_itself)
{
    tern_network *network;
    int32_t zero_point;
    float scale;

    assert_ok(load_from_memory(NULL, &network), err);
    ck_assert_ptr_null(tern_network_signature(network, 1));

    const tern_signature *signature = tern_network_signature(network, 0);
    ck_assert_str_eq(tern_signature_name(signature), "serving_default");
    ck_assert_int_eq(tern_signature_input_count(signature), 1);
    ck_assert_int_eq(tern_signature_output_count(signature), 1);
    ck_assert_int_eq(tern_signature_find_input(signature, "image"), 0);
    ck_assert_int_eq(tern_signature_find_output(signature, "image"), -1);
    ck_assert_ptr_null(tern_signature_input(signature, -1));
    ck_assert_ptr_null(tern_signature_output(signature, 1));

    const tern_binding *image = tern_signature_input(signature, 0);
    const int64_t dims[] = {-1, 1, 28, 28};
    ck_assert_str_eq(tern_binding_name(image), "image");
    ck_assert_str_eq(tern_dtype_name(tern_binding_dtype(image)), "uint8");
    ck_assert_int_eq(tern_binding_rank(image), 4);
    ck_assert_mem_eq(tern_binding_dims(image), dims, sizeof dims);
    ck_assert(!tern_binding_quantisation(image, &scale, &zero_point));
    tern_network_destroy(network);
}
END_TEST

START_TEST(an_output_grows_to_fit)
{
    static uint8_t blank[3][28 * 28];
    tern_network *network;
    tern_tensor *output = NULL;

    assert_ok(load_from_memory(NULL, &network), err);
    for (int64_t rows = 1; rows <= 3; rows++) {
        const int64_t dims[] = {rows, 1, 28, 28};
        tern_tensor *input;
        float sum = 0;

        assert_ok(tern_tensor_import(TERN_UINT8, 4, dims, blank, sizeof blank, &input, &err), err);
        assert_ok(tern_run(tern_network_signature(network, 0), &input, &output, &err), err);
        ck_assert_int_eq(tern_tensor_dtype(output), TERN_FLOAT32);
        ck_assert_int_eq(tern_tensor_rank(output), 2);
        ck_assert_int_eq(tern_tensor_dims(output)[0], rows);
        ck_assert_uint_eq(tern_tensor_bytes(output), rows * 10 * sizeof sum);
        for (int64_t i = 0; i < rows * 10; i++)
            sum += ((const float *)tern_tensor_data(output))[i];
        ck_assert_float_eq_tol(sum, rows, 1e-5);
        tern_tensor_destroy(input);
    }
    tern_tensor_destroy(output);
    tern_network_destroy(network);
}
END_TEST

START_TEST(wrong_inputs_are_refused)
{
    tern_network *network;
    tern_tensor *input = NULL;
    tern_tensor *output = NULL;

    assert_ok(load_from_memory(NULL, &network), err);

    tern_signature *signature = tern_network_signature(network, 0);
    assert_fails(tern_run(signature, &input, &output, &err), TERN_INVALID, "'image' is missing");
    assert_ok(tern_tensor_create(TERN_FLOAT32, 1, (int64_t[]){784}, &input, &err), err);
    assert_fails(tern_run(signature, &input, &output, &err), TERN_INVALID,
                 "expected uint8[?,1,28,28], got float32[784]");
    ck_assert_int_eq(tern_run(signature, &input, &output, NULL), TERN_INVALID);
    tern_tensor_destroy(input);
    tern_tensor_destroy(output);
    tern_network_destroy(network);
}
END_TEST

START_TEST(impossible_tensors_are_refused)
{
    const int64_t ones[TERN_MAX_RANK + 1] = {1, 1, 1, 1, 1, 1, 1, 1, 1};
    const int64_t huge[] = {INT64_MAX, 2};
    tern_tensor *tensor = NULL;
    float number;

    ck_assert_int_ne(tern_tensor_create(TERN_BOOL, TERN_MAX_RANK + 1, ones, &tensor, NULL),
                     TERN_OK);
    ck_assert_int_ne(tern_tensor_create(TERN_BOOL, -1, ones, &tensor, NULL), TERN_OK);
    ck_assert_int_ne(tern_tensor_create(TERN_BOOL, 1, (int64_t[]){-1}, &tensor, NULL), TERN_OK);
    ck_assert_int_ne(tern_tensor_create(TERN_BOOL, 2, huge, &tensor, NULL), TERN_OK);
    ck_assert_int_ne(tern_tensor_create((tern_dtype)99, 1, ones, &tensor, NULL), TERN_OK);
    ck_assert_int_eq(
        tern_tensor_import(TERN_FLOAT64, 1, ones, &number, sizeof number, &tensor, NULL),
        TERN_INVALID);
    ck_assert_ptr_null(tensor);
}
END_TEST

START_TEST(options_are_checked_and_apply_to_one_network)
{
    tern_options *options = tern_options_create();
    tern_network *network = NULL;

    assert_fails(tern_options_set(options, "speed", "1", &err), TERN_NOT_FOUND,
                 "no option 'speed'");
    assert_fails(tern_options_set(options, "threads", "two", &err), TERN_INVALID, "'two' is not");
    assert_fails(tern_options_set(options, "threads", "257", &err), TERN_INVALID, "0 to 256");
    assert_fails(tern_options_set(options, "precision", "fp8", &err), TERN_INVALID, "'fp8' is not");
    assert_fails(tern_options_set(options, "stand-ins", "2", &err), TERN_INVALID, "neither true");
    assert_fails(tern_options_set(options, "max-nodes", "9999999999999G", &err), TERN_INVALID,
                 "too large");
    assert_fails(
        tern_options_set(options, "cpu-level", "a name far longer than that of any level", &err),
        TERN_INVALID, "the most is 31");

    assert_ok(tern_options_set(options, "backends", "npu", &err), err);
    assert_fails(load_from_memory(options, &network), TERN_INVALID, "no backend 'npu'");
    assert_ok(tern_options_set(options, "max-model-bytes", "1 KiB", &err), err);
    assert_fails(load_from_memory(options, &network), TERN_LIMIT, "max-model-bytes");
    assert_fails(tern_network_load_file(runtime, BUNDLED, options, &network, &err), TERN_LIMIT,
                 "max-model-bytes");
    tern_options_destroy(options);

    assert_ok(tern_network_load_file(runtime, BUNDLED, NULL, &network, &err), err);
    tern_network_destroy(network);
}
END_TEST

START_TEST(null_is_accepted_where_promised)
{
    tern_network *network = NULL;

    ck_assert_int_eq(tern_network_load_file(runtime, BUNDLED ".absent", NULL, &network, NULL),
                     TERN_NOT_FOUND);
    ck_assert_int_eq(tern_network_load_memory(runtime, "text", 4, NULL, &network, NULL),
                     TERN_BAD_MODEL);
    ck_assert_ptr_null(tern_runtime_warning(runtime, 0));
    tern_job_destroy(NULL);
    tern_network_destroy(NULL);
    tern_options_destroy(NULL);
    tern_runtime_destroy(NULL);
    tern_tensor_destroy(NULL);
}
END_TEST

void test_suite(TCase *tests)
{
    tcase_add_checked_fixture(tests, start_runtime, end_runtime);
    tcase_add_test(tests, a_network_describes_itself);
    tcase_add_test(tests, an_output_grows_to_fit);
    tcase_add_test(tests, wrong_inputs_are_refused);
    tcase_add_test(tests, impossible_tensors_are_refused);
    tcase_add_test(tests, options_are_checked_and_apply_to_one_network);
    tcase_add_test(tests, null_is_accepted_where_promised);
}
