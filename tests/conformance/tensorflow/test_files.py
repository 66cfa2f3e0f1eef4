"""Hand-made SavedModels and frozen graphs, sound and damaged, with NumPy as the oracle."""

import base64
import io
import json
import shutil

import numpy as np
import pytest
from conformance.tensorflow import files
from conformance.tensorflow.files import callee, constant, function, node, placeholder, signature
from e2e import models
from e2e.server import Server, wait_until
from e2e.zoo import channel, tensorflow_serving
from PIL import Image
from support import RefusedError, run_model, tern

pytestmark = pytest.mark.sanitized

X = np.float32([[1, -2], [3, 0.5], [-1, 4]])
VARIABLES = {"w": np.float32([[0.5, -1], [2, 0.25]]), "b": np.float32([1, -3])}
Y = np.maximum(X @ VARIABLES["w"] + VARIABLES["b"], 0)
DEFAULT = {"serving_default": signature({"in": "x:0"}, {"out": "y:0"})}
INPUT = placeholder("x", [-1, 2])
DENSE = function(
    "dense",
    ["x", "w", "b"],
    [
        node("read", "ReadVariableOp", "w"),
        node("product", "MatMul", "x", "read:value:0"),
        node("sum", "BiasAdd", "product:product:0", "b"),
        node("y", "Relu", "sum:output:0"),
    ],
    ["y:activations:0"],
)
CALL = node("y", "StatefulPartitionedCall", "x", "w", "b", f=callee("dense"))


def dense(folder, *nodes, **signatures):
    return files.save(folder, [INPUT, CALL, *nodes], {**DEFAULT, **signatures}, [DENSE], VARIABLES)


def refusal(model):
    with pytest.raises(RefusedError) as refused:
        run_model(model, [X])
    return str(refused.value)


def frozen(nodes, functions=()):
    return files.graph(nodes, functions).SerializeToString()


def test_variables_from_two_shards_reach_a_function(tmp_path):
    np.testing.assert_allclose(run_model(dense(tmp_path), [X])[0], Y)


@pytest.mark.parametrize("place", ["m", "m/1", "m/1/model.savedmodel"])
def test_served_under_tensorflow_servings_names(tmp_path, place):
    dense(tmp_path / place, other=signature({"a": "x:0"}, {"b": "x:0", "c": "y:0"}))
    request = tensorflow_serving("predict_pb2").PredictRequest(
        model_spec={"name": "m", "signature_name": "other"}, inputs={"a": files.tensor(X)}
    )
    with Server(tmp_path) as server:
        assert server.predict("m", X.tolist()) == Y.tolist()
        described = server.get("/v1/models/m/metadata")[1]["metadata"]["signature_def"]
        output = described["signature_def"]["serving_default"]["outputs"]["out"]
        assert (output["name"], output["dtype"]) == ("y:0", "DT_FLOAT")
        assert [dim["size"] for dim in output["tensor_shape"]["dim"]] == ["-1", "2"]
        stub = tensorflow_serving("prediction_service_pb2_grpc").PredictionServiceStub
        outputs = stub(channel(server)).Predict(request).outputs
        assert list(outputs["b"].float_val) == X.ravel().tolist()
        assert list(outputs["c"].float_val) == Y.ravel().tolist()


def test_a_converted_model_beside_it_is_preferred(tmp_path):
    models.install(tmp_path, models.identity())
    (tmp_path / "1" / "model.onnx").rename(tmp_path / "1" / "converted.onnx")
    dense(tmp_path / "1")
    np.testing.assert_array_equal(run_model(tmp_path, [X.T.copy()])[0], X.T)


def flip_byte(path, at):
    data = bytearray(path.read_bytes())
    data[at] ^= 1
    path.write_bytes(data)


def cut(path):
    path.write_bytes(path.read_bytes()[:-3])


def link_outside(path):
    outside = path.parents[2] / "outside"
    path.rename(outside)
    path.symlink_to(outside)


def rewrite(**changes):
    return lambda path: path.write_bytes(files.table(files.index_records(VARIABLES, **changes)))


def compress(change=lambda packed: packed):
    records = files.index_records(VARIABLES)
    return lambda path: path.write_bytes(
        files.table(records, lambda data: change(files.snappy(data)) + b"\1")
    )


def test_a_compressed_index(tmp_path):
    compress()(dense(tmp_path) / files.INDEX)
    np.testing.assert_allclose(run_model(tmp_path, [X])[0], Y)


SHARD = files.shard_name(1, 2)


@pytest.mark.parametrize(
    ("name", "damage", "cause"),
    [
        (SHARD, lambda path: path.unlink(), "No such file"),
        (SHARD, cut, "has 5 bytes"),
        (SHARD, lambda path: flip_byte(path, 6), "checksum is wrong"),
        (SHARD, link_outside, "leaves the model's folder"),
        (files.INDEX, lambda path: path.unlink(), "No such file"),
        (files.INDEX, cut, "truncated or damaged"),
        (files.INDEX, lambda path: flip_byte(path, 30), "checksum of a block"),
        (files.INDEX, link_outside, "leaves the model's folder"),
        (files.INDEX, rewrite(shard_id=2), "of shard 2"),
        (files.INDEX, rewrite(offset=-8), "at -8"),
        (files.INDEX, rewrite(size=1 << 40), "1099511627776 bytes"),
        (files.INDEX, rewrite(slices=[{"extent": [{"start": 1, "length": 9}]}]), "its slices"),
        (files.INDEX, compress(lambda packed: packed[:-1]), "truncated or damaged"),
        (files.INDEX, compress(lambda packed: packed[:1] + b"\x0e\x09\0"), "truncated or damaged"),
        (files.INDEX, compress(lambda packed: b"\xff" * 8 + packed), "truncated or damaged"),
        ("saved_model.pb", cut, "truncated or damaged"),
    ],
)
def test_a_damaged_file_is_named(tmp_path, name, damage, cause):
    damage(dense(tmp_path / "m") / name)
    message = refusal(tmp_path / "m")
    assert name in message
    assert cause in message


@pytest.mark.parametrize("first", [0, 1], ids=["with a header", "without"])
def test_an_index_that_fails_midway_serves_no_signature(tmp_path, first):
    big_endian = (b"", b"\x10\x01")
    records = [*files.index_records(VARIABLES)[first:], big_endian]
    signatures = dict.fromkeys(["one", "two"], DEFAULT["serving_default"])
    files.save(tmp_path, [INPUT, CALL], signatures, [DENSE], VARIABLES)
    (tmp_path / files.INDEX).write_bytes(files.table(records))
    assert "big-endian" in refusal(tmp_path)


def test_variables_count_against_the_limit(tmp_path):
    rewrite(shape=files.shape([1 << 40]))(dense(tmp_path) / files.INDEX)
    assert "max-model-bytes" in refusal(tmp_path)


def calling(name, other):
    return function(
        name, ["x"], [node("y", "PartitionedCall", "x", f=callee(other))], ["y:output:0"]
    )


def test_a_recursive_function_is_refused(tmp_path):
    call = node("y", "PartitionedCall", "x", f=callee("f"))
    message = refusal(
        files.save(tmp_path, [INPUT, call], DEFAULT, [calling("f", "g"), calling("g", "f")])
    )
    assert "saved_model.pb" in message
    assert "function 'f' calls itself" in message


def test_functions_that_multiply_are_refused():
    doubling = [
        function(
            f"f{level}",
            ["x"],
            [node("a", f"f{level + 1}", "x"), node("b", f"f{level + 1}", "a:result_0:0")],
            ["b:result_0:0"],
        )
        for level in range(60)
    ]
    last = function("f60", ["x"], [], ["x"])
    assert "functions written out" in refusal(
        frozen([INPUT, node("y", "f0", "x")], [*doubling, last])
    )


def test_all_that_is_missing_is_named_at_once(tmp_path):
    inner = function(
        "f",
        ["x"],
        [node("log", "WriteFile", "x", "x"), node("y", "Cholesky", "x")],
        ["y:output:0"],
    )
    nodes = [
        INPUT,
        node("python", "PyFunc", "x"),
        node("file", "ReadFile", "python"),
        node("unused", "Svd", "x"),
        node("y", "PartitionedCall", "file", f=callee("f")),
    ]
    message = refusal(files.save(tmp_path, nodes, DEFAULT, [inner]))
    named = message.split("unsupported TensorFlow operators: ")[1].split(", ")
    assert sorted(named) == ["Cholesky", "PyFunc", "ReadFile", "WriteFile"]


def test_a_variable_that_a_request_changes_is_refused(tmp_path):
    count = node("count", "AssignAddVariableOp", "b", "x")
    nodes = [INPUT, count, node("y", "AddV2", "x", "b", "^count")]
    assert "assignment to the variable 'b'" in refusal(
        files.save(tmp_path, nodes, DEFAULT, (), VARIABLES)
    )


def test_the_initialiser_runs_after_the_restore(tmp_path):
    """TensorFlow 1's main_op() initialises every variable again."""
    again = {"__saved_model_init_op": signature({}, {"init": "again"})}
    assign = node("again", "AssignVariableOp", "b", "first")
    dense(tmp_path / "fixed", constant("first", np.float32([7, 9])), assign, **again)
    np.testing.assert_allclose(
        run_model(tmp_path / "fixed", [X])[0], np.maximum(X @ VARIABLES["w"] + [7, 9], 0)
    )
    drawn = [constant("shape", np.int32([2])), node("first", "RandomUniform", "shape")]
    dense(tmp_path / "random", *drawn, assign, **again)
    assert "'b' that nothing sets to a stored value" in refusal(tmp_path / "random")


def test_a_further_signature_that_cannot_run_is_left_out(tmp_path):
    other = signature({"in": "x:0"}, {"out": "parsed:0"})
    dense(tmp_path, node("parsed", "ParseExampleV2", "x"), regress=other)
    np.testing.assert_allclose(run_model(tmp_path, [X])[0], Y)
    assert "ParseExampleV2" in tern("inspect", tmp_path).stdout


def with_vocabulary(folder, text, file="words.txt", **attributes):
    """Gives each word the number of its line, or -1."""
    nodes = [
        placeholder("x", [-1], "DT_STRING"),
        placeholder("asset", [], "DT_STRING"),
        constant("unknown", np.int32(-1)),
        node("table", "HashTableV2"),
        node("fill", "InitializeTableFromTextFileV2", "table", "asset", **attributes),
        node("y", "LookupTableFindV2", "table", "x", "unknown"),
    ]
    signatures = {
        "serving_default": {
            "inputs": signature({"in": "x:0"}, {}, [-1], "DT_STRING")["inputs"],
            "outputs": signature({}, {"out": "y:0"}, [-1], "DT_INT32")["outputs"],
        },
        "__saved_model_init_op": signature({}, {"init": "fill"}),
    }
    assets = [{"tensor_info": {"name": "asset:0"}, "filename": file}]
    files.save(folder, nodes, signatures, asset_file_def=assets)
    (folder / "assets").mkdir()
    (folder / "assets" / "words.txt").write_bytes(text.encode())
    return folder


def test_words_are_looked_up_over_both_protocols(tmp_path):
    with_vocabulary(tmp_path / "m" / "1", "auk\r\n чайка\r\ntern")
    texts = ["tern", " чайка", "чайка", ""]
    words = {"dtype": "DT_STRING", "tensor_shape": files.shape([4])}
    request = tensorflow_serving("predict_pb2").PredictRequest(
        model_spec={"name": "m"}, inputs={"in": {**words, "string_val": map(str.encode, texts)}}
    )
    with Server(tmp_path) as server:
        assert server.predict("m", texts) == [2, 1, -1, -1]
        stub = tensorflow_serving("prediction_service_pb2_grpc").PredictionServiceStub
        assert stub(channel(server)).Predict(request).outputs["out"].int_val == [2, 1, -1, -1]


@pytest.mark.parametrize(
    ("text", "options", "cause"),
    [
        ("auk\n\ntern\n", {}, "assets/words.txt: line 2 is empty"),
        ("auk\t1\ntern\n", {"value_index": {"i": 1}}, "line 2 has no column 1"),
        ("auk\n", {"vocab_size": {"i": 2}}, "has 1 lines, and needs 2"),
        ("auk\n", {"file": "gone.txt"}, "assets/gone.txt: No such file"),
        ("auk\n", {"file": "../../outside"}, "inside the model's folder"),
    ],
)
def test_a_faulty_vocabulary_is_named(tmp_path, text, options, cause):
    assert cause in refusal(with_vocabulary(tmp_path / "m", text, **options))


def test_a_table_needs_fixed_contents():
    table = [INPUT, constant("zero", np.float32(0)), node("table", "MutableHashTableV2")]
    insert = node("insert", "LookupTableInsertV2", "table", "x", "x")
    find = ["y", "LookupTableFindV2", "table", "x", "zero"]
    assert "the table 'table' that nothing sets" in refusal(frozen([*table, node(*find)]))
    assert "assignment to the table" in refusal(frozen([*table, insert, node(*find, "^insert")]))
    circle = [
        node("keys", "LookupTableFindV2", "table", "zero", "zero"),
        node("fill", "LookupTableImportV2", "table", "keys", "keys"),
    ]
    assert "deep" in refusal(frozen([*table, *circle, node(*find)]))


def test_keras_layers_draw_from_a_new_seed_each_time(tmp_path):
    """Keras 3 steps its seed on after each use."""
    state = "seed_generator_state"
    nodes = [INPUT, constant("shape", np.int32([3, 2])), constant("philox", np.int32(1))]
    for name in "ab":
        nodes += [
            node(f"seed_{name}", "ReadVariableOp", state, dtype={"type": "DT_INT32"}),
            node(f"key_{name}", "StatelessRandomGetKeyCounter", f"seed_{name}"),
            node(
                name, "StatelessRandomNormalV2", "shape", f"key_{name}", f"key_{name}:1", "philox"
            ),
        ]
    nodes += [
        node("step", "AssignVariableOp", state, "seed_a"),
        node("y", "Sub", "a", "b", "^step"),
    ]
    files.save(tmp_path, nodes, DEFAULT, (), {state: np.int32([1, 2])})
    first, second = (run_model(tmp_path, [X])[0] for _ in range(2))
    assert first.all()
    assert (first != second).all()


def test_it_needs_a_signature_and_the_serving_tag(tmp_path):
    assert "no signature" in refusal(files.save(tmp_path / "a", [INPUT], {}))
    assert "tagged 'serve'" in refusal(files.save(tmp_path / "b", [INPUT], DEFAULT, tags=["train"]))


@pytest.mark.parametrize(
    ("nodes", "cause"),
    [
        ([node("a", "AddV2", "x", "b"), node("b", "Neg", "a"), node("y", "Neg", "b")], "cycle"),
        ([node("y", "Neg", "nothing")], "no tensor 'nothing'"),
        ([node("y", "Neg", "x:1")], "'x' (Placeholder)"),
        ([node("a", "Neg", "x"), node("y", "Neg", "a:1")], "'a' has no output 1"),
        ([node("y", "AddV2", "x")], "has 1 inputs, and needs 2"),
        ([node("y", "Neg", "x"), node("y", "Abs", "x")], "two nodes"),
        ([node("y", "Merge", "x", "x")], "not part of a branch"),
        ([node("y", "PartitionedCall", "x", f=callee("f"))], "no function 'f'"),
    ],
)
def test_a_senseless_graph_is_refused(nodes, cause):
    assert cause in refusal(frozen([INPUT, *nodes]))


def test_a_very_long_chain():
    chain = [node(f"n{i + 1}", "Identity", f"n{i}") for i in range(50_000)]
    model = frozen([INPUT, node("n0", "Neg", "x"), *chain])
    np.testing.assert_array_equal(run_model(model, [X])[0], -X)


TEXT = """
# Listed values: the last one repeats.
node { name: "x" op: "Placeholder" device: "/cpu:0"
       attr { key: "dtype" value { type: DT_FLOAT } } }
node { name: "w" op: "Const" attr { key: "value" value { tensor {
       dtype: DT_FLOAT tensor_shape { dim { size: 2 } dim { size: 2 } } float_val: [1, 2] } } } }
node { name: "y" op: "MatMul" input: ["x", "w"] attr { key: "transpose_b" value { b: true } } }
versions { producer: 26 }
"""


def test_a_graph_as_text():
    np.testing.assert_array_equal(
        run_model(TEXT.encode(), [X])[0], X @ np.float32([[1, 2], [2, 2]])
    )
    assert "has no field 'inputs'" in refusal(TEXT.replace("input:", "inputs:").encode())


def branch_v1():
    return [
        INPUT,
        placeholder("flag", [], "DT_BOOL"),
        node("fork", "Switch", "x", "flag"),
        node("then", "Neg", "fork:1"),
        node("else", "Square", "fork"),
        node("y", "Merge", "else", "then"),
    ]


@pytest.mark.parametrize("flag", [False, True])
def test_switch_and_merge(flag):
    np.testing.assert_array_equal(
        run_model(frozen(branch_v1()), [X, np.array(flag)])[0], -X if flag else X * X
    )


def running_sums():
    """A loop over the rows, which writes each sum to a list."""
    state = ["i", "rows", "n", "sum", "list"]
    common = [constant("one", np.int32(1)), constant("no_shape", np.int32(-1))]
    step = [
        node("row", "TensorListGetItem", "rows", "i", "no_shape:output:0"),
        node("added", "AddV2", "sum", "row:item:0"),
        node("written", "TensorListSetItem", "list", "i", "added:z:0"),
        node("next", "AddV2", "i", "one:output:0"),
    ]
    results = ["next:z:0", "rows", "n", "added:z:0", "written:output_handle:0"]
    functions = [
        function("goes_on", state, [node("less", "Less", "i", "n")], ["less:z:0"]),
        function("step", state, [*common, *step], results),
    ]
    parts = {"cond": callee("goes_on"), "body": callee("step")}
    nodes = [
        INPUT,
        *common,
        constant("zero", np.int32(0)),
        constant("zeros", np.float32([0, 0])),
        node("rows", "TensorListFromTensor", "x", "no_shape"),
        node("n", "TensorListLength", "rows"),
        node("list", "TensorListReserve", "no_shape", "n"),
        node("loop", "While", "zero", "rows", "n", "zeros", "list", **parts),
        node("Identity", "TensorListStack", "loop:4", "no_shape"),
    ]
    return frozen(nodes, functions)


@pytest.mark.parametrize("length", [1, 7, 2000])
def test_a_loop_in_the_plan_and_between_plans(length):
    x = np.float32(np.random.default_rng(0).integers(-9, 9, (length, 2)))
    np.testing.assert_array_equal(run_model(running_sums(), [x])[0], x.cumsum(axis=0))


def test_a_frozen_graph_is_served_by_any_name(tmp_path):
    model = frozen([INPUT, node("y", "Neg", "x")])
    (tmp_path / "folder" / "1").mkdir(parents=True)
    (tmp_path / "folder" / "1" / "frozen.pb").write_bytes(model)
    (tmp_path / "file.pb").write_bytes(model)
    with Server(tmp_path / "folder", tmp_path / "file.pb") as server:
        assert server.predict("folder", X.tolist()) == server.predict("file", X.tolist())
        assert server.predict("file", X.tolist()) == (-X).tolist()


def test_a_negative_index_is_an_error():
    nodes = [INPUT, placeholder("i", [1], "DT_INT32"), node("y", "Gather", "x", "i")]
    with pytest.raises(RefusedError, match="-1"):
        run_model(frozen(nodes), [X, np.int32([-1])])


def test_a_graph_that_decodes_gets_terns_pixels(tmp_path):
    nodes = [
        placeholder("x", [-1], "DT_STRING"),
        node("file", "Squeeze", "x", T={"type": "DT_STRING"}),
        node("pixels", "DecodePng", "file"),
        constant("zero", np.int32(0)),
        node("y", "ExpandDims", "pixels", "zero"),
    ]
    described = {
        "inputs": signature({"image_bytes": "x:0"}, {}, [-1], "DT_STRING")["inputs"],
        "outputs": signature({}, {"y": "y:0"}, [1, -1, -1, 3], "DT_UINT8")["outputs"],
    }
    files.save(tmp_path / "m" / "1", nodes, {"serving_default": described})
    pixels = np.random.default_rng(0).integers(0, 256, (5, 7, 3), np.uint8)
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "PNG")
    instance = {"image_bytes": {"b64": base64.b64encode(file.getvalue()).decode()}}
    with Server(tmp_path) as server:
        assert server.predict("m", [instance]) == [pixels.tolist()]
        sent = {
            "dtype": "DT_STRING",
            "tensor_shape": files.shape([1]),
            "string_val": [file.getvalue()],
        }
        request = tensorflow_serving("predict_pb2").PredictRequest(
            model_spec={"name": "m"}, inputs={"image_bytes": sent}
        )
        stub = tensorflow_serving("prediction_service_pb2_grpc").PredictionServiceStub
        assert stub(channel(server)).Predict(request).outputs["y"].int_val == list(pixels.ravel())


def test_warm_up_requests_are_the_trial_inputs(tmp_path):
    """Made-up inputs have one row, which this model cannot reshape."""
    nodes = [INPUT, constant("to", np.int32([3, 2])), node("y", "Reshape", "x", "to")]
    for name, rows in [("fits", X), ("misfit", X[:2]), ("cut", X)]:
        folder = files.save(tmp_path / name / "1", nodes, DEFAULT)
        records = files.save_warm_up(folder, {"in": rows})
    cut(records)
    with Server(tmp_path) as server:
        assert server.predict("fits", X.tolist()) == X.tolist()
        assert "made-up" not in server.log
        for name, cause in [("misfit", "warm-up request failed"), ("cut", records.name)]:
            assert cause in json.dumps(server.get(f"/v1/models/{name}")[1])


def test_a_new_model_may_keep_the_old_warm_up_requests(tmp_path):
    served = dense(tmp_path / "m" / "1")
    files.save_warm_up(served, {"in": X})
    staged = files.save(
        tmp_path / ".new", [INPUT, node("y", "Neg", "x")], DEFAULT, variables=VARIABLES
    )
    with Server(tmp_path) as server:
        assert server.predict("m", X.tolist()) == Y.tolist()
        shutil.copytree(staged, served, dirs_exist_ok=True)
        wait_until(lambda: server.predict("m", X.tolist()) == (-X).tolist(), "the new model")
