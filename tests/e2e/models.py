"""Small ONNX models for the end-to-end tests. Each function returns a file's bytes."""

import numpy as np
from onnx import TensorProto, helper, numpy_helper

FLOAT = TensorProto.FLOAT


def build(nodes, inputs, outputs, constants=None):
    """`inputs` and `outputs` map names to (type, shape), and `constants` names to arrays."""
    graph = helper.make_graph(
        nodes,
        "test",
        [helper.make_tensor_value_info(name, *kind) for name, kind in inputs.items()],
        [helper.make_tensor_value_info(name, *kind) for name, kind in outputs.items()],
        [numpy_helper.from_array(array, name) for name, array in (constants or {}).items()],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    return model.SerializeToString()


def install(folder, model, version=1):
    """Puts a model into `folder` as that version, all at once. Returns the version's folder."""
    staging = folder / f".{version}"
    staging.mkdir(parents=True)
    (staging / "model.onnx").write_bytes(model)
    return staging.rename(folder / str(version))


def identity(dtype=np.float32, shape=("n", 3)):
    """y = x."""
    kind = (helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), shape)
    return build([helper.make_node("Identity", ["x"], ["y"])], {"x": kind}, {"y": kind})


def offset(amount, shape=("n", 1)):
    """y = x + amount."""
    return build(
        [helper.make_node("Add", ["x", "amount"], ["y"])],
        {"x": (FLOAT, shape)},
        {"y": (FLOAT, shape)},
        {"amount": np.array(amount, np.float32)},
    )


def sum_and_difference():
    """sum = a + b and difference = a - b, on rows of two."""
    kind = (FLOAT, ("n", 2))
    nodes = [
        helper.make_node("Add", ["a", "b"], ["sum"]),
        helper.make_node("Sub", ["a", "b"], ["difference"]),
    ]
    return build(nodes, {"a": kind, "b": kind}, {"sum": kind, "difference": kind})


def table(value, size=20000):
    """y = x + the mean of a large table filled with `value`: a mixture of two files shows."""
    nodes = [
        helper.make_node("Add", ["x", "table"], ["wide"]),
        helper.make_node("ReduceMean", ["wide"], ["y"], axes=[1]),
    ]
    constants = {"table": np.full((1, size), value, np.float32)}
    return build(nodes, {"x": (FLOAT, ("n", 1))}, {"y": (FLOAT, ("n", 1))}, constants)


def spread(width):
    """Each row of x, a single number, repeated `width` times: a large answer to a small request."""
    return build(
        [helper.make_node("Expand", ["x", "shape"], ["y"])],
        {"x": (FLOAT, ("n", 1))},
        {"y": (FLOAT, ("n", width))},
        {"shape": np.array([1, width])},
    )


def dense_weights(width, layers, seed=0):
    shape = (layers, width, width)
    return (np.random.default_rng(seed).standard_normal(shape) / np.sqrt(width)).astype(np.float32)


def dense(width=256, layers=3, seed=0):
    """`layers` times x = tanh(x @ w), with the weights of dense_weights."""
    names = ["x", *(f"h{i}" for i in range(1, layers)), "y"]
    nodes = []
    for i in range(layers):
        nodes.append(helper.make_node("MatMul", [names[i], f"w{i}"], [f"p{i}"]))
        nodes.append(helper.make_node("Tanh", [f"p{i}"], [names[i + 1]]))
    constants = {f"w{i}": w for i, w in enumerate(dense_weights(width, layers, seed))}
    kind = (FLOAT, ("n", width))
    return build(nodes, {"x": kind}, {"y": kind}, constants)


def dynamically_quantised(width=256):
    """A dense layer whose input scale comes from the whole batch, so rows affect each other."""
    nodes = [
        helper.make_node("DynamicQuantizeLinear", ["x"], ["q", "scale", "zero"]),
        helper.make_node("MatMulInteger", ["q", "w", "zero"], ["product"]),
        helper.make_node("Cast", ["product"], ["real"], to=FLOAT),
        helper.make_node("Mul", ["real", "scale"], ["y"]),
    ]
    weights = np.random.default_rng(0).integers(-8, 8, (width, width), np.int8)
    kind = (FLOAT, ("n", width))
    return build(nodes, {"x": kind}, {"y": kind}, {"w": weights})


def lookup(size=10):
    """y = 10 * index. An index of `size` or more fails the run."""
    return build(
        [helper.make_node("Gather", ["table", "index"], ["y"])],
        {"index": (TensorProto.INT64, ("n",))},
        {"y": (FLOAT, ("n",))},
        {"table": 10 * np.arange(size, dtype=np.float32)},
    )


def busy(width=128, steps=16):
    """Takes as long as its caller asks: a request for `rounds` does that many turns of `steps`
    products of width x width. Send {"inputs": rounds}; the answer is `rounds`."""
    square = (FLOAT, (width, width))
    names = ["state", *(f"s{i}" for i in range(steps))]
    body = helper.make_graph(
        [helper.make_node("Identity", ["go"], ["go_on"])]
        + [helper.make_node("MatMul", [names[i], "unit"], [names[i + 1]]) for i in range(steps)],
        "turn",
        [
            helper.make_tensor_value_info("turn", TensorProto.INT64, ()),
            helper.make_tensor_value_info("go", TensorProto.BOOL, ()),
            helper.make_tensor_value_info("state", *square),
        ],
        [
            helper.make_tensor_value_info("go_on", TensorProto.BOOL, ()),
            helper.make_tensor_value_info(names[-1], *square),
        ],
    )
    nodes = [
        helper.make_node("Cast", ["rounds"], ["count"], to=TensorProto.INT64),
        helper.make_node("Mul", ["unit", "rounds"], ["start"]),
        helper.make_node("Loop", ["count", "true", "start"], ["end"], body=body),
        helper.make_node("ReduceMax", ["end"], ["y"], keepdims=0),
    ]
    constants = {"unit": np.eye(width, dtype=np.float32), "true": np.array(True)}
    return build(nodes, {"rounds": (FLOAT, ())}, {"y": (FLOAT, ())}, constants)


def laborious(width=256, steps=8):
    """y = x for x >= 0, a row at a time, by way of `steps` products of width x width."""
    nodes = [
        helper.make_node("Mul", ["unit", "x"], ["s0"]),
        *(helper.make_node("MatMul", [f"s{i}", "unit"], [f"s{i + 1}"]) for i in range(steps)),
        helper.make_node("ReduceMax", [f"s{steps}"], ["y"], keepdims=0),
    ]
    constants = {"unit": np.eye(width, dtype=np.float32)}
    return build(nodes, {"x": (FLOAT, (1,))}, {"y": (FLOAT, ())}, constants)
