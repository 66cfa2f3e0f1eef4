/* The opencl backend's queues, imports and errors. */
#include <semaphore.h>
#include <stdio.h>
#include <string.h>

#include "backends/opencl/factory.h"
#include "tests/unit/cpu/harness.h"

enum {
    N_JOBS = 6,
    N_ROUNDS = 20,
    N_ROWS = 50,
    ROW = 64,
};

/* Row i of the table holds i. The result is its square. */
static void build_lookup(tern_builder *b, const void *user, tern_value *const *in, tern_value **out)
{
    tern_value *column =
        tern_emit_reshape(b, tern_emit_iota(b, TERN_FLOAT32, N_ROWS), DIMS(N_ROWS, 1));
    tern_value *table = tern_emit_broadcast(b, column, DIMS(N_ROWS, ROW));

    (void)user;
    out[0] = tern_emit_unary(b, TERN_UNARY_SQUARE, tern_emit_gather(b, table, in[0], 0));
}

static const test_model lookup = {
    build_lookup, NULL, 1, 1, {{.dtype = TERN_INT64, .rank = 1, .dims = {1}}}};

typedef struct {
    tern_job *job;
    tern_tensor *input;
    tern_tensor *output;
    tern_status status;
    tern_error err;
    sem_t *ended;
} request;

static void on_done(void *user, tern_status status, const tern_error *err)
{
    request *r = user;

    r->status = status;
    r->err = *err;
    sem_post(r->ended);
}

static void check_answer(const request *r)
{
    const int64_t index = *(int64_t *)tern_tensor_data(r->input);

    if (index >= N_ROWS) {
        char wanted[80];

        snprintf(wanted, sizeof wanted, "index %d is out of range for axis 0", (int)index);
        ck_assert_int_eq(r->status, TERN_INVALID);
        ck_assert_msg(strstr(r->err.text, wanted), "%s", r->err.text);
        return;
    }
    assert_ok(r->status, r->err);
    for (int i = 0; i < ROW; i++)
        ck_assert_float_eq(((float *)tern_tensor_data(r->output))[i], index * index);
}

/* A bad index fails its own request, and neither one beside it nor the next on its queue. */
START_TEST(requests_overlap_and_fail_alone)
{
    tern_runtime *runtime = test_runtime(3, NULL);
    tern_network *network = test_network(runtime, &lookup, "opencl");
    request requests[N_JOBS];
    sem_t ended;

    sem_init(&ended, 0, 0);
    for (int i = 0; i < N_JOBS; i++)
        requests[i] = (request){.job = tern_job_create(tern_network_signature(network, 0)),
                                .input = test_random_tensor(&lookup.inputs[0], 1),
                                .ended = &ended};
    for (int round = 0; round < N_ROUNDS; round++) {
        for (request *r = requests; r < requests + N_JOBS; r++) {
            *(int64_t *)tern_tensor_data(r->input) = random_between(0, N_ROWS + 15);
            tern_job_start(r->job, &r->input, &r->output, on_done, r);
        }
        for (int i = 0; i < N_JOBS; i++)
            sem_wait(&ended);
        for (int i = 0; i < N_JOBS; i++)
            check_answer(&requests[i]);
    }
    for (int i = 0; i < N_JOBS; i++) {
        tern_job_destroy(requests[i].job);
        tern_tensor_destroy(requests[i].input);
        tern_tensor_destroy(requests[i].output);
    }
    tern_network_destroy(network);
    tern_runtime_destroy(runtime);
}
END_TEST

static tern_device *open_device(void)
{
    tern_planner planner = {.options.backends = "opencl"};
    tern_error err;

    assert_ok(tern_runtime_open_devices(harness_runtime(), &planner, &err), err);
    return planner.devices[0];
}

START_TEST(aligned_memory_is_imported_where_the_device_shares_it)
{
    _Alignas(TERN_ALIGNMENT) static char data[2 * TERN_ALIGNMENT];
    tern_device *device = open_device();
    void *memory = tern_cl_factory.import(device, data, TERN_ALIGNMENT);

    ck_assert_int_eq(memory != NULL, ((tern_cl_device *)device->state)->shares_host_memory);
    ck_assert_ptr_null(tern_cl_factory.import(device, data + 4, TERN_ALIGNMENT));
    tern_cl_factory.release(device, memory);
}
END_TEST

/* Some drivers find out only when the memory is first used. */
START_TEST(a_lack_of_memory_gives_the_drivers_reason)
{
    tern_device *device = open_device();
    tern_handle handle = {0};
    void *queue;
    tern_error err;

    assert_ok(tern_cl_factory.create_queue(device, &queue, &err), err);

    tern_status status = tern_cl_factory.allocate(device, (size_t)1 << 40, &handle.memory, &err);
    if (status == TERN_OK)
        status = tern_cl_factory.upload(queue, &handle, "data", 4, &err);
    if (status == TERN_OK)
        status = tern_cl_factory.finish(queue, &err);
    ck_assert_int_eq(status, TERN_NO_MEMORY);
    ck_assert_msg(strstr(err.text, ": CL_"), "%s", err.text);
    tern_cl_factory.destroy_queue(device, queue);
    tern_cl_factory.release(device, handle.memory);
}
END_TEST

static void build_sum(tern_builder *b, const void *user, tern_value *const *in, tern_value **out)
{
    (void)user;
    out[0] = tern_emit_binary(b, TERN_BINARY_ADD, in[0], in[1]);
}

/* Of two large inputs, the second finds room in pinned memory from the second run on. */
START_TEST(large_inputs_are_staged)
{
    const tern_type type = FLOATS(700001);
    const test_model model = {build_sum, NULL, 2, 1, {type, type}};
    tern_cl_device *device = open_device()->state;
    const bool shared = device->shares_host_memory;
    tern_network *network = test_network(harness_runtime(), &model, "opencl");
    tern_tensor *output = NULL;
    tern_error err;

    device->shares_host_memory = false;
    for (int run = 0; run < 3; run++) {
        tern_tensor *inputs[] = {test_random_tensor(&type, run),
                                 test_random_tensor(&type, 9 + run)};
        const float *a = tern_tensor_data(inputs[0]);
        const float *b = tern_tensor_data(inputs[1]);
        int64_t wrong = 0;

        assert_ok(tern_run(tern_network_signature(network, 0), inputs, &output, &err), err);
        for (int64_t i = 0; i < type.dims[0]; i++)
            wrong += ((const float *)tern_tensor_data(output))[i] != a[i] + b[i];
        ck_assert_int_eq(wrong, 0);
        tern_tensor_destroy(inputs[0]);
        tern_tensor_destroy(inputs[1]);
    }
    device->shares_host_memory = shared;
    tern_tensor_destroy(output);
    tern_network_destroy(network);
}
END_TEST

void test_suite(TCase *tests)
{
    tcase_add_test(tests, requests_overlap_and_fail_alone);
    tcase_add_test(tests, aligned_memory_is_imported_where_the_device_shares_it);
    tcase_add_test(tests, large_inputs_are_staged);
    tcase_add_test(tests, a_lack_of_memory_gives_the_drivers_reason);
}
