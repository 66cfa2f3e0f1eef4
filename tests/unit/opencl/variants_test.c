/* Each way that the opencl backend has to run a product, whichever tuning would pick. */
#include <string.h>

#include "backends/opencl/ops/product.h"
#include "tests/unit/cpu/harness.h"

typedef struct {
    tern_type weights;
    tern_conv_attrs attrs;
    bool residual;
} convolution;

#define WINDOW(step, pad) .window = {{step, step}, {1, 1}, {pad, pad}, {pad, pad}}

/* With many compute units, so that small problems are split, and taking candidates by name. */
static tern_cl_device *device_forcing(const char *name)
{
    tern_planner planner = {.options.backends = "opencl"};
    tern_error err;

    assert_ok(tern_runtime_open_devices(harness_runtime(), &planner, &err), err);

    tern_cl_device *device = planner.devices[0]->state;
    device->compute_units = 64;
    device->forced = name;
    return device;
}

static void build_conv(tern_builder *b, const void *user, tern_value *const *in, tern_value **out)
{
    const convolution *c = user;
    const bool quantised = c->attrs.result.scale != 0;
    tern_value *operands[] = {
        in[0],
        random_constant(b, c->weights, (number_range){0}),
        random_constant(b, TYPE_OF(quantised ? TERN_INT32 : TERN_FLOAT32, c->weights.dims[0]),
                        quantised ? (number_range){-9000, 9000} : (number_range){0}),
        c->residual ? in[1] : NULL,
    };

    out[0] = tern_emit(b, &tern_op_conv, &c->attrs, 4, operands);
}

/* A residual needs an output of the input's height and width. */
static void check_conv(const char *kernel, tern_type x, convolution c)
{
    tern_type residual = x;

    residual.dims[3] = c.weights.dims[0];
    check_case(&(kernel_case){
        .name = kernel,
        .build = build_conv,
        .user = &c,
        .n_inputs = 1 + c.residual,
        .inputs = {x, residual},
        .tolerance = 2e-5,
        .kernel = kernel,
        .backend = "opencl",
    });
}

/* Both sizes end within a tile of every tiling, and so does the depth. */
static void check_padded_conv(const char *kernel)
{
    check_conv(kernel, FLOATS(1, 13, 11, 20),
               (convolution){FLOATS(132, 3, 3, 20),
                             {WINDOW(1, 1), .groups = 1, .activation = {TERN_UNARY_CLAMP, -9, 99}},
                             .residual = true});
}

START_TEST(every_tiling)
{
    const tern_cl_product product =
        tern_cl_product_make("conv", &(tern_cl_layer){0}, 143, 132, 180);
    tern_cl_contest contest;
    int n_checked = 0;

    tern_cl_product_contest(device_forcing(NULL), &product, &contest);
    for (int i = 0; i < contest.n_candidates; i++) {
        const tern_cl_name name = contest.name(&product, contest.candidates[i]);

        device_forcing(name.text);
        check_padded_conv(name.text);
        n_checked += !strstr(name.text, "split");
    }
    device_forcing(NULL);
    ck_assert_int_ge(n_checked, 18);
}
END_TEST

static tern_type quantised(tern_type type, float scale, int32_t zero_point)
{
    type.quant = (tern_quant){.scale = scale, .zero_point = zero_point};
    return type;
}

/* Nothing is a multiple of four, and the integers must be exact. */
START_TEST(odd_sizes_and_integers)
{
    static const char *const kernels[] = {"direct_8x16x16", "_split"};
    const tern_requant result = {TERN_UINT8, 9, 120, TERN_ROUND_FIXED_POINT};

    device_forcing(kernels[_i]);
    check_conv(kernels[_i], FLOATS(2, 9, 8, 19),
               (convolution){FLOATS(37, 3, 3, 19), {WINDOW(2, 1), .groups = 1}, false});
    check_conv(kernels[_i], quantised(TYPE_OF(TERN_UINT8, 1, 7, 7, 24), 0.5f, 119),
               (convolution){quantised(TYPE_OF(TERN_UINT8, 40, 3, 3, 24), 0.02f, 141),
                             {WINDOW(1, 1), .groups = 1, .result = result},
                             false});
}
END_TEST

START_TEST(depthwise_patches)
{
    static const char *const kernels[] = {"depthwise_2x2", "depthwise_1x1", "depthwise_4x2"};

    device_forcing(kernels[_i]);
    check_conv(kernels[_i], FLOATS(2, 9, 7, 24),
               (convolution){FLOATS(24, 3, 3, 1), {WINDOW(1, 1), .groups = 24}, true});
    check_conv(kernels[_i], FLOATS(2, 14, 9, 8),
               (convolution){FLOATS(8, 7, 7, 1), {WINDOW(2, 2), .groups = 8}, false});
}
END_TEST

START_TEST(winograd)
{
    device_forcing("winograd");
    check_conv("winograd", FLOATS(2, 19, 17, 32),
               (convolution){FLOATS(36, 3, 3, 32),
                             {WINDOW(1, 1), .groups = 1, .activation = {TERN_UNARY_CLAMP, 0, 99}},
                             true});
    check_conv("winograd", FLOATS(3, 18, 21, 40),
               (convolution){FLOATS(32, 3, 3, 40), {WINDOW(1, 0), .groups = 1}, false});
}
END_TEST

/* The way of a GPU, on any device. */
START_TEST(tuned_and_specialised)
{
    tern_cl_device *device = device_forcing(NULL);
    const bool was_on = device->tunes;
    const size_t n_choices = device->n_choices;

    device->tunes = true;
    for (int i = 0; i < 2; i++)
        check_padded_conv("conv_");
    ck_assert_uint_eq(device->n_choices, n_choices + 1);
    device->specialises = true;
    check_padded_conv("conv_");
    device->tunes = was_on;
    device->specialises = was_on;
}
END_TEST

/* Two convolutions write into a concatenation, and a third reads a slice of it. */
static void build_branches(tern_builder *b, const void *user, tern_value *const *in,
                           tern_value **out)
{
    const int64_t first = *(const int64_t *)user;
    const tern_conv_attrs attrs = {WINDOW(1, 1), .groups = 1};
    tern_value *parts[2];

    build_conv(b, &(convolution){FLOATS(first, 3, 3, 8), attrs, false}, in, &parts[0]);
    build_conv(b, &(convolution){FLOATS(12, 3, 3, 8), attrs, false}, in, &parts[1]);

    tern_value *middle = tern_emit_narrow(b, tern_emit_concat(b, 2, parts, 3), 3, 4, 8);
    build_conv(b, &(convolution){FLOATS(8, 3, 3, 8), attrs, false}, &middle, out);
}

START_TEST(views_are_shared_where_they_are_aligned)
{
    const int64_t first = _i ? 7 : 8;
    const test_model model = {build_branches, &first, 1, 1, {FLOATS(1, 6, 5, 8)}};

    device_forcing("direct_32x64x1");
    check_case(&(kernel_case){.name = "branches",
                              .build = build_branches,
                              .user = &first,
                              .inputs = {model.inputs[0]},
                              .tolerance = 1e-5,
                              .backend = "opencl"});

    tern_network *network = test_network(harness_runtime(), &model, "opencl");
    ck_assert_int_eq(test_count_kernels(network, "opencl"), _i ? 5 : 3);
    tern_network_destroy(network);
}
END_TEST

void test_suite(TCase *tests)
{
    tcase_set_timeout(tests, 900);
    tcase_add_test(tests, every_tiling);
    tcase_add_loop_test(tests, odd_sizes_and_integers, 0, 2);
    tcase_add_loop_test(tests, depthwise_patches, 0, 3);
    tcase_add_test(tests, winograd);
    tcase_add_test(tests, tuned_and_specialised);
    tcase_add_loop_test(tests, views_are_shared_where_they_are_aligned, 0, 2);
}
