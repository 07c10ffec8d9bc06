"""Finds the `pipe` binary, runs it, and reads its JSON."""

import codecs
import functools
import importlib.metadata
import json
import os
import re
import selectors
import signal
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from pipe_lab._records import PipeError, Run

# How many failed jobs an exception's message names.
NAMED_FAILURES = 10


@functools.cache
def binary() -> Path:
    """The `pipe` that was installed with this module, whatever is on the PATH."""
    site = Path(__file__).parent.parent
    # `pip install --target` puts it here, and records another place.
    places = [site / "bin" / "pipe"]
    for wheel in importlib.metadata.distributions(name="pipe-lab", path=[str(site)]):
        places += [Path(file.locate()) for file in wheel.files or [] if file.name == "pipe"]
    for place in places:
        if place.is_file():
            return place.resolve()
    raise FileNotFoundError(f"no pipe binary was installed with {site / 'pipe_lab'}; reinstall it")


def call(arguments: list[str], *, live: bool = False) -> dict[str, Any]:
    """Gives the JSON of a command that succeeds.

    With `live` its messages are shown as they come. Otherwise they are shown at the end, or become
    the exception's message.
    """
    # A terminal gets the progress bars. A notebook shows only what goes through `sys.stderr`.
    direct = live and sys.stderr is sys.__stderr__ and os.isatty(2)
    output: list[str] = []
    messages: list[str] = []
    with subprocess.Popen(
        [binary(), "--json", *arguments],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=None if direct else subprocess.PIPE,
    ) as process:
        follow(process, output.append, show if live else messages.append)

    try:
        answer = json.loads("".join(output))
    except json.JSONDecodeError:
        answer = None
    if process.returncode != 0 or answer is None:
        raise failure(process.returncode, answer or {}, "".join(messages), live)
    show("".join(messages))
    return answer


def show(text: str) -> None:
    if text:
        print(text, end="", file=sys.stderr, flush=True)


def follow(
    process: subprocess.Popen[bytes],
    on_stdout: Callable[[str], None],
    on_stderr: Callable[[str], None],
) -> None:
    """Reads the process's output until it ends. An interrupt is passed on, and raised at the end."""
    interrupt = None
    with selectors.DefaultSelector() as streams:
        for stream, receive in [(process.stdout, on_stdout), (process.stderr, on_stderr)]:
            if stream:
                decoder = codecs.getincrementaldecoder("utf-8")("replace")
                streams.register(stream, selectors.EVENT_READ, (decoder, receive))
        while streams.get_map():
            try:
                # The timeout lets in an interrupt that is no signal, as some editors raise.
                for ready, _ in streams.select(timeout=0.1):
                    decoder, receive = ready.data
                    if data := os.read(ready.fd, 1 << 16):
                        receive(decoder.decode(data))
                    else:
                        streams.unregister(ready.fileobj)
            except KeyboardInterrupt as caught:
                # A terminal has told `pipe` too, which takes two signals so close together as one.
                process.send_signal(signal.SIGINT)
                interrupt = caught
            except BaseException:
                process.terminate()
                raise
    if interrupt:
        process.wait()
        raise interrupt


def failure(status: int, answer: dict[str, Any], messages: str, is_run: bool) -> PipeError:
    run = Run.read(answer) if is_run and answer.get("jobs") else None
    failed = [job for job in run.jobs if job.status == "failed"] if run else []
    lines = [answer["error"].strip()] if "error" in answer else messages.strip().splitlines()
    for job in failed[:NAMED_FAILURES]:
        lines.append(
            f"{job.name} failed: {job.reason}" + (f"\n  log: {job.log}" if job.log else "")
        )
    if len(failed) > NAMED_FAILURES:
        lines.append(f"and {len(failed) - NAMED_FAILURES} more")
    # Jupyter asks programs for colour even where their output is captured.
    message = re.sub(r"\x1b\[[\d;]*m", "", "\n".join(lines)).removeprefix("error: ")
    if not message:
        ended = f"was killed by signal {-status}" if status < 0 else f"exited with {status}"
        message = "pipe was interrupted" if status == 130 else f"pipe {ended}"
    return PipeError(message, status, run)
