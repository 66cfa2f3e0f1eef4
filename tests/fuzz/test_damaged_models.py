"""A damaged model runs or is refused with a message, in bounded time and memory."""

import re
import subprocess

import pytest
from conformance.test_onnx_files import X, node, text_model
from fuzz.damage import damaged
from support import CORPUS, TERN, RefusedError, needs_shared, run_model

SECONDS = 10
KIBIBYTES = 2 << 20
# Damage can make a valid model that is merely huge, which the default limits would let run.
LIMITS = ["--max-run-ms", "5000", "--max-tensor-bytes", "128M", "--max-arena-bytes", "512M"]
MODELS = sorted(CORPUS.glob("*/model.*"), key=lambda path: path.stat().st_size)
SMALL = ["mnist-lstm-int8", "micro-speech-int8", "mnist-cnn-float", "kws-ds-cnn-int8"]


def fault(model, inputs, folder):
    """What is wrong with how `tern run` ends, if anything."""
    command = [*TERN, "run", model, "--threads", "1", "--output-dir", folder, *LIMITS]
    command += [word for path in inputs for word in ("--input", path)]
    # GNU time, since a child's peak as Python sees it includes Python's own.
    watch = ["time", "-q", "-f", "%M", "-o", folder / "peak", "timeout", str(SECONDS)]
    result = subprocess.run([*watch, *command], capture_output=True, text=True, errors="replace")
    if result.returncode not in (0, 1):
        return f"exit {result.returncode} (124 is a timeout): {result.stderr[:2000]}"
    if result.returncode == 1 and not re.search(r": \S.*\w", result.stderr):
        return f"refused without a reason: {result.stderr}"
    peak = int((folder / "peak").read_text())
    return f"took {peak} KiB" if peak > KIBIBYTES else None


def check(model, folder, cuts, changes):
    inputs = sorted(model.parent.glob("input_*.npy"), key=lambda path: int(path.stem[6:]))
    copy = folder / model.name
    faults = []
    for how, data in damaged(model.read_bytes(), cuts, changes):
        copy.write_bytes(data)
        if found := fault(copy, inputs, folder):
            faults.append(f"{how}: {found}")
    assert not faults, "\n".join(faults)


@needs_shared
@pytest.mark.sanitized
@pytest.mark.parametrize("name", SMALL)
def test_small_models(name, tmp_path):
    check(next((CORPUS / name).glob("model.*")), tmp_path, cuts=5, changes=40)


@needs_shared
@pytest.mark.full
@pytest.mark.sanitized
@pytest.mark.parametrize("model", MODELS, ids=lambda path: path.parent.name)
def test_every_model(model, tmp_path):
    check(model, tmp_path, cuts=50, changes=200)


@pytest.mark.sanitized
@pytest.mark.parametrize("backends", ["cpu,ref", "ref"])
@pytest.mark.parametrize("source", ["x", "constant"])
def test_a_node_that_could_never_finish_is_refused(backends, source):
    """A pool of 4e13 operations, in a run and in the folding of constants."""
    graph = (
        'initializer { name: "constant" data_type: FLOAT dims: 4 float_data: [1, 2, 3, 4] }'
        'initializer { name: "shape" data_type: INT64 dims: 4 int64_data: [1, 1, 5000, 5000] }'
        + node("ReduceMax", inputs=f'"{source}"', output="one")
        + node("Expand", inputs='"one", "shape"', output="image")
        + node("MaxPool", 'attribute { name: "kernel_shape" ints: [2500, 2500] }', '"image"')
    )
    flags = ["--backends", backends, "--threads", "1", "--max-run-ms", "2000"]
    with pytest.raises(RefusedError, match=r"MaxPool.*cannot be done in 2000 ms \(max-run-ms\)"):
        run_model(text_model(graph), [X], *flags)


@pytest.mark.sanitized
@pytest.mark.parametrize(
    ("operator", "shape", "extra", "inputs"),
    [
        ("Conv", [1, 1, 300, 300], 'attribute { name: "pads" ints: [150, 150, 150, 150] }', 2),
        ("MaxPool", [1, 1, 600, 600], 'attribute { name: "kernel_shape" ints: [300, 300] }', 1),
        ("MatMul", [1, 1, 2200, 2200], "", 2),
    ],
)
def test_a_long_plain_operator_gives_up_at_the_limit(operator, shape, extra, inputs):
    """Each would take seconds. Between steps, the refusal would name no node."""
    graph = (
        f'initializer {{ name: "shape" data_type: INT64 dims: 4 int64_data: {shape} }}'
        + node("ReduceMax", output="one")
        + node("Expand", inputs='"one", "shape"', output="image")
        + node(operator, extra, ", ".join(['"image"'] * inputs))
    )
    flags = ["--backends", "ref", "--max-run-ms", "1000"]
    with pytest.raises(RefusedError, match=rf"{operator}.*took more than 1000 ms \(max-run-ms\)"):
        run_model(text_model(graph), [X], *flags)
