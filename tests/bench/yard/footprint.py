"""Load time and peak memory, each runtime in a fresh process."""

import importlib
import multiprocessing
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from .libtern import Tern
from .peers import OnnxRuntime


def status_mb(field):
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(field)) / 1024


def probe(name, path, inputs, library, options):
    """Neither Python nor importing the peer's library is counted."""
    if name == OnnxRuntime.name:
        importlib.import_module(name)
    Path("/proc/self/clear_refs").write_text("5")  # Resets the peak.
    before = status_mb("VmRSS")
    start = time.perf_counter()
    runtime = Tern(path, 1, library, options) if name == Tern.name else OnnxRuntime(path, 1)
    loaded = time.perf_counter()
    run, _ = runtime.bind(inputs)
    run()
    answered = time.perf_counter()
    run()
    return (loaded - start) * 1e3, (answered - start) * 1e3, status_mb("VmHWM") - before


def measure(path, inputs, library, options, tries=3):
    """Maps Tern and ONNX Runtime to their best (load ms, first answer ms, peak MB)."""
    found = {Tern.name: [], OnnxRuntime.name: []}
    context = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(1, context, max_tasks_per_child=1) as pool:
        for _ in range(tries):
            for name, results in found.items():
                results.append(pool.submit(probe, name, path, inputs, library, options).result())
    return {name: tuple(map(min, zip(*rows, strict=True))) for name, rows in found.items()}
