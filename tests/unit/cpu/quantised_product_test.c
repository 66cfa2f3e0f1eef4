/* 8-bit convolutions and matrix products. */
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "runtime/ops/coarsen.h"
#include "tests/unit/cpu/harness.h"

typedef enum {
    SYMMETRIC,   /* int8, per channel, as TFLite writes today. */
    ASYMMETRIC,  /* uint8 with one zero point, on uint8 input. */
    MIXED,       /* int8 with a zero point per channel, on uint8 input. */
    LOWEST_ZERO, /* uint8 with zero point 0, on int8 input. */
    /* These round as ONNX does, which every level must match to the bit. */
    RECTIFIED, /* As SYMMETRIC, with all of the range after ReLU, and one channel that is dead. */
    TIED,      /* The same weights on uint8, with an odd zero point and a factor that makes ties. */
    LOPSIDED,  /* Zero points at the ends of their ranges, and factors far below and above 1. */
    SCHEMES
} scheme;

typedef struct {
    const char *kernel;
    int64_t dims[4];
    int64_t out_channels;
    int64_t size[2];
    int32_t stride;
    int32_t dilation;
    int32_t pad[2]; /* Before and after. */
    int32_t groups;
    bool adds;
    bool transposed;
} conv_shape;

typedef struct {
    const void *shape;
    scheme numbers;
    bool extreme;        /* Every number is at an end of its range. */
    bool rounds_as_onnx; /* In any scheme. */
    bool clipped_bias;   /* Each is at an end of int32, and is much of the result. */
} variant;

#define DEAD_CHANNEL 18

static bool is_exact(const variant *v)
{
    return v->rounds_as_onnx || v->numbers >= RECTIFIED;
}

static tern_type quantised(tern_type type, float scale, int32_t zero_point)
{
    type.quant = (tern_quant){.scale = scale, .zero_point = zero_point};
    return type;
}

static tern_type activations(scheme numbers, int rank, const int64_t *dims)
{
    if (numbers == LOPSIDED)
        return quantised(tern_type_make(TERN_UINT8, rank, dims), 0.5f, UINT8_MAX);
    if (numbers == ASYMMETRIC || numbers == MIXED || numbers == TIED)
        return quantised(tern_type_make(TERN_UINT8, rank, dims), 0.5f, 119);
    return quantised(tern_type_make(TERN_INT8, rank, dims), 0.5f, -7);
}

static tern_dtype weights_dtype(scheme numbers)
{
    return numbers == ASYMMETRIC || numbers == LOWEST_ZERO ? TERN_UINT8 : TERN_INT8;
}

static void push_to_ends(int index, const tern_type *type, void *data, const void *user)
{
    const uint8_t flip = type->dtype == TERN_INT8 ? 0x80 : 0;
    uint8_t *bytes = data;

    (void)index;
    (void)user;
    for (int64_t i = 0; i < tern_type_count(type); i++)
        bytes[i] = (bytes[i] & 1 ? 0xff : 0) ^ flip;
}

static void make_lopsided(float *scale, int32_t *zero_point, int64_t channel)
{
    static const float factors[] = {1.0f / 16, 1e-20f, 1, 1e5f, 30};

    *scale *= factors[channel % 5];
    *zero_point = channel % 3 == 0 ? INT8_MAX : channel % 3 == 1 ? INT8_MIN : 0;
}

static tern_value *make_weights(tern_builder *b, const variant *v, tern_type type, int axis)
{
    const int64_t channels = type.dims[axis];
    const size_t count = (size_t)tern_type_count(&type);
    const void *drawn = tern_builder_data(b, random_constant(b, type, (number_range){0}));
    uint8_t *data = tern_builder_alloc(b, count, 1);
    float *scales = tern_builder_alloc(b, (size_t)channels, sizeof *scales);
    int32_t *zero_points = tern_builder_alloc(b, (size_t)channels, sizeof *zero_points);

    ck_assert(tern_builder_ok(b));
    memcpy(data, drawn, count);
    if (v->extreme)
        push_to_ends(0, &type, data, NULL);
    for (size_t i = 0; v->numbers == SYMMETRIC && !v->extreme && i < count; i++)
        data[i] += data[i] == 0x80;
    for (int64_t i = 0; i < channels; i++) {
        scales[i] = v->numbers == TIED ? 1.0f / 64 : 0.02f * (1 - (float)(i % 7) / 16);
        scales[i] *= v->numbers == RECTIFIED && i == DEAD_CHANNEL ? 1e-4f : 1;
        zero_points[i] = v->numbers == MIXED ? (int32_t)(i * 5 % 23) - 11 : 0;
        if (v->numbers == LOPSIDED)
            make_lopsided(&scales[i], &zero_points[i], i);
    }
    if (type.dtype == TERN_INT8)
        type.quant =
            (tern_quant){scales[0], zero_points[0], (int32_t)channels, axis, scales, zero_points};
    else
        type = quantised(type, 0.02f, v->numbers == ASYMMETRIC ? 141 : 0);
    return tern_emit_constant(b, &type, data);
}

/* Spreads the results over about half of the range, so that one wrong term shows. */
static tern_requant result_for(const variant *v, int64_t depth)
{
    const bool is_signed = v->numbers == SYMMETRIC || v->numbers == MIXED;
    const float spread = (v->extreme ? 3.0f : 1.0f) * (v->numbers == LOWEST_ZERO ? 3.0f : 1.0f);
    const float scale = spread * sqrtf((float)depth);

    if (v->clipped_bias)
        return (tern_requant){TERN_INT8, 3e5f, 0, TERN_ROUND_FLOAT};
    if (v->numbers == LOPSIDED)
        return (tern_requant){TERN_UINT8, scale, 0, TERN_ROUND_FLOAT};
    if (v->numbers == RECTIFIED)
        return (tern_requant){TERN_INT8, scale / 4, INT8_MIN, TERN_ROUND_FLOAT};
    if (v->numbers == TIED)
        return (tern_requant){TERN_UINT8, exp2f(floorf(log2f(scale))), 127, TERN_ROUND_FLOAT};
    return (tern_requant){is_signed ? TERN_INT8 : TERN_UINT8, scale, is_signed ? -5 : 130,
                          v->numbers == MIXED || is_exact(v) ? TERN_ROUND_FLOAT
                                                             : TERN_ROUND_FIXED_POINT};
}

/* A dead channel is all bias, as converters leave one whose weights have decayed. */
static tern_value *make_bias(tern_builder *b, const variant *v, int64_t channels)
{
    const tern_type type = TYPE_OF(TERN_INT32, channels);
    const void *drawn = tern_builder_data(b, random_constant(b, type, (number_range){-9000, 9000}));
    int32_t *bias = tern_builder_alloc(b, (size_t)channels, sizeof *bias);

    ck_assert(tern_builder_ok(b));
    memcpy(bias, drawn, (size_t)channels * sizeof *bias);
    if (v->numbers == RECTIFIED && channels > DEAD_CHANNEL)
        bias[DEAD_CHANNEL] = 50000000;
    for (int64_t i = 0; v->clipped_bias && i < channels; i++)
        bias[i] = i % 2 ? INT32_MIN : INT32_MAX;
    return tern_emit_constant(b, &type, bias);
}

static tern_value *add_residual(tern_builder *b, tern_value *product)
{
    const float scale = product->type.quant.scale;
    const tern_type type =
        quantised(tern_type_make(TERN_INT8, product->type.rank, product->type.dims), scale, 3);
    const tern_binary_attrs attrs = {
        .kind = TERN_BINARY_ADD,
        .activation = {TERN_UNARY_CLAMP, -70 * scale, INFINITY},
        .result = {product->type.dtype, 1.7f * scale, 60, TERN_ROUND_FIXED_POINT},
    };
    tern_value *inputs[] = {random_constant(b, type, (number_range){0}), product};

    return tern_emit(b, &tern_op_binary, &attrs, 2, inputs);
}

/* Of `s`, the dimensions are not used. */
static tern_value *emit_conv(tern_builder *b, const variant *v, const conv_shape *s, tern_value *x)
{
    const int32_t groups = s->groups ? s->groups : 1;
    const tern_type type = TYPE_OF(weights_dtype(v->numbers), s->out_channels, s->size[0],
                                   s->size[1], x->type.dims[3] / groups);
    tern_conv_attrs attrs = {.groups = groups,
                             .result = result_for(v, tern_type_span(&type, 1, 4))};
    tern_value *operands[] = {x, make_weights(b, v, type, 0), make_bias(b, v, s->out_channels)};

    attrs.result.scale *= 2 * x->type.quant.scale;
    for (int i = 0; i < 2; i++) {
        attrs.window.stride[i] = s->stride;
        attrs.window.dilation[i] = s->dilation;
        attrs.window.pad_before[i] = s->pad[0];
        attrs.window.pad_after[i] = s->pad[1];
    }
    if (v->numbers != LOWEST_ZERO && v->numbers != RECTIFIED) {
        attrs.activation =
            (tern_unary){TERN_UNARY_CLAMP, -90 * attrs.result.scale, 100 * attrs.result.scale};
    }
    x = tern_emit(b, s->transposed ? &tern_op_conv_transpose : &tern_op_conv, &attrs, 3, operands);
    return s->adds ? add_residual(b, x) : x;
}

static void build_conv(tern_builder *b, const void *user, tern_value *const *inputs,
                       tern_value **outputs)
{
    const variant *v = user;

    outputs[0] = emit_conv(b, v, v->shape, inputs[0]);
}

static const conv_shape convs[] = {
    {"pointwise", {1, 1, 1, 1}, 2, {1, 1}, 1, 1, {0, 0}, 1, false, false},
    {"pointwise", {1, 7, 7, 32}, 96, {1, 1}, 1, 1, {0, 0}, 1, false, false},
    {"pointwise", {2, 5, 11, 27}, 75, {1, 1}, 1, 1, {0, 0}, 1, true, false},
    {"pointwise", {1, 21, 20, 12}, 17, {1, 1}, 1, 1, {0, 0}, 1, true, false},
    {"pointwise", {2, 9, 7, 72}, 40, {1, 1}, 2, 1, {0, 0}, 1, false, false},
    {"pointwise", {1, 3, 3, 200}, 131, {1, 1}, 1, 1, {0, 0}, 1, true, false},
    {"pointwise", {1, 6, 5, 60}, 39, {1, 1}, 1, 1, {0, 0}, 3, true, false},
    {"pointwise", {1, 5, 3, 44}, 56, {1, 1}, 1, 1, {0, 0}, 1, true, false},
    {"pointwise", {1, 1, 23, 28}, 24, {1, 1}, 1, 1, {0, 0}, 1, false, false},
    {"pointwise", {1, 1, 11, 8}, 88, {1, 1}, 1, 1, {0, 0}, 1, false, false},
    {"indirect", {1, 5, 6, 24}, 48, {3, 3}, 1, 1, {1, 1}, 1, false, false},
    {"conv_q8", {1, 4, 5, 8}, 9, {1, 1}, 1, 1, {1, 2}, 1, false, false},
    {"conv_q8", {2, 19, 17, 3}, 32, {3, 3}, 2, 1, {0, 1}, 1, false, false},
    {"conv_q8", {1, 18, 21, 3}, 20, {7, 7}, 2, 1, {3, 3}, 1, false, false},
    {"conv_q8", {1, 25, 10, 1}, 12, {10, 4}, 2, 1, {1, 2}, 1, false, false},
    {"indirect", {1, 9, 8, 16}, 24, {3, 3}, 2, 1, {0, 0}, 1, true, false},
    {"indirect", {1, 9, 9, 8}, 10, {3, 3}, 1, 3, {3, 3}, 1, false, false},
    {"conv_q8", {1, 6, 7, 10}, 14, {3, 2}, 1, 1, {1, 0}, 2, false, false},
    {"conv_q8", {1, 5, 5, 4}, 8, {3, 3}, 1, 1, {1, 1}, 4, false, false},
    {"conv_q8", {1, 1, 40, 24}, 33, {1, 5}, 1, 1, {0, 0}, 1, false, false},
    /* Those that the 16-bit levels transform. */
    {"conv_q8", {2, 8, 7, 32}, 9, {3, 3}, 1, 1, {1, 1}, 1, true, false},
    {"conv_q8", {1, 9, 10, 36}, 70, {3, 3}, 1, 1, {0, 0}, 1, false, false},
    {"conv_q8", {1, 23, 26, 16}, 6, {3, 3}, 1, 1, {1, 1}, 1, false, false},
    {"conv_q8", {1, 8, 8, 224}, 3, {3, 3}, 1, 1, {1, 1}, 1, false, false},
    {"depthwise", {1, 14, 14, 96}, 96, {3, 3}, 1, 1, {1, 1}, 96, false, false},
    {"depthwise", {2, 15, 12, 83}, 83, {3, 3}, 2, 1, {0, 1}, 83, false, false},
    {"depthwise", {1, 9, 7, 72}, 72, {5, 5}, 1, 1, {2, 2}, 72, false, false},
    {"depthwise", {1, 11, 13, 8}, 8, {5, 5}, 2, 1, {2, 2}, 8, false, false},
    {"depthwise", {1, 26, 5, 3}, 3, {7, 2}, 3, 1, {3, 0}, 3, false, false},
    {"depthwise", {1, 9, 9, 20}, 20, {3, 3}, 1, 2, {2, 2}, 20, false, false},
    {"depthwise", {1, 8, 6, 16}, 16, {3, 3}, 1, 5, {6, 5}, 16, false, false},
    {"depthwise", {1, 4, 4, 530}, 530, {3, 3}, 1, 1, {1, 1}, 530, false, false},
    {"depthwise", {1, 1, 1, 5}, 5, {1, 1}, 4, 1, {3, 0}, 5, false, false},
    {"depthwise", {1, 37, 7, 21}, 21, {3, 3}, 1, 1, {0, 2}, 21, false, false},
    {"depthwise", {1, 67, 12, 8}, 8, {3, 3}, 2, 1, {1, 3}, 8, false, false},
    {"depthwise", {2, 1, 1, 24}, 24, {3, 3}, 1, 1, {1, 1}, 24, false, false},
    {"depthwise", {1, 3, 47, 256}, 256, {3, 3}, 1, 1, {1, 1}, 256, false, false},
    {"depthwise", {1, 3, 47, 256}, 256, {3, 3}, 2, 1, {1, 1}, 256, false, false},
    /* Threads cut these into strips. */
    {"depthwise", {1, 2, 1500, 16}, 16, {3, 3}, 1, 1, {1, 1}, 16, false, false},
    {"depthwise", {2, 1, 900, 5}, 5, {1, 41}, 2, 1, {0, 0}, 5, false, false},
    {"depthwise", {1, 4, 900, 9}, 9, {3, 3}, 1, 2, {2, 3}, 9, false, false},
    {"transpose", {2, 5, 6, 16}, 9, {2, 2}, 2, 1, {0, 0}, 1, false, true},
    {"transpose", {1, 6, 5, 7}, 12, {3, 3}, 2, 1, {1, 0}, 1, false, true},
    {"transpose", {1, 4, 4, 8}, 5, {4, 5}, 3, 1, {4, -1}, 1, false, true},
    /* These crop whole patches from the end. */
    {"transpose", {2, 5, 6, 16}, 9, {2, 2}, 2, 1, {2, 2}, 1, false, true},
    {"transpose", {1, 7, 9, 5}, 20, {1, 1}, 1, 1, {0, 3}, 1, false, true},
};

static void check_conv(const conv_shape *shape, scheme numbers, bool extreme)
{
    const variant v = {.shape = shape, .numbers = numbers, .extreme = extreme};
    char name[160];

    snprintf(name, sizeof name,
             "conv %dx%d to %d, stride %d, dilation %d, pads %d %d, groups %d, scheme %d%s",
             (int)shape->size[0], (int)shape->size[1], (int)shape->out_channels, shape->stride,
             shape->dilation, shape->pad[0], shape->pad[1], shape->groups, numbers,
             extreme ? ", extreme" : "");
    check_case(&(kernel_case){
        .name = name,
        .build = build_conv,
        .user = &v,
        .inputs = {activations(numbers, 4, shape->dims)},
        .adjust = extreme ? push_to_ends : NULL,
        .steps = is_exact(&v) && !shape->adds ? 0 : 1,
        .kernel = shape->kernel,
    });
}

START_TEST(convolutions_match)
{
    for (int numbers = 0; numbers < SCHEMES; numbers++)
        check_conv(&convs[_i], (scheme)numbers, false);
    check_conv(&convs[_i], SYMMETRIC, true);
    check_conv(&convs[_i], LOWEST_ZERO, true);
}
END_TEST

/* A product, Winograd's form, a sliding window and lines. */
static const conv_shape biased_convs[] = {
    {"pointwise", {1, 5, 5, 24}, 40, {1, 1}, 1, 1, {0, 0}, 1, false, false},
    {"conv_q8", {1, 8, 8, 32}, 20, {3, 3}, 1, 1, {1, 1}, 1, false, false},
    {"depthwise", {1, 6, 6, 20}, 20, {3, 3}, 1, 1, {1, 1}, 20, false, false},
    {"depthwise", {1, 6, 6, 20}, 20, {5, 5}, 1, 1, {2, 2}, 20, false, false},
};

START_TEST(clipped_biases_keep_their_sign)
{
    const variant v = {.shape = &biased_convs[_i], .numbers = SYMMETRIC, .clipped_bias = true};

    check_case(&(kernel_case){
        .name = "clipped bias",
        .build = build_conv,
        .user = &v,
        .inputs = {activations(v.numbers, 4, biased_convs[_i].dims)},
        .steps = 1,
        .kernel = biased_convs[_i].kernel,
    });
}
END_TEST

static conv_shape random_conv(void)
{
    const bool depthwise = random_between(0, 2) == 0;
    const bool three_by_three = random_between(0, 2) == 0;
    const int64_t groups = depthwise ? random_between(1, 150) : tern_max(random_between(-3, 3), 1);
    conv_shape s = {
        .dims = {random_between(1, 2)},
        .stride = (int32_t)tern_max(random_between(0, 3), 1),
        .dilation = (int32_t)tern_max(random_between(-2, 3), 1),
        .pad = {(int32_t)random_between(0, 3), (int32_t)random_between(0, 3)},
        .groups = (int32_t)groups,
        .adds = !depthwise && random_between(0, 1),
    };

    s.dims[3] = groups * (depthwise ? 1 : random_between(1, 10) * (three_by_three ? 4 : 1));
    s.out_channels = groups * (depthwise ? 1 : random_between(1, 40));
    for (int i = 0; i < 2; i++) {
        s.size[i] = three_by_three ? 3 : random_between(1, 5);
        s.dims[1 + i] = (s.size[i] - 1) * s.dilation + random_between(1, 14);
    }
    return s;
}

START_TEST(random_convolutions_match)
{
    for (int i = 0; i < 40; i++) {
        const conv_shape shape = random_conv();

        check_conv(&shape, (scheme)(i % SCHEMES), i % 5 == 0);
    }
}
END_TEST

typedef struct {
    const char *kernel;
    int64_t dims[4];
    conv_shape layers[3]; /* Those with channels. */
} chain_shape;

#define POINTWISE(channels, adds)                                                                  \
    {                                                                                              \
        NULL, {0}, channels, {1, 1}, 1, 1, {0, 0}, 1, adds, false                                  \
    }
#define DEPTHWISE(channels, size, stride, dilation, before, after)                                 \
    {                                                                                              \
        NULL, {0}, channels, {size, size}, stride, dilation, {before, after}, channels, false,     \
            false                                                                                  \
    }

static const chain_shape chains[] = {
    {"expand_depthwise_project",
     {2, 27, 14, 8},
     {POINTWISE(40, false), DEPTHWISE(40, 3, 1, 1, 1, 1), POINTWISE(8, true)}},
    {"expand_depthwise_project",
     {1, 41, 60, 4},
     {POINTWISE(20, false), DEPTHWISE(20, 3, 2, 1, 0, 1), POINTWISE(5, false)}},
    {"expand_depthwise_project",
     {1, 31, 61, 3},
     {{NULL, {0}, 16, {3, 3}, 2, 1, {1, 1}, 1, false, false},
      DEPTHWISE(16, 3, 1, 1, 1, 1),
      POINTWISE(16, false)}},
    {"expand_depthwise_q8", {1, 25, 50, 4}, {POINTWISE(19, false), DEPTHWISE(19, 5, 1, 1, 2, 2)}},
    {"expand_depthwise_q8", {1, 30, 70, 4}, {POINTWISE(6, false), DEPTHWISE(6, 3, 3, 2, 1, 2)}},
    {"depthwise_project", {2, 9, 11, 24}, {DEPTHWISE(24, 3, 1, 1, 1, 1), POINTWISE(48, true)}},
    /* These are cut into strips. */
    {"expand_depthwise_q8", {1, 3, 1200, 4}, {POINTWISE(12, false), DEPTHWISE(12, 3, 1, 1, 1, 1)}},
    {"expand_depthwise_project",
     {1, 4, 720, 4},
     {POINTWISE(64, false), DEPTHWISE(64, 3, 1, 1, 1, 1), POINTWISE(4, true)}},
    {"depthwise_project", {1, 2, 1100, 128}, {DEPTHWISE(128, 3, 1, 1, 1, 1), POINTWISE(2, false)}},
};

static void build_chain(tern_builder *b, const void *user, tern_value *const *inputs,
                        tern_value **outputs)
{
    const variant *v = user;
    const chain_shape *s = v->shape;

    outputs[0] = inputs[0];
    for (size_t i = 0; i < TERN_COUNT_OF(s->layers) && s->layers[i].out_channels; i++)
        outputs[0] = emit_conv(b, v, &s->layers[i], outputs[0]);
}

/* A step's difference in one layer would grow in the next, so all round as ONNX does. */
static void check_chain(const chain_shape *s, scheme numbers)
{
    const variant v = {.shape = s, .numbers = numbers, .rounds_as_onnx = true};

    check_case(&(kernel_case){
        .name = "chain",
        .build = build_chain,
        .user = &v,
        .inputs = {activations(numbers, 4, s->dims)},
        .steps = s->layers[1].adds || s->layers[2].adds,
        .kernel = s->kernel,
    });
}

START_TEST(chains_match)
{
    const chain_shape *s = &chains[_i];
    const bool is_large = s->dims[2] > 100;

    check_chain(s, TIED);
    if (!is_large) {
        check_chain(s, RECTIFIED);
        check_chain(s, ASYMMETRIC);
    }
}
END_TEST

static chain_shape random_chain(void)
{
    const int32_t channels = (int32_t)random_between(2, 50);
    const int64_t size = random_between(0, 2) ? 3 : random_between(2, 5);
    const int32_t stride = (int32_t)random_between(1, 2);
    const int32_t before = (int32_t)random_between(0, 2);
    const int32_t after = (int32_t)random_between(0, 2);
    const int64_t projected = random_between(-8, 40);
    const bool is_wide = random_between(0, 3) == 0;
    chain_shape s = {.dims = {random_between(1, 2), 0, 0, channels}};
    conv_shape *next = s.layers;

    s.dims[1] = size + random_between(0, is_wide ? 2 : 20);
    s.dims[2] = size + random_between(0, is_wide ? 250 : 20);
    if (random_between(0, 2)) {
        s.dims[3] = random_between(1, 20);
        *next++ = (conv_shape)POINTWISE(channels, false);
    }
    *next++ = (conv_shape)DEPTHWISE(channels, size, stride, 1, before, after);
    if (projected > 0)
        *next = (conv_shape)POINTWISE(projected, projected % 3 == 0);
    return s;
}

START_TEST(random_chains_match)
{
    for (int i = 0; i < 2 * SCHEMES; i++) {
        const chain_shape shape = random_chain();

        check_chain(&shape, (scheme)(i % SCHEMES));
    }
}
END_TEST

/* All weights are `user`'s number, and every input is the highest or every one the lowest. */
static void build_uniform_conv(tern_builder *b, const void *user, tern_value *const *inputs,
                               tern_value **outputs)
{
    const double weight = *(const double *)user;
    const int64_t channels = inputs[0]->type.dims[3];
    const tern_type type = quantised(TYPE_OF(TERN_INT8, 2, 3, 3, channels), 1, 0);
    const tern_conv_attrs attrs = {
        .window = {.stride = {1, 1}, .dilation = {1, 1}, .pad_before = {1, 1}, .pad_after = {1, 1}},
        .groups = 1,
        .result = {TERN_INT8, 1200.0f * (float)channels, 0, TERN_ROUND_FIXED_POINT},
    };
    tern_value *operands[] = {inputs[0], random_constant(b, type, (number_range){weight, weight})};

    outputs[0] = tern_emit(b, &tern_op_conv, &attrs, 2, operands);
}

/* The transform has room for the sums of 224 channels, and must be passed over for 232. */
START_TEST(the_largest_sums_do_not_wrap)
{
    const double weight = _i & 1 ? -128 : 127;
    const double input = _i & 2 ? -128 : 127;

    check_case(&(kernel_case){
        .name = "uniform conv",
        .build = build_uniform_conv,
        .user = &weight,
        .inputs = {quantised(TYPE_OF(TERN_INT8, 1, 8, 8, _i & 4 ? 232 : 224), 1, 0)},
        .ranges = {{input, input}},
        .steps = 1,
    });
}
END_TEST

typedef struct {
    int64_t batches[2]; /* Of a and of b. */
    int64_t rows;
    int64_t depth;
    int64_t columns;
    bool transposed;
    bool constant;
} product_shape;

static const product_shape products[] = {
    {{1, 1}, 1, 640, 129, true, true},  {{3, 1}, 5, 33, 47, false, true},
    {{1, 1}, 53, 70, 100, false, true}, {{2, 2}, 13, 19, 21, true, false},
    {{1, 3}, 7, 64, 64, false, false},  {{2, 2}, 3, 6, 5, false, true},
    {{1, 1}, 2, 1030, 10, false, true},
};

static tern_type right_side(const product_shape *s, tern_dtype dtype, bool transposed)
{
    return transposed ? TYPE_OF(dtype, s->batches[1], s->columns, s->depth)
                      : TYPE_OF(dtype, s->batches[1], s->depth, s->columns);
}

static void build_matmul(tern_builder *b, const void *user, tern_value *const *inputs,
                         tern_value **outputs)
{
    const variant *v = user;
    const product_shape *s = v->shape;
    const tern_matmul_attrs attrs = {.transpose_b = s->transposed,
                                     .result = result_for(v, s->depth)};
    const tern_type type = right_side(s, weights_dtype(v->numbers), s->transposed);
    tern_value *operands[] = {
        inputs[0], s->constant ? make_weights(b, v, type, s->transposed ? 1 : 2) : inputs[1],
        make_bias(b, v, s->columns)};

    outputs[0] = tern_emit(b, &tern_op_matmul, &attrs, 3, operands);
    if (v->numbers == ASYMMETRIC)
        outputs[0] = add_residual(b, outputs[0]);
}

START_TEST(matrix_products_match)
{
    const product_shape *s = &products[_i / SCHEMES];
    const variant v = {.shape = s, .numbers = (scheme)(_i % SCHEMES)};

    check_case(&(kernel_case){
        .name = "matmul",
        .build = build_matmul,
        .user = &v,
        .n_inputs = s->constant ? 1 : 2,
        .inputs = {activations(v.numbers, DIMS(s->batches[0], s->rows, s->depth)),
                   quantised(right_side(s, weights_dtype(v.numbers), s->transposed), 0.02f, 9)},
        .steps = 1,
        .kernel = "matmul_q8",
    });
}
END_TEST

/* Inputs: a, its zero point, and b unless that is constant. */
static void build_integer(tern_builder *b, const void *user, tern_value *const *inputs,
                          tern_value **outputs)
{
    const variant *v = user;
    const product_shape *s = v->shape;
    const tern_dtype dtype = weights_dtype(v->numbers);
    const tern_type zero_points = TYPE_OF(dtype, v->numbers == MIXED ? s->columns : 1);
    tern_value *operands[] = {
        inputs[0],
        s->constant ? tern_emit_retag(b, make_weights(b, v, right_side(s, dtype, false), 2), NULL)
                    : inputs[2],
        inputs[1],
        v->numbers == SYMMETRIC ? NULL : random_constant(b, zero_points, (number_range){0}),
    };

    outputs[0] = tern_emit(b, &tern_op_matmul_integer, NULL, 4, operands);
}

START_TEST(integer_products_are_exact)
{
    const product_shape *s = &products[_i / SCHEMES];

    for (int extreme = 0; extreme < 2; extreme++) {
        const variant v = {.shape = s, .numbers = (scheme)(_i % SCHEMES), .extreme = extreme};
        const tern_dtype dtype = activations(v.numbers, 0, NULL).dtype;

        check_case(&(kernel_case){
            .name = "matmul_integer",
            .build = build_integer,
            .user = &v,
            .n_inputs = s->constant ? 2 : 3,
            .inputs = {TYPE_OF(dtype, s->batches[0], s->rows, s->depth), TYPE_OF(dtype, 1),
                       right_side(s, weights_dtype(v.numbers), false)},
            .adjust = extreme ? push_to_ends : NULL,
            .kernel = "matmul_integer",
        });
    }
}
END_TEST

enum {
    PER_COLUMN = 1,
    BIASED = 2,
    ACTIVATED = 4,
    RESIDUAL = 8,
    ALL_TAILS = 16
};

static void build_dynamic(tern_builder *b, const void *user, tern_value *const *inputs,
                          tern_value **outputs)
{
    const int tail = *(const int *)user;
    const int64_t columns = tern_type_row_length(&inputs[1]->type);
    const tern_type weights = TYPE_OF(TERN_INT8, tern_type_row_length(&inputs[0]->type), columns);
    tern_value *parts[3];

    tern_emit_all(b, &tern_op_dynamic_quantize, NULL, 1, inputs, parts);

    tern_value *operands[] = {parts[0], random_constant(b, weights, (number_range){0}), parts[2]};
    tern_value *x = tern_emit(b, &tern_op_matmul_integer, NULL, 3, operands);
    tern_value *scales =
        random_constant(b, FLOATS(tail & PER_COLUMN ? columns : 1), (number_range){0.002, 0.004});

    x = tern_emit_cast(b, x, TERN_FLOAT32);
    x = tern_emit_binary(b, TERN_BINARY_MUL, x,
                         tern_emit_binary(b, TERN_BINARY_MUL, parts[1], scales));
    if (tail & BIASED)
        x = tern_emit_binary(b, TERN_BINARY_ADD,
                             random_constant(b, FLOATS(columns), (number_range){0}), x);
    if (tail & ACTIVATED)
        x = tern_emit_unary(b, TERN_UNARY_GELU, x);
    outputs[0] = tail & RESIDUAL ? tern_emit_binary(b, TERN_BINARY_ADD, x, inputs[1]) : x;
}

START_TEST(dynamically_quantised_layers_match)
{
    check_case(&(kernel_case){
        .name = "dynamic",
        .build = build_dynamic,
        .user = &_i,
        .n_inputs = 2,
        .inputs = {FLOATS(1, 27, 50), FLOATS(1, 27, _i % 3 ? 75 : 88)},
        .tolerance = 1e-6,
        .kernel = "matmul_dynamic_q8",
    });
}
END_TEST

/* Bit 0 of `user` asks for a zero point, and bit 1 for a convolution with a residual. */
static void build_dynamic_range(tern_builder *b, const void *user, tern_value *const *inputs,
                                tern_value **outputs)
{
    const int options = *(const int *)user;
    const bool convolves = options & 2;
    const tern_coarsen_attrs rounding = {convolves ? 1 : 3, options & 1};
    const variant v = {.numbers = SYMMETRIC};
    const int64_t depth = tern_type_row_length(&inputs[0]->type);
    const tern_type type =
        convolves ? TYPE_OF(TERN_INT8, 75, 1, 1, depth) : TYPE_OF(TERN_INT8, 75, depth);
    const tern_conv_attrs conv = {.window = {.stride = {1, 1}, .dilation = {1, 1}}, .groups = 1};
    const tern_matmul_attrs matmul = {.transpose_b = 1, .activation = {TERN_UNARY_CLAMP, 0, 9}};
    tern_value *operands[] = {
        tern_emit(b, &tern_op_coarsen, &rounding, 1, inputs),
        tern_emit_dequantize(b, make_weights(b, &v, type, 0)),
        random_constant(b, FLOATS(75), (number_range){0}),
        inputs[1],
    };

    outputs[0] = convolves ? tern_emit(b, &tern_op_conv, &conv, 4, operands)
                           : tern_emit(b, &tern_op_matmul, &matmul, 3, operands);
}

START_TEST(dynamic_range_layers_match)
{
    check_case(&(kernel_case){
        .name = "dynamic range",
        .build = build_dynamic_range,
        .user = &_i,
        .n_inputs = 2,
        .inputs = {FLOATS(2, 9, 7, _i < 4 ? 70 : 6), FLOATS(2, 9, 7, 75)},
        .ranges = {{-0.3, 1.1}},
        .tolerance = 2e-6,
        .kernel = "dynamic_range_q8",
    });
}
END_TEST

static void build_16_bit(tern_builder *b, const void *user, tern_value *const *inputs,
                         tern_value **outputs)
{
    const bool convolves = *(const int *)user;
    const variant v = {.numbers = SYMMETRIC};
    const tern_requant result = {TERN_INT16, 0.011f, 0, TERN_ROUND_FIXED_POINT};
    const tern_unary relu = {TERN_UNARY_CLAMP, 0, INFINITY};
    const tern_conv_attrs conv = {
        {.stride = {2, 2}, .dilation = {1, 1}, .pad_after = {1, 1}}, 1, relu, result};
    const tern_matmul_attrs matmul = {.transpose_b = 1, .result = result};
    tern_value *operands[] = {
        inputs[0],
        make_weights(b, &v,
                     convolves ? TYPE_OF(TERN_INT8, 19, 3, 3, 40) : TYPE_OF(TERN_INT8, 19, 40), 0),
        random_constant(b, TYPE_OF(TERN_INT64, 19), (number_range){-4e6, 4e6}),
    };

    outputs[0] = convolves ? tern_emit(b, &tern_op_conv, &conv, 3, operands)
                           : tern_emit(b, &tern_op_matmul, &matmul, 3, operands);
}

START_TEST(products_of_16_bits_match)
{
    check_case(&(kernel_case){
        .name = "16-bit",
        .build = build_16_bit,
        .user = &_i,
        .inputs = {quantised(TYPE_OF(TERN_INT16, 1, 9, 9, 40), 0.0004f, 0)},
        .steps = 1,
    });
}
END_TEST

void test_suite(TCase *tests)
{
    tcase_add_loop_test(tests, products_of_16_bits_match, 0, 2);
    tcase_add_loop_test(tests, dynamic_range_layers_match, 0, 8);
    tcase_add_loop_test(tests, convolutions_match, 0, TERN_COUNT_OF(convs));
    tcase_add_loop_test(tests, clipped_biases_keep_their_sign, 0, TERN_COUNT_OF(biased_convs));
    tcase_add_loop_test(tests, chains_match, 0, TERN_COUNT_OF(chains));
    tcase_add_test(tests, random_convolutions_match);
    tcase_add_test(tests, random_chains_match);
    tcase_add_loop_test(tests, the_largest_sums_do_not_wrap, 0, 8);
    tcase_add_loop_test(tests, matrix_products_match, 0, TERN_COUNT_OF(products) * SCHEMES);
    tcase_add_loop_test(tests, integer_products_are_exact, 0, TERN_COUNT_OF(products) * SCHEMES);
    tcase_add_loop_test(tests, dynamically_quantised_layers_match, 0, ALL_TAILS);
}
