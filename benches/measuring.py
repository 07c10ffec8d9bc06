"""Times a command, and finds its peak memory."""

import statistics
import subprocess
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

# A child's peak memory starts at its parent's, so a Python that has imported next to nothing
# starts each tool.
MEASURE = """\
import os, sys, time
start = time.perf_counter()
_, status, used = os.wait4(os.posix_spawnp(sys.argv[2], sys.argv[2:], os.environ), 0)
with open(sys.argv[1], "w") as file:
    print(time.perf_counter() - start, used.ru_utime + used.ru_stime, used.ru_maxrss, file=file)
sys.exit(os.waitstatus_to_exitcode(status))
"""


@dataclass(frozen=True)
class Cost:
    """Wall and CPU seconds, and peak MiB."""

    seconds: float
    cpu: float
    memory: float


def measure(command: list[str], folder: Path) -> Cost:
    """Runs a command that must succeed."""
    figures, log = folder.with_suffix(".cost"), folder.with_suffix(".log")
    with log.open("wb") as output:
        wrapped = [sys.executable, "-IS", "-c", MEASURE, str(figures), *command]
        done = subprocess.run(wrapped, cwd=folder, stdout=output, stderr=output, check=False)
    if done.returncode != 0:
        sys.exit(f"{' '.join(command)} failed:\n{log.read_text()[-2000:]}")
    seconds, cpu, peak = map(float, figures.read_text().split())
    return Cost(seconds, cpu, peak / (2**20 if sys.platform == "darwin" else 2**10))


def median(command: list[str], folder: Path, repeats: int) -> Cost:
    """The run of median time."""
    costs = [measure(command, folder) for _ in range(repeats)]
    middle = statistics.median_low(cost.seconds for cost in costs)
    return next(cost for cost in costs if cost.seconds == middle)


def show(name: str, cost: Cost) -> Cost:
    print(
        f"{name:42} {cost.seconds:9.3f} s {cost.cpu:9.3f} s CPU {cost.memory:7.1f} MiB",
        flush=True,
    )
    return cost


def judge(targets: list[tuple[str, float, float]]) -> int:
    """Prints each name and figure beside its upper limit. Gives 1 if any is missed."""
    print()
    for name, figure, limit in targets:
        verdict = "met" if figure <= limit else "MISSED"
        print(f"{name:46} {figure:9.3f}   at most {limit:<5g} {verdict}")
    return int(any(figure > limit for _, figure, limit in targets))


@dataclass(frozen=True)
class Race:
    """One task, in `pipe` and in its fastest peer. `pipe` should be `target` times as fast."""

    task: str
    seconds: float
    peer: str
    peer_seconds: float
    target: float = 2

    @property
    def speed(self) -> float:
        return self.peer_seconds / self.seconds


def tabulate(races: Iterable[Race]) -> int:
    """Prints a Markdown table, a row as each race ends. Gives 1 if any target is missed."""
    print("| Task | `pipe` | Fastest peer | Speed | Target |\n|---|---|---|---|---|")
    missed = False
    for race in races:
        verdict = "" if race.speed >= race.target else ", **missed**"
        missed |= bool(verdict)
        times = f"{duration(race.seconds)} | {race.peer}: {duration(race.peer_seconds)}"
        ratios = f"{race.speed:.2f}× | {race.target:.3g}×{verdict}"
        print(f"| {race.task} | {times} | {ratios} |", flush=True)
    return int(missed)


def duration(seconds: float) -> str:
    return f"{seconds:.3g} s" if seconds >= 0.1 else f"{seconds * 1000:.3g} ms"
