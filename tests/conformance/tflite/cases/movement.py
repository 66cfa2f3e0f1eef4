import numpy as np
from ai_edge_litert.schema_py_generated import TensorType

from ..case import ANY, BYTES, FLOAT, REAL, SIGNED, case, exact_case

NO_INT16 = tuple(kind for kind in ANY if kind != "int16")


@exact_case("RESHAPE")
def reshape(g, name):
    x = g.input(g.shape())
    shape = [int(length) for length in g.rng.permutation([*x.shape, 1])]
    shape[g.axis(len(shape))] = -1
    if g.flag():
        return g.op(name, [x], g.like(x), "Reshape", newShape=shape)
    return g.op(name, [x, g.ints(shape)], g.like(x))


@exact_case("SQUEEZE")
def squeeze(g, name):
    x = g.input([1, *g.shape(1, 2), 1])
    return g.op(name, [x], g.like(x), "Squeeze", squeezeDims=g.pick([], [0], [-1], [0, -1]))


@exact_case("EXPAND_DIMS")
def expand_dims(g, name):
    x = g.input(g.shape())
    return g.op(name, [x, g.ints(g.axis(len(x.shape) + 1))], g.like(x))


@exact_case("TRANSPOSE", seeds=3)
def transpose(g, name):
    x = g.input(g.shape(1, 5))
    return g.op(name, [x, g.ints(g.rng.permutation(len(x.shape)))], g.like(x))


@exact_case("BROADCAST_TO")
def broadcast_to(g, name):
    shape = g.shape(2, 5)
    x = g.input([g.pick(1, length) for length in shape[1:]])
    return g.op(name, [x, g.ints(shape)], g.like(x), version=2)


@exact_case("BROADCAST_ARGS", ("int32", "int64"))
def broadcast_args(g, name):
    shape = g.shape(2, 5)
    sides = [[g.pick(1, length) for length in part] for part in (shape[1:], shape)]
    return g.op(name, [g.ints(side, g.dtype) for side in sides])


@exact_case("TILE", NO_INT16)
def tile(g, name):
    x = g.input(g.shape(high=4))
    return g.op(name, [x, g.ints([g.int(1, 3) for _ in x.shape])], g.like(x))


@exact_case("FILL", (*SIGNED, "int32"))
def fill(g, name):
    value = g.input([])
    return g.op(name, [g.ints(g.shape()), value], g.like(value))


@exact_case("RANK SHAPE", ("float32", "int8"))
def shape_of(g, name):
    options = {"options": "Shape", "outType": TensorType.INT32} if name == "SHAPE" else {}
    return g.op(name, [g.input(g.shape())], g.tensor("int32"), **options)


@exact_case("ZEROS_LIKE", ("float32", "int32"))
def zeros_like(g, name):
    return g.op(name, [g.input(g.shape())])


@case("RANGE", ("float32", "int32"), seeds=3)
def count(g, name):
    sign = g.pick(1, -1)
    bounds = [sign * g.int(-5, 0), sign * g.int(1, 20), sign * g.pick(1, 1.5, 3)]
    return g.op(name, [g.ints(bound, g.dtype) for bound in bounds])


@exact_case("CONCATENATION")
def concatenation(g, name):
    shape = g.shape()
    axis = g.axis(len(shape))
    parts = [g.input(shape)]
    for _ in range(g.int(1, 3)):
        shape[axis] = g.int(1, 5)
        parts.append(g.input(shape, quant=parts[0].quant))
    return g.op(name, parts, g.like(parts[0]), "Concatenation", axis=axis)


@case("CONCATENATION", ("uint8",))
def concatenation_of_scales(g, name):
    parts = [g.input([3, g.int(1, 9)], -high, high) for high in (1, 2, 5)]
    return g.op(name, parts, options="Concatenation", axis=1)


@exact_case("PACK")
def pack(g, name):
    x = g.input(g.shape(0, 3))
    parts = [x] + [g.input(x.shape, quant=x.quant) for _ in range(g.int(1, 3))]
    return g.op(
        name, parts, g.like(x), "Pack", valuesCount=len(parts), axis=g.axis(len(x.shape) + 1)
    )


@exact_case("UNPACK", (*REAL, "int32"))
def unpack(g, name):
    x = g.input(g.shape())
    axis = g.axis(len(x.shape))
    outputs = [g.like(x) for _ in range(x.shape[axis])]
    return g.op(name, [x], outputs, "Unpack", num=len(outputs), axis=axis)


@exact_case("SPLIT", (*REAL, "int32"))
def split(g, name):
    shape, parts = g.shape(), g.int(1, 4)
    axis = g.axis(len(shape))
    shape[axis] *= parts
    x = g.input(shape)
    return g.op(
        name, [g.ints(axis), x], [g.like(x) for _ in range(parts)], "Split", numSplits=parts
    )


@exact_case("SPLIT_V")
def split_v(g, name):
    shape, sizes = g.shape(), g.shape(2, 4)
    axis = g.axis(len(shape))
    shape[axis] = sum(sizes)
    sizes[g.axis(len(sizes))] = -1
    x = g.input(shape)
    outputs = [g.like(x) for _ in sizes]
    return g.op(name, [x, g.ints(sizes), g.ints(axis)], outputs, "SplitV", numSplits=len(sizes))


@exact_case("SLICE")
def slice_of(g, name):
    x = g.input(g.shape(1, 5))
    begin = [g.int(0, length - 1) for length in x.shape]
    size = [g.pick(-1, g.int(1, n - start)) for n, start in zip(x.shape, begin, strict=True)]
    return g.op(name, [x, g.ints(begin), g.ints(size)], g.like(x))


@exact_case("STRIDED_SLICE", FLOAT, seeds=20)
@exact_case("STRIDED_SLICE", (*BYTES, "int16", "int32"))
def strided_slice(g, name):
    x = g.input(g.shape(2, 4, low=4, high=7))
    kinds = [g.pick("range", "range", "range", "index") for _ in x.shape]
    if g.flag():
        start = g.int(0, len(kinds) - 1)
        kinds[start : start + g.int(1, 2)] = ["ellipsis"]
    if g.flag():
        kinds.insert(g.int(0, len(kinds)), "new")

    begin, end, steps = [], [], []
    for kind in kinds:
        steps.append(g.pick(1, 1, 2, 3, -1, -2) if kind == "range" else 1)
        bounds = [g.pick(0, 1, -4), g.pick(-1, 9)][:: 1 if steps[-1] > 0 else -1]
        begin.append(g.int(-4, 3) if kind == "index" else bounds[0])
        end.append(begin[-1] + 1 if kind == "index" else bounds[1])

    def mask(wanted, chance=1):
        return sum(1 << i for i, k in enumerate(kinds) if k == wanted and g.rng.random() < chance)

    return g.op(
        name,
        [x, g.ints(begin), g.const(end), g.const(steps)],
        g.like(x),
        "StridedSlice",
        beginMask=mask("range", 0.3),
        endMask=mask("range", 0.3),
        ellipsisMask=mask("ellipsis"),
        newAxisMask=mask("new"),
        shrinkAxisMask=mask("index"),
    )


@exact_case("STRIDED_SLICE", FLOAT, seeds=3)
def strided_slice_by_offset(g, name):
    x = g.input(g.shape(1, 3, low=5, high=8))
    inputs = [g.const([g.int(*bounds) for _ in x.shape]) for bounds in ((0, 2), (1, 3), (1, 2))]
    return g.op(name, [x, *inputs], g.like(x), "StridedSlice", offset=True)


@exact_case("PAD PADV2")
def pad(g, name):
    x = g.input(g.shape())
    inputs = [x, g.ints(g.rng.integers(0, 4, (len(x.shape), 2)))]
    if name == "PADV2":
        inputs.append(g.pick(g.input, g.values)([1], quant=x.quant))
    return g.op(name, inputs, g.like(x))


@exact_case("MIRROR_PAD")
def mirror_pad(g, name):
    x = g.input(g.shape(low=3))
    amounts = g.ints(g.rng.integers(0, 3, (len(x.shape), 2)))
    return g.op(name, [x, amounts], g.like(x), "MirrorPad", mode=g.int(0, 1))


@exact_case("REVERSE_V2")
def reverse(g, name):
    x = g.input(g.shape())
    return g.op(name, [x, g.const([g.axis(len(x.shape))])], g.like(x))


@exact_case("REVERSE_SEQUENCE", ("float32", "uint8", "int32"))
def reverse_sequence(g, name):
    x = g.input(g.shape(2, 4))
    batch, time = (int(axis) for axis in g.rng.permutation(len(x.shape))[:2])
    lengths = g.feed(g.rng.integers(1, x.shape[time] + 1, x.shape[batch]))
    return g.op(name, [x, lengths], g.like(x), "ReverseSequence", seqDim=time, batchDim=batch)


@exact_case("DEPTH_TO_SPACE SPACE_TO_DEPTH", NO_INT16)
def depth_and_space(g, name):
    block = g.int(2, 3)
    growth = [1, 1, 1, block**2] if name == "DEPTH_TO_SPACE" else [1, block, block, 1]
    x = g.input(np.multiply(g.shape(4, 4, high=4), growth))
    return g.op(name, [x], g.like(x), name.title().replace("_", ""), blockSize=block)


@exact_case("SPACE_TO_BATCH_ND")
def space_to_batch(g, name):
    x = g.input(g.shape(3, 4))
    blocks = [g.int(1, 3) for _ in x.shape[2:]]
    before = [g.int(0, 2) for _ in blocks]
    pads = [[b, -(n + b) % k] for n, b, k in zip(x.shape[1:-1], before, blocks, strict=True)]
    return g.op(name, [x, g.ints(blocks), g.ints(pads)], g.like(x))


@exact_case("BATCH_TO_SPACE_ND")
def batch_to_space(g, name):
    shape = g.shape(3, 4, low=3, high=4)
    blocks = [g.int(1, 3) for _ in shape[2:]]
    x = g.input([g.int(1, 2) * int(np.prod(blocks)), *shape[1:]])
    return g.op(
        name, [x, g.ints(blocks), g.ints(g.rng.integers(0, 2, (len(blocks), 2)))], g.like(x)
    )


def resize(g, name, options, size, new_size):
    x = g.input([g.int(1, 2), *size, g.int(1, 20)])
    corners, half = g.pick((False, False), (True, False), (False, True))
    return g.op(
        name, [x, g.ints(new_size)], g.like(x), options, alignCorners=corners, halfPixelCenters=half
    )


# LiteRT's signed kernels place samples to 1/1024 of a pixel, and the error adds up along a row.
@case("RESIZE_BILINEAR", ("float32", "uint8"), seeds=6)
@case("RESIZE_BILINEAR", ("int8", "int16"), seeds=6, peer_error=0.02)
def resize_bilinear(g, name):
    return resize(g, name, "ResizeBilinear", g.shape(2, 2, high=9), g.shape(2, 2, high=14))


@exact_case("RESIZE_NEAREST_NEIGHBOR", REAL, seeds=6)
def resize_nearest(g, name):
    return resize(g, name, "ResizeNearestNeighbor", g.shape(2, 2, high=30), g.shape(2, 2, high=90))
