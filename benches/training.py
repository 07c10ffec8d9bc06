"""One GAN step in pipe, Keras, PyTorch and JAX, on equal networks, batches and threads.

    python3 benches/training.py [dense] [default] … [cores] [memory] [gpu]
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
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from measuring import Race, tabulate

ROOT = Path(__file__).resolve().parent.parent
note = partial(print, file=sys.stderr)

PEERS = {
    "Keras, graph": ("keras_step.py", "graph"),
    "Keras, XLA": ("keras_step.py", "xla"),
    "JAX": ("jax_step.py", ""),
    "PyTorch, channels last": ("torch_step.py", "last"),
    "PyTorch, channels first": ("torch_step.py", "first"),
    "PyTorch, channels last, CUDA graph": ("torch_step.py", "last graph"),
    "PyTorch, channels first, CUDA graph": ("torch_step.py", "first graph"),
}


@dataclass(frozen=True)
class Case:
    title: str
    architecture: Any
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
    # Whether it has a second critic, of the derivative.
    derivative: bool = True
    target: float = 2


HIDDEN = [{"dense": {"units": 128, "activation": {"leaky": 0.1}}}] * 3
# As `basis` makes them for 28 coordinates.
DENSE_NETWORKS = {
    "latent": 12,
    "generator": [*HIDDEN, {"dense": {"units": 28}}],
    "critic": [*HIDDEN, {"dense": {"units": 1}}],
}
DENSE = Case("dense WGAN", DENSE_NETWORKS, "adam", 2, 300, 64, shape=(28,), derivative=False)
DEFAULT = Case("`small` DVGAN", "small", "adam", critic_steps=1, steps=30, batch=16)
PAPER = Case("`paper` DVGAN", "paper", "rmsprop", critic_steps=5, steps=1)
PULSAR = Case("`pulsar` WGAN", "pulsar", "adam", 1, 3, 16, shape=(48, 48), derivative=False)
CASES = {
    "dense": replace(DENSE, target=1.25),
    "dense-bf16": replace(DENSE, precision="bf16"),
    "default": DEFAULT,
    "small": replace(DEFAULT, critic_steps=5, steps=6, batch=32),
    "paper": PAPER,
    "paper-bf16": replace(PAPER, precision="bf16"),
    "images": replace(DEFAULT, title="`small` DVGAN on images", steps=15, shape=(48, 48)),
    "pulsar-16": PULSAR,
    "pulsar-128": replace(PULSAR, critic_steps=5, steps=1, batch=128, clip=0.005),
}
PAPER_ON_GPU = replace(PAPER, steps=8, batch=512, threads=4, device="cuda")
GPU = [
    replace(DEFAULT, steps=100, threads=4, device="cuda"),
    PAPER_ON_GPU,
    replace(PAPER_ON_GPU, precision="bf16"),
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
        "critics": {"signal": 0.5, "derivative": 0.5} if case.derivative else {"signal": 1},
        "architecture": case.architecture,
        "schedule": {"steps": 10**6, "batch_size": case.batch, "critic_steps": case.critic_steps},
        "optimizer": {"method": case.method, "rate": 1e-4},
        "average": 0,
        "precision": case.precision,
    }
    if case.clip:
        settings |= {"clip": case.clip, "penalty": 0}
    where = "cuda" if case.device == "cuda" else str(case.threads)
    return Contender([str(binary), json.dumps(settings), json.dumps(case.shape), where], case)


def peers(case: Case) -> list[str]:
    """Only PyTorch's script has the GPU. XLA takes minutes over large convolutions on a CPU."""
    if case.device == "cuda":
        return [name for name in PEERS if name.startswith("PyTorch")]
    left_out = ["CUDA", "JAX", "XLA"] if case.architecture in ["paper", "pulsar"] else ["CUDA"]
    return [name for name in PEERS if not any(word in name for word in left_out)]


def peer(name: str, case: Case, networks: dict[str, Any]) -> Contender:
    script, form = PEERS[name]
    task = networks | vars(case) | {"form": form}
    return Contender([sys.executable, str(ROOT / "benches/peers" / script), json.dumps(task)], case)


def race(contenders: dict[str, Contender], turns: int) -> dict[str, float]:
    """The first turn compiles and warms up, and is not counted."""
    times = [{name: it.seconds() for name, it in contenders.items()} for _ in range(turns + 1)]
    for contender in contenders.values():
        contender.finish()
    return {name: min(turn[name] for turn in times[1:]) for name in contenders}


def table(title: str, values: dict[str, float], unit: str) -> None:
    note(f"\n{title}")
    for name, value in values.items():
        note(f"  {name:36}{value:10.4g} {unit}")


def speed(binary: Path, case: Case, turns: int) -> Race:
    """It prints every contender's time to the standard error."""
    pipe = ours(binary, case)
    facts, on_cpu = pipe.greeting, case.device == "cpu"
    title = f"Step: {case.title}, batch {case.batch}, {case.precision}"
    # On a CPU, a peer may well be faster in f32 than in bf16. Without the instructions it crawls.
    exact = replace(case, precision="f32") if on_cpu else case
    others = {name: peer(name, exact, facts) for name in peers(case)}
    for name in peers(case) if exact != case and facts["bf16"] else []:
        if name.startswith("PyTorch") or name == "JAX":
            others[f"{name}, bf16"] = peer(name, case, facts)
    times = race({"pipe": pipe} | others, turns)
    table(title, times, "s a step")
    own = times.pop("pipe")
    rate, peak = facts["flop"] / own / 1e9, facts["peak"] / 1e9
    note(f"  {rate:.0f} GFLOP/s, counted as direct convolutions: {rate / peak:.0%}", end=" ")
    note(f"of the measured peak of {peak:.0f} ({facts['hardware']})")
    if case.precision == "bf16" and on_cpu:
        note(f"  pipe multiplies with {facts['bf16_instructions'] or 'f32 instructions'}")
    fastest = min(times, key=times.__getitem__)
    return Race(title, own, fastest, times[fastest], case.target)


def races(binary: Path, turns: int = 2) -> Iterator[Race]:
    return (speed(binary, case, turns) for case in CASES.values())


def beside(binary: Path, before: Path, names: list[str], turns: int) -> None:
    """Steps on the CPU, in this build and in another."""
    for name in names:
        times = race({"now": ours(binary, CASES[name]), "before": ours(before, CASES[name])}, turns)
        print(f"{name}: {times['now']:.4g} s, {times['now'] / times['before']:.3f} of before")


def cores(binary: Path, turns: int) -> None:
    """A batch of 1 is a single block, so its gain is the one that further cores have at any batch."""
    counts = [count for count in (1, 2, 4, 8) if count <= len(os.sched_getaffinity(0))]
    for case in [DENSE, DEFAULT, replace(DEFAULT, batch=1), PULSAR, PAPER]:
        times = race({str(n): ours(binary, replace(case, threads=n)) for n in counts}, turns)
        gains = {f"{n} cores": times["1"] / seconds for n, seconds in times.items() if n != "1"}
        table(f"{case.title}, batch {case.batch}, pipe alone", gains, "times one core's speed")


def memory(binary: Path) -> None:
    """One at a time, and with one critic step: more of them need no more memory."""
    case = replace(PAPER, batch=512, critic_steps=1)
    pipe, peaks = ours(binary, case), {}
    for name in ["pipe", *peers(case)]:
        contender = pipe if name == "pipe" else peer(name, case, pipe.greeting)
        contender.seconds()
        peaks[name] = contender.finish()
    table("paper network, batch 512, peak memory", peaks, "MiB")
    note(f"  pipe takes {peaks.pop('pipe') / min(peaks.values()):.2f} of the leanest peer's")


def build_step() -> Path:
    subprocess.run(["cargo", "build", "--release", "--example", "step"], cwd=ROOT, check=True)
    return ROOT / "target/release/examples/step"


def main() -> None:
    names = [*CASES, "cores", "memory", "gpu"]
    parser = argparse.ArgumentParser(description="One GAN step in pipe, Keras, PyTorch and JAX.")
    parser.add_argument(
        "cases", nargs="*", help=f"some of {', '.join(names)}; by default all but gpu"
    )
    parser.add_argument("--turns", type=int, default=3)
    parser.add_argument("--step", type=Path, help="the example `step`, if it is built already")
    parser.add_argument("--before", type=Path, help="another build of `step`, in place of peers")
    options = parser.parse_args()
    if unknown := set(options.cases) - set(names):
        parser.error(f"no such case: {', '.join(unknown)}")
    binary, chosen = options.step or build_step(), options.cases or names[:-1]
    steps = [name for name in chosen if name in CASES]
    if options.before:
        return beside(binary, options.before, steps, options.turns)
    cases = [CASES[name] for name in steps] + (GPU if "gpu" in chosen else [])
    if cases:
        tabulate([speed(binary, case, options.turns) for case in cases])
    if "cores" in chosen:
        cores(binary, options.turns)
    if "memory" in chosen:
        memory(binary)


if __name__ == "__main__":
    main()
