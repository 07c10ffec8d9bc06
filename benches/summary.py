"""Prints the table of docs/performance.md: every built-in and the engine, each beside its fastest peer.

    pip install -r benches/requirements.txt
    python3 benches/summary.py

It builds what it times, and exits with 1 if a target is missed. Details go to the standard error.
"""

import argparse
import subprocess
import sys
from itertools import chain
from pathlib import Path

import evaluations
import generating
import orchestration
import signals
import training
from measuring import tabulate


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pipe", type=Path, help="the binary, if it is built already")
    parser.add_argument("--step", type=Path, help="the example `step`, if it is built already")
    options = parser.parse_args()
    if not options.pipe:
        subprocess.run(["cargo", "build", "--release"], cwd=training.ROOT, check=True)
    pipe = (options.pipe or training.ROOT / "target/release/pipe").resolve()
    steps = training.races(options.step or training.build_step())
    others = (it.races(pipe) for it in [generating, evaluations, signals, orchestration])
    return tabulate(chain(steps, *others))


if __name__ == "__main__":
    sys.exit(main())
