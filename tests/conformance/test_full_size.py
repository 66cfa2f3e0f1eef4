"""Full-size ONNX models against ONNX Runtime."""

import numpy as np
import pytest
from conformance.onnx_peer import assert_agrees, peer_outputs
from models import model_path, sample_inputs
from support import run_model

pytestmark = pytest.mark.full


@pytest.mark.parametrize(
    "name", ["mobilenet-v2.onnx", "resnet-50.onnx", "vit-b16.onnx", "deeplab-v3.onnx"]
)
def test_image_model(name):
    assert_agrees(model_path(name), sample_inputs(name), 3e-4, ["cpu,ref"])


@pytest.mark.parametrize(("batch", "length"), [(1, 3), (1, 128), (3, 17), (8, 40)])
def test_sentence_encoder(batch, length):
    ids, mask, types = sample_inputs("minilm.onnx", batch=batch, length=length)
    mask[1:, length // 2 :] = 0
    assert_agrees(model_path("minilm.onnx"), [ids, mask, types], 3e-4, ["cpu,ref"])


def detections(outputs):
    """One row each: the box as a share of the image, the score and the label."""
    boxes, scores, labels = sorted(outputs, key=lambda x: (-x.ndim, x.dtype.kind))
    return np.column_stack([boxes / 320, scores, labels])


def test_detector_with_its_suppression():
    path, inputs = model_path("ssdlite.onnx"), sample_inputs("ssdlite.onnx")
    got, wanted = detections(run_model(path, inputs)), detections(peer_outputs(path, inputs))
    assert got.shape == wanted.shape
    assert len(wanted) > 10
    # Detections whose scores differ only by rounding may change places.
    np.testing.assert_allclose(got[:, 4], wanted[:, 4], atol=3e-4)
    distances = np.abs(got[:, None] - wanted[None]).max(axis=2)
    assert distances.min(axis=0).max() < 3e-4
