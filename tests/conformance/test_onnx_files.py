"""Reading ONNX files: text format, the ways to store weights, and what is refused."""

import numpy as np
import pytest
from conformance.onnx_peer import single_node
from support import RefusedError, run_model, tern

pytestmark = pytest.mark.sanitized
X = np.float32([1, 2, 3, 4])
ADD = 'node { name: "sum" op_type: "Add" input: ["x", "w"] output: "y" }'


def text_model(graph, rest="", opset=21):
    """A model from x, float32[4], to y."""
    return f"""# A fixture.
        ir_version: 10 producer_name: "tests" opset_import {{ version: {opset} }}
        graph {{
          input {{ name: "x" type {{ tensor_type {{
            elem_type: FLOAT shape {{ dim {{ dim_value: 4 }} }} }} }} }}
          output {{ name: "y" }}
          {graph}
        }} {rest}""".encode()


def weights(fields, data_type="FLOAT"):
    return f'initializer {{ name: "w" data_type: {data_type} {fields} }}'


def node(op_type, fields="", inputs='"x"', output="y"):
    return (
        f'node {{ name: "n" op_type: "{op_type}" input: [{inputs}] output: "{output}" {fields} }}'
    )


def function(name, body):
    return f'functions {{ name: "{name}" domain: "f" input: "x" output: "y" {body} }}'


def sparse(indices):
    return f"""sparse_initializer {{ dims: 4
        values {{ name: "w" data_type: 1 dims: 2 float_data: [5, 7] }}
        indices {{ data_type: INT64 dims: 2 int64_data: {indices} }} }}"""


def external(location, offset=0):
    return weights(f"""dims: 4 data_location: EXTERNAL external_data [
        {{ key: "location" value: "{location}" }}, {{ key: "offset" value: "{offset}" }} ]""")


def refusal(model):
    with pytest.raises(RefusedError) as caught:
        run_model(model, [X])
    return str(caught.value)


CAST_AND_ADD = """
    node { op_type: "Add" input: ["x", "real"] output: "y" }
    node { op_type: "CastLike" input: ["w", "x"] output: "real" }"""


@pytest.mark.parametrize(
    ("stored", "wanted"),
    [
        (weights("dims: 4 float_data: [1, 2.5, -3e1, 4f]"), [1, 2.5, -30, 4]),
        (weights(r'dims: 1 raw_data: "\000\000\200?"'), [1, 1, 1, 1]),
        (weights("dims: 4 int32_data: [15360, 0, 49152, 14336]", "FLOAT16"), [1, 0, -2, 0.5]),
        (weights(r'dims: 4 raw_data: "\x87\x1f"', "INT4"), [7, -8, -1, 1]),
        (weights("dims: 4 int32_data: [135, 31]", "UINT4"), [7, 8, 15, 1]),
        (weights(r'dims: 4 raw_data: "\0\1\2\377"', "BOOL"), [0, 1, 1, 1]),
        (weights("dims: 1 uint64_data: 9", "UINT32"), [9, 9, 9, 9]),
        (sparse([1, 3]), [0, 5, 0, 7]),
        (weights("float_data: 2") + weights("float_data: 3"), [3, 3, 3, 3]),
        (weights("float_data: 2") + 'input { name: "w" }', [2, 2, 2, 2]),
    ],
)
def test_stored_weights(stored, wanted):
    assert run_model(text_model(CAST_AND_ADD + stored), [X])[0].tolist() == (X + wanted).tolist()


@pytest.mark.parametrize("line_end", [b"\r\n", b"\r"])
def test_text_as_editors_save_it(line_end):
    model = (b"\xef\xbb\xbf# A note\n" + text_model(node("Neg"))).replace(b"\n", line_end)
    assert run_model(model, [X])[0].tolist() == [-1, -2, -3, -4]


def test_four_bit_results_saturate():
    graph = (
        weights("int32_data: 1", "INT4")
        + 'initializer { name: "s" data_type: FLOAT float_data: 0.5 }'
        + node("QuantizeLinear", inputs='"x", "s", "w"', output="q")
        + node("DequantizeLinear", inputs='"q", "s", "w"')
    )
    assert run_model(text_model(graph), [X])[0].tolist() == [1, 2, 3, 3]


@pytest.mark.parametrize(
    ("graph", "words"),
    [
        (node("Relu", "op_typ: 1"), "line 7: 'node' has no field 'op_typ'"),
        (node("Relu", inputs='"z"'), "node 'n' (Relu): 'z' is not an input"),
        (node("Relu") + node("Neg"), "'y' is defined twice"),
        (node("Add"), "node 'n' (Add): needs 2 inputs, and input 1 is missing"),
        (node("Relu", inputs='"x", "x"'), "has 2 inputs, and takes at most 1"),
        (node("Relu", inputs='"t"') + node("Relu", inputs='"y"', output="t"), "cycle"),
        (node("Softmax", 'attribute { name: "axis" i: 4 }'), "axis 4 does not fit rank 1"),
        (node("Softmax", 'attribute { name: "axis" f: 1 }'), "'axis' must be one integer"),
        (node("Gelu", 'attribute { name: "approximate" s: "x" }'), "not one of: none tanh"),
        (node("Cast", 'attribute { name: "to" i: 15 }'), "COMPLEX128 is not supported"),
        (node("If"), "the graph 'then_branch' is missing"),
        (
            ADD + weights("dims: 4 float_data: [1, 2]"),
            "has 8 bytes of data, and float32[4] needs 16",
        ),
        (ADD + weights("dims: -4"), "initializer 'w': has the negative dimension -4"),
        (ADD + weights("dims: [99999999, 99999999]"), "max-tensor-bytes"),
        (ADD + weights("dims: 3 float_data: [1, 2, 3]"), "node 'sum' (Add)"),
        (ADD + sparse([1, 4]), "index number 1 is outside float32[4]"),
        (
            node("Gather", inputs='"x", "w"') + weights("int64_data: 4", "INT64"),
            "node 'n' (Gather)",
        ),
        (node("Relu") + 'input { name: "s" type { sequence_type {} } }', "'s': is a sequence"),
        (
            node("Foo", output="t") + node("Bar", 'domain: "my"', '"t"'),
            "uses 2 operators that Tern lacks: Foo (node 'n'), my.Bar (node 'n')",
        ),
    ],
)
def test_bad_graph(graph, words):
    assert words in refusal(text_model(graph))


def test_opset_from_the_future():
    assert "uses opset 99" in refusal(text_model(node("Relu"), opset=99))


def test_function_that_calls_itself():
    call = node("F", 'domain: "f"')
    assert "calls itself" in refusal(text_model(call, function("F", call)))


def test_functions_that_double_at_each_level():
    def twice(name):
        return node(name, 'domain: "f"', output="t") + node(name, 'domain: "f"', '"t"')

    levels = [function(f"F{i}", twice(f"F{i + 1}")) for i in range(40)]
    model = text_model(twice("F0"), "".join(levels) + function("F40", node("Relu")))
    with pytest.raises(RefusedError, match="max-nodes"):
        run_model(model, [X], "--max-nodes=5000")


def field(number, payload):
    length, prefix = len(payload), bytearray([number << 3 | 2])
    while length >= 128:
        prefix.append(length & 127 | 128)
        length >>= 7
    return bytes([*prefix, length]) + payload


def test_deep_nesting():
    graph = b""
    for _ in range(4000):
        graph = field(1, field(5, field(6, graph)))
    assert "nest too deep" in refusal(b"\x08\x08" + field(7, graph))


def test_many_empty_messages():
    graph = field(1, field(5, b"") * 200_000)
    assert "takes more memory" in refusal(b"\x08\x08" + field(7, graph))


def test_truncated_file():
    model, _ = single_node("Add", [X, X])
    for length in range(2, len(model) - 25, 9):
        assert "truncated" in refusal(model[:length])


def test_stand_in_is_shown_and_then_refused(tmp_path):
    path = tmp_path / "model.onnx"
    path.write_bytes(text_model(node("Bar", 'domain: "my"')))
    shown = tern("inspect", path, "--stand-ins")
    assert "my.Bar" in shown.stdout
    with pytest.raises(RefusedError, match=r"my\.Bar"):
        run_model(path, [X], "--stand-ins")


@pytest.fixture
def folder(tmp_path):
    """A model's folder with weights inside and beside it, and a link to each."""
    inside = tmp_path / "model"
    (inside / "data").mkdir(parents=True)
    for path in (inside / "data/weights", tmp_path / "model-other"):
        path.write_bytes(b"pad" + X.tobytes())
    (inside / "near").symlink_to("data/weights")
    (inside / "far").symlink_to(tmp_path / "model-other")
    return inside


@pytest.mark.parametrize("location", ["data/weights", "./near"])
def test_external_data(folder, location):
    (folder / "model.onnx").write_bytes(text_model(ADD + external(location, 3)))
    assert run_model(folder / "model.onnx", [X])[0].tolist() == [2, 4, 6, 8]


@pytest.mark.parametrize(
    ("location", "offset", "words"),
    [
        ("../model-other", 3, "must be a path inside the model's folder"),
        ("{folder}-other", 3, "must be a path inside the model's folder"),
        ("far", 3, "is a link that leaves the model's folder"),
        ("data", 0, "is not a file"),
        ("absent", 0, "external data 'absent': No such file"),
        ("near", 4, "has 19 bytes, and the tensor needs 16 from offset 4"),
        ("near", -1, "its offset is '-1'"),
    ],
)
def test_bad_external_data(folder, location, offset, words):
    stored = external(location.format(folder=folder), offset)
    (folder / "model.onnx").write_bytes(text_model(ADD + stored))
    assert words in refusal(folder / "model.onnx")
