"""What `--json` prints, as Python objects. docs/commands.md describes the fields."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self


def optional_path(text: str | None) -> Path | None:
    return None if text is None else Path(text).absolute()


def unknown_stages(answer: dict[str, Any]) -> dict[str, str]:
    return {it["stage"]: it["depends_on"] for it in answer.get("unknown", [])}


@dataclass(frozen=True)
class Job:
    """One job of a run or a plan."""

    stage: str
    axes: dict[str, str]
    status: str
    key: str | None
    path: Path | None
    reason: str | None
    seconds: float | None
    log: Path | None
    kept: Path | None

    @property
    def name(self) -> str:
        """Such as `train[model=dvgan,seed=0]`."""
        labels = ",".join(f"{axis}={label}" for axis, label in self.axes.items())
        return f"{self.stage}[{labels}]" if labels else self.stage

    @classmethod
    def read(cls, job: dict[str, Any]) -> Self:
        return cls(
            stage=job["stage"],
            axes=job["axes"],
            status=job["status"],
            key=job["key"],
            path=optional_path(job["path"]),
            reason=job["reason"],
            seconds=job["seconds"],
            log=optional_path(job.get("log")),
            kept=optional_path(job.get("kept")),
        )


@dataclass(frozen=True)
class Run:
    """A run that has ended. `report` is what it published, and `page` its `run.html`."""

    # A notebook would print thousands of them.
    jobs: list[Job] = field(repr=False)
    report: Path | None
    page: Path | None
    unknown: dict[str, str]

    @classmethod
    def read(cls, answer: dict[str, Any]) -> Self:
        report, page = optional_path(answer.get("report")), optional_path(answer.get("page"))
        return cls([Job.read(job) for job in answer["jobs"]], report, page, unknown_stages(answer))


@dataclass(frozen=True)
class Plan:
    """What a run would do. `unknown` says what each stage with unknown jobs depends on."""

    jobs: list[Job]
    seconds: float | None
    unknown: dict[str, str]

    @classmethod
    def read(cls, answer: dict[str, Any]) -> Self:
        jobs = [Job.read(job) for job in answer["jobs"]]
        return cls(jobs, answer["seconds"], unknown_stages(answer))


class PipeError(Exception):
    """`pipe` failed, and this is its message.

    `status` is its exit status. If a run got as far as its jobs, `run` says how each one ended.
    """

    def __init__(self, message: str, status: int = 1, run: Run | None = None) -> None:
        super().__init__(message)
        self.status = status
        self.run = run
