"""Times each `evaluate.*` stage on one core, beside what a user would otherwise run.

    pip install scikit-learn opentsne torch
    cargo build --release
    python3 benches/evaluations.py

`pipe` is timed as a whole command, with the job's inputs cached. At the usual size a peer is timed
as a whole process too, and at the large size without its imports. The large size is ten times the
signals, or ten times the pairs where every pair is compared. Trainings are short, and as long in
both. It stops if the two disagree on a result, and exits with 1 if a target is missed.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from measuring import Cost, Race, median, tabulate

Stages = dict[str, dict[str, Any]]

PEERS = Path(__file__).resolve().parent / "peers"
ONE_CORE = ["taskset", "-c", str(max(os.sched_getaffinity(0)))] if sys.platform == "linux" else []
# A peer has one thread, and may keep the bytecode of its imports, as it would for a user.
PYTHON = ["env", "-u", "PYTHONDONTWRITEBYTECODE", "OMP_NUM_THREADS=1", sys.executable]

# Stands for a generator: true signals, slightly distorted and with noise.
IMITATE = """\
import shutil, sys, numpy as np
shutil.copytree(sys.argv[1], sys.argv[2], dirs_exist_ok=True, copy_function=shutil.copyfile,
                ignore=shutil.ignore_patterns("signals.npy"))
signals = np.load(f"{sys.argv[1]}/signals.npy")
noise = np.random.default_rng(0).standard_normal(signals.shape, np.float32)
np.save(f"{sys.argv[2]}/signals.npy", signals * (1 + 0.1 * signals) + 0.02 * noise)
"""


def simulate(waveform: str, count: int, seed: int, **more: Any) -> dict[str, Any]:
    return {"uses": "simulate", "with": {"waveform": waveform, "count": count, "seed": seed} | more}


def real(waveform: str, training: int, holdout: int, name: str = "real") -> Stages:
    split = {"uses": "preprocess", "inputs": {"signals": f"all_{name}"}}
    return {
        f"all_{name}": simulate(waveform, training + holdout, seed=len(name)),
        name: split | {"with": {"holdout": holdout}},
    }


def fake(waveform: str, count: int) -> Stages:
    command = f'"{sys.executable}" imitate.py "$clean" "$out"'
    return {
        "clean": simulate(waveform, count, seed=1),
        "fake": {"run": command, "inputs": {"clean": "clean"}, "files": ["imitate.py"]},
    }


@cache
def warm_up(script: str) -> None:
    """Imports a peer, so that its libraries are compiled and in the page cache."""
    command = [*PYTHON, "-c", f"import evaluate_{script}", json.dumps({"with": {}})]
    subprocess.run(command, cwd=PEERS, check=True)


@dataclass(frozen=True)
class Outcome:
    cost: Cost
    folder: Path

    @property
    def metrics(self) -> dict[str, float]:
        return json.loads((self.folder / "metrics.json").read_text())


@dataclass(frozen=True)
class Project:
    """A pipeline whose stage `timed` is an evaluation. `large` says which size it has."""

    pipe: Path
    folder: Path
    large: bool

    def pick(self, usual: int, large: int) -> int:
        return large if self.large else usual

    def ask(self, command: str, *stages: str) -> str:
        arguments = [str(self.pipe), command, "bench.yaml", *stages]
        done = subprocess.run(
            arguments, cwd=self.folder, capture_output=True, text=True, check=False
        )
        if done.returncode != 0:
            sys.exit(f"pipe {command} failed:\n{done.stderr}")
        return done.stdout.strip()

    def ours(self, name: str, stages: Stages, repeats: int = 1, **settings: int) -> Outcome:
        inputs = [it for it in ["real", "negatives", "fake", "templates"] if it in stages]
        timed = {"uses": f"evaluate.{name}", "inputs": {it: it for it in inputs}, "with": settings}
        (self.folder / "imitate.py").write_text(IMITATE)
        (self.folder / "bench.yaml").write_text(json.dumps({"stages": stages | {"timed": timed}}))
        self.ask("run", *inputs)
        os.sync()
        run = ["run", "bench.yaml", "timed", "--force", "timed", "-j", "1", "--device", "cpu"]
        cost = median([*ONE_CORE, str(self.pipe), *run], self.folder, repeats)
        return Outcome(cost, self.folder / self.ask("path", "timed"))

    def theirs(self, script: str, repeats: int = 1, **more: int) -> Outcome:
        """Runs a peer on the task that `ours` ran last."""
        task = json.loads((self.folder / "bench.yaml").read_text())["stages"]["timed"]
        task["inputs"] = {it: str(self.folder / self.ask("path", it)) for it in task["inputs"]}
        folder = self.folder.with_name("peer")
        folder.mkdir(exist_ok=True)
        warm_up(script)
        peer = [*PYTHON, str(PEERS / f"evaluate_{script}.py"), json.dumps(task | more)]
        cost = median([*ONE_CORE, *peer], folder, repeats)
        seconds = float((folder / "seconds").read_text()) if self.large else cost.seconds
        seconds += Outcome(cost, folder).metrics.get("untimed_seconds", 0)
        return Outcome(Cost(seconds, cost.cpu, cost.memory), folder)

    def race(self, task: str, ours: Outcome, peer: str, theirs: Outcome) -> Race:
        memory = f"{ours.cost.memory:.0f} MiB, and the peer {theirs.cost.memory:.0f}"
        print(f"{task}: pipe takes {memory}", file=sys.stderr)
        peer += ", without imports" if self.large else ""
        return Race(task, ours.cost.seconds, peer, theirs.cost.seconds)


def agree(name: str, ours: Any, theirs: Any, tolerance: float) -> None:
    if not np.allclose(ours, theirs, rtol=0, atol=tolerance):
        sys.exit(f"pipe has {ours} for {name}, and the peer {theirs}")


def agree_on_metrics(ours: Outcome, theirs: Outcome, **by_chance: float) -> None:
    """`by_chance` has the tolerances of those that depend on random draws, by their names' start."""
    for name, value in theirs.metrics.items():
        tolerances = [most for start, most in by_chance.items() if name.startswith(start)]
        agree(name, ours.metrics[name], value, max(tolerances, default=1e-7))


def features(project: Project) -> Iterator[Race]:
    count = project.pick(2000, 20_000)
    stages = real("ringdown", 1, count) | fake("ringdown", count)
    ours, theirs = project.ours("features", stages, 5, count=count), project.theirs("features", 3)
    agree_on_metrics(ours, theirs)
    yield project.race(f"`evaluate.features`, {count:,} a side", ours, "NumPy", theirs)


def distribution(project: Project) -> Iterator[Race]:
    count, repeats = project.pick(2000, 6300), project.pick(3, 1)
    stages = real("ringdown", 3 * count, count) | fake("ringdown", count)
    ours = project.ours("distribution", stages, repeats, count=count)
    theirs = project.theirs("distribution")
    agree_on_metrics(ours, theirs, nn_accuracy_p=0.06)
    yield project.race(
        f"`evaluate.distribution`, {count:,} a side", ours, "NumPy and SciPy", theirs
    )


def match(project: Project) -> Iterator[Race]:
    chirps = simulate("bbh", 20_000, 2, m1=[20, 80], m2=[20, 80], mass_index=0)
    cases = [("bbh", project.pick(500, 5000), chirps, "20,000 chirps")]
    if project.large:
        # The worst case: the search can rule out few templates if they are not aligned in time.
        cases.append(("ringdown", 500, simulate("ringdown", 2000, 2), "2,000 unaligned ringdowns"))
    for waveform, count, bank, kind in cases:
        stages = real("bbh", 6000, 1) | {"templates": bank} | fake(waveform, count)
        ours, theirs = project.ours("match", stages, count=count), project.theirs("match", timed=10)
        tables = [
            np.genfromtxt(it.folder / "matches.csv", delimiter=",", names=True)
            for it in (ours, theirs)
        ]
        for name in ["template", "match", "rmse", "shift"]:
            agree(name, tables[0][name][:10], tables[1][name], 1e-7)
        task = f"`evaluate.match`, {count:,} signals against {kind}"
        yield project.race(task, ours, "PyTorch's FFT, scaled up from 10 signals", theirs)


def tsne(project: Project) -> Iterator[Race]:
    count, iterations = project.pick(1000, 10_000), project.pick(1000, 250)
    stages = real("ringdown", 1, count) | fake("ringdown", count)
    ours = project.ours("tsne", stages, count=count, iterations=iterations)
    theirs = project.theirs("tsne")
    divergence = float(project.ask("log", "timed").split("KL divergence")[1].split()[0])
    limit = theirs.metrics["divergence"]
    print(f"KL divergence {divergence:.3f}, and the peer {limit:.3f}", file=sys.stderr)
    agree("the KL divergence", max(divergence, limit), limit, 0.1 * limit)
    task = f"`evaluate.tsne`, {2 * count:,} points and {iterations:,} iterations"
    yield project.race(task, ours, "openTSNE", theirs)
    if project.large:
        # The rest of a job with one iteration counts against pipe.
        seconds = project.ours("tsne", stages, count=count, iterations=1).cost.seconds
        task = f"Neighbour search in t-SNE, {2 * count:,} points"
        yield Race(task, seconds, "scikit-learn", theirs.metrics["search_seconds"], 1.5)


def score(project: Project) -> Iterator[Race]:
    count = project.pick(3000, 30_000)
    stages = real("ringdown", 1, count) | fake("ringdown", count)
    ours = project.ours("score", stages, count=count, epochs=1)
    theirs = project.theirs("classifiers")
    # After the 75 steps of the usual size, the accuracy is still mostly luck.
    if project.large:
        agree_on_metrics(ours, theirs, accuracy=0.1, score=0.1)
    yield project.race(f"`evaluate.score`, {count:,} a side, one epoch", ours, "PyTorch", theirs)


def classes(project: Project) -> Iterator[Race]:
    count, steps = project.pick(1000, 10_000), project.pick(100, 1000)
    stages = real("glitch", count, count) | fake("glitch", count)
    for name, more in [("classes", {"count": count}), ("class_augmentation", {})]:
        ours = project.ours(name, stages, 1, steps=steps, **more)
        theirs = project.theirs("classifiers")
        agree_on_metrics(ours, theirs, recognised=0.1, accuracy=0.1)
        task = f"`evaluate.{name}`, {count:,} a set, {steps:,} steps"
        yield project.race(task, ours, "PyTorch", theirs)


def augmentation(project: Project) -> Iterator[Race]:
    count = project.pick(1000, 10_000)
    stages = real("pulsar", count // 10, 500) | real("non-pulsar", count, 500, "negatives")
    ours = project.ours("augmentation", stages | fake("pulsar", count), count=count, epochs=1)
    theirs = project.theirs("classifiers")
    for name in ["auc_imbalanced", "auc_oversampled", "auc_generated"]:
        agree(name, ours.metrics[name], theirs.metrics[name], 0.1)
    task = f"`evaluate.augmentation`, {count:,} negatives, one epoch"
    yield project.race(task, ours, "PyTorch", theirs)


TASKS: dict[str, Callable[[Project], Iterator[Race]]] = {
    it.__name__: it for it in [features, distribution, match, tsne, score, classes, augmentation]
}


def races(pipe: Path, only: str | None = None, size: str | None = None) -> Iterator[Race]:
    for name in [only] if only else TASKS:
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch) / "project"
            folder.mkdir()
            for each in [size] if size else ["usual", "large"]:
                yield from TASKS[name](Project(pipe.resolve(), folder, each == "large"))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pipe", type=Path, default=Path("target/release/pipe"))
    parser.add_argument("--only", choices=TASKS)
    parser.add_argument("--size", choices=["usual", "large"])
    options = parser.parse_args()
    return tabulate(races(options.pipe, options.only, options.size))


if __name__ == "__main__":
    sys.exit(main())
