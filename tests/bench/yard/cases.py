"""The models that are timed, and their inputs."""

import fnmatch
import json
import os
import sys
from dataclasses import dataclass
from pathlib import Path

import models
import numpy as np

from . import ROOT

CORPUS = ROOT.parent / "shared" / "corpus"
OPEN_SIZE = 64

# A name with a suffix is a full-size model, which tests/models makes; the others are in the corpus.
KINDS = {
    "float": [
        "mobilenet-v2.onnx",
        "mobilenet-v2.tflite",
        "resnet-50.onnx",
        "ultraface-rfb-320-float",
        "fastestdet-float",
        "face-landmark-fp16",
        "selfie-segmentation-fp16",
        "ppocr-text-direction-float",
        "yolo11n.onnx",
    ],
    "8-bit": [
        "mobilenet-v2-int8",
        "ssd-mobilenet-v1-coco-uint8",
        "resnet-50-int8.tflite",
        "yunet-320-int8-qdq",
        "visual-wake-words-int8",
    ],
    "transformer": [
        "minilm.onnx",
        "minilm-dynamic-int8.onnx",
        "minilm.onnx:random",
        "vit-b16.onnx",
        "whisper-tiny-encoder.onnx",
    ],
    "tiny": ["kws-ds-cnn-int8", "silero-vad-if-lstm-float", "mnist-cnn-float"],
}
# For a small board, with neither the corpus nor a framework.
BOARD_KINDS = {
    "float": ["plain-mobilenet-v2.onnx", "plain-mobilenet-v2.tflite", "minilm.onnx"],
    "8-bit": [
        "plain-mobilenet-v2-int8.onnx",
        "plain-mobilenet-v2-int8.tflite",
        "minilm-dynamic-int8.onnx",
    ],
}


@dataclass
class Case:
    name: str
    kind: str

    @property
    def in_corpus(self):
        return "." not in self.name and os.sep not in self.name

    @property
    def random_lengths(self):
        return self.name.endswith(":random")

    @property
    def quantised(self):
        return any(mark in self.name for mark in ("int8", "int16", "dynamic-range"))

    @property
    def path(self):
        if self.in_corpus:
            return next((CORPUS / self.name).glob("model.*"))
        if os.sep in self.name:
            return Path(self.name)
        return models.model_path(self.stem)

    @property
    def stem(self):
        return self.name.removesuffix(":random")

    @property
    def available(self):
        return not self.in_corpus or (CORPUS / self.name).is_dir()

    def requests(self, declared):
        """Lists of inputs, given a function that lists their (dtype, shape). Most have one."""
        if self.in_corpus:
            folder = CORPUS / self.name
            count = len(json.loads((folder / "case.json").read_text())["inputs"])
            return [[np.load(folder / f"input_{i}.npy") for i in range(count)]]
        random = np.random.default_rng(0)
        if self.stem not in models.NAMES:
            return [[seeded(random, dtype, shape) for dtype, shape in declared()]]
        lengths = random.integers(8, 257, 24) if self.random_lengths else [128]
        return [models.sample_inputs(self.stem, length=length) for length in lengths]


def seeded(random, dtype, shape):
    """An open batch is 1, and any other open dimension OPEN_SIZE."""
    shape = [size if size >= 0 else OPEN_SIZE if axis else 1 for axis, size in enumerate(shape)]
    if dtype.kind == "f":
        return random.standard_normal(shape).astype(dtype)
    return random.integers(0, 100 if dtype.itemsize == 1 else 2, shape).astype(dtype)


def select(patterns, kinds=KINDS):
    """The table's cases, or the known models that match, or model files."""
    table = [Case(name, kind) for kind, names in kinds.items() for name in names]
    if not patterns:
        return table
    listed = {case.name for case in table}
    corpus = [file.parent.name for file in CORPUS.glob("*/case.json")]
    with_peers = [name for name in models.NAMES if not name.endswith((".savedmodel", ".graphdef"))]
    others = sorted({*corpus, *with_peers} - listed)
    known = table + [Case(name, "other") for name in others]
    cases = []
    for pattern in patterns:
        if os.sep in pattern:
            found = [Case(pattern, "other")]
        else:
            found = [c for c in known if c.kind == pattern or fnmatch.fnmatch(c.name, pattern)]
            found = found or [c for c in known if pattern in c.name]
        if not found:
            sys.exit(f"no model matches '{pattern}'; there are: {' '.join(c.name for c in known)}")
        cases += [case for case in found if case not in cases]
    return cases


def available(cases):
    for case in cases:
        if not case.available:
            print(f"{case.name}: skipped, the corpus is absent", file=sys.stderr)
    return [case for case in cases if case.available]
