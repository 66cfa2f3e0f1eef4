"""Prints the share of the product's C lines that have run in a build with coverage counters."""

import argparse
import json
import os
import re
import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
FOLDERS = ("api", "backends", "config", "daemon", "parsers", "runtime")
# The tests compile this example themselves, without counters.
SAMPLE = "backends/sample/sample.c"
LEAST_SHARE = 0.9

# The flag in /proc/cpuinfo that each level of kernels needs.
LEVEL_FLAGS = {
    "avx2": "avx2",
    "avx_vnni": "avx_vnni",
    "avx512": "avx512vl",
    "avx512_vnni": "avx512_vnni",
    "neon": "asimd",
    "dotprod": "asimddp",
    "i8mm": "i8mm",
}

# By line number, whether it has run.
Lines = dict[int, bool]


def objects_for_host(build: Path) -> Iterator[Path]:
    """The notes of the product's objects, without the levels that the host lacks."""
    flags = set(Path("/proc/cpuinfo").read_text().split())
    lacking = {f"libcpu_{level}.a.p" for level, flag in LEVEL_FLAGS.items() if flag not in flags}
    for notes in sorted(build.rglob("*.gcno")):
        if notes.relative_to(build).parts[0] != "tests" and notes.parent.name not in lacking:
            yield notes


def read_lines(build: Path) -> dict[str, Lines]:
    """A line that is compiled several times has run if any of its copies has."""
    command: list[str | Path] = ["gcov", "--json-format", "--stdout", *objects_for_host(build)]
    reports = subprocess.run(command, cwd=build, check=True, capture_output=True).stdout
    files: dict[str, Lines] = defaultdict(dict)
    for report in reports.splitlines():
        for source in json.loads(report)["files"]:
            name = os.path.relpath(build / source["file"], ROOT)
            if name.split("/")[0] not in FOLDERS or name == SAMPLE:
                continue
            for line in source["lines"]:
                number = line["line_number"]
                files[name][number] = files[name].get(number, False) or line["count"] > 0
    return files


def print_share(title: str, files: Iterable[Lines]) -> float:
    marks = [has_run for lines in files for has_run in lines.values()]
    share = sum(marks) / len(marks)
    print(f"{title:10}{sum(marks):7} of {len(marks):6} lines  {share:6.1%}")
    return share


def print_missed(files: dict[str, Lines], pattern: str) -> None:
    for name, lines in sorted(files.items()):
        missed = sorted(number for number, has_run in lines.items() if not has_run)
        if missed and re.search(pattern, name):
            print(f"{name}:", *missed)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    parser.add_argument(
        "--missed", metavar="PATTERN", help="list these files' lines that never ran"
    )
    arguments = parser.parse_args()

    files = read_lines(arguments.build.resolve())
    if arguments.missed:
        print_missed(files, arguments.missed)
    for folder in FOLDERS:
        print_share(folder, (lines for name, lines in files.items() if name.startswith(folder)))
    return 0 if print_share("all", files.values()) >= LEAST_SHARE else 1


if __name__ == "__main__":
    sys.exit(main())
