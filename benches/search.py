"""Compares `pipe`'s searches with Optuna's, and times fan-outs of two sizes, all in one run.

    pip install optuna
    cargo build --release
    python3 benches/search.py [quality] [overhead] [fan-out]

quality   the best loss that each method finds on three test functions, over many seeds
overhead  what a trial costs beyond its command, beside Optuna with SQLite storage
fan-out   what `!glob` and `!each` cost, cold and with nothing to do, as they grow

It exits with 1 if a target is missed. The targets are meant for the default sizes.
"""

import argparse
import json
import math
import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path

from measuring import Cost, judge, measure, median, show

HERE = Path(__file__).resolve().parent

SEARCH = """\
search: {{trials: {trials}, seed: {seed}, method: {method}, space: {{{space}}}}}
stages:
  fit:
    run: |
      {command} > "$out/metrics.json"
"""
METHODS = {"random": "random", "tpe": "tpe, goal: {stage: fit, min: loss}"}

# Both have a job for each file that FILL writes. Only `!each` has a job that writes them.
FILL = """awk 'BEGIN { while (i++ < ENTRIES) { file = i ".txt"; print i > file; close(file) } }'"""
FAN_OUTS = {
    "glob": """\
stages:
  copy:
    matrix: {file: !glob data/*.txt}
    run: cat "$file" > "$out/x"
""",
    "each": f"""\
stages:
  split:
    run: cd "$out"; {FILL}
  copy:
    inputs: {{parts: split}}
    matrix: {{part: !each parts}}
    run: cat "$parts/$part" > "$out/x"
""",
}

# A name, a figure, and the most that it may be.
Target = tuple[str, float, float]


@dataclass(frozen=True)
class Function:
    """A test function, as awk statements that set `y` from `x[1]`, `x[2]` and so on."""

    name: str
    ends: list[tuple[float, float]]
    minimum: float
    statements: str

    @property
    def bounds(self) -> dict[str, tuple[float, float]]:
        return {f"x{index}": ends for index, ends in enumerate(self.ends, 1)}

    @property
    def command(self) -> str:
        """It reads the variables `x1`, `x2` and so on, and prints the metric `loss`."""
        values = " ".join(f"${name}" for name in self.bounds)
        ending = r'printf "{\"loss\": %.12g}", y'
        program = f"BEGIN {{ split(values, x); {self.statements}; {ending} }}"
        return f"awk -v values=\"{values}\" '{program}'"


BRANIN = Function(
    "Branin",
    [(-5, 10), (0, 15)],
    0.397887,
    "pi = atan2(0, -1); y = (x[2] - 5.1 / (4 * pi^2) * x[1]^2 + 5 / pi * x[1] - 6)^2"
    " + 10 * (1 - 1 / (8 * pi)) * cos(x[1]) + 10",
)
HARTMANN = Function(
    "Hartmann-6",
    [(0, 1)] * 6,
    -3.32237,
    'split("1 1.2 3 3.2", alpha);'
    ' split("10 3 17 3.5 1.7 8  .05 10 17 .1 8 14  3 3.5 1.7 10 17 8  17 8 .05 10 .1 14", a);'
    ' split("1312 1696 5569 124 8283 5886  2329 4135 8307 3736 1004 9991'
    '  2348 1451 3522 2883 3047 6650  4047 8828 8732 5743 1091 381", p);'
    " for (i = 1; i <= 4; i++) { sum = 0;"
    " for (j = 1; j <= 6; j++) { k++; sum += a[k] * (x[j] - p[k] / 10000)^2 }"
    " y -= alpha[i] * exp(-sum) }",
)
ROSENBROCK = Function(
    "Rosenbrock-4",
    [(-5, 10)] * 4,
    0,
    "for (i = 1; i < 4; i++) y += 100 * (x[i + 1] - x[i]^2)^2 + (x[i] - 1)^2",
)


def optuna(
    function: Function, method: str, trials: int, seeds: int = 1, *, stored: bool = False
) -> list[tuple[float, float]]:
    """Each seed's best loss and seconds."""
    task = {"command": function.command, "bounds": function.bounds, "method": method}
    whole = json.dumps({**task, "trials": trials, "seeds": seeds, "stored": stored})
    output = subprocess.check_output([sys.executable, HERE / "peers/optuna_search.py", whole])
    return [
        (float(loss), float(seconds)) for loss, seconds in map(bytes.split, output.splitlines())
    ]


def search(
    pipe: str, function: Function, method: str, trials: int, seed: int
) -> tuple[float, float]:
    """The best loss and the seconds of a whole `pipe run`, on one core with an empty cache."""
    space = ", ".join(f"{name}: !uniform {list(ends)}" for name, ends in function.bounds.items())
    text = SEARCH.format(
        trials=trials, seed=seed, method=METHODS[method], space=space, command=function.command
    )
    with tempfile.TemporaryDirectory() as top:
        folder = project(Path(top), text)
        cost = measure([pipe, "run", "p.yaml", "-j1"], folder)
        metrics = [json.loads(text) for text in outputs(pipe, folder, "fit", "metrics.json")]
    if len(metrics) != trials:
        sys.exit(f"pipe ran {len(metrics)} trials of {trials}")
    return min(it["loss"] for it in metrics), cost.seconds


def project(top: Path, pipeline: str) -> Path:
    folder = top / "project"
    folder.mkdir()
    (folder / "p.yaml").write_text(pipeline)
    return folder


def outputs(pipe: str, folder: Path, stage: str, file: str) -> list[str]:
    """The text of a file in each job of a stage."""
    paths = subprocess.check_output([pipe, "path", "p.yaml", stage], cwd=folder, text=True)
    return [Path(path, file).read_text() for path in paths.splitlines()]


def standard_error(losses: list[float]) -> float:
    return statistics.stdev(losses) / math.sqrt(len(losses))


def excess(ours: list[float], theirs: list[float]) -> float:
    """By how many standard errors of the difference our mean loss is the greater."""
    error = math.hypot(standard_error(ours), standard_error(theirs))
    return (statistics.mean(ours) - statistics.mean(theirs)) / error


def quality(pipe: str, trials: int, seeds: int) -> Iterator[Target]:
    for function in (BRANIN, HARTMANN, ROSENBROCK):
        print(f"{function.name}, whose minimum is {function.minimum}: the best of {trials} trials")
        tpe, random = (
            [search(pipe, function, method, trials, seed)[0] for seed in range(seeds)]
            for method in ("tpe", "random")
        )
        peer = [loss for loss, _ in optuna(function, "tpe", trials, seeds)]
        for name, losses in (("pipe, TPE", tpe), ("Optuna, TPE", peer), ("pipe, random", random)):
            low, middle, high = statistics.quantiles(losses, method="inclusive")
            print(
                f"  {name:14} median {middle:.4g} ({low:.4g} to {high:.4g}),"
                f" mean {statistics.mean(losses):.4g} ± {standard_error(losses):.2g}",
                flush=True,
            )
        yield f"{function.name}, standard errors above Optuna", excess(tpe, peer), 2
        yield f"{function.name}, standard errors above random", excess(tpe, random), -2


def overhead(pipe: str, sizes: list[int], repeats: int) -> Iterator[Target]:
    """The three take turns, so a machine that drifts slows them alike."""
    for method in METHODS:
        for trials in sizes:
            os.sync()
            turns = [
                (
                    optuna(HARTMANN, "bare", trials)[0][1],
                    search(pipe, HARTMANN, method, trials, 0)[1],
                    optuna(HARTMANN, method, trials, stored=True)[0][1],
                )
                for _ in range(repeats)
            ]
            bare, ours, peer = (
                1000 * statistics.median(seconds) / trials for seconds in zip(*turns, strict=True)
            )
            name = f"{method}, {trials:,} trials"
            print(
                f"{name:22} a trial: pipe {ours:.2f} ms, Optuna {peer:.2f} ms,"
                f" the command alone {bare:.2f} ms",
                flush=True,
            )
            yield f"{name}, overhead to Optuna's", (ours - bare) / (peer - bare), 0.5


def fan_out_costs(pipe: str, tag: str, entries: int, repeats: int) -> tuple[Cost, Cost]:
    """A cold run, and one with nothing to do."""
    with tempfile.TemporaryDirectory() as top:
        folder = project(Path(top), FAN_OUTS[tag].replace("ENTRIES", str(entries)))
        if tag == "glob":
            (folder / "data").mkdir()
            fill = FILL.replace("ENTRIES", str(entries))
            subprocess.run(fill, shell=True, cwd=folder / "data", check=True)
        # The writes before are not this run's cost.
        os.sync()
        command, name = [pipe, "run", "p.yaml"], f"!{tag}, {entries:,} entries"
        cold = show(f"{name}, cold", measure(command, folder))
        idle = show(f"{name}, no-op", median(command, folder, repeats))
        if ": 0 ran" not in folder.with_suffix(".log").read_text():
            sys.exit("pipe's second run did something")
        if len(set(outputs(pipe, folder, "copy", "x"))) != entries:
            sys.exit(f"!{tag} did not copy {entries} different files")
    return cold, idle


def fan_out(pipe: str, few: int, many: int, repeats: int) -> Iterator[Target]:
    for tag in FAN_OUTS:
        costs = [fan_out_costs(pipe, tag, entries, repeats) for entries in (few, many)]
        for name, small, large in zip(("cold", "no-op"), *costs, strict=True):
            limit = 1.2 * many / few
            yield f"!{tag}, {name} time, many to few", large.seconds / small.seconds, limit
            yield f"!{tag}, {name} memory, many to few", large.memory / small.memory, limit


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    add = parser.add_argument
    add("parts", nargs="*", help="by default, all")
    add("--pipe", type=Path, default=HERE.parent / "target/release/pipe", help="the binary")
    add("--seeds", type=int, default=20, help="for quality")
    add("--best-of", type=int, default=100, help="the trials of a search, for quality")
    add("--trials", type=int, nargs="+", default=[100, 1000], help="for overhead")
    add("--entries", type=int, nargs=2, default=[10_000, 100_000], help="for fan-out")
    add("--repeats", type=int, default=3, help="of each timed search and no-op run")
    options = parser.parse_args()
    pipe, (few, many) = str(options.pipe.resolve()), options.entries
    # Each runs only when its targets are asked for.
    parts = {
        "quality": quality(pipe, options.best_of, options.seeds),
        "overhead": overhead(pipe, options.trials, options.repeats),
        "fan-out": fan_out(pipe, few, many, options.repeats),
    }
    chosen = options.parts or list(parts)
    if unknown := set(chosen) - set(parts):
        parser.error(f"unknown part {min(unknown)}; expected one of: {', '.join(parts)}")
    if not options.pipe.is_file():
        parser.error(f"cannot find {pipe}")
    print(subprocess.check_output([pipe, "--version"], text=True).strip())
    if chosen != ["fan-out"]:
        print("Optuna", metadata.version("optuna"))

    targets = [target for name in chosen for target in parts[name]]
    return judge(targets)


if __name__ == "__main__":
    sys.exit(main())
