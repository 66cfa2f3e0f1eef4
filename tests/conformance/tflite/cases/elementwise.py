import numpy as np

from ..case import BYTES, FLOAT, REAL, SIGNED, case, exact_case

INTEGERS = ("int32", "int64")


def broadcast_shapes(g):
    shape = g.shape(1, 4, high=9)
    other = [g.pick(1, length, length) for length in shape][g.int(0, len(shape)) :]
    return g.pick((shape, shape), (shape, other), (other, shape))


@case("CEIL COS ELU FLOOR NEG ROUND SIGN SIN SQUARE")
@case("ABS RELU RELU6", SIGNED)
@case("EXP", ("float32", "int8"))
# LiteRT interpolates 512 segments, and cuts the corner in the one where the result saturates.
@case("EXP", ("int16",), peer_error=7e-3)
@case("RELU RELU6", ("uint8",))
@case("HARD_SWISH RELU_0_TO_1 RELU_N1_TO_1", (*FLOAT, *BYTES))
@case("ELU", ("int8",))
@case("ABS NEG SIGN", ("int32",))
def unary(g, name):
    return g.op(name, [g.input([*g.shape(0, 3), g.int(12, 40)], -7, 7)])


@case("LOG SQRT")
@case("LOG RSQRT", ("int8",))
@case("RSQRT")
def positive(g, name):
    return g.op(name, [g.input(g.shape(high=9), 0.5, 9)])


@case("LOGISTIC TANH", REAL, peer_error=1e-3)
def squashing(g, name):
    x = g.input(g.shape(high=9), -6, 6)
    scale = 1 / 256 if name == "LOGISTIC" else 1 / 128
    zero = {"int8": -128, "uint8": 0}.get(g.kind, 0) + (128 if name == "TANH" else 0)
    return g.op(name, [x], g.result((2**-15, 0) if g.kind == "int16" else (scale, zero)))


@case("LEAKY_RELU", REAL)
def leaky_relu(g, name):
    return g.op(name, [g.input(g.shape())], options="LeakyRelu", alpha=g.rng.uniform(0.05, 1.5))


@case("GELU", (*FLOAT, *BYTES))
def gelu(g, name):
    return g.op(name, [g.input(g.shape(high=9))], options="Gelu", approximate=g.flag())


@case("ADD MUL", BYTES, ref_steps=0, seeds=8)
@case("SUB", BYTES, seeds=4)
@case("ADD MUL SUB", ("float32", "int16", "int32"), seeds=3)
def arithmetic(g, name):
    first, second = broadcast_shapes(g)
    inputs = [g.input(first, -2, 3), g.pick(g.input, g.values)(second, -4, 2)]
    fields = {} if name == "MUL" else {"potScaleInt16": False}
    return g.op(name, inputs, options=name.title(), fusedActivationFunction=g.int(0, 3), **fields)


@case("DIV", ("float32", "uint8", "int32"))
def divide(g, name):
    first, second = broadcast_shapes(g)
    inputs = [g.input(first), g.input(second, 1, 3)]
    return g.op(name, inputs, options="Div", fusedActivationFunction=g.int(0, 3))


@case("FLOOR_DIV FLOOR_MOD", ("float32", "int32"), seeds=3)
def floored(g, name):
    first, second = broadcast_shapes(g)
    return g.op(name, [g.input(first, -9, 9), g.input(second, *g.pick((0.5, 3), (-3, -0.5)))])


@case("POW")
def power(g, name):
    first, second = broadcast_shapes(g)
    return g.op(name, [g.input(first, 0.1, 3), g.input(second)])


@case("SQUARED_DIFFERENCE", ("float32", "int8", "int32"))
def squared_difference(g, name):
    return g.op(name, [g.input(shape) for shape in broadcast_shapes(g)])


@case(
    "ATAN2 STABLEHLO_ADD STABLEHLO_MAXIMUM STABLEHLO_MINIMUM STABLEHLO_MULTIPLY",
    resolver="BUILTIN_WITHOUT_DEFAULT_DELEGATES",
)
def same_shape(g, name):
    shape = g.shape()
    return g.op(name, [g.input(shape), g.input(shape)])


@case("ADD_N", ("float32", "int32"))
def add_n(g, name):
    shape = g.shape()
    return g.op(name, [g.input(shape) for _ in range(g.int(2, 5))])


@case("PRELU", (*FLOAT, *BYTES))
def prelu(g, name):
    x = g.input(g.shape(4, 4))
    return g.op(name, [x, g.values([1, 1, x.shape[3]], -1, 1)])


@exact_case("MAXIMUM MINIMUM")
def extremum(g, name):
    first, second = broadcast_shapes(g)
    x = g.input(first)
    return g.op(name, [x, g.input(second, quant=x.quant)], g.like(x))


@exact_case("EQUAL GREATER GREATER_EQUAL LESS LESS_EQUAL NOT_EQUAL", (*FLOAT, *BYTES, *INTEGERS))
def compare(g, name):
    first, second = broadcast_shapes(g)
    x = g.input(first, -0.3, 0.3, quant=(0.1, 3))
    return g.op(name, [x, g.input(second, -0.3, 0.3, quant=x.quant)], g.tensor("bool"))


@exact_case("LOGICAL_AND LOGICAL_NOT LOGICAL_OR", FLOAT)
def logical(g, name):
    shapes = broadcast_shapes(g)[: 1 if name == "LOGICAL_NOT" else 2]
    return g.op(name, [g.feed(g.rng.random(s) < 0.5, "bool") for s in shapes], g.tensor("bool"))


@exact_case("BITWISE_XOR RIGHT_SHIFT", ("int32", "uint16", "uint32"))
@exact_case(
    "STABLEHLO_AND STABLEHLO_SHIFT_LEFT", ("int32",), resolver="BUILTIN_WITHOUT_DEFAULT_DELEGATES"
)
def bitwise(g, name):
    shape = g.shape()
    x = g.feed(g.rng.integers(-9999, 9999, shape).astype(g.dtype), g.dtype)
    return g.op(name, [x, g.feed(g.rng.integers(0, 12, shape), g.dtype)])


@exact_case("SELECT SELECT_V2", seeds=3)
def select(g, name):
    shape = g.shape(2, 4)
    x = g.input(shape)
    condition = g.pick(shape, shape[:1] if name == "SELECT" else shape[-1:])
    other = shape if name == "SELECT" else shape[g.int(0, 2) :]
    inputs = [g.feed(g.rng.random(condition) < 0.5, "bool"), x, g.input(other, quant=x.quant)]
    return g.op(name, inputs, g.like(x))


@exact_case("CAST", seeds=4)
def cast(g, name):
    x = g.input(g.shape(), 0, 9)
    return g.op(name, [x], g.tensor(g.pick("float32", "int32", "int64", "bool", "complex64")))


@exact_case("BITCAST", ("int32",), seeds=6)
def bitcast(g, name):
    source, target, last = g.pick(
        ("int32", "uint32", 3), ("int32", "int8", 3), ("int16", "int64", 4)
    )
    x = g.feed(g.rng.integers(-30000, 30000, [*g.shape(1, 3), last]), source)
    return g.op(name, [x], g.tensor(target))


@case("QUANTIZE", (*BYTES, "int16"), ref_steps=0)
def quantize(g, name):
    x = g.feed(g.rng.uniform(-4, 4, g.shape(high=9)), "float32")
    return g.op(name, [x], g.result(g.choose_quant(-3, 3)))


@case("QUANTIZE", (*BYTES, "int16"), seeds=4)
def requantize(g, name):
    x = g.input(g.shape(high=9))
    target = "int8" if g.kind == "int16" else g.pick(*BYTES)
    return g.op(name, [x], g.tensor(target, quant=g.choose_quant(-2, 4, target)))


@case("DEQUANTIZE", (*BYTES, "int16", "float16"))
def dequantize(g, name):
    x = g.input(g.shape())
    return g.op(name, [x], g.tensor("float32"))


@case("DEQUANTIZE", ("hybrid",))
def dequantize_channels(g, name):
    shape = g.shape(2, 4, low=2)
    real = g.op(name, [g.weights(shape, g.int(0, len(shape) - 1))], g.result(shape=shape))
    return g.op("MUL", [g.input(shape), real], options="Mul")


@case("FAKE_QUANT")
def fake_quant(g, name):
    bounds = {"min": g.rng.uniform(-2, -1), "max": g.rng.uniform(1, 2)}
    return g.op(name, [g.input(g.shape())], options="FakeQuant", numBits=g.int(4, 8), **bounds)


@exact_case("BUCKETIZE", ("float32", "int32"))
def bucketize(g, name):
    edges = np.sort(g.rng.integers(-3, 9, g.int(1, 6))).astype(np.float32)
    return g.op(name, [g.input(g.shape())], g.tensor("int32"), "Bucketize", boundaries=edges)


@case("COMPLEX_ABS IMAG REAL")
def complex_part(g, name):
    shape = g.shape()
    return g.op(
        name, [g.feed(g.rng.normal(size=shape) + 1j * g.rng.normal(size=shape), "complex64")]
    )


@case("RFFT2D", seeds=5)
def rfft(g, name):
    lengths = [2 ** g.int(0, 3), 2 ** g.int(1, 5)]
    return g.op(name, [g.input(g.shape(2, 4, high=12)), g.const(lengths)], g.tensor("complex64"))
