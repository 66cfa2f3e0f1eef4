#!/usr/bin/env python3
"""What ten times the batch or the pixels costs in time and working memory. Exits 1 above 11.

usage: python tests/bench/growth.py [MODEL...]

A model is an ONNX file that takes one NCHW image. docs/performance.md gives the method.
"""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import onnx
from yard import ROOT, cases, timing
from yard.libtern import Tern

MODELS = ["mobilenet-v2.onnx", "resnet-50.onnx", "yunet-dynamic-float"]
SIDE = 224
MOST = 11
ROUNDS = 8


def open_sizes(source, target):
    model = onnx.load(source)
    for axis in (0, 2, 3):
        model.graph.input[0].type.tensor_type.shape.dim[axis].dim_param = f"axis{axis}"
    del model.graph.value_info[:]
    onnx.save(model, target)


def arena_bytes(model, image):
    np.save(model.with_name("input.npy"), image)
    command = [ROOT / "build" / "tern", "bench", model, "--json", "--threads=1", "--runs=1"]
    command += ["--input", model.with_name("input.npy")]
    return json.loads(subprocess.check_output(command))["arena_bytes"]


def measure(model):
    """Maps each way to grow to its factors of time and of memory."""
    shapes = {
        "plain": (1, 3, SIDE, SIDE),
        "batch": (10, 3, SIDE, SIDE),
        "pixels": (1, 3, 2 * SIDE, 5 * SIDE),
    }
    random = np.random.default_rng(0)
    images = {name: random.standard_normal(shape, np.float32) for name, shape in shapes.items()}
    tern = Tern(model, 1, ROOT / "build" / "libtern.so", {})
    runs = {name: (None, tern.bind([image])[0]) for name, image in images.items()}
    ms = timing.interleave(runs, ROUNDS, 0.3, time.thread_time)
    tern.close()
    arena = {name: arena_bytes(model, image) for name, image in images.items()}
    return {
        name: (ms[name] / ms["plain"], arena[name] / arena["plain"]) for name in ("batch", "pixels")
    }


def main():
    worst = 0
    print(f"{'model':<24}{'ten times the':<16}{'time':>6}{'memory':>8}")
    for case in cases.available(cases.select(sys.argv[1:], {"float": MODELS})):
        with tempfile.TemporaryDirectory() as folder:
            model = Path(folder, "model.onnx")
            open_sizes(case.path, model)
            found = measure(model)
        for name, (slower, larger) in found.items():
            print(f"{case.name:<24}{name:<16}{slower:>6.1f}{larger:>8.1f}", flush=True)
            worst = max(worst, slower, larger)
    return int(worst > MOST)


if __name__ == "__main__":
    sys.exit(main())
