"""Times each command of `pipe`, and the Python module, on a small pipeline and on two large ones.

    pip install pandas snakemake
    cargo build --release
    python3 benches/commands.py

The pipeline is N chains of two shell jobs, each with a metric, and one job that gathers them.
Snakemake's nearest command is timed on the small one, if Snakemake is installed.
It exits with 1 if a time grows faster than the number of jobs.
"""

import argparse
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from measuring import duration, measure, median

CHECKOUT = Path(__file__).resolve().parent.parent
SMALL = 11
# How much more than in proportion to the jobs a time may grow, which allows for noise and caches.
SLACK = 1.3

PIPELINE = """\
params: {title: first}
stages:
  first:
    matrix: {chain: !range CHAINS}
    run: echo $chain | tee "$out/x"
  second:
    inputs: {first: first}
    run: |
      echo "{\\"value\\": $(< "$first/x")}" > "$out/metrics.json"
  total:
    inputs: {second: second}
    gather: all
    publish: true
    run: echo $title | cat - "$second/index.csv" > "$out/x"
"""

SEARCH = """\
search:
  trials: TRIALS
  method: tpe
  goal: {stage: fit, min: loss}
  space: {x: !uniform [0, 1], y: !log [0.001, 1], z: !int [1, 9]}
stages:
  fit:
    run: |
      echo "{\\"loss\\": $x, \\"y\\": $y, \\"z\\": $z}" > "$out/metrics.json"
"""

BUILT_IN = "stages: {one: {uses: simulate, with: {waveform: pulse, length: 64, count: 2}}}"
ONE_COMMAND = """stages: {one: {run: echo 1 > "$out/x"}}"""

SNAKEFILE = """\
rule total:
    input: expand("second/{i}", i=range(CHAINS))
    output: "total"
    shell: "cat {input} > {output}"
rule first:
    output: "first/{i}"
    shell: "echo {wildcards.i} > {output}"
rule second:
    input: "first/{i}"
    output: "second/{i}"
    shell: "cat {input} > {output}"
"""

# The arguments of `pipe`, and those of Snakemake's nearest command.
WITHOUT_JOBS = {
    "--help": "--help",
    "init": None,
    "stages train": None,
    "schema": None,
    "completions bash": None,
    "run command.yaml": None,
    "run command.yaml --force one": "-c1 --force first/0",
    "run built-in.yaml --force one": None,
}
WITH_JOBS = {
    "run p.yaml": "-c1",
    "plan p.yaml": "--dry-run",
    "plan p.yaml --force first": "--dry-run --forceall",
    "results p.yaml": "--summary",
    "results p.yaml --json": None,
    "results p.yaml --format parquet": None,
    "results p.yaml --over chain": None,
    "results p.yaml --sort -value": None,
    "results p.yaml --all-runs": None,
    "path p.yaml second": None,
    "path p.yaml second --where chain=3": None,
    "log p.yaml first": None,
    "shell p.yaml second --where chain=3 -- true": None,
    "graph p.yaml": "--rulegraph",
    "graph p.yaml --jobs": "--dag",
    "runs p.yaml": None,
    "diff p.yaml": "--list-changes params",
    "cache info": None,
    "cache verify": None,
    "cache gc": None,
    "run search.yaml --cache trials": None,
}
FUNCTIONS = ['run("p.yaml")', 'results("p.yaml")', 'path("p.yaml", "second", chain=3)']

# Prints the median time of a call, in a Python that has its imports behind it.
TIME_A_CALL = """\
import statistics, sys, timeit
site, call, repeats = sys.argv[1:]
sys.path.insert(0, site)
import pandas, pipe_lab
times = timeit.repeat(f"pipe_lab.{call}", globals=globals(), number=1, repeat=int(repeats))
print(statistics.median_low(times))
"""


class Bench:
    def __init__(self, pipe: Path, top: Path, repeats: int) -> None:
        self.pipe, self.top, self.repeats = str(pipe), top, repeats
        # The module and its binary, as `pip install --target` lays them out.
        self.site = top / "site"
        shutil.copytree(CHECKOUT / "python/pipe_lab", self.site / "pipe_lab")
        (self.site / "bin").mkdir()
        (self.site / "bin/pipe").symlink_to(pipe)

    def project(self, jobs: int) -> Path:
        """A folder in which the pipeline has had two different runs, and the search one."""
        folder = self.top / f"pipe-{jobs}"
        folder.mkdir()
        (folder / "p.yaml").write_text(PIPELINE.replace("CHAINS", str(jobs // 2)))
        (folder / "search.yaml").write_text(SEARCH.replace("TRIALS", str(jobs - 1)))
        (folder / "command.yaml").write_text(ONE_COMMAND)
        (folder / "built-in.yaml").write_text(BUILT_IN)
        for arguments in ("p.yaml --set title=other", "p.yaml", "search.yaml --cache trials"):
            measure([self.pipe, "run", *arguments.split()], folder)
        return folder

    def snakemake(self) -> dict[str, float]:
        """The time of each of its commands, by that of `pipe`."""
        if shutil.which("snakemake") is None:
            return {}
        folder = self.top / "snakemake"
        folder.mkdir()
        (folder / "Snakefile").write_text(SNAKEFILE.replace("CHAINS", str(SMALL // 2)))
        measure(["snakemake", "-c1"], folder)
        pairs = [(ours, theirs) for ours, theirs in (WITH_JOBS | WITHOUT_JOBS).items() if theirs]
        return {
            ours: median(["snakemake", *theirs.split()], folder, min(self.repeats, 2)).seconds
            for ours, theirs in pairs
        }

    def command(self, arguments: str, folder: Path) -> float:
        return median([self.pipe, *arguments.split()], folder, self.repeats).seconds

    def function(self, call: str, folder: Path) -> float:
        command = [sys.executable, "-c", TIME_A_CALL, str(self.site), call, str(self.repeats)]
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
        if done.returncode != 0:
            sys.exit(f"pipe_lab.{call} failed:\n{done.stderr[-2000:]}")
        return float(done.stdout)

    def rows(self, folders: list[Path]) -> Iterator[tuple[str, list[float]]]:
        """Each command, with its time in each folder, or in the first if it reads no jobs."""
        for arguments in WITH_JOBS:
            yield arguments, [self.command(arguments, folder) for folder in folders]
        for call in FUNCTIONS:
            yield f"pipe_lab.{call}", [self.function(call, folder) for folder in folders]
        for arguments in WITHOUT_JOBS:
            yield arguments, [self.command(arguments, folders[0])]


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--pipe", type=Path, default=CHECKOUT / "target/release/pipe")
    parser.add_argument("--jobs", type=int, nargs=2, default=[1001, 10_001], metavar="N")
    parser.add_argument("--repeats", type=int, default=3, help="of each command")
    options = parser.parse_args()
    few, many = options.jobs
    if not SMALL <= few < many:
        parser.error(f"--jobs takes two rising numbers, from {SMALL}")

    missed = False
    with tempfile.TemporaryDirectory() as top:
        bench = Bench(options.pipe.resolve(), Path(top), options.repeats)
        folders = [bench.project(jobs) for jobs in (SMALL, few, many)]
        peer = bench.snakemake()
        print(f"| Command | {SMALL} jobs | Snakemake | {few:,} jobs | {many:,} jobs | Ratio |")
        print("|---|---|---|---|---|---|")
        for name, (small, *large) in bench.rows(folders):
            cells = [f"`{name}`", duration(small), duration(peer[name]) if name in peer else ""]
            if large:
                ratio = large[1] / large[0]
                verdict = ", **missed**" if ratio > SLACK * many / few else ""
                missed |= bool(verdict)
                cells += [*map(duration, large), f"{ratio:.1f}{verdict}"]
            else:
                cells += ["", "", ""]
            print(f"| {' | '.join(cells)} |", flush=True)
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
