"""What the wheel installs, and how a run behaves in a terminal and in a notebook."""

import contextlib
import importlib.metadata
import os
import pty
import signal
import subprocess
import sys
import time
from pathlib import Path

import pipe_lab
import pytest
from jupyter_client.manager import start_new_kernel


def test_the_wheel_has_its_licences_and_types() -> None:
    files = {file.name: file for file in importlib.metadata.files("pipe-lab") or []}
    assert "MIT License" in files["LICENSE"].read_text()
    assert "Bitstream" in files["LICENSE-DejaVu"].read_text()
    assert "py.typed" in files


def test_the_module_is_the_command_even_with_another_pipe_on_the_path(tmp_path: Path) -> None:
    (tmp_path / "pipe").write_text("#!/bin/sh\necho another")
    (tmp_path / "pipe").chmod(0o755)
    module, variables = [sys.executable, "-m", "pipe_lab"], {"PATH": str(tmp_path)}
    version = subprocess.check_output([*module, "--version"], env=variables, text=True)
    assert version == f"pipe {importlib.metadata.version('pipe-lab')}\n"
    assert subprocess.run([*module, "run", "gone.yaml"], env=variables, check=False).returncode == 2
    assert pipe_lab.binary() == Path(sys.prefix, "bin/pipe").resolve()


def slow_run(marks: Path) -> str:
    return f"import pipe_lab; pipe_lab.run('slow.yaml', set={{'marks': {str(marks)!r}}})"


def wait_for(mark: Path) -> None:
    for _ in range(600):
        if mark.exists():
            return
        time.sleep(0.05)
    pytest.fail(f"{mark} never appeared")


@pytest.mark.parametrize("whole_group", [True, False])
def test_an_interrupt_lets_the_jobs_tidy_up(tmp_path: Path, whole_group: bool) -> None:
    command = [sys.executable, "-c", slow_run(tmp_path)]
    python = subprocess.Popen(command, stderr=subprocess.PIPE, text=True, start_new_session=True)
    wait_for(tmp_path / "started")
    (os.killpg if whole_group else os.kill)(python.pid, signal.SIGINT)
    _, messages = python.communicate(timeout=30)
    assert "interrupted; 1 job" in messages
    assert messages.endswith("KeyboardInterrupt\n")
    assert (tmp_path / "tidied").exists()


def test_a_terminal_gets_the_bars(tmp_path: Path) -> None:
    ours, theirs = pty.openpty()
    command = [sys.executable, "-c", slow_run(tmp_path)]
    python = subprocess.Popen(command, stderr=theirs, env={**os.environ, "TERM": "xterm"})
    os.close(theirs)
    shown = b""
    while b"0/1 jobs" not in shown:
        shown += os.read(ours, 4096)
    wait_for(tmp_path / "started")
    python.send_signal(signal.SIGINT)
    # Linux reports the end of a terminal as an error.
    with contextlib.suppress(OSError):
        while data := os.read(ours, 4096):
            shown += data
    python.wait()
    os.close(ours)
    assert b"interrupted; 1 job" in shown


def test_a_notebook_shows_progress_and_can_stop_the_run(tmp_path: Path) -> None:
    kernel, client = start_new_kernel()
    try:
        client.execute(slow_run(tmp_path))
        shown = ""
        while "(no earlier result)" not in shown:
            shown += client.get_iopub_msg(timeout=30)["content"].get("text", "")
        wait_for(tmp_path / "started")
        kernel.interrupt_kernel()
        assert client.get_shell_msg(timeout=30)["content"]["ename"] == "KeyboardInterrupt"
        assert (tmp_path / "tidied").exists()
        client.execute("pipe_lab.results('area.yaml')")
        assert client.get_shell_msg(timeout=30)["content"]["evalue"].count("\x1b") == 0
    finally:
        client.stop_channels()
        kernel.shutdown_kernel(now=True)
