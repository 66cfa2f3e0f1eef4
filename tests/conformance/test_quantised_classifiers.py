"""The corpus's quantised classifiers against their peers, on inputs that they are unsure about.

A confident output is nearly one-hot whatever the errors before it; an unsure one shows them.
"""

import functools

import numpy as np
import onnxruntime
import pytest
from conformance.tflite.graphs import run_litert
from support import CORPUS, needs_shared, run_model

pytestmark = needs_shared

N_INPUTS = 20
SMALL = [
    "kws-ds-cnn-int16x8",
    "kws-ds-cnn-int8",
    "micro-speech-int8",
    "mnist-lstm-int8",
    "resnet8-cifar10-int8",
    "visual-wake-words-int8",
]
LARGE = [
    "mobilenet-v1-025-uint8",
    "mobilenet-v2-int8",
    "shufflenet-v2-int8-qoperator",
    "vad-transformer-dynamic-int8",
    "yamnet-int8",
]


def peers(path):
    """The peer's plain and optimised modes, each as a function from the input to the output."""
    model = path.read_bytes()
    if path.suffix == ".tflite":
        return [lambda x, r=r: run_litert(model, [x], r)[0] for r in ("BUILTIN_REF", "AUTO")]

    def session(level):
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = level
        options.intra_op_num_threads = 1
        options.log_severity_level = 3
        # Without VNNI, its default uint8 x int8 kernels saturate. The cure is a graph pass,
        # which needs the extended level or above.
        options.add_session_config_entry("session.x64quantprecision", "1")
        runner = onnxruntime.InferenceSession(model, options)
        return lambda x: runner.run(None, {runner.get_inputs()[0].name: x})[0]

    levels = onnxruntime.GraphOptimizationLevel
    return [session(levels.ORT_ENABLE_EXTENDED), session(levels.ORT_ENABLE_ALL)]


def blend(a, b, share):
    mixed = (1 - share) * a.astype(np.float64) + share * b
    return (mixed if a.dtype.kind == "f" else np.round(mixed)).astype(a.dtype)


def ambiguous_input(x, classify, rng):
    """Blends x with a distorted copy, at the share where the answer changes if it does."""
    axes = [axis for axis, length in enumerate(x.shape) if length > 3]
    answer = classify(x).argmax(-1)
    for attempt in range(8):
        other = np.roll(np.flip(x, rng.choice(axes)), rng.integers(0, x.size, len(axes)), axes)
        other = blend(other, rng.permutation(x.ravel()).reshape(x.shape), attempt / 7)
        if np.any(classify(other).argmax(-1) != answer):
            break
    low, high = 0, 1
    for _ in range(5):
        middle = (low + high) / 2
        unchanged = np.all(classify(blend(x, other, middle)).argmax(-1) == answer)
        low, high = (middle, high) if unchanged else (low, middle)
    return blend(x, other, (low + high) / 2)


@functools.cache
def examples(name):
    path = next((CORPUS / name).glob("model.*"))
    plain, optimised = peers(path)
    x, rng = np.load(CORPUS / name / "input_0.npy"), np.random.default_rng(0)
    inputs = [ambiguous_input(x, optimised, rng) for _ in range(N_INPUTS)]
    return path, inputs, *(np.array([run(x) for x in inputs]) for run in (plain, optimised))


@pytest.mark.parametrize("backends", ["ref", "cpu,ref"])
@pytest.mark.parametrize(
    "name", [*SMALL, *(pytest.param(name, marks=pytest.mark.full) for name in LARGE)]
)
def test_agrees_on_ambiguous_inputs(name, backends):
    path, inputs, plain, optimised = examples(name)
    got = np.float64([run_model(path, [x], "--backends", backends)[0] for x in inputs])
    want = np.float64(plain)
    assert len(np.unique(want, axis=0)) > N_INPUTS / 2

    # One 256th of the outputs' range is a step of an 8-bit softmax.
    step = 2 ** (8 * plain.itemsize - 8) if plain.dtype.kind in "iu" else np.ptp(want) / 256
    error, spread = np.abs(got - want), np.abs(optimised - want)
    assert error.max() <= max(2 * spread.max(), 3 * step)
    assert error.mean() <= max(2 * spread.mean(), step)
