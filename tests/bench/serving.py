"""`tern serve` beside other servers and bare baselines, on loopback. Exits 1 if a target is missed.

usage: python tests/bench/serving.py [SECTION...]

docs/serving-performance.md gives the method.
"""

import argparse
import resource
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from bench.verdicts import conclude
from served.sections import HEADING, NEED_CORPUS, SECTIONS
from support import CORPUS


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("sections", nargs="*", help=f"any of {', '.join(SECTIONS)}; default all")
    names = parser.parse_args().sections or list(SECTIONS)
    if unknown := [name for name in names if name not in SECTIONS]:
        parser.error(f"no section is called {unknown[0]}; there are {', '.join(SECTIONS)}")

    # A full queue holds more connections than the usual soft limit allows.
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    sys.stdout.reconfigure(line_buffering=True)

    verdicts = []
    print(HEADING)
    for name in names:
        if name in NEED_CORPUS and not CORPUS.is_dir():
            print(f"{name}: skipped, because the corpus is absent")
            continue
        print(name)
        with tempfile.TemporaryDirectory() as folder:
            verdicts += SECTIONS[name](Path(folder))
    return conclude(verdicts)


if __name__ == "__main__":
    sys.exit(main())
