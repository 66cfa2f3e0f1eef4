import struct

import numpy as np
from flatbuffers import flexbuffers

from ..case import BYTES, FLOAT, SIGNED, case, exact_case

SAME, VALID = 0, 1


def window(g, axes="HW", dilated=True):
    """Options of a sliding window, a kernel size, and an input size that it fits."""
    fields = {"padding": g.pick(SAME, VALID), "fusedActivationFunction": g.int(0, 3)}
    square = g.pick(1, 3, 3, 5, 0, 0)
    stride = g.pick(1, 1, 2, 0)
    kernel, size = [], []
    for axis in axes:
        dilation = g.pick(1, 1, 1, 2, 3) if dilated else 1
        kernel.append(square or g.int(1, 4))
        size.append((kernel[-1] - 1) * dilation + g.int(1, 12 if len(axes) == 2 else 4))
        fields[f"stride{axis}"] = stride or g.int(1, 3)
        if dilated:
            fields[f"dilation{axis}Factor"] = dilation
    return fields, kernel, size


def weighted(operators, **settings):
    """Registers every kind that LiteRT has for an operator with weights."""

    def register(build):
        case(operators, BYTES, ref_steps=0, seeds=12, **settings)(build)
        case(operators, FLOAT, seeds=12, **settings)(build)
        case(operators, ("int16",), seeds=3, **settings)(build)
        return case(operators, ("hybrid",), peer_error=0.002, seeds=4, **settings)(build)

    return register


@weighted("CONV_2D")
def conv(g, name):
    fields, kernel, size = window(g)
    x = g.input([g.int(1, 2), *size, g.pick(1, 3, 8, 16, g.int(1, 40))])
    w = g.weights([g.pick(8, 32, g.int(1, 40)), *kernel, x.shape[3]], 0, limit=0.3)
    return g.op(name, [x, w, g.bias(w.shape[0], x, w)], options="Conv2D", **fields)


@case("CONV_2D", ("float32", "int8"), ref_steps=0, seeds=4)
def grouped_conv(g, name):
    fields, kernel, size = window(g)
    groups, per_group = g.int(2, 4), g.int(1, 9)
    x = g.input([g.int(1, 2), *size, groups * per_group])
    w = g.weights([groups * g.int(1, 9), *kernel, per_group], 0)
    return g.op(name, [x, w, g.bias(w.shape[0], x, w)], options="Conv2D", **fields)


@weighted("DEPTHWISE_CONV_2D")
def depthwise(g, name):
    fields, kernel, size = window(g)
    fields["depthMultiplier"] = g.pick(1, 1, 1, 2, 3)
    x = g.input([g.int(1, 2), *size, g.pick(8, 32, g.int(2, 70))])
    w = g.weights([1, *kernel, x.shape[3] * fields["depthMultiplier"]], 3)
    return g.op(name, [x, w, g.bias(w.shape[3], x, w)], options="DepthwiseConv2D", **fields)


@weighted("FULLY_CONNECTED")
def dense(g, name, bits=8):
    x = g.input([*g.shape(1, 3, high=4), g.int(1, 70)])
    w = g.weights([g.int(1, 70), x.shape[-1]], g.pick(None, 0), limit=0.3, bits=bits)
    bias = g.bias(w.shape[0], x, w) if g.int(0, 3) else None
    fields = {"fusedActivationFunction": g.int(0, 3), "keepNumDims": g.flag()}
    fields["asymmetricQuantizeInputs"] = g.flag()
    return g.op(name, [x, w, bias], options="FullyConnected", **fields)


@case("FULLY_CONNECTED", ("int8",), ref_steps=0, seeds=4)
def dense_int4(g, name):
    return dense(g, name, bits=4)


@case("FULLY_CONNECTED")
def dense_with_computed_weights(g, name):
    rows, depth = g.int(1, 9), g.int(1, 9)
    inputs = [g.input([rows, 2, depth]), g.input([g.int(1, 9), 2 * depth]), None]
    return g.op(name, inputs, options="FullyConnected")


@case("BATCH_MATMUL", SIGNED, seeds=6)
def batch_matmul(g, name):
    batch = g.shape(0, 2, high=3)
    rows, depth, columns = (g.int(1, 20) for _ in range(3))
    adj_x, adj_y = g.flag(), g.flag()
    x = g.input(batch + ([depth, rows] if adj_x else [rows, depth]))
    other = [g.pick(1, length) for length in batch][g.int(0, len(batch)) :]
    y = g.pick(g.input, g.values)(other + ([columns, depth] if adj_y else [depth, columns]))
    return g.op(name, [x, y], options="BatchMatMul", adjX=adj_x, adjY=adj_y)


@case("BATCH_MATMUL", ("hybrid",), peer_error=0.002, seeds=4)
def batch_matmul_with_weights(g, name):
    x = g.input(g.shape(2, 3, low=2, high=20))
    w = g.weights([x.shape[-1], g.int(1, 20)])
    return g.op(name, [x, w], options="BatchMatMul", asymmetricQuantizeInputs=g.flag())


def transposed_size(g, fields, kernel, size, axes):
    """An output size from which the forward convolution gives `size`."""
    result = []
    for axis, length, width in zip(axes, size, kernel, strict=True):
        stride = fields[f"stride{axis}"]
        reach = (width - 1) * fields.get(f"dilation{axis}Factor", 1) + 1
        last = 1 if fields["padding"] == SAME else reach
        result.append((length - 1) * stride + last + g.int(0, stride - 1))
    return result


@case("TRANSPOSE_CONV", (*SIGNED, "uint8"), seeds=6)
@case("TRANSPOSE_CONV", ("hybrid",), peer_error=0.002)
def transposed(g, name):
    fields, kernel, size = window(g, dilated=False)
    x = g.input([g.int(1, 2), *size, g.int(1, 20)])
    w = g.weights([g.int(1, 20), *kernel, x.shape[3]], 0)
    shape = g.ints([x.shape[0], *transposed_size(g, fields, kernel, size, "HW"), w.shape[0]])
    bias = [g.bias(w.shape[0], x, w)] if g.flag() else []
    return g.op(name, [shape, w, x, *bias], options="TransposeConv", **fields)


@case("Convolution2DTransposeBias", resolver="AUTO", seeds=4)
def transposed_with_bias(g, name):
    stride, width, same = g.int(1, 2), g.int(2, 4), g.flag()
    x = g.input([1, *g.shape(2, 2), g.int(1, 9)])
    w = g.weights([g.int(1, 9), width, width, x.shape[3]])
    size = [n * stride if same else (n - 1) * stride + width for n in x.shape[1:3]]
    options = struct.pack("<3i", 1 if same else 2, stride, stride)
    y = g.result(shape=[1, *size, w.shape[0]])
    return g.op(name, [x, w, g.bias(w.shape[0], x, w)], y, custom=options)


@case("CONV_3D", seeds=4)
def conv_3d(g, name):
    fields, kernel, size = window(g, "DHW")
    x = g.input([g.int(1, 2), *size, g.int(1, 5)])
    w = g.weights([*kernel, x.shape[4], g.int(1, 5)])
    return g.op(name, [x, w, g.bias(w.shape[4], x, w)], options="Conv3D", **fields)


@case("CONV_3D_TRANSPOSE", seeds=4)
def transposed_3d(g, name):
    fields, kernel, _ = window(g, "DHW")
    x = g.input([g.int(1, 2), *g.shape(3, 3, high=4), g.int(1, 4)])
    w = g.weights([*kernel, g.int(1, 4), x.shape[4]])
    size = transposed_size(g, fields, kernel, x.shape[1:4], "DHW")
    inputs = [g.const([x.shape[0], *size, w.shape[3]]), w, x, g.bias(w.shape[3], x, w)]
    return g.op(name, inputs, options="Conv3D", **fields)


@case("AVERAGE_POOL_2D MAX_POOL_2D", BYTES, ref_steps=0, seeds=8)
@case("AVERAGE_POOL_2D MAX_POOL_2D", ("float32", "int16"), seeds=4)
@case("L2_POOL_2D")
def pool(g, name):
    fields, kernel, size = window(g, dilated=False)
    x = g.input([g.int(1, 2), *size, g.int(1, 40)], -4, 8)
    return g.op(
        name, [x], g.like(x), "Pool2D", filterHeight=kernel[0], filterWidth=kernel[1], **fields
    )


def pool_of_pairs(g, name, low, high):
    x = g.input([1, 12, 12, 16], low, high)
    fields = {"filterHeight": 2, "filterWidth": 1, "strideH": 1, "strideW": 1, "padding": 1}
    return g.op(name, [x], g.like(x), "Pool2D", **fields)


@exact_case("AVERAGE_POOL_2D", ("int8",))
@case("AVERAGE_POOL_2D", ("int16",))
def positive_ties(g, name):
    return pool_of_pairs(g, name, 1, 8)


@exact_case("AVERAGE_POOL_2D", ("int8",))
@case("AVERAGE_POOL_2D", ("int16",))
def negative_ties(g, name):
    return pool_of_pairs(g, name, -8, -1)


def pool_3d_options(kernel, strides, padding):
    builder = flexbuffers.Builder()
    with builder.Map():
        builder.String("data_format", "NDHWC")
        builder.String("padding", padding)
        builder.TypedVectorFromElements("ksize", [1, *kernel, 1])
        builder.TypedVectorFromElements("strides", [1, *strides, 1])
    return builder.Finish()


def pool_axis(x, axis, size, stride, padding, combine):
    length = x.shape[axis]
    count = -(-(length if padding == "SAME" else length - size + 1) // stride)
    before = max((count - 1) * stride + size - length, 0) // 2
    starts = [i * stride - before for i in range(count)]
    windows = [x.take(range(max(s, 0), min(s + size, length)), axis) for s in starts]
    return np.stack([combine(window, axis) for window in windows], axis)


@case("AveragePool3D MaxPool3D", SIGNED, seeds=3)
def pool_3d(g, name):
    """LiteRT's package does not have these two."""
    fields, kernel, size = window(g, "DHW", dilated=False)
    x = g.input([g.int(1, 2), *size, g.int(1, 5)])
    strides, padding = [fields[f"stride{axis}"] for axis in "DHW"], g.pick("SAME", "VALID")
    y = g.feeds[0]
    for i in range(3):
        y = pool_axis(
            y, 1 + i, kernel[i], strides[i], padding, np.max if "Max" in name else np.mean
        )
    g.expected = [(np.round(y) if g.is_quantised else y).astype(g.dtype)]
    return g.op(name, [x], g.like(x), custom=pool_3d_options(kernel, strides, padding))


def mediapipe_options(same, stride, size):
    return struct.pack("<10i", 1 if same else 2, *stride[::-1], *size[::-1], *[0] * 5)


@case("MaxPoolingWithArgmax2D", seeds=4)
def pooling_with_positions(g, name):
    size, stride, same = g.shape(2, 2, 1, 3), g.shape(2, 2, 1, 3), g.flag()
    x = g.feed(g.rng.integers(-3, 3, [2, *g.shape(2, 2, 3, 8), 3]), "float32")
    totals = [
        max((-(-n // s) - 1) * s + k - n, 0) * same
        for n, s, k in zip(x.shape[1:3], stride, size, strict=True)
    ]
    pads = [(0, 0), *[(total // 2, total - total // 2) for total in totals], (0, 0)]
    padded = np.pad(g.feeds[0], pads, constant_values=-np.inf)
    windows = np.lib.stride_tricks.sliding_window_view(padded, size, (1, 2))
    taps = windows[:, :: stride[0], :: stride[1]]
    taps = taps.reshape(*taps.shape[:4], -1)
    g.expected = [taps.max(-1), taps.argmax(-1).astype(np.float32) + np.float32(0.1)]
    return g.op(name, [x], [g.result(), g.result()], custom=mediapipe_options(same, stride, size))


@case("MaxUnpooling2D", seeds=4)
def unpooling(g, name):
    size, shape = g.shape(2, 2, 1, 3), [2, *g.shape(2, 2), 3]
    positions = g.rng.integers(0, size[0] * size[1], shape)
    inputs = [g.input(shape), g.feed(positions + 0.1, "float32")]
    g.expected = [np.zeros([2, shape[1] * size[0], shape[2] * size[1], 3], np.float32)]
    image, row, column, channel = np.indices(shape)
    row, column = row * size[0] + positions // size[1], column * size[1] + positions % size[1]
    g.expected[0][image, row, column, channel] = g.feeds[0]
    return g.op(name, inputs, custom=mediapipe_options(True, size, size))
