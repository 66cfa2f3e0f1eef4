"""Timing several runtimes against each other on a noisy machine."""

import statistics
import subprocess
import tempfile
import time
from pathlib import Path


def median_ms(run, seconds, clock=time.perf_counter):
    times = []
    end = time.perf_counter() + seconds
    while not times or time.perf_counter() < end:
        start = clock()
        run()
        times.append(clock() - start)
    return statistics.median_low(times) * 1e3


def let_threads_rest():
    """A runtime's threads spin for a while after a run, and would slow the next runtime."""
    for _ in range(100):
        before = time.process_time()
        time.sleep(0.005)
        if time.process_time() - before < 0.001:
            return


def middle_mean(numbers):
    """Of the middle half. It is steadier than the median on a machine that has two speeds."""
    quarter = len(numbers) // 4
    return statistics.geometric_mean(sorted(numbers)[quarter : len(numbers) - quarter])


def interleave(contenders, rounds, seconds, clock):
    """Maps names to (prepare, run), and returns the typical time of each `run`.

    The rounds are short, so that all meet the same noise. Where there is a `prepare`, it comes
    before the one run of each round.
    """
    times = {name: [] for name in contenders}
    for _ in range(rounds):
        for name, (prepare, run) in contenders.items():
            let_threads_rest()
            if prepare:
                prepare()
            elif not times[name] or times[name][-1] < 100:
                run()  # Fills the caches and wakes the threads.
            times[name].append(median_ms(run, 0 if prepare else seconds, clock))
    return {name: middle_mean(taken) for name, taken in times.items()}


def fma_peak():
    """The float32 GFLOP/s of one core."""
    with tempfile.TemporaryDirectory() as folder:
        program = Path(folder, "fma_peak")
        source = Path(__file__).with_name("fma_peak.c")
        flags = ["-O2", "-march=native", "-ffp-contract=fast"]
        subprocess.run(["cc", *flags, source, "-o", program], check=True)
        return float(subprocess.check_output([program]))
