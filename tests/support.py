"""What the Python tests and benchmarks share: where things are, and running a model once."""

import os
import shlex
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).resolve().parent.parent
# The command that starts the program, which may have an emulator in front.
TERN = shlex.split(os.environ.get("TERN", str(ROOT / "build" / "tern")))
# Downloads, generated models and tools. Outside the tree.
CACHE = Path(os.environ.get("TERN_CACHE", Path.home() / ".cache" / "tern-dev"))
# Real models and photos that are not part of the project.
SHARED = ROOT.parent / "shared"
CORPUS = SHARED / "corpus"
MEDIA = SHARED / "media"

needs_shared = pytest.mark.skipif(not CORPUS.is_dir(), reason="the corpus is absent")


class RefusedError(Exception):
    """Tern declined a model or an input, with this message."""


def output_of(*command, **options):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, **options).stdout


def tern(*args, timeout=300, **kwargs):
    command = [*TERN, *map(str, args)]
    return subprocess.run(
        command, capture_output=True, text=True, errors="replace", timeout=timeout, **kwargs
    )


def assert_unbiased(got, want, label):
    """Integers may be a step off near a tie, which is rare. Rounding down is off by half a step."""
    errors = got.astype(float) - want
    if errors.size:
        assert abs(errors.mean()) <= 0.05 + errors.size**-0.5, f"{label}: off by {errors.mean()}"


def run_model(model, inputs, *flags):
    """Runs a model (a path, or its bytes) on a list of arrays and returns its outputs."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        if isinstance(model, bytes):
            (folder / "model").write_bytes(model)
            model = folder / "model"
        arguments = ["run", model, "--output-dir", folder, *flags]
        for index, array in enumerate(inputs):
            np.save(folder / f"input_{index}.npy", array)
            arguments += ["--input", folder / f"input_{index}.npy"]
        result = tern(*arguments)
        if result.returncode == 1:
            raise RefusedError(result.stderr.strip())
        assert result.returncode == 0, f"exit {result.returncode}: {result.stderr}"
        count = len(list(folder.glob("output_*.npy")))
        return [np.load(folder / f"output_{index}.npy") for index in range(count)]
