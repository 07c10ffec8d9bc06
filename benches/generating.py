"""Times `generate` on one core, beside onnxruntime and PyTorch with the same model.

    pip install onnxruntime safetensors torch
    cargo build --release
    python3 benches/generating.py

`pipe` is timed as a whole command. At the usual size a peer is timed as a whole process too, and at
ten times that without its imports. It exits with 1 if a target is missed.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from measuring import Race, median, tabulate

PEER = Path(__file__).resolve().parent / "peers/generate.py"
PEERS = {"onnxruntime": "onnxruntime", "PyTorch": "torch"}
ONE_CORE = ["taskset", "-c", str(max(os.sched_getaffinity(0)))]

# An architecture, what it is trained on, and the usual number of signals.
MODELS = {
    "small": ({"waveform": "ringdown"}, 6000),
    "basis": ({"waveform": "bbh"}, 6000),
    "pulsar": ({"waveform": "pulsar"}, 500),
}


def race(pipe: Path, folder: Path, architecture: str, factor: int) -> Race:
    data, count = MODELS[architecture][0], factor * MODELS[architecture][1]
    training = {"architecture": architecture, "schedule": {"steps": 2}}
    stages = {
        "data": {"uses": "simulate", "with": data | {"count": 1000}},
        "scaled": {
            "uses": "preprocess",
            "inputs": {"signals": "data"},
            "with": {"steps": ["normalize"]},
        },
        "train": {"uses": "train", "inputs": {"signals": "scaled"}, "with": training},
        "made": {"uses": "generate", "inputs": {"model": "train"}, "with": {"count": count}},
    }
    (folder / "bench.yaml").write_text(json.dumps({"stages": stages}))

    def ask(command: str, *more: str) -> str:
        arguments = [str(pipe), command, "bench.yaml", *more]
        return subprocess.run(
            arguments, cwd=folder, capture_output=True, text=True, check=True
        ).stdout.strip()

    ask("run", "train")
    ask("export", "train", "-o", f"{architecture}.onnx")
    run = ["run", "bench.yaml", "--force", "made", "-j", "1", "--device", "cpu"]
    ours, times = median([*ONE_CORE, str(pipe), *run], folder, 3), {}
    task = [ask("path", "train"), f"{architecture}.onnx", str(count), ask("path", "made")]
    # A basis's residual is exported as a convolution, which is far slower than a Fourier transform.
    for name in ["PyTorch"] if architecture == "basis" and factor > 1 else PEERS:
        cost = median([*ONE_CORE, sys.executable, str(PEER), PEERS[name], *task], folder, 1)
        if factor == 1:
            times[name] = cost.seconds
        else:
            times[f"{name}, without imports"] = float((folder / "seconds").read_text())
    title, fastest = (
        f"`generate`, {count:,} from `{architecture}`",
        min(times, key=times.__getitem__),
    )
    print(
        f"{title}: pipe takes {ours.memory:.0f} MiB; the peers' seconds are {times}",
        file=sys.stderr,
    )
    return Race(title, ours.seconds, fastest, times[fastest])


def races(pipe: Path, only: str | None = None) -> Iterator[Race]:
    for architecture in [only] if only else MODELS:
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch, "project")
            folder.mkdir()
            yield from (race(pipe.resolve(), folder, architecture, factor) for factor in (1, 10))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pipe", type=Path, default=Path("target/release/pipe"))
    parser.add_argument("--only", choices=MODELS)
    options = parser.parse_args()
    return tabulate(races(options.pipe, options.only))


if __name__ == "__main__":
    sys.exit(main())
