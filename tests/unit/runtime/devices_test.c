/* Fallback, transfers, imports and device failures, on the mock. */
#include <semaphore.h>
#include <string.h>

#include "tests/unit/runtime/graphs.h"
#include "tests/unit/runtime/mock.h"

/* Two products, a softmax, and two products that both read it. */
static void sandwich(tern_builder *b, const void *user, tern_value *const *in, tern_value **out)
{
    const tern_type square = FLOATS(256, 256);
    tern_value *first = test_random_constant(b, &square, 1);
    tern_value *second = test_random_constant(b, &square, 2);
    tern_value *x = tern_emit_matmul(b, tern_emit_matmul(b, in[0], first), second);

    (void)user;
    x = tern_emit_softmax(b, tern_emit_unary(b, TERN_UNARY_TANH, x), 1);
    out[0] = tern_emit_binary(b, TERN_BINARY_MAX, tern_emit_matmul(b, x, first),
                              tern_emit_matmul(b, x, second));
}

static const test_model model = {sandwich, NULL, 1, 1, {FLOATS(256, 256)}};
static mock_device mock;
static tern_runtime *runtime;
static tern_network *network;
static tern_tensor *tensors[2];
static tern_error err;

static void set_up(void)
{
    mock = (mock_device){.refused = &tern_op_softmax, .allocations_left = -1};
    runtime = mock_runtime(&mock);
    tensors[0] = test_random_tensor(&model.inputs[0], 1);
}

static void tear_down(void)
{
    tern_tensor_destroy(tensors[0]);
    tern_tensor_destroy(tensors[1]);
    tern_network_destroy(network);
    tern_runtime_destroy(runtime);
    ck_assert_int_eq(mock.live_memories, 0);
}

static tern_status run(void)
{
    return tern_run(tern_network_signature(network, 0), tensors, tensors + 1, &err);
}

/* _i is whether the device can import the input and the output. */
START_TEST(each_crossing_tensor_is_copied_once)
{
    mock.imports = _i;
    network = check_against_ref(runtime, &model);
    ck_assert_int_eq(test_count_kernels(network, "cpu"), 1);
    mock.uploads = 0;
    mock.downloads = 0;
    assert_ok(run(), err);
    ck_assert_int_eq(mock.uploads, 2 - _i);
    ck_assert_int_eq(mock.downloads, 2 - _i);
}
END_TEST

START_TEST(a_full_device_fails_the_load_or_the_run_and_no_more)
{
    for (int allowed = 0; allowed < 2; allowed++) {
        mock.allocations_left = allowed;
        ck_assert_int_eq(test_model_load(runtime, &model, NULL, &network, &err), TERN_NO_MEMORY);
        ck_assert_ptr_nonnull(strstr(err.text, "the mock is full"));
        ck_assert_int_eq(mock.live_memories, 0);
    }
    mock.allocations_left = 2;
    network = test_network(runtime, &model, NULL);
    ck_assert_int_eq(run(), TERN_NO_MEMORY);
    mock.allocations_left = 1;
    assert_ok(run(), err);
}
END_TEST

START_TEST(a_device_error_fails_one_run_with_its_reason)
{
    mock.imports = true;
    network = test_network(runtime, &model, NULL);
    mock.finish_fails = true;
    ck_assert_int_eq(run(), TERN_FAILED);
    ck_assert_str_eq(err.text, "the mock was lost");
    mock.finish_fails = false;
    assert_ok(run(), err);
}
END_TEST

static void post_if_ok(void *user, tern_status status, const tern_error *error)
{
    ck_assert_msg(status == TERN_OK, "%s", error->text);
    sem_post(user);
}

START_TEST(a_started_job_holds_no_thread_while_the_device_works)
{
    tern_tensor *output = NULL;
    sem_t done;

    network = test_network(runtime, &model, NULL);

    tern_job *job = tern_job_create(tern_network_signature(network, 0));
    sem_init(&done, 0, 0);
    tern_job_start(job, tensors, &output, post_if_ok, &done);
    sem_wait(&done);
    ck_assert_int_eq(mock.notifications, 2);
    assert_ok(run(), err);
    ck_assert_mem_eq(output->data, tensors[1]->data, tern_tensor_bytes(output));
    tern_tensor_destroy(output);
    tern_job_destroy(job);
}
END_TEST

void test_suite(TCase *tests)
{
    tcase_add_checked_fixture(tests, set_up, tear_down);
    tcase_add_loop_test(tests, each_crossing_tensor_is_copied_once, 0, 2);
    tcase_add_test(tests, a_full_device_fails_the_load_or_the_run_and_no_more);
    tcase_add_test(tests, a_device_error_fails_one_run_with_its_reason);
    tcase_add_test(tests, a_started_job_holds_no_thread_while_the_device_works);
}
