"""These tests need the wheel to be installed. `.ci/wheel` runs them."""

import signal
from pathlib import Path

import pytest

# A shell's background job ignores interrupts, and so would the processes that these tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)

PIPELINES = {
    "area.yaml": """
        params: {height: 2, version: "3.10"}
        profiles: {tall: {height: 10}}
        stages:
          area:
            matrix: {width: [3, 4], exact: [true, false]}
            run: |
              echo "{\\"area\\": $(($width * $height))}" > "$out/metrics.json" # $version
          table:
            inputs: {areas: area}
            gather: all
            publish: true
            run: cat "$areas"/*/metrics.json > "$out/table.txt"
        """,
    # A value inside a list reaches the command as JSON, which shows its type.
    "echo.yaml": """
        params: {number: 1, word: one}
        stages:
          echo:
            with: {both: [[$number, $word]]}
            run: printf %s "$both" > "$out/both.json"
        """,
    "failing.yaml": """
        stages:
          fit:
            matrix: {seed: [0, 1]}
            run: |
              [ $seed = 0 ] || { echo "no convergence"; exit 3; }
              echo '{"loss": 0.5}' > "$out/metrics.json"
        """,
    # It needs more than the time in which `pipe` takes two interrupts as one, to tidy up.
    "slow.yaml": """
        params: {marks: .}
        stages:
          wait:
            run: |
              trap 'sleep 0.6; touch "$marks/tidied"; exit 1' TERM
              touch "$marks/started"
              sleep 60 & wait
        """,
}


@pytest.fixture(autouse=True)
def project(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> Path:
    folder = tmp_path / "project"
    folder.mkdir()
    for name, text in PIPELINES.items():
        (folder / name).write_text(text)
    monkeypatch.chdir(folder)
    return folder
