from ai_edge_litert.schema_py_generated import TensorType

from ..case import BYTES, FLOAT, REAL, case, exact_case
from ..graphs import quantise


def reduce(g, name, x, y=None):
    axes = [g.axis(len(x.shape)) for _ in range(g.int(1, 3))]
    return g.op(name, [x, g.const(axes)], y, "Reducer", keepDims=g.flag())


@case("MEAN", (*REAL, "int32"), seeds=4)
@case("SUM", (*FLOAT, "int32"), seeds=4)
@case("SUM", BYTES, peer_is_biased=True, seeds=4)
def total(g, name):
    return reduce(g, name, g.input(g.shape(2, 4, low=2), -1, 3))


@case("SUM", (*BYTES, "int16"), seeds=4)
def exact_total(g, name):
    """LiteRT rounds this sum twice, which moves its mean by up to a quarter of a step."""
    x = g.input(g.shape(2, 4, low=2), -1, 3)
    axes = tuple({g.axis(len(x.shape)) % len(x.shape) for _ in range(g.int(1, 3))})
    keep = g.flag()
    y = g.op(name, [x, g.const(list(axes))], options="Reducer", keepDims=keep)
    if g.is_quantised:
        real = (g.feeds[0].astype(float) - x.quant[1]) * float(x.quant[0])
        g.expected = [quantise(real.sum(axes, keepdims=keep), g.dtype, *y.quant)]
    return y


@case("MEAN", (*FLOAT, *BYTES), seeds=3)
def global_average(g, name):
    x = g.input([g.int(1, 2), *g.shape(2, 2, high=9), g.int(1, 70)], -1, 3)
    return g.op(name, [x, g.const([1, 2])], options="Reducer", keepDims=g.flag())


@case("REDUCE_PROD", ("float32", "int8", "int32"))
def product(g, name):
    return reduce(g, name, g.input(g.shape(2, 3, high=2), 0.5, 1.5))


@exact_case("REDUCE_MAX REDUCE_MIN")
def extremum(g, name):
    x = g.input(g.shape())
    return reduce(g, name, x, g.like(x))


@exact_case("REDUCE_ALL REDUCE_ANY", FLOAT)
def logical(g, name):
    flags = g.rng.random(g.shape(3, 4, high=3)) < (0.8 if name == "REDUCE_ALL" else 0.2)
    return reduce(g, name, g.feed(flags, "bool"), g.tensor("bool"))


@exact_case("ARG_MAX ARG_MIN", (*FLOAT, *BYTES, "int32"))
def arg_extremum(g, name):
    x = g.input(g.shape(high=12))
    dtype = g.pick("int32", "int64")
    return g.op(
        name,
        [x, g.ints([g.axis(len(x.shape))])],
        g.tensor(dtype),
        name.title().replace("_", ""),
        outputType=getattr(TensorType, dtype.upper()),
    )


@exact_case("TOPK_V2")
def top_k(g, name):
    x = g.input(g.shape(1, 3, high=30))
    return g.op(name, [x, g.ints(g.int(1, x.shape[-1]))], [g.like(x), g.tensor("int32")])


@case("CUMSUM", ("float32", "int32", "int64"), seeds=3)
def cumsum(g, name):
    x = g.input(g.shape())
    axis = g.ints(g.axis(len(x.shape)))
    return g.op(name, [x, axis], options="Cumsum", exclusive=g.flag(), reverse=g.flag())


@case("SOFTMAX", REAL, seeds=3, peer_error=5e-3)
def softmax(g, name):
    quant = {"int8": (1 / 256, -128), "uint8": (1 / 256, 0)}.get(g.kind, (2**-15, 0))
    x = g.input(g.shape(high=12))
    return g.op(name, [x], g.result(quant), "Softmax", beta=g.pick(1, 1, 0.5, 2))


@case("LOG_SOFTMAX", (*FLOAT, *BYTES))
def log_softmax(g, name):
    x = g.input(g.shape(high=12))
    return g.op(name, [x], g.result((1 / 16, 127 if g.kind == "int8" else 255)))


@case("L2_NORMALIZATION", (*FLOAT, *BYTES))
def l2_normalization(g, name):
    y = g.result((1 / 128, 0 if g.kind == "int8" else 128))
    return g.op(name, [g.input(g.shape(low=2))], y, "L2Norm")


# LiteRT's reference kernel leaves the last channel out of each window; its default one does not.
@case("LOCAL_RESPONSE_NORMALIZATION", resolver="BUILTIN_WITHOUT_DEFAULT_DELEGATES", seeds=5)
def local_response(g, name):
    fields = {field: g.rng.uniform(0.2, 1.5) for field in ("bias", "alpha", "beta")}
    x = g.input(g.shape(4, 4))
    return g.op(name, [x], options="LocalResponseNormalization", radius=g.int(0, 4), **fields)
