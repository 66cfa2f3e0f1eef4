"""The CPU time and memory of a server, with all its child processes."""

import re
import time
from contextlib import suppress
from pathlib import Path


def family(pid):
    parents = {}
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError):
            parents[int(stat.parent.name)] = int(stat.read_text().rpartition(")")[2].split()[1])
    members = [pid]
    for member in members:
        members += [child for child, parent in parents.items() if parent == member]
    return members


def cpu_seconds(pids):
    # The clock that clock_getcpuclockid(3) returns. /proc counts only in hundredths of a second.
    return sum(time.clock_gettime(~pid << 3 | 2) for pid in pids)


def memory_mb(pids):
    """The proportional set size, which counts a page that they share once."""
    pages = (Path(f"/proc/{pid}/smaps_rollup").read_text() for pid in pids)
    return sum(int(re.search(r"^Pss: +(\d+)", page, re.MULTILINE)[1]) for page in pages) / 1024
