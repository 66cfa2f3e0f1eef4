"""Full-size TFLite models against LiteRT."""

import numpy as np
import pytest
from conformance.tflite.graphs import run_litert
from models import model_path, sample_inputs
from support import run_model

pytestmark = [pytest.mark.full, pytest.mark.parametrize("backends", ["ref", "cpu,ref"])]


def logits(name, run):
    """The outputs for two images, as float64."""
    model = model_path(name).read_bytes()
    return np.float64([run(model, sample_inputs(name, seed))[0] for seed in (1, 2)])


def distance(a, b):
    return np.linalg.norm(a - b)


def test_efficientnet_float(backends):
    name = "efficientnet-v2-b0.tflite"
    want = logits(name, lambda model, inputs: run_litert(model, inputs, "AUTO"))
    got = logits(name, lambda model, inputs: run_model(model, inputs, "--backends", backends))
    assert distance(*want) > 0.05 * np.linalg.norm(want)
    assert distance(got, want) < 1e-4 * np.linalg.norm(want)


def test_efficientnet_int8(backends):
    """One step's difference grows from layer to layer, so LiteRT's two modes set the measure."""
    name = "efficientnet-v2-b0-int8.tflite"
    want = logits(name, run_litert)
    spread = distance(want, logits(name, lambda model, inputs: run_litert(model, inputs, "AUTO")))
    got = logits(name, lambda model, inputs: run_model(model, inputs, "--backends", backends))
    assert distance(*want) > 3 * spread
    assert distance(got, want) <= 1.5 * spread
