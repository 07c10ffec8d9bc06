"""Times what watching costs a Python job that imports torch, and the check of 1,000 such results.

    pip install torch
    cargo build --release
    python3 benches/watching.py

The jobs use the Python that runs this script. It exits with 1 if a target is missed.
"""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from measuring import judge, measure, median, show

IMPORT = f'{sys.executable} -c "import torch; print(torch.__version__)" > "$out/x"'


def project(folder: Path, stage: dict[str, object]) -> Path:
    folder.mkdir()
    (folder / "p.yaml").write_text(json.dumps({"stages": {"job": stage}}))
    return folder


def overhead(pipe: str, top: Path, pairs: int) -> float:
    """The median ratio of whole runs of one job, watched and not, taken in turns."""
    folders = [
        project(top / str(watch), {"watch": watch, "run": IMPORT}) for watch in (True, False)
    ]
    # Python writes its bytecode, and the system caches the files.
    subprocess.run([sys.executable, "-E", "-c", "import torch"], check=True)
    # With a Python on PATH, the job that is not watched would pay for listing its packages.
    programs = top / "bin"
    programs.mkdir()
    (programs / "bash").symlink_to(shutil.which("bash") or "/bin/bash")
    command = ["env", f"PATH={programs}", pipe, "run", "p.yaml", "--force", "job"]
    show("watched, first run: it hashes torch", measure(command, folders[0]))
    show("not watched, first run", measure(command, folders[1]))
    turns = []
    for pair in range(pairs):
        order = folders if pair % 2 else folders[::-1]
        costs = {folder: measure(command, folder) for folder in order}
        turns.append([costs[folder] for folder in folders])
    for side, name in enumerate(("watched", "not watched")):
        costs_of_side = sorted((turn[side] for turn in turns), key=lambda cost: cost.seconds)
        show(f"{name}, median of {pairs}", costs_of_side[pairs // 2])
    return statistics.median(watched.seconds / plain.seconds for watched, plain in turns)


def check(pipe: str, top: Path, jobs: int, cores: int) -> float:
    """The seconds of a run that finds every job cached. Each also reads a data file of its own."""
    data = top / "data"
    data.mkdir()
    for index in range(jobs):
        (data / str(index)).write_text(str(index))
    run = f'{IMPORT}; cat {data}/$i >> "$out/x"'
    folder = project(top / "many", {"matrix": {"i": list(range(jobs))}, "run": run})
    command = [pipe, "run", "p.yaml", f"-j{cores}"]
    show(f"{jobs:,} jobs, cold", measure(command, folder))
    idle = show(f"{jobs:,} jobs, no-op", median(command, folder, 5))
    if ": 0 ran" not in folder.with_suffix(".log").read_text():
        sys.exit("pipe's second run did something")
    return idle.seconds


def main() -> int:
    release = Path(__file__).resolve().parent.parent / "target/release/pipe"
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--pipe", type=Path, default=release, help="the binary")
    parser.add_argument("--pairs", type=int, default=21, help="of timed runs; 0 skips them")
    parser.add_argument("--jobs", type=int, default=1000, help="each runs once; 0 skips them")
    parser.add_argument("--cores", type=int, default=os.cpu_count())
    options = parser.parse_args()
    pipe, figures = str(options.pipe.resolve()), []
    with tempfile.TemporaryDirectory() as top:
        if options.pairs:
            ratio = overhead(pipe, Path(top), options.pairs)
            figures.append(("time watched, to not watched", ratio, 1.05))
        if options.jobs:
            seconds = check(pipe, Path(top), options.jobs, options.cores)
            figures.append((f"seconds to check {options.jobs:,} cached jobs", seconds, 0.5))

    return judge(figures)


if __name__ == "__main__":
    sys.exit(main())
