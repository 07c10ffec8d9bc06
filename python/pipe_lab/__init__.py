"""Runs `pipe` and reads its results.

Each function is the command of the same name, and each keyword argument one of its options:
`keep_going=True` is `--keep-going`, and `set={"rate": 0.1}` is `--set rate=0.1`.
"""

from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

from pipe_lab._options import ResultOptions, RunOptions, Selection, StrPath, command_line
from pipe_lab._process import binary, call
from pipe_lab._records import Job, PipeError, Plan, Run

if TYPE_CHECKING:
    import pandas

__all__ = ["Job", "PipeError", "Plan", "Run", "binary", "path", "plan", "results", "run"]


def run(file: StrPath, *stages: str, **options: Unpack[RunOptions]) -> Run:
    """Runs what is outdated, of the whole pipeline or of `stages`, and shows its progress.

    Raises `PipeError` if a job fails. A `KeyboardInterrupt` stops the run as Ctrl-C does, and is
    raised again once the jobs have stopped.
    """
    return Run.read(call(command_line("run", [file, *stages], options), live=True))


def plan(file: StrPath, *stages: str, **options: Unpack[RunOptions]) -> Plan:
    """Says what `run` would do with the same arguments, and why."""
    return Plan.read(call(command_line("plan", [file, *stages], options)))


def results(
    file: StrPath, stage: str | None = None, **options: Unpack[ResultOptions]
) -> "pandas.DataFrame":
    """A row for each job of `stage`, or of each stage with metrics: its labels, params and metrics.

    Pass the overrides that the pipeline ran with. Raises `PipeError` if no job has a result.
    """
    try:
        import pandas
    except ModuleNotFoundError as error:
        message = "pipe_lab.results needs pandas: run `pip install pandas`"
        raise ModuleNotFoundError(message, name="pandas") from error

    positional = [file] if stage is None else [file, stage]
    rows = call(command_line("results", positional, options))["results"]
    columns = {name: [row[name] for row in rows] for name in rows[0]}
    return pandas.DataFrame(
        {name: pandas.Series(it, dtype=_dtype(it)) for name, it in columns.items()}
    )


def _dtype(cells: list[Any]) -> str | None:
    """Left to itself, pandas makes floats of integers with gaps, and objects of booleans."""
    present = [cell for cell in cells if cell is not None]
    if not present:
        return "float64"
    has_gaps = len(present) < len(cells)
    return {int: "Int64", bool: "boolean"}.get(type(present[0])) if has_gaps else None


def path(file: StrPath, stage: str, /, **axes: Any) -> Path:
    """The output folder of the one job of `stage` that has these labels, such as `seed=0`.

    It also takes `profile`, `set`, `sweep`, `where` and `cache`; an axis with one of those names
    goes in `where`. The folder is in the cache, so copy a file before you edit it.
    """
    options = {name: axes.pop(name) for name in Selection.__annotations__ if name in axes}
    options["where"] = {**(options.get("where") or {}), **axes}
    jobs = [Job.read(job) for job in call(command_line("path", [file, stage], options))["jobs"]]
    match jobs:
        case [Job(path=Path() as folder)]:
            return folder
    examples = ", ".join(job.name for job in jobs[:3]) + (", …" if len(jobs) > 3 else "")
    raise PipeError(f"{len(jobs)} jobs match, and `path` needs the labels of one: {examples}", 2)
