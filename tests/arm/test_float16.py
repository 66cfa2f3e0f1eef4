"""Whole models in float16: on an Arm core that has it, or on x86's stand-in for one."""

import json
from functools import cache

import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper
from support import CORPUS, ROOT, needs_shared, run_model, tern

pytestmark = pytest.mark.emulated

BUNDLED = ROOT / "config" / "bundled" / "model.onnx"
# AVX2, and the trait that asks for float16 tensors.
STAND_IN = ["--cpu-level", "0x80001"]
FP16 = ["--precision", "fp16"]
USUAL_ERROR = 0.03
# A small probability moves, in proportion, by as much as its logit does. The first model is torn
# between classes, and one output of the second is all near 0.
LARGER_ERRORS = {"mobilenet-v1-025-float": 0.1, "yunet-dynamic-float": 0.1}


def bench(model, *flags):
    result = tern("bench", model, "--json", "--runs", "1", *flags)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


@cache
def find_level():
    for flags in [], STAND_IN:
        if bench(BUNDLED, *FP16, *flags)["precision"]["cpu_has_it"]:
            return flags
    return None


@pytest.fixture
def level():
    if find_level() is None:
        pytest.skip("this CPU has no float16 arithmetic")
    return find_level()


def relative_error(got, want):
    return np.linalg.norm(got.astype(float) - want) / np.linalg.norm(want.astype(float))


def run_case(name, level):
    folder = CORPUS / name
    inputs = [np.load(path) for path in sorted(folder.glob("input_*.npy"))]
    got = run_model(next(folder.glob("model.*")), inputs, *FP16, *level)
    exact = run_model(next(folder.glob("model.*")), inputs, *level)
    assert not all(map(np.array_equal, got, exact)), "nothing ran in float16"
    want = [np.load(folder / f"output_{index}.npy") for index in range(len(got))]
    assert [(each.dtype, each.shape) for each in got] == [(each.dtype, each.shape) for each in want]
    assert max(map(relative_error, got, want)) < LARGER_ERRORS.get(name, USUAL_ERROR)
    return got, want


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.full)


@needs_shared
@pytest.mark.parametrize(
    "name",
    [
        "mnist-cnn-float",
        "mobilenet-v1-025-float",
        "ppocr-text-direction-float",
        "resnet8-cifar10-float",
        "text-sentiment-float",
        "vad-transformer-float",
    ],
)
def test_classifiers_keep_their_top_class(name, level):
    (got,), (want,) = run_case(name, level)
    np.testing.assert_array_equal(got.argmax(axis=-1), want.argmax(axis=-1))


def sigmoid(x):
    return 0.5 + 0.5 * np.tanh(x / 2)


def yunet(outputs):
    classes, objects, boxes = (np.concatenate(outputs[i : i + 3], axis=1)[0] for i in (0, 3, 6))
    return np.sqrt(classes * objects), boxes


def fastestdet(outputs):
    cells = outputs[0].reshape(85, -1).T
    return cells[:, :1] ** 0.6 * cells[:, 5:] ** 0.4, cells[:, 1:5]


def blazeface(outputs):
    return sigmoid(outputs[1][0]), outputs[0][0]


# Each gives the scores by anchor and class, and the boxes by anchor.
@needs_shared
@pytest.mark.parametrize(
    ("name", "read"),
    [
        ("blazeface-short-range-fp16", blazeface),
        slow("blazeface-full-range-sparse-fp16", blazeface),
        slow("fastestdet-float", fastestdet),
        slow("ultraface-rfb-320-float", lambda outputs: (outputs[0][0, :, 1:], outputs[1][0])),
        ("yunet-dynamic-float", yunet),
    ],
)
def test_detectors_keep_their_detections(name, read, level):
    (scores, boxes), (want_scores, want_boxes) = map(read, run_case(name, level))
    found = want_scores.max(axis=1) > 0.5

    assert found.any()
    assert np.abs(scores - want_scores).max() < 0.02
    # Neighbouring anchors find the same object, with scores that may tie.
    assert want_scores.flat[scores.argmax()] > want_scores.max() - 0.001
    np.testing.assert_array_equal(scores[found].argmax(axis=1), want_scores[found].argmax(axis=1))
    assert relative_error(boxes[found], want_boxes[found]) < 0.01


@pytest.fixture
def float16_model(tmp_path):
    """Float16 layers and a GELU, between float32 inputs and outputs."""
    rng = np.random.default_rng(0)
    shapes = {"first": (16, 3, 3, 3), "second": (16, 1, 3, 3), "third": (24, 16, 1, 1)}
    shapes |= {"hidden": (24 * 12 * 12, 64), "head": (64, 64), "bias": (64,)}
    weights = [
        numpy_helper.from_array(rng.normal(0, 0.2, shape).astype(np.float16), name)
        for name, shape in shapes.items()
    ]
    numbers = {"root_two": np.sqrt(2), "one": 1, "half": 0.5}
    weights += [numpy_helper.from_array(np.float16(x), name) for name, x in numbers.items()]
    nodes = [
        helper.make_node("Cast", ["x"], ["a"], to=TensorProto.FLOAT16),
        helper.make_node("Conv", ["a", "first"], ["b"], pads=[1] * 4),
        helper.make_node("Relu", ["b"], ["c"]),
        helper.make_node("Conv", ["c", "second"], ["d"], pads=[1] * 4, group=16),
        helper.make_node("Relu", ["d"], ["e"]),
        helper.make_node("Conv", ["e", "third"], ["f"]),
        helper.make_node("Flatten", ["f"], ["g"]),
        helper.make_node("Gemm", ["g", "hidden", "bias"], ["h"]),
        helper.make_node("Div", ["h", "root_two"], ["i"]),
        helper.make_node("Erf", ["i"], ["j"]),
        helper.make_node("Add", ["j", "one"], ["k"]),
        helper.make_node("Mul", ["h", "k"], ["l"]),
        helper.make_node("Mul", ["l", "half"], ["m"]),
        helper.make_node("MatMul", ["m", "head"], ["n"]),
        helper.make_node("Cast", ["n"], ["y"], to=TensorProto.FLOAT),
    ]
    x = helper.make_tensor_value_info("x", TensorProto.FLOAT, ["n", 3, 12, 12])
    y = helper.make_tensor_value_info("y", TensorProto.FLOAT, ["n", 64])
    graph = helper.make_graph(nodes, "halves", [x], [y], weights)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)])
    (tmp_path / "model.onnx").write_bytes(model.SerializeToString())
    return tmp_path / "model.onnx"


def test_a_float16_model_runs_in_float16_unless_told_otherwise(float16_model, level):
    report = bench(float16_model, "--profile", *level)
    (output,) = report["precision"]["outputs"]
    kernels = [step["kernel"].rpartition("_")[0] for step in report["profile"]]

    assert 0 < output["relative_error"] < 0.01
    assert kernels == ["cast", "strided", "expand_depthwise_project", "dense", "dense", "cast"]
    assert report["weight_bytes"] < 1.15 * float16_model.stat().st_size
    assert "precision" not in bench(float16_model, "--precision", "fp32", *level)


def test_work_that_a_model_casts_to_float32_stays_so(tmp_path, level):
    weights = numpy_helper.from_array(np.full((16, 16), 1000, np.float32), "weights")
    nodes = [
        helper.make_node("Relu", ["x"], ["a"]),
        helper.make_node("Cast", ["a"], ["b"], to=TensorProto.FLOAT),
        helper.make_node("MatMul", ["b", "weights"], ["y"]),
    ]
    x = helper.make_tensor_value_info("x", TensorProto.FLOAT16, [4, 16])
    y = helper.make_tensor_value_info("y", TensorProto.FLOAT, [4, 16])
    graph = helper.make_graph(nodes, "mixed", [x], [y], [weights])
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)])
    (tmp_path / "model.onnx").write_bytes(model.SerializeToString())
    (got,) = run_model(tmp_path / "model.onnx", [np.full((4, 16), 100, np.float16)], *level)

    np.testing.assert_array_equal(got, np.full((4, 16), 16 * 100 * 1000))


def test_a_chain_in_float32_is_not_rounded_where_it_is_expanded():
    nodes = [
        helper.make_node("Mul", ["x", "x"], ["squares"]),
        helper.make_node("Expand", ["squares", "shape"], ["rows"]),
        helper.make_node("Sqrt", ["rows"], ["y"]),
    ]
    x = helper.make_tensor_value_info("x", TensorProto.FLOAT16, [2])
    y = helper.make_tensor_value_info("y", TensorProto.FLOAT16, [3, 2])
    shape = numpy_helper.from_array(np.array([3, 2]), "shape")
    graph = helper.make_graph(nodes, "expanded", [x], [y], [shape])
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)])
    (got,) = run_model(model.SerializeToString(), [np.float16([3, 1000])])

    assert got.tolist() == [[3, 1000]] * 3


def normal(deviation, *shape, mean=0):
    return np.random.default_rng(shape).normal(mean, deviation, shape).astype(np.float16)


CONVOLUTION = [helper.make_node("Conv", ["x", "w"], ["y"])]
ATTENTION = [
    helper.make_node("Mul", ["x", "w"], ["queries"]),
    helper.make_node("Transpose", ["x"], ["keys"], perm=[0, 1, 3, 2]),
    helper.make_node("MatMul", ["queries", "keys"], ["scores"]),
    helper.make_node("Softmax", ["scores"], ["weights"]),
    helper.make_node("MatMul", ["weights", "x"], ["y"]),
]
SCALED_PRODUCT = [helper.make_node("Gemm", ["x", "x"], ["y"], alpha=1 / 64, transB=1)]


@pytest.mark.parametrize(
    ("nodes", "x", "w"),
    [
        (ATTENTION, normal(3, 1, 2, 16, 64, mean=35), np.float16(0.125)),
        (SCALED_PRODUCT, normal(100, 16, 64), np.float16(0)),
        (CONVOLUTION, normal(60, 1, 64, 26, 26), normal(8, 64, 64, 3, 3)),
    ],
    ids=["attention", "scaled product", "large convolution"],
)
def test_a_model_whose_own_tensors_fit_float16_does_not_overflow(tmp_path, level, nodes, x, w):
    ends = [[helper.make_tensor_value_info("x", TensorProto.FLOAT16, x.shape)]]
    ends += [[helper.make_tensor_value_info("y", TensorProto.FLOAT16, None)]]
    graph = helper.make_graph(nodes, "large", *ends, [numpy_helper.from_array(np.array(w), "w")])
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)])
    (want,) = run_model(model.SerializeToString(), [x], "--backends", "ref")
    (got,) = run_model(model.SerializeToString(), [x], *level)

    assert np.isfinite(got).all()
    assert relative_error(got, want) < 0.05


def test_a_float32_model_stays_float32_by_default(level):
    assert "precision" not in bench(BUNDLED, *level)


def test_bench_says_how_far_the_outputs_move(level, tmp_path):
    picture = np.random.default_rng(0).integers(0, 256, (1, 1, 28, 28), dtype=np.uint8)
    (exact,), (half,) = (run_model(BUNDLED, [picture], *level, *flags) for flags in ([], FP16))
    np.save(tmp_path / "picture.npy", picture)
    flags = ["--input", tmp_path / "picture.npy", *FP16, *level]
    (output,) = bench(BUNDLED, *flags)["precision"]["outputs"]

    assert output["relative_error"] == pytest.approx(relative_error(half, exact), rel=1e-3)
    assert output["largest_error"] == pytest.approx(np.abs(half - exact).max(), rel=1e-3)
    assert "fp16 moves '" in tern("bench", BUNDLED, "--runs", "1", *flags).stdout


def test_bench_says_when_the_flag_changes_nothing():
    flags = [*FP16, "--cpu-level", "portable"]
    report = bench(BUNDLED, *flags)["precision"]

    assert not report["cpu_has_it"]
    assert [output["changed"] for output in report["outputs"]] == [0]
    assert "fp16 changes nothing here" in tern("bench", BUNDLED, "--runs", "1", *flags).stdout
