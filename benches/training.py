"""One DVGAN step in pipe, Keras and PyTorch, on equal networks, batches and threads.

    python3 benches/training.py [small] [paper] [bf16] [two-cores] [memory] [images] [gpu]
    python3 benches/training.py --before OTHER_BUILD_OF_STEP

Each contender is a process, pinned to the same cores. It prints a line when it is ready, and then,
for each number that it reads, takes that many steps and prints the seconds of one. They take turns,
so a machine that drifts slows them alike, and each is given its fastest turn.
"""

import argparse
import json
import os
import subprocess
import sys
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent

PEERS = {
    "Keras, graph": ("keras_step.py", "graph"),
    "Keras, XLA": ("keras_step.py", "xla"),
    "PyTorch, channels last": ("torch_step.py", "last"),
    "PyTorch, channels first": ("torch_step.py", "first"),
    "PyTorch, channels last, CUDA graph": ("torch_step.py", "last graph"),
    "PyTorch, channels first, CUDA graph": ("torch_step.py", "first graph"),
}


@dataclass(frozen=True)
class Case:
    architecture: str
    method: str
    critic_steps: int
    steps: int
    batch: int = 32
    threads: int = 1
    precision: str = "f32"
    shape: tuple[int, ...] = (1024,)
    # With this, it is a WGAN whose critic is clipped, not penalised.
    clip: float | None = None
    device: str = "cpu"


SMALL = Case("small", "adam", critic_steps=5, steps=8)
PAPER = Case("paper", "rmsprop", critic_steps=5, steps=1)
PAPER_ON_GPU = replace(PAPER, steps=8, batch=512, threads=4, device="cuda")
GPU = [
    Case("small", "adam", critic_steps=1, steps=100, batch=16, threads=4, device="cuda"),
    PAPER_ON_GPU,
    replace(PAPER_ON_GPU, precision="bf16"),
]
IMAGES = [
    Case("small", "adam", critic_steps=1, steps=20, batch=16, shape=(48, 48)),
    Case("pulsar", "adam", critic_steps=5, steps=1, batch=128, shape=(48, 48), clip=0.005),
]


class Contender:
    def __init__(self, command: list[str], case: Case) -> None:
        cores = sorted(os.sched_getaffinity(0))[: case.threads]
        pinned = ["taskset", "--cpu-list", ",".join(map(str, cores)), *command]
        pipe = subprocess.PIPE
        self.case = case
        self.process = subprocess.Popen(pinned, stdin=pipe, stdout=pipe, text=True, bufsize=1)

    @cached_property
    def greeting(self) -> Any:
        """Waits until the process is ready."""
        return self.read()

    def read(self) -> Any:
        assert self.process.stdout
        return json.loads(self.process.stdout.readline() or sys.exit("a contender has died"))

    def seconds(self) -> float:
        assert self.greeting is not None
        print(self.case.steps, file=self.process.stdin)
        return float(self.read())

    def finish(self) -> float:
        """Ends the process, and gives its peak memory in MiB."""
        assert self.process.stdin
        self.process.stdin.close()
        return os.wait4(self.process.pid, 0)[2].ru_maxrss / 1024


def ours(binary: Path, case: Case) -> Contender:
    settings = {
        "critics": {"signal": 0.5, "derivative": 0.5},
        "architecture": case.architecture,
        "schedule": {"steps": 10**6, "batch_size": case.batch, "critic_steps": case.critic_steps},
        "optimizer": {"method": case.method, "rate": 1e-4},
        "average": 0,
        "precision": case.precision,
    }
    if case.clip:
        settings |= {"critics": {"signal": 1}, "clip": case.clip, "penalty": 0}
    where = "cuda" if case.device == "cuda" else str(case.threads)
    return Contender([str(binary), json.dumps(settings), json.dumps(case.shape), where], case)


def peers(case: Case) -> list[str]:
    """Keras's script has only series on the CPU, and a CUDA graph needs a GPU."""
    if case.device == "cuda":
        return [name for name in PEERS if name.startswith("PyTorch")]
    names = [name for name in PEERS if "CUDA" not in name]
    return [name for name in names if len(case.shape) == 1 or name.startswith("PyTorch")]


def peer(name: str, case: Case, networks: dict[str, Any]) -> Contender:
    script, form = PEERS[name]
    task = networks | vars(case) | {"length": case.shape[0], "form": form}
    return Contender([sys.executable, str(ROOT / "benches/peers" / script), json.dumps(task)], case)


def race(contenders: dict[str, Contender], turns: int) -> dict[str, float]:
    """The first turn compiles and warms up, and is not counted."""
    times = [{name: it.seconds() for name, it in contenders.items()} for _ in range(turns + 1)]
    for contender in contenders.values():
        contender.finish()
    return {name: min(turn[name] for turn in times[1:]) for name in contenders}


def table(title: str, values: dict[str, float], unit: str) -> None:
    print(f"\n{title}")
    for name, value in values.items():
        print(f"  {name:36}{value:10.4g} {unit}")


def speed(binary: Path, case: Case, turns: int) -> None:
    pipe = ours(binary, case)
    facts, unit = pipe.greeting, "core" if case.device == "cpu" else "GPU"
    title = f"{case.architecture} network, {list(case.shape)}, {case.precision}, batch {case.batch}, one {unit}"
    names = peers(case)
    if case.precision == "bf16":
        # Without the instructions, PyTorch falls back on code far too slow to be a fair peer.
        names = [name for name in names if name.startswith("PyTorch") and facts["bf16"]]
    times = race({"pipe": pipe} | {name: peer(name, case, facts) for name in names}, turns)
    table(title, times, "s a step")
    own = times.pop("pipe")
    if names:
        print(f"  pipe is {min(times.values()) / own:.2f}x as fast as the fastest peer")
    else:
        print(f"  no peer can run this on this {unit}")
    if case.precision == "bf16" and case.device == "cpu":
        print(f"  pipe multiplies with {facts['bf16_instructions'] or 'f32 instructions'}")
    rate, peak = facts["flop"] / own / 1e9, facts["peak"] / 1e9
    print(f"  {rate:.0f} GFLOP/s, counted as direct convolutions: {rate / peak:.0%}", end=" ")
    print(f"of this {unit}'s measured peak of {peak:.0f} ({facts['hardware']})")


def beside(binary: Path, before: Path, turns: int) -> None:
    """Every step on the CPU, in this build and in another."""
    cases = [SMALL, replace(SMALL, batch=16, critic_steps=1, steps=60), PAPER]
    for case in [*cases, replace(PAPER, precision="bf16"), replace(PAPER, threads=2), *IMAGES]:
        times = race({"now": ours(binary, case), "before": ours(before, case)}, turns)
        print(f"{case}: {times['now']:.4g} s, {times['now'] / times['before']:.3f} of before")


def two_cores(binary: Path, turns: int) -> None:
    times = race({f"{n} core": ours(binary, replace(PAPER, threads=n)) for n in (1, 2)}, turns)
    table("paper network, batch 32, pipe alone", times, "s a step")
    print(f"  two cores are {times['1 core'] / times['2 core']:.2f}x as fast as one")


def memory(binary: Path) -> None:
    """One at a time, and with one critic step: more of them need no more memory."""
    case = replace(PAPER, batch=512, critic_steps=1)
    pipe, peaks = ours(binary, case), {}
    for name in ["pipe", *peers(case)]:
        contender = pipe if name == "pipe" else peer(name, case, pipe.greeting)
        contender.seconds()
        peaks[name] = contender.finish()
    table("paper network, batch 512, peak memory", peaks, "MiB")
    print(f"  pipe takes {peaks.pop('pipe') / min(peaks.values()):.2f} of the leanest peer's")


def main() -> None:
    names = ["small", "paper", "bf16", "two-cores", "memory", "images", "gpu"]
    parser = argparse.ArgumentParser(description="One DVGAN step in pipe, Keras and PyTorch.")
    parser.add_argument(
        "cases", nargs="*", help=f"some of {', '.join(names)}; by default all but gpu"
    )
    parser.add_argument("--turns", type=int, default=3)
    parser.add_argument("--step", type=Path, help="the example `step`, if it is built already")
    parser.add_argument("--before", type=Path, help="another build of `step`, in place of peers")
    options = parser.parse_args()
    if unknown := set(options.cases) - set(names):
        parser.error(f"no such case: {', '.join(unknown)}")
    binary = options.step or ROOT / "target/release/examples/step"
    if not options.step:
        subprocess.run(["cargo", "build", "--release", "--example", "step"], cwd=ROOT, check=True)
    if options.before:
        return beside(binary, options.before, options.turns)
    for name in options.cases or names[:-1]:
        if name == "memory":
            memory(binary)
        elif name == "bf16":
            speed(binary, replace(PAPER, precision="bf16"), options.turns)
        elif name == "images":
            for case in IMAGES:
                speed(binary, case, options.turns)
        elif name == "gpu":
            for case in GPU:
                speed(binary, case, options.turns)
        elif name == "two-cores":
            two_cores(binary, options.turns)
        else:
            speed(binary, SMALL if name == "small" else PAPER, options.turns)


if __name__ == "__main__":
    main()
