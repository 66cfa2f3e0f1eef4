"""Timing several runtimes against each other on a noisy machine."""

import statistics
import subprocess
import tempfile
import time
from pathlib import Path


def median_ms(run, seconds):
    times = []
    end = time.perf_counter() + seconds
    while not times or time.perf_counter() < end:
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
    return statistics.median_low(times) * 1e3


def let_threads_rest():
    """A runtime's threads spin for a while after a run, and would slow the next runtime."""
    for _ in range(100):
        before = time.process_time()
        time.sleep(0.005)
        if time.process_time() - before < 0.001:
            return


def interleave(contenders, rounds, seconds):
    """Maps names to (prepare, run) and returns each one's best round: the median time of `run`.

    Where there is a `prepare`, it comes before the one run of each round.
    """
    best = {}
    for _ in range(rounds):
        for name, (prepare, run) in contenders.items():
            let_threads_rest()
            if prepare:
                prepare()
            taken = median_ms(run, 0 if prepare else seconds)
            best[name] = min(best.get(name, taken), taken)
    return best


def fma_peak():
    """The float32 GFLOP/s of one core."""
    with tempfile.TemporaryDirectory() as folder:
        program = Path(folder, "fma_peak")
        source = Path(__file__).with_name("fma_peak.c")
        flags = ["-O2", "-march=native", "-ffp-contract=fast"]
        subprocess.run(["cc", *flags, source, "-o", program], check=True)
        return float(subprocess.check_output([program]))
