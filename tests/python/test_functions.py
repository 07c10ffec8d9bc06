"""`run`, `plan`, `results` and `path`."""

import json
import pickle
import re
import subprocess
import sys
from pathlib import Path
from typing import Any

import numpy
import pipe_lab
import pytest
from pipe_lab import PipeError


def test_a_run_gives_its_jobs_and_report(project: Path, capsys: pytest.CaptureFixture[str]) -> None:
    run = pipe_lab.run(project / "area.yaml", cores=1)
    assert [job.status for job in run.jobs] == ["ran"] * 5
    assert run.jobs[0].name == "area[width=3,exact=true]"
    assert run.report == project / "reports/area"
    assert run.page == project / "reports/area/run.html"
    assert "5 jobs: 5 ran" in capsys.readouterr().err
    again = pipe_lab.run("area.yaml", "area", where={"width": 3}, force="area", remote=None)
    assert [(job.stage, job.status) for job in again.jobs] == [("area", "ran")] * 2


def test_a_plan_says_why() -> None:
    pipe_lab.run("area.yaml")
    assert {job.status for job in pipe_lab.plan("area.yaml").jobs} == {"cached"}
    first = pipe_lab.plan("area.yaml", profile="tall").jobs[0]
    assert (first.status, first.reason, first.path) == ("outdated", "height: 2 → 10", None)


def test_overrides_publish_where_the_command_would(project: Path) -> None:
    run = pipe_lab.run("area.yaml", set={"height": 5, "version": "new"})
    assert run.report == project / "reports/area@height=5+version=new"


def test_a_second_cache_is_filled_from_the_remote(tmp_path: Path) -> None:
    pipe_lab.run("area.yaml")
    remote = tmp_path / "remote"
    remote.mkdir()
    subprocess.run(
        [pipe_lab.binary(), "cache", "push", "area.yaml", "--remote", remote], check=True
    )
    run = pipe_lab.run("area.yaml", cache=tmp_path / "second", remote=remote)
    assert "ran" not in {job.status for job in run.jobs}


def test_results_keep_their_types() -> None:
    pipe_lab.run("area.yaml")
    table = pipe_lab.results("area.yaml", sort="-area")
    assert list(table["area"]) == [8, 8, 6, 6]
    assert list(table["version"]) == ["3.10"] * 4
    types = [str(table[name].dtype) for name in ("width", "exact", "area")]
    assert types == ["int64", "bool", "float64"]
    means = pipe_lab.results("area.yaml", "area", over=["width", "exact"])
    assert means[["area", "n"]].to_numpy().tolist() == [[7, 4]]


def test_columns_with_gaps_keep_their_types(project: Path) -> None:
    (project / "mixed.yaml").write_text("""
        stages:
          a:
            matrix: {seed: [9007199254740993], flag: [true]}
            run: &measure |
              echo '{"x": 1}' > "$out/metrics.json"
          b: {run: *measure}
        """)
    pipe_lab.run("mixed.yaml")
    table = pipe_lab.results("mixed.yaml")
    assert [str(table[name].dtype) for name in ("seed", "flag")] == ["Int64", "boolean"]
    assert table["seed"][0] == 9007199254740993
    assert list(table["seed"].isna()) == [False, True]


def test_results_say_what_to_install(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setitem(sys.modules, "pandas", None)
    with pytest.raises(ModuleNotFoundError, match="pip install pandas"):
        pipe_lab.results("area.yaml")


def received(**options: Any) -> list[Any]:
    """The values of `number` and `word` that each job's command got."""
    jobs = pipe_lab.run("echo.yaml", **options).jobs
    return [json.loads((job.path / "both.json").read_text())[0] for job in jobs if job.path]


TEXTS = ["two", "5", "3.10", "true", "Null", "no", "", " a ", "[a]", "a: b #c", "--json", "a,b"]
TEXTS += ["$number", "${HOME} $$", "$(touch x)", "!replace 3", "'\"\\\n\t\x7f\x85\u2028", "é😀"]


@pytest.mark.parametrize(
    "value", [*TEXTS, 7, -0.25, 1e-7, False, [1, "2", None], {"a": {"b": "1"}}]
)
def test_a_value_arrives_as_it_was_given(value: Any) -> None:
    assert repr(received(set={"number": value, "word": value})) == repr([[value, value]])


def test_numpy_values_and_paths_are_understood() -> None:
    assert received(set={"number": numpy.float32(0.5), "word": Path("a/b")}) == [[0.5, "a/b"]]
    assert received(sweep={"number": numpy.arange(2)}) == [[0, "one"], [1, "one"]]


def test_a_sweep_keeps_its_values() -> None:
    assert received(sweep={"word": ["a,b", "3.10", 4]}) == [[1, "a,b"], [1, "3.10"], [1, 4]]
    chosen = received(sweep={"number": [1e-5, 0.1, 1]}, where={"number": [1e-5, 1]})
    assert chosen == [[1e-5, "one"], [1, "one"]]


def test_bad_arguments_are_refused() -> None:
    with pytest.raises(TypeError, match="cannot hold"):
        pipe_lab.run("echo.yaml", set={"number": object()})
    with pytest.raises(TypeError, match="`set` takes a dict"):
        pipe_lab.run("echo.yaml", set="number=2")  # type: ignore[arg-type]
    with pytest.raises(ValueError, match="no values for `width`"):
        pipe_lab.run("area.yaml", where={"width": []})
    with pytest.raises(PipeError, match="--profil"):
        pipe_lab.run("area.yaml", profil="tall")  # type: ignore[call-arg]


def test_a_file_is_never_taken_for_an_option(project: Path) -> None:
    (project / "area.yaml").rename("--help")
    assert len(pipe_lab.plan("--help").jobs) == 5


def test_a_path_is_that_of_one_job() -> None:
    pipe_lab.run("area.yaml", profile="tall")
    folder = pipe_lab.path("area.yaml", "area", width=4, exact=True, profile="tall")
    assert json.loads((folder / "metrics.json").read_text()) == {"area": 40}
    with pytest.raises(PipeError, match=r"2 jobs match.*area\[width=4,exact=true\]"):
        pipe_lab.path("area.yaml", "area", where={"width": 4}, profile="tall")
    with pytest.raises(PipeError, match="has no result for its present key .height: 10 → 2"):
        pipe_lab.path("area.yaml", "area", width=4, exact=True)


def test_errors_carry_the_message_of_pipe() -> None:
    with pytest.raises(PipeError, match="did you mean `height`") as caught:
        pipe_lab.run("area.yaml", set={"hieght": 1})
    assert (caught.value.status, caught.value.run) == (2, None)
    with pytest.raises(PipeError, match="none of these jobs has a result"):
        pipe_lab.results("area.yaml")


def test_a_failed_run_says_how_each_job_ended(capsys: pytest.CaptureFixture[str]) -> None:
    with pytest.raises(PipeError, match=r"fit\[seed=1\] failed: .*3") as caught:
        pipe_lab.run("failing.yaml", keep_going=True)
    # As it comes back from a pool of processes.
    error = pickle.loads(pickle.dumps(caught.value))
    good, bad = error.run.jobs
    assert (error.status, good.status, bad.status) == (1, "ran", "failed")
    assert "no convergence" in bad.log.read_text()
    capsys.readouterr()
    assert list(pipe_lab.results("failing.yaml")["status"]) == ["ok", "failed"]
    assert "warning" in capsys.readouterr().err


def test_the_example_in_the_manual_runs(project: Path) -> None:
    page = (Path(__file__).parents[2] / "docs/python.md").read_text()
    [pipeline] = re.findall(r"```yaml\n(.*?)```", page, re.DOTALL)
    [example] = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    (project / "area.yaml").write_text(pipeline)
    printed = subprocess.check_output([sys.executable, "-c", example], text=True)
    assert printed.split() == re.findall(r"```text\n(.*?)```", page, re.DOTALL)[0].split()
