import numpy as np
from ai_edge_litert import schema_py_generated as schema

from ..case import case


def binary(g, name, x, y):
    return g.op(name, [x, y], g.like(x, x.shape), name.title())


def counting_condition(g, limit, others):
    condition = g.subgraph()
    step = condition.parameter("int32")
    for other in others:
        condition.parameter(other.dtype, other.shape)
    return condition.returns(
        condition.op("LESS", [step, condition.const(limit)], condition.tensor("bool"))
    )


def handle(g, name):
    return g.op("VAR_HANDLE", [], g.tensor("resource"), "VarHandle", container="", sharedName=name)


def add_to_variable(g, variable, x):
    total = binary(g, "ADD", g.op("READ_VARIABLE", [variable], g.like(x, x.shape)), x)
    g.op("ASSIGN_VARIABLE", [variable, total], [])


def initialise(g, names, shape):
    start = g.subgraph()
    for name in names:
        start.op("ASSIGN_VARIABLE", [handle(start, name), start.values(shape)], [])
    g.op("CALL_ONCE", [], [], "CallOnce", initSubgraphIndex=start.returns([]))


@case("IF", seeds=4)
def branch(g, name):
    shape = g.shape()
    branches = []
    for operator in ("ADD", "MUL"):
        side = g.subgraph()
        branches.append(
            side.returns(binary(side, operator, *(side.parameter("float32", shape) for _ in "xy")))
        )
    inputs = [g.ints([g.flag()], "bool"), g.input(shape), g.input(shape)]
    return g.op(
        name,
        inputs,
        g.result(shape=shape),
        "If",
        thenSubgraphIndex=branches[0],
        elseSubgraphIndex=branches[1],
    )


@case("WHILE", seeds=6)
def loop(g, name):
    x, grows = g.input(g.shape()), g.flag()
    body = g.subgraph()
    step, state = body.parameter("int32"), body.parameter("float32", x.shape)
    state = binary(body, "MUL", state, body.values([]))
    if grows:
        state = body.op("CONCATENATION", [state, body.values(x.shape)], options="Concatenation")
    body.returns([binary(body, "ADD", step, body.const(1)), state])
    condition = counting_condition(g, 4, [x])
    outputs = [g.tensor("int32"), g.result(shape=x.shape)]
    return g.op(
        name,
        [g.ints(g.int(0, 4)), x],
        outputs,
        "While",
        condSubgraphIndex=condition,
        bodySubgraphIndex=body.index,
    )


@case("STABLEHLO_COMPOSITE", resolver="BUILTIN_WITHOUT_DEFAULT_DELEGATES")
def composite(g, name):
    x, inner = g.input(g.shape()), g.subgraph()
    inner.returns(binary(inner, "SUB", inner.parameter("float32", x.shape), inner.values(x.shape)))
    y = g.op(
        name,
        [x],
        g.result(shape=x.shape),
        "StableHLOComposite",
        decompositionSubgraphIndex=inner.index,
        compositeAttributes=[0],
    )
    g.table.operators[-1].builtinOptions2.name = "test.shift"
    return y


@case("ASSIGN_VARIABLE CALL_ONCE READ_VARIABLE VAR_HANDLE", seeds=1)
def variables(g, _):
    x = g.input(g.shape())
    initialise(g, "ab", x.shape)
    handles = [handle(g, name) for name in "aba"]
    before = g.op("READ_VARIABLE", handles[:1], g.like(x, x.shape))
    for variable in handles:
        add_to_variable(g, variable, x)
    return [before] + [g.op("READ_VARIABLE", [h], g.like(x, x.shape)) for h in handles[:2]]


@case("WHILE", seeds=3)
def variable_in_loop(g, name):
    x = g.input(g.shape())
    initialise(g, "a", x.shape)
    body = g.subgraph()
    step, state = body.parameter("int32"), body.parameter("float32", x.shape)
    add_to_variable(body, handle(body, "a"), state)
    body.returns([binary(body, "ADD", step, body.const(1)), state])
    outputs = [g.tensor("int32"), g.result(shape=x.shape)]
    g.op(
        name,
        [g.ints(g.int(0, 2)), x],
        outputs,
        "While",
        condSubgraphIndex=counting_condition(g, 4, [x]),
        bodySubgraphIndex=body.index,
    )
    return g.op("READ_VARIABLE", [handle(g, "a")], g.like(x, x.shape))


def level(size=0, segments=None, indices=None):
    table = schema.DimensionMetadataT()
    table.denseSize = size
    if segments is not None:
        table.format = schema.DimensionType.SPARSE_CSR
        table.arraySegmentsType = schema.SparseIndexVector.Int32Vector
        table.arraySegments = schema.Int32VectorT()
        table.arraySegments.values = np.asarray(segments, np.int32)
        table.arrayIndicesType = schema.SparseIndexVector.Uint8Vector
        table.arrayIndices = schema.Uint8VectorT()
        table.arrayIndices.values = np.asarray(indices, np.uint8)
    return table


@case("DENSIFY", seeds=4)
def densify(g, name):
    rows, columns = g.shape(2, 2, low=2)
    block = g.pick([], [g.int(1, 3), g.int(2, 4)])
    present = g.rng.random((rows, columns)) < 0.4
    present[0, 0] = True
    shape = np.multiply([rows, columns], block or 1)
    stored = g.rng.uniform(-1, 1, [present.sum(), *block]).astype(np.float32)
    sparse = g.tensor("float32", shape, data=stored)

    layout = g.table.tensors[sparse.index].sparsity = schema.SparsityParametersT()
    layout.traversalOrder = list(range(2 + len(block)))
    layout.blockMap = list(range(len(block)))
    segments = np.cumsum([0, *present.sum(axis=1)])
    layout.dimMetadata = [
        level(rows),
        level(0, segments, np.nonzero(present)[1]),
        *map(level, block),
    ]
    return binary(g, "ADD", g.input(shape), g.op(name, [sparse], g.result(shape=shape)))
