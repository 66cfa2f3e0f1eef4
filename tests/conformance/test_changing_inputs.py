"""One loaded network serves inputs that need different plans, in turn."""

import numpy as np
import onnxruntime
import pytest
from e2e.server import Server
from support import CORPUS, needs_shared

pytestmark = needs_shared


def check_in_turn(name, requests):
    path = CORPUS / name / "model.onnx"
    peer = onnxruntime.InferenceSession(path)
    names = [output.name for output in peer.get_outputs()]
    with Server(path) as server:
        for inputs in requests:
            body = {"inputs": {key: value.tolist() for key, value in inputs.items()}}
            status, reply = server.post("/v1/models/model:predict", body)
            assert status == 200, reply
            got = reply["outputs"] if len(names) > 1 else {names[0]: reply["outputs"]}
            for key, want in zip(names, peer.run(None, inputs), strict=True):
                allowed = max(3e-4 * np.abs(want).max(), 1e-6)  # The corpus checker's rule.
                np.testing.assert_allclose(got[key], want, atol=allowed)


def test_silero_changes_its_sample_rate():
    name = "silero-vad-if-lstm-float"
    sound, state = (np.load(CORPUS / name / f"input_{i}.npy") for i in range(2))
    rates = (16000, 8000, 16000)
    check_in_turn(
        name, [{"input": sound[:, :: 16000 // r], "state": state, "sr": np.array(r)} for r in rates]
    )


@pytest.mark.parametrize(
    ("name", "shapes"),
    [
        ("yunet-dynamic-float", [(1, 3, 64, 96), (1, 3, 128, 32), (1, 3, 64, 96)]),
        ("ppocr-text-direction-float", [(1, 3, 48, 64), (3, 3, 48, 100), (1, 3, 48, 64)]),
    ],
)
def test_sizes_change(name, shapes):
    key = onnxruntime.InferenceSession(CORPUS / name / "model.onnx").get_inputs()[0].name
    rng = np.random.default_rng(0)
    check_in_turn(name, [{key: rng.random(shape, np.float32)} for shape in shapes])
