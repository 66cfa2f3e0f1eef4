import numpy as np

from ..case import BYTES, FLOAT, case, exact_case

NUMBERS = ("float32", "int32")


def coordinates(g, shape, count):
    return np.stack([g.rng.integers(0, length, count) for length in shape], axis=-1)


@exact_case("GATHER", seeds=3)
def gather(g, name):
    x = g.input(g.shape())
    axis = g.int(0, len(x.shape) - 1)
    batch = g.int(0, axis)
    indices = g.rng.integers(0, x.shape[axis], [*x.shape[:batch], *g.shape(0, 2)])
    inputs = [x, g.ints(indices, g.pick("int32", "int64"))]
    return g.op(
        name, inputs, g.like(x), "Gather", axis=axis - g.pick(0, len(x.shape)), batchDims=batch
    )


@exact_case("GATHER_ND")
def gather_nd(g, name):
    x = g.input(g.shape())
    indices = coordinates(g, x.shape[: g.int(1, len(x.shape))], g.shape(1, 2))
    return g.op(name, [x, g.feed(indices)], g.like(x))


@case("EMBEDDING_LOOKUP", ("float32", "hybrid"), seeds=4)
def embedding_lookup(g, name):
    table = g.weights(g.shape(2, 3, low=2, high=9), g.pick(None, 0))
    return g.op(name, [g.feed(g.rng.integers(0, table.shape[0], g.int(1, 9))), table])


@case("SCATTER_ND", NUMBERS, seeds=3)
def scatter_nd(g, name):
    shape, count = g.shape(), g.int(1, 9)
    depth = g.int(1, len(shape))
    indices = g.feed(coordinates(g, shape[:depth], count))
    return g.op(name, [indices, g.input([count, *shape[depth:]]), g.ints(shape)])


@exact_case("SPARSE_TO_DENSE", NUMBERS, seeds=3)
def sparse_to_dense(g, name):
    shape = g.shape()
    indices = np.unique(coordinates(g, shape, 6), axis=0)
    values = g.input(g.pick([], [len(indices)]))
    return g.op(
        name, [g.feed(indices), g.ints(shape), values, g.input([])], options="SparseToDense"
    )


@case("SEGMENT_SUM", NUMBERS)
def segment_sum(g, name):
    x = g.input(g.shape(1, 3, high=9))
    return g.op(name, [x, g.feed(np.cumsum([0, *g.rng.integers(0, 2, x.shape[0] - 1)]))])


@case(
    "UNSORTED_SEGMENT_MAX UNSORTED_SEGMENT_MIN UNSORTED_SEGMENT_PROD UNSORTED_SEGMENT_SUM", NUMBERS
)
def unsorted_segments(g, name):
    x, count = g.input(g.shape(2, 3, high=4)), g.int(1, 5)
    ids = g.rng.integers(-1, count, x.shape[: g.int(1, 2)])
    return g.op(name, [x, g.feed(ids), g.ints(count)])


@exact_case("ONE_HOT", NUMBERS, seeds=3)
def one_hot(g, name):
    depth = g.int(1, 6)
    indices = g.feed(g.rng.integers(-1, depth + 1, g.shape(0, 3)))
    inputs = [indices, g.ints(depth), g.input([]), g.values([])]
    return g.op(name, inputs, options="OneHot", axis=g.int(-1, len(indices.shape)))


@exact_case("WHERE", FLOAT, seeds=4)
def where(g, name):
    flags = g.rng.random(g.shape(low=2)) < 0.5
    flags.flat[-1] = True  # LiteRT cannot return an empty tensor.
    return g.op(name, [g.feed(flags, g.pick("bool", "float32", "int32"))], g.tensor("int64"))


@exact_case("UNIQUE", (*FLOAT, *BYTES, "int32"), seeds=3)
def unique(g, name):
    x = g.feed(g.rng.integers(0, 12, g.pick(1, 7, 40)), g.dtype)
    return g.op(name, [x], [g.like(x), g.tensor("int32")], "Unique")


@exact_case("DYNAMIC_UPDATE_SLICE", ("float32", "int8", "int32"), seeds=4)
def dynamic_update_slice(g, name):
    x = g.input(g.shape())
    update = g.input([g.pick(n, g.int(1, n)) for n in x.shape], quant=x.quant)
    return g.op(name, [x, update, g.feed([g.int(-1, n) for n in x.shape])], g.like(x))


@exact_case("MATRIX_DIAG", NUMBERS)
def matrix_diag(g, name):
    return g.op(name, [g.input(g.shape(1, 3))])


@exact_case("MATRIX_SET_DIAG", ("float32", "int8", "int32"), seeds=3)
def matrix_set_diag(g, name):
    x = g.input(g.shape(2, 4))
    diagonal = g.input([*x.shape[:-2], min(x.shape[-2:])], quant=x.quant)
    return g.op(name, [x, diagonal], g.like(x))
