"""Times `simulate`, `preprocess`, `inject`, `blend` and `roll` beside NumPy, SciPy and LAL.

    pip install scipy lalsuite PyWavelets h5py
    cargo build --release
    python3 benches/signals.py

Each task runs on one core, at its usual size against the peer's whole process, and at ten times
that size against the peer without its imports. `pipe`'s time is always that of its whole command,
which also hashes the result. It exits with 1 if a target is missed, and stops
if the two results differ. How `pipe`'s time and memory grow goes to the standard error.
"""

import argparse
import importlib
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from data import write_strain
from measuring import Cost, Race, measure, tabulate
from numpy.typing import NDArray

PEER = Path(__file__).resolve().parent / "peers" / "signals_numpy.py"
ONE_CORE = ["taskset", "-c", str(max(os.sched_getaffinity(0)))] if sys.platform == "linux" else []
# Of strain, for each injection.
SECONDS = 8
# Each time is the least of this many, or of fewer once they have taken this many seconds.
REPEATS, PATIENCE = 3, 2.0


@dataclass(frozen=True)
class Task:
    """`title`, `stage` and the stages before it have `COUNT` for the number of signals."""

    title: str
    peer: str
    count: int
    stage: str
    before: tuple[str, ...] = ()
    # The most that a sample may differ by. Without it, the two draw different random numbers.
    tolerance: float | None = 1e-6


def simulation(waveform: str, count: str = "COUNT") -> str:
    return f"uses: simulate, with: {{waveform: {waveform}, count: {count}}}"


def simulate(waveform: str, peer: str, count: int, tolerance: float | None = 1e-6) -> Task:
    title = f"`simulate`, COUNT of `{waveform}`"
    return Task(title, peer, count, simulation(waveform), tolerance=tolerance)


IN_NOISE = "uses: inject, with: {output: signals, snr: 12}"
RINGDOWNS = simulation("ringdown")


def preprocess(name: str, peer: str, count: int, steps: str) -> Task:
    stage = f"uses: preprocess, with: {{steps: [{steps}], holdout: {1 / 3}, shuffle: false}}"
    return Task(f"`preprocess`, {name}, COUNT signals", peer, count, stage, (RINGDOWNS, IN_NOISE))


SAVGOL = "{savgol: {window: 21, order: 3}}, {savgol: {window: 11, order: 3}}, normalize"
TASKS = {
    "pulse": simulate("pulse", "NumPy", 6000),
    "ringdown": simulate("ringdown", "NumPy", 6000),
    "bbh": simulate("bbh", "LALSimulation", 2000, tolerance=1e-4),
    "blip": simulate("blip", "NumPy and SciPy", 6000),
    "pulsar": simulate("pulsar", "NumPy", 2000, tolerance=None),
    "normalize": preprocess("`normalize`", "NumPy", 6000, "normalize"),
    "savgol": preprocess("two `savgol` and `normalize`", "SciPy", 6000, SAVGOL),
    "bandpass": preprocess("`bandpass`", "SciPy", 6000, "{bandpass: {low: 20, high: 120}}"),
    "resample": preprocess("`resample`", "SciPy", 6000, "{resample: {rate: 256}}"),
    "denoise": preprocess("`denoise`", "PyWavelets", 2000, "{denoise: {min_snr: 0}}"),
    "inject-white": Task(
        "`inject` of COUNT into white noise", "NumPy", 6000, IN_NOISE, (RINGDOWNS,), None
    ),
    "inject-strain": Task(
        f"`inject` of COUNT into strain, {SECONDS} s for each",
        "h5py and SciPy",
        50,
        "uses: inject, with: {strain: strain.hdf5, snr: 12}",
        (simulation("blip"),),
        None,
    ),
    "blend": Task("`blend`, 6,000 from COUNT", "NumPy", 3000, "uses: blend", (RINGDOWNS,), None),
    "roll": Task(
        "`roll`, COUNT from 6,000",
        "NumPy",
        6000,
        "uses: roll, with: {count: COUNT}",
        (simulation("ringdown", "6000"),),
        None,
    ),
}


def repeats(costs: list[Cost]) -> bool:
    return len(costs) < REPEATS and sum(it.seconds for it in costs) < PATIENCE


def result(pipe: Path, folder: Path, stage: str) -> Path:
    command = [str(pipe), "path", "bench.yaml", stage]
    return Path(subprocess.check_output(command, cwd=folder, text=True).strip())


def time_pipe(pipe: Path, folder: Path, task: Task, count: int) -> Cost:
    """The last stage before `timed` is called `input`. Its result is cached, and `timed`'s is not."""
    names = ["source", "input", "timed"][-1 - len(task.before) :]
    lines = ["stages:"]
    for place, stage in enumerate([*task.before, task.stage]):
        inputs = f", inputs: {{signals: {names[place - 1]}}}" if place else ""
        lines.append(f"  {names[place]}: {{{stage.replace('COUNT', str(count))}{inputs}}}")
    (folder / "bench.yaml").write_text("\n".join(lines) + "\n")
    command, costs = [*ONE_CORE, str(pipe), "run", "bench.yaml", "-j", "1"], list[Cost]()
    while repeats(costs):
        shutil.rmtree(folder / "cache", ignore_errors=True)
        if task.before:
            measure([*command, "input"], folder)
        costs.append(measure([*command, "timed"], folder))
    return min(costs, key=lambda it: it.seconds)


def time_peer(pipe: Path, folder: Path, name: str, count: int, with_imports: bool) -> float:
    if TASKS[name].before:
        (folder / "signals.npy").symlink_to(result(pipe, folder, "input") / "signals.npy")
    else:
        params = np.loadtxt(result(pipe, folder, "timed") / "params.csv", delimiter=",", skiprows=1)
        np.save(folder / "params.npy", params)
    costs, seconds = list[Cost](), list[float]()
    while repeats(costs):
        for made in folder.glob("peer*"):
            made.unlink()
        costs.append(measure([*ONE_CORE, sys.executable, str(PEER), name, str(count)], folder))
        own = float(folder.with_suffix(".log").read_text().split()[-1])
        seconds.append(costs[-1].seconds if with_imports else own)
    return min(seconds)


def series(path: Path, name: str = "H1:INJECTED_STRAIN") -> NDArray[Any]:
    with importlib.import_module("h5py").File(path) as file:
        return file[name][:]


def check_agreement(pipe: Path, folder: Path, name: str) -> None:
    """Compares the first samples, or their root mean square where the two are random."""
    if (folder / "peer.hdf5").exists():
        noise = series(folder / "strain.hdf5", "strain/Strain")
        ours = series(result(pipe, folder, "timed") / "strain.hdf5") - noise
        theirs = series(folder / "peer.hdf5") - noise
    else:
        ours = np.load(result(pipe, folder, "timed") / "signals.npy", mmap_mode="r")
        theirs = np.load(folder / "peer.npy", mmap_mode="r")
    tolerance = TASKS[name].tolerance
    if ours.shape != theirs.shape:
        sys.exit(f"{name}: pipe's result has shape {ours.shape}, and the peer's {theirs.shape}")
    if ours.ndim > 1:
        ours, theirs = ours[:6000], theirs[:6000]
    if tolerance is None:
        difference, tolerance = abs(ours.std(dtype=float) / theirs.std(dtype=float) - 1), 0.02
    else:
        difference = np.abs(ours - theirs).max()
    if not difference <= tolerance:
        sys.exit(f"{name}: pipe and the peer differ by {difference:.2g}, over {tolerance:g}")


def races(pipe: Path, names: Iterable[str] = TASKS) -> Iterator[Race]:
    pipe = pipe.resolve()
    os.environ["OMP_NUM_THREADS"] = "1"
    for name in names:
        task, costs = TASKS[name], []
        for count in [task.count, 10 * task.count]:
            is_usual = count == task.count
            with tempfile.TemporaryDirectory() as scratch:
                folder = Path(scratch) / "project"
                folder.mkdir()
                if "strain.hdf5" in task.stage:
                    write_strain(folder, np.random.default_rng(0), SECONDS * count)
                costs.append(time_pipe(pipe, folder, task, count))
                theirs = time_peer(pipe, folder, name, count, with_imports=is_usual)
                check_agreement(pipe, folder, name)
            peer = task.peer if is_usual else f"{task.peer}, without imports"
            yield Race(task.title.replace("COUNT", f"{count:,}"), costs[-1].seconds, peer, theirs)
        usual, large = costs
        growth = f"{large.seconds / usual.seconds:.1f} times the time"
        memory = f"{usual.memory:.0f} to {large.memory:.0f} MiB"
        print(f"{name} at ten times the size: {growth}, {memory}", file=sys.stderr)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pipe", type=Path, default=Path("target/release/pipe"))
    parser.add_argument("--only", choices=TASKS, nargs="+", default=list(TASKS))
    options = parser.parse_args()
    sys.exit(tabulate(races(options.pipe, options.only)))


if __name__ == "__main__":
    main()
