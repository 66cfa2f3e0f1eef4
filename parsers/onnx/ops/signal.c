/* Fourier transforms, and the windows and filters that go with them. */
#include "parsers/onnx/ops/compose.h"

#define SHORT_TRANSFORM 16

enum {
    HANN,
    HAMMING,
    BLACKMAN
};

static tern_value *lower_window(tern_builder *b, const tern_onnx_call *c)
{
    const bool exact = c->opset < 29;
    const double terms[][3] = {
        [HANN] = {0.5, -0.5, 0},
        [HAMMING] = {tern_onnx_float(c, "alpha", exact ? 25.0f / 46 : 0.54f),
                     -tern_onnx_float(c, "beta", exact ? 21.0f / 46 : 0.46f), 0},
        [BLACKMAN] = {0.42, -0.5, 0.08},
    };
    const int64_t size = tern_builder_int(b, c->in[0], 1);
    const double period = (double)size - !tern_onnx_flag(c, "periodic", true);
    tern_value *angles = times(b, tern_emit_iota(b, TERN_FLOAT64, size), 2 * M_PI / period);
    tern_value *window = scalar_like(b, angles, terms[c->variant][0]);

    for (int i = 1; i < 3; i++) {
        tern_value *wave = tern_emit_unary(b, TERN_UNARY_COS, times(b, angles, i));

        window = add(b, window, times(b, wave, terms[c->variant][i]));
    }
    return tern_emit_cast(b, window, tern_onnx_dtype(c, "output_datatype", TERN_FLOAT32));
}

/* Cuts an axis to `length`, or fills it up with zeros. */
static tern_value *fit(tern_builder *b, tern_value *x, int axis, int64_t length)
{
    tern_pad_attrs attrs = {0};

    if (length <= x->type.dims[axis])
        return tern_emit_narrow(b, x, axis, 0, length);
    attrs.after[axis] = length - x->type.dims[axis];
    return tern_emit(b, &tern_op_pad, &attrs, 1, &x);
}

static tern_value *transform(tern_builder *b, tern_value *x, int64_t length, bool half,
                             bool inverse)
{
    const tern_dft_attrs attrs = {(int32_t)tern_min(half ? length / 2 + 1 : length, INT32_MAX),
                                  inverse};

    /* ONNX's tolerance for terms that cancel is below float32's rounding. Short transforms can
     * afford to meet it. */
    tern_value *signal = length < SHORT_TRANSFORM ? tern_emit_cast(b, x, TERN_FLOAT64) : x;

    return cast_like(b, tern_emit(b, &tern_op_dft, &attrs, 1, &signal), x);
}

/* A real signal's whole spectrum from its first half, along the axis before the last. */
static tern_value *mirror_spectrum(tern_builder *b, tern_value *x, int64_t length)
{
    const int axis = x->type.rank - 2;
    tern_value *half = fit(b, fit(b, x, axis, length / 2 + 1), axis + 1, 2);
    tern_value *signs = cast_like(b, tern_emit_ints(b, DIMS(1, -1)), x);
    tern_value *inner = tern_emit_narrow(b, half, axis, 1, (length - 1) / 2);
    tern_value *parts[] = {half, multiply(b, tern_emit_reverse(b, inner, 1u << axis), signs)};

    return tern_emit_concat(b, 2, parts, axis);
}

static tern_value *lower_dft(tern_builder *b, const tern_onnx_call *c)
{
    const int rank = c->in[0]->type.rank;
    const bool inverse = tern_onnx_flag(c, "inverse", false);
    const bool half = tern_onnx_flag(c, "onesided", false);
    const int axis = tern_builder_axis(
        b, c->opset < 20 ? tern_onnx_int(c, "axis", 1) : tern_builder_int(b, c->in[2], -2), rank);
    const int64_t given = c->in[0]->type.dims[axis];
    const int64_t length = tern_builder_int(b, c->in[1], inverse && half ? 2 * (given - 1) : given);

    if (axis >= rank - 1 || length < 1)
        return tern_builder_fail(b, TERN_INVALID,
                                 "cannot transform %" PRId64 " points along axis %d of %s", length,
                                 axis, tern_type_format(&c->in[0]->type).text);

    tern_value *x = tern_emit_move_axis(b, c->in[0], axis, rank - 2);
    if (inverse && half)
        x = tern_emit_narrow(b, transform(b, mirror_spectrum(b, x, length), length, false, true),
                             rank - 1, 0, 1);
    else
        x = transform(b, fit(b, x, rank - 2, length), length, half, inverse);
    return tern_emit_move_axis(b, x, rank - 2, axis);
}

static tern_value *lower_stft(tern_builder *b, const tern_onnx_call *c)
{
    tern_value *x = c->in[0]->type.rank == 2 ? tern_emit_unsqueeze(b, c->in[0], 1u << 2) : c->in[0];
    tern_value *window = c->in[2];
    const int64_t samples = x->type.dims[1];
    const int64_t step = tern_builder_int(b, c->in[1], 1);
    const int64_t length =
        tern_builder_int(b, c->in[3], window ? tern_type_count(&window->type) : samples);

    if (!tern_onnx_check_rank(b, x, "the signal", 3, 3))
        return failed(b);
    if (step < 1 || length < 1 || length > samples)
        return tern_builder_fail(b, TERN_INVALID,
                                 "cannot take frames of %" PRId64 " every %" PRId64 " from %" PRId64
                                 " samples",
                                 length, step, samples);

    tern_value *starts =
        times(b, tern_emit_iota(b, TERN_INT64, (samples - length) / step + 1), (double)step);
    tern_value *positions =
        add(b, along_axis(b, starts, 0, 2), tern_emit_iota(b, TERN_INT64, length));
    tern_value *frames = tern_emit_gather(b, x, positions, 1);
    return transform(b, multiply(b, frames, along_axis(b, window, 0, 2)), length,
                     tern_onnx_flag(c, "onesided", true), false);
}

static double to_mel(double hertz)
{
    return 2595 * log10(1 + hertz / 700);
}

static tern_value *lower_mel_weight_matrix(tern_builder *b, const tern_onnx_call *c)
{
    const int64_t bands = tern_clamp(tern_builder_int(b, c->in[0], 1), -1, INT32_MAX);
    const int64_t length = tern_builder_int(b, c->in[1], 1);
    const double rate = tern_builder_float(b, c->in[2], 1);
    const double low = to_mel(tern_builder_float(b, c->in[3], 0));
    const double high = to_mel(tern_builder_float(b, c->in[4], 0));

    /* Each band is a triangle over three successive edges, which are rounded down to bins. */
    tern_value *mels = plus(
        b, times(b, tern_emit_iota(b, TERN_FLOAT64, bands + 2), (high - low) / (double)(bands + 2)),
        low);
    tern_value *growth = tern_emit_unary(b, TERN_UNARY_EXP, times(b, mels, M_LN10 / 2595));
    tern_value *edges = tern_emit_unary(
        b, TERN_UNARY_FLOOR, times(b, plus(b, growth, -1), 700 * ((double)length + 1) / rate));
    tern_value *bins = along_axis(b, tern_emit_iota(b, TERN_FLOAT64, length / 2 + 1), 0, 2);
    tern_value *peak = tern_emit_narrow(b, edges, 0, 1, bands);
    tern_value *before = tern_emit_binary(b, TERN_BINARY_LESS, bins, peak);
    tern_value *foot = tern_emit_select(b, before, tern_emit_narrow(b, edges, 0, 0, bands),
                                        tern_emit_narrow(b, edges, 0, 2, bands));
    tern_value *slope = divide(b, subtract(b, bins, foot), subtract(b, peak, foot));
    tern_value *weights = tern_emit_select(b, tern_emit_binary(b, TERN_BINARY_EQUAL, foot, peak),
                                           scalar_like(b, bins, 0),
                                           tern_emit_binary_scalar(b, TERN_BINARY_MAX, slope, 0));

    weights = tern_emit_select(b, tern_emit_binary(b, TERN_BINARY_EQUAL, bins, peak),
                               scalar_like(b, bins, 1), weights);
    return tern_emit_cast(b, weights, tern_onnx_dtype(c, "output_datatype", TERN_FLOAT32));
}

const tern_onnx_op tern_onnx_signal_ops[] = {
    {"BlackmanWindow", lower_window, 1, 1, 1, BLACKMAN},
    {"DFT", lower_dft, 1, 3, 1},
    {"HammingWindow", lower_window, 1, 1, 1, HAMMING},
    {"HannWindow", lower_window, 1, 1, 1, HANN},
    {"MelWeightMatrix", lower_mel_weight_matrix, 5, 5, 1},
    {"STFT", lower_stft, 2, 4, 1},
    {0},
};
