"""Every TFLite operator against LiteRT, on generated models."""

import re
import zlib

import numpy as np
import pytest
from conformance.tflite import cases  # noqa: F401
from conformance.tflite.case import CASES
from conformance.tflite.graphs import QUANTISED_KINDS, Graph, run_litert
from support import ROOT, RefusedError, assert_unbiased, run_model

# Each case says how many random models it wants; the full run takes this many times more.
FULL_FACTOR = 4


def build(case, kind, seed, calibration=None):
    graph = Graph(kind, seed, calibration)
    graph.returns(case.build(graph, case.operator))
    return graph


def generate(case, seed):
    if case.kind not in QUANTISED_KINDS:
        return build(case, case.kind, seed)

    def calibration():
        twin = build(case, "float32", seed)
        return run_litert(twin.serialise(), twin.feeds, case.resolver)[0]

    return build(case, case.kind, seed, calibration)


def compare(case, got, want, steps, label):
    if got.dtype.kind == "U":
        assert np.char.encode(got).tolist() == want.tolist(), label
        return
    assert (got.dtype, got.shape) == (want.dtype, want.shape), label
    if want.dtype.kind in "fc":
        finite = np.abs(want[np.abs(want) < 1e30])
        share = case.peer_error if case.kind == "hybrid" else 0
        allowed = (2e-5 + share) * finite.max(initial=0.1) if case.steps else 0
    elif case.kind in QUANTISED_KINDS and want.dtype.itemsize <= 2 and want.dtype.kind != "b":
        allowed = max(steps, case.peer_error * 2 ** (8 * want.dtype.itemsize - 1))
        if allowed == 1 and not case.peer_is_biased:
            assert_unbiased(got, want, label)
    else:
        np.testing.assert_array_equal(got, want, label)
        return
    wide = np.complex128 if want.dtype.kind == "c" else np.float64
    np.testing.assert_allclose(got.astype(wide), want.astype(wide), 0, allowed, err_msg=label)


def check(case, indices):
    for index in indices:
        seed = zlib.crc32(case.name.encode()) + index
        graph = generate(case, seed)
        model = graph.serialise()
        wanted = graph.expected or run_litert(model, graph.feeds, case.resolver)
        for flags, steps in ((("--backends", "ref"), case.ref_steps), ((), case.steps)):
            outputs = run_model(model, graph.feeds, *flags)
            for got, want in zip(outputs, wanted, strict=True):
                compare(case, got, want, steps, f"seed {seed}, flags {flags}")


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_agrees_with_litert(case):
    check(case, range(case.seeds))


@pytest.mark.full
@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_agrees_on_more_models(case):
    check(case, range(case.seeds, case.seeds * (1 + FULL_FACTOR)))


def test_every_operator_has_a_case():
    sources = "".join(path.read_text() for path in (ROOT / "parsers" / "tflite").rglob("*.c"))
    table = r"(?:tflite_builtin \w+|structurals)\[\] = \{(.*?)^\};"
    tables = re.findall(table, sources, re.M | re.S)
    listed = set(re.findall(r'\{"(\w+)",', "".join(tables)))
    assert listed == {case.operator for case in CASES}


def test_a_fully_convolutional_model_runs_at_another_size():
    def convolution(reduces):
        g = Graph("float32", 0)
        inputs = [g.input([1, 12, 12, 3]), g.floats([4, 3, 3, 3]), g.floats([4])]
        y = g.result(shape=[1, 10, 10, 4])
        g.op("CONV_2D", inputs, y, options="Conv2D", padding=1, strideH=1, strideW=1)
        g.returns(g.op("MEAN", [y, g.const([1, 2])], options="Reducer") if reduces else y)
        return g.serialise()

    x = np.random.default_rng(0).random((1, 20, 30, 3), np.float32)
    (wanted,) = run_litert(convolution(False), [x])
    np.testing.assert_allclose(run_model(convolution(False), [x])[0], wanted, atol=1e-5)
    with pytest.raises(RefusedError, match=r"expected float32\[1,12,12,3\]"):
        run_model(convolution(True), [x])
