"""Times pushing and pulling beside DVC, against one MinIO on loopback, all in one run.

Each tool moves the same bytes: many small results, and then one large one. `pipe` has a job for
each small result. DVC tracks them as one folder, which is its quickest form.

    pip install 'dvc[s3]'
    micromamba install -c conda-forge minio-server
    cargo build --release
    python3 benches/remote.py

It exits with 1 if a target is missed. The targets are meant for the default sizes.
"""

import argparse
import filecmp
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import uuid
from collections.abc import Callable
from pathlib import Path

from measuring import Cost, judge, measure, show

ROOT = Path(__file__).resolve().parent.parent
SERVER = ROOT / "tests/remote/minio.sh"

PIPELINE = """\
stages:
  make:
    matrix: {n: !range COUNT}
    run: head -c BYTES /dev/urandom > "$out/x"
"""


def call(command: list[str], folder: Path) -> str:
    return subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True).stdout


class Pipe:
    """A project that has run, and a clone of it."""

    name = "pipe"

    def __init__(self, program: str, folder: Path, count: int, size: int) -> None:
        self.program, self.first, self.clone = program, folder / "pipe", folder / "pipe-clone"
        self.first.mkdir()
        text = PIPELINE.replace("COUNT", str(count)).replace("BYTES", str(size))
        (self.first / "p.yaml").write_text(text)
        call([program, "run", "p.yaml"], self.first)

    def files(self, project: Path) -> list[Path]:
        plan = json.loads(call([self.program, "plan", "p.yaml", "--json"], project))
        return [Path(job["path"]) / "x" for job in plan["jobs"]]

    def push(self, remote: str) -> Cost:
        return measure([self.program, "cache", "push", "p.yaml", "--remote", remote], self.first)

    def pull(self, remote: str) -> Cost:
        self.clone.mkdir()
        shutil.copy(self.first / "p.yaml", self.clone)
        return measure([self.program, "cache", "pull", "p.yaml", "--remote", remote], self.clone)


class Dvc:
    """A repository that has added the same files, and a clone of it."""

    name = "DVC"

    def __init__(self, folder: Path, files: list[Path]) -> None:
        self.first, self.clone, self.count = folder / "dvc", folder / "dvc-clone", len(files)
        (self.first / "results").mkdir(parents=True)
        for source, copy in zip(files, self.files(self.first), strict=True):
            shutil.copy(source, copy)
        self.prepare(self.first)
        call(["dvc", "add", "results"], self.first)

    @staticmethod
    def prepare(project: Path) -> None:
        call(["dvc", "init", "--no-scm"], project)
        call(["dvc", "config", "core.check_update", "false"], project)
        # Without links, a pull would write each file twice where `pipe` writes it once.
        call(["dvc", "config", "cache.type", "hardlink"], project)

    def files(self, project: Path) -> list[Path]:
        return [project / "results" / str(n) for n in range(self.count)]

    def time(self, verb: str, remote: str, project: Path) -> Cost:
        call(["dvc", "remote", "add", "--default", "--force", "lab", remote], project)
        endpoint = os.environ["AWS_ENDPOINT_URL"]
        call(["dvc", "remote", "modify", "lab", "endpointurl", endpoint], project)
        return measure(["dvc", verb, "--quiet"], project)

    def push(self, remote: str) -> Cost:
        return self.time("push", remote, self.first)

    def pull(self, remote: str) -> Cost:
        self.clone.mkdir()
        self.prepare(self.clone)
        shutil.copy(self.first / "results.dvc", self.clone)
        return self.time("pull", remote, self.clone)


def settled(work: Callable[[str], Cost], remote: str) -> Cost:
    """No tool pays for writing out what came before it."""
    os.sync()
    return work(remote)


def round_trip(tool: Pipe | Dvc, state: Path) -> tuple[Cost, Cost]:
    """Pushes to a new, empty server, pulls into a new clone, and compares the bytes."""
    subprocess.run([SERVER, "start", state], check=True)
    try:
        lines = (state / "env").read_text().splitlines()
        os.environ.update(line.partition("=")[::2] for line in lines)
        # DVC remembers what a remote has, so no two rounds share a name.
        remote = f"s3://lab/{uuid.uuid4()}"
        costs = settled(tool.push, remote), settled(tool.pull, remote)
    finally:
        subprocess.run([SERVER, "stop", state], check=True)
    for made, pulled in zip(tool.files(tool.first), tool.files(tool.clone), strict=True):
        if not filecmp.cmp(made, pulled, shallow=False):
            sys.exit(f"{pulled} differs from {made}")
    shutil.rmtree(tool.clone)
    shutil.rmtree(state)
    return costs


def compare(pipe: str, label: str, count: int, size: int, rounds: int) -> list[tuple[str, float]]:
    """For each direction, pipe's median time over DVC's. The tools take turns."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        os.environ.update(DVC_NO_ANALYTICS="1", DVC_SITE_CACHE_DIR=str(folder / "site"))
        ours = Pipe(pipe, folder, count, size)
        tools: list[Pipe | Dvc] = [ours, Dvc(folder, ours.files(ours.first))]
        trips = [[round_trip(tool, folder / "server") for tool in tools] for _ in range(rounds)]
    ratios = []
    for direction, verb in enumerate(["push", "pull"]):
        medians = []
        for place, tool in enumerate(tools):
            costs = [trip[place][direction] for trip in trips]
            middle = statistics.median_low(cost.seconds for cost in costs)
            show(f"{verb} {label}: {tool.name}", next(it for it in costs if it.seconds == middle))
            medians.append(middle)
        ratios.append((f"{verb} {label}, time over DVC's", medians[0] / medians[1]))
    return ratios


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--pipe", type=Path, default=ROOT / "target/release/pipe")
    parser.add_argument("--results", type=int, default=1000, help="how many small results")
    parser.add_argument("--small", type=int, default=1000, help="the bytes of each")
    parser.add_argument("--large", type=int, default=10**9, help="the bytes of the large one")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        del os.environ[name]
    pipe, rounds = str(options.pipe.resolve()), options.rounds
    ratios = compare(pipe, f"{options.results} small", options.results, options.small, rounds)
    ratios += compare(pipe, f"one of {options.large / 1e9:g} GB", 1, options.large, rounds)
    return judge([(name, ratio, 0.5) for name, ratio in ratios])


if __name__ == "__main__":
    sys.exit(main())
