"""Times `pipe` beside Snakemake and Ninja on trivial jobs, all in one run.

Each tool gets the same graph: N chains of two shell jobs, and one job that gathers them.

    pip install snakemake ninja
    cargo build --release
    python3 benches/orchestration.py

`--only cold` is the race of the cold run alone, which needs no Snakemake.
It exits with 1 if a target is missed. The targets are meant for the default sizes.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from measuring import Cost, Race, measure, median, show, tabulate

PIPELINE = """\
stages:
  first:
    matrix: {high: HIGH, low: LOW}
    run: echo $high $low > "$out/x"
  second:
    inputs: {first: first}
    run: cat "$first/x" > "$out/x"
  total:
    inputs: {second: second}
    gather: all
    run: cd "$second"; printf '%s\\n' */x | xargs cat > "$out/x"
"""

SNAKEFILE = """\
rule total:
    input: expand("second/{i}", i=range(CHAINS))
    output: "total"
    shell: "printf '%s\\\\n' second/* | xargs cat > {output}"
rule first:
    output: "first/{i}"
    shell: "echo {wildcards.i} > {output}"
rule second:
    input: "first/{i}"
    output: "second/{i}"
    shell: "cat {input} > {output}"
"""

NINJA_RULES = """\
rule first
  command = echo $i > $out
rule second
  command = cat $in > $out
rule total
  command = printf '%s\\n' second/* | xargs cat > $out
"""

# Chains come in hundreds, on two axes, which keeps the pipeline file small at any size.
LOW = 100
CHAINS = 5000
TURNS = 2
# The most that a cold run may take, as a multiple of Ninja's time.
COLD_LIMIT = 1.6


def expect_lines(file: Path, count: int) -> None:
    if len(set(file.read_text().splitlines())) != count:
        sys.exit(f"{file} does not have {count} different lines")


@dataclass(frozen=True)
class Bench:
    """Each method sets one tool up in a fresh folder, and measures it."""

    pipe_program: str
    top: Path
    cores: int
    repeats: int
    is_quiet: bool = False

    def show(self, name: str, cost: Cost) -> Cost:
        return cost if self.is_quiet else show(name, cost)

    def folder(self, name: str, file: str, text: str) -> Path:
        folder = self.top / name
        folder.mkdir()
        (folder / file).write_text(text)
        # The writes of the tool before are not this one's cost.
        os.sync()
        return folder

    def pipe(self, chains: int) -> tuple[Cost, Cost]:
        """A cold run, and one with nothing to do."""
        text = PIPELINE.replace("HIGH", str(list(range(chains // LOW))))
        folder = self.folder(f"pipe-{chains}", "p.yaml", text.replace("LOW", str(list(range(LOW)))))
        command = [self.pipe_program, "run", "p.yaml", f"-j{self.cores}"]
        name = f"pipe, {2 * chains + 1:,} jobs"
        cold = self.show(f"{name}, cold", measure(command, folder))
        idle = self.show(f"{name}, no-op", median(command, folder, self.repeats))
        if ": 0 ran" not in folder.with_suffix(".log").read_text():
            sys.exit("pipe's second run did something")
        path = subprocess.check_output([self.pipe_program, "path", "p.yaml", "total"], cwd=folder)
        expect_lines(Path(os.fsdecode(path.strip())) / "x", chains)
        return cold, idle

    def ninja(self, chains: int) -> tuple[Cost, Path]:
        """A cold run, and the folder with its outputs."""
        builds = [
            f"build first/{i}: first\n  i = {i}\nbuild second/{i}: second first/{i}\n"
            for i in range(chains)
        ]
        total = " ".join(f"second/{i}" for i in range(chains))
        text = f"{NINJA_RULES}{''.join(builds)}build total: total {total}\n"
        folder = self.folder("peers", "build.ninja", text)
        command = ["ninja", f"-j{self.cores}"]
        name = f"Ninja, {2 * chains + 1:,} jobs"
        cold = self.show(f"{name}, cold", measure(command, folder))
        self.show(f"{name}, no-op", median(command, folder, self.repeats))
        expect_lines(folder / "total", chains)
        return cold, folder

    def snakemake(self, chains: int, folder: Path, *, cold: bool) -> Cost:
        """A run with nothing to do. Over Ninja's outputs it has no records to check, which helps it."""
        (folder / "Snakefile").write_text(SNAKEFILE.replace("CHAINS", str(chains)))
        command = ["snakemake", f"-c{self.cores}"]
        name = f"Snakemake, {2 * chains + 1:,} jobs"
        if cold:
            self.show(f"{name}, cold", measure([*command, "--forceall"], folder))
        idle = self.show(f"{name}, no-op", median(command, folder, min(self.repeats, 3)))
        if "Nothing to be done" not in folder.with_suffix(".log").read_text():
            sys.exit("Snakemake's second run did something")
        return idle

    def large_input(self, megabytes: int) -> float:
        """The CPU time of a no-op run over a large file, as a share of the first run's."""
        text = 'stages: {size: {files: [large], run: wc -c < large > "$out/x"}}'
        folder = self.folder("large", "p.yaml", text)
        block = os.urandom(10**6)
        with (folder / "large").open("wb") as file:
            file.writelines(block for _ in range(megabytes))
        command = [self.pipe_program, "run", "p.yaml"]
        first = self.show(f"pipe, {megabytes:,} MB input, cold", measure(command, folder))
        second = self.show(f"pipe, {megabytes:,} MB input, no-op", measure(command, folder))
        return second.cpu / first.cpu


def races(pipe: Path) -> Iterator[Race]:
    """A cold run on all cores. The tools take turns, and each counts by its quickest."""
    ours, theirs = [], []
    with tempfile.TemporaryDirectory() as top:
        for _ in range(TURNS):
            turn = Path(tempfile.mkdtemp(dir=top))
            bench = Bench(str(pipe.resolve()), turn, os.cpu_count() or 1, repeats=1, is_quiet=True)
            theirs.append(bench.ninja(CHAINS)[0].seconds)
            ours.append(bench.pipe(CHAINS)[0].seconds)
    task = f"A cold run of {2 * CHAINS + 1:,} trivial jobs, watched, on {bench.cores} cores"
    yield Race(task, min(ours), "Ninja, unwatched", min(theirs), target=1 / COLD_LIMIT)


def chains_of(jobs: str) -> int:
    chains, rest = divmod(int(jobs) - 1, 2)
    if int(jobs) != 0 and (rest or chains <= 0 or chains % LOW):
        raise argparse.ArgumentTypeError(f"expected 1 more than a multiple of {2 * LOW}")
    return max(chains, 0)


def main() -> int:
    release = Path(__file__).resolve().parent.parent / "target/release/pipe"
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--pipe", type=Path, default=release, help="the binary")
    parser.add_argument("--jobs", type=chains_of, default=CHAINS, help="for all three tools")
    parser.add_argument(
        "--many-jobs",
        type=chains_of,
        default="100001",
        help="for pipe alone; 0 skips it",
    )
    parser.add_argument("--input-mb", type=int, default=2000, help="the large input; 0 skips it")
    parser.add_argument("--cores", type=int, default=os.cpu_count())
    parser.add_argument("--repeats", type=int, default=5, help="of each no-op run")
    parser.add_argument("--snakemake-cold", action="store_true", help="time that too; it is slow")
    parser.add_argument("--only", choices=["cold"], help="race only Ninja's cold run")
    options = parser.parse_args()
    program = str(options.pipe.resolve())
    for tool in (program, "ninja", *(() if options.only else ("snakemake",))):
        if shutil.which(tool) is None:
            parser.error(f"cannot find {tool}")
        print(
            Path(tool).name,
            subprocess.check_output([tool, "--version"], text=True).split()[-1],
        )

    if options.only:
        return tabulate(races(options.pipe))

    with tempfile.TemporaryDirectory() as top:
        bench = Bench(program, Path(top), options.cores, options.repeats)
        ninja, outputs = bench.ninja(options.jobs)
        cold, idle = bench.pipe(options.jobs)
        snakemake = bench.snakemake(options.jobs, outputs, cold=options.snakemake_cold)
        ratios = [
            ("no-op time, to Snakemake's", idle.seconds / snakemake.seconds, 1 / 40),
            ("no-op memory, to Snakemake's", idle.memory / snakemake.memory, 1 / 4),
            ("cold time, to Ninja's", cold.seconds / ninja.seconds, COLD_LIMIT),
        ]
        if options.many_jobs:
            limit = 1.2 * options.many_jobs / options.jobs
            many = bench.pipe(options.many_jobs)
            for name, few, lots in zip(("cold", "no-op"), (cold, idle), many, strict=True):
                ratios.append(
                    (
                        f"{name} time, many jobs to few",
                        lots.seconds / few.seconds,
                        limit,
                    )
                )
                ratios.append(
                    (
                        f"{name} memory, many jobs to few",
                        lots.memory / few.memory,
                        limit,
                    )
                )
        if options.input_mb:
            ratios.append(
                (
                    "large input, no-op CPU to cold",
                    bench.large_input(options.input_mb),
                    0.1,
                )
            )

    print()
    for name, ratio, limit in ratios:
        print(
            f"{name:42} {ratio:9.3f}   at most {limit:<5g} {'met' if ratio <= limit else 'MISSED'}"
        )
    return int(any(ratio > limit for _, ratio, limit in ratios))


if __name__ == "__main__":
    sys.exit(main())
