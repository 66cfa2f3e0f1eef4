"""Patterns that the passes rewrite: each must become what it should, and agree with the peer."""

import numpy as np
import pytest
from conformance.onnx_peer import assert_agrees, inspect, parse

pytestmark = pytest.mark.sanitized
random = np.random.default_rng(3)


def real(*shape, low=-1):
    return random.uniform(low, 1, shape).astype(np.float32)


def operators(model, folder):
    """The core operators that do work, each with the element type of its step's result."""
    (plan,) = inspect(model, folder)["plans"]
    steps = [step for step in plan["steps"] if step["kernel"] != "view"]
    return [(node["op"], step["result"].split("[")[0]) for step in steps for node in step["nodes"]]


FLOAT_CONSTANTS = {
    "filters": real(4, 4, 3, 3),
    "matrix": real(4, 6),
    "bias": real(4),
    "scale": real(4),
    "mean": real(4),
    "variance": real(4, low=0.5),
    "channels": real(4, 1, 1, low=0.5),
    "pads": np.int64([0, 0, 1, 2, 0, 0, 2, 1]),
    "nothing": np.float32(0),
}
NORM = "y = BatchNormalization (p, scale, bias, mean, variance)"
IMAGE = (1, 4, 5, 6)


@pytest.mark.parametrize(
    ("shape", "body"),
    [
        (IMAGE, f"p = Conv (x, filters, bias)  {NORM}"),
        (IMAGE, f"p = ConvTranspose <strides = [2, 2]> (x, filters, bias)  {NORM}"),
        (IMAGE, "p = Conv (x, filters, bias)  s = Sub (p, channels)  y = Div (s, channels)"),
        (IMAGE, "p = Pad (x, pads, nothing)  y = Conv (p, filters)"),
        ((3, 6), f"p = Gemm <transB = 1> (x, matrix, bias)  {NORM}"),
    ],
)
def test_a_product_absorbs_its_neighbours(shape, body, tmp_path):
    dims = ", ".join("?" * len(shape))
    model = parse(
        f"main (float{list(shape)} x) => (float[{dims}] y) {{ {body} }}", **FLOAT_CONSTANTS
    )
    assert len([op for op, _ in operators(model, tmp_path) if op != "transpose"]) == 1
    assert_agrees(model, [real(*shape)])


def test_a_pad_of_ones_is_not_absorbed(tmp_path):
    body = "p = Pad (x, pads, fill)  y = Conv (p, filters)"
    text = f"main (float[1, 4, 5, 6] x) => (float[?, ?, ?, ?] y) {{ {body} }}"
    model = parse(text, fill=np.float32(1), **FLOAT_CONSTANTS)
    assert ("pad", "float32") in operators(model, tmp_path)
    assert_agrees(model, [real(*IMAGE)])


QDQ_CONSTANTS = {
    "scale": np.float32(0.02),
    "wider": np.float32(0.05),
    "zero": np.uint8(120),
    "stored": random.integers(-64, 64, (6, 7), np.int8),
    "scales": real(7, low=0.5) / 100,
    "zeros": np.zeros(7, np.int8),
    "pads": np.int64([0, 0, 1, 2, 0, 0, 2, 1]),
    "nothing": np.float32(0),
    "sizes": np.int64([1, 4, 10, 9]),
}


@pytest.mark.parametrize(
    ("operator", "body", "result_scale"),
    [
        ("matmul", "w = DequantizeLinear (stored, scales, zeros)  r = MatMul (d, w)", "wider"),
        ("pad", "r = Pad (d, pads, nothing)", "scale"),
        ("pool", "r = AveragePool <kernel_shape = [2, 3]> (d)", "scale"),
        ("resize", 'r = Resize <mode = "linear"> (d, "", "", sizes)', "scale"),
    ],
)
def test_a_qdq_operator_stays_in_integers(operator, body, result_scale, tmp_path):
    model = parse(
        f"""main (uint8[1, 4, 5, 6] x) => (uint8[?, ?, ?, ?] y) {{
            d = DequantizeLinear (x, scale, zero)
            {body}
            y = QuantizeLinear (r, {result_scale}, zero)
        }}""",
        **QDQ_CONSTANTS,
    )
    found = operators(model, tmp_path)
    assert (operator, "uint8") in found
    assert {kind for _, kind in found} == {"uint8"}
    assert_agrees(model, [random.integers(0, 256, IMAGE, np.uint8)])
