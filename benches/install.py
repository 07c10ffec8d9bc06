"""Times `cargo install --git` of two revisions of this repository, one after the other.

Each is built from nothing, but its crates are downloaded first. Only committed work counts.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from measuring import Cost, judge, measure, show

REPOSITORY = Path(__file__).resolve().parent.parent
LIMIT = 0.75


def install(revision: str, folder: Path, timings: Path | None) -> Cost:
    git = ["git", "-C", str(REPOSITORY)]
    commit = subprocess.check_output([*git, "rev-parse", f"{revision}^{{commit}}"], text=True)
    commit = commit.strip()
    subprocess.run([*git, "clone", "--quiet", "--no-checkout", ".", folder], check=True)
    subprocess.run(["git", "checkout", "--quiet", commit], cwd=folder, check=True)
    fetch = ["cargo", "fetch", "--quiet", "--locked", "--target=host-tuple"]
    subprocess.run(fetch, cwd=folder, check=True)

    command = ["cargo", "install", "--locked", "--git", REPOSITORY.as_uri(), "--rev", commit]
    command += ["--root", "installed", "--target-dir", str(folder / "target"), "--timings"]
    cost = measure([*command, "pipe-lab"], folder)
    size = (folder / "installed/bin/pipe").stat().st_size
    if timings:
        timings.mkdir(parents=True, exist_ok=True)
        page = folder / "target/cargo-timings/cargo-timing.html"
        shutil.copyfile(page, timings / f"{commit[:8]}.html")
    shutil.rmtree(folder)
    return show(f"{revision}, a binary of {size / 2**20:.0f} MiB", cost)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("old", nargs="?", default="d174a0c")
    parser.add_argument("new", nargs="?", default="HEAD")
    parser.add_argument("--timings", type=Path, help="a folder for cargo's chart of each build")
    arguments = parser.parse_args()
    # A compiler cache would make the builds warm.
    os.environ["RUSTC_WRAPPER"] = ""
    with tempfile.TemporaryDirectory() as scratch:
        new = install(arguments.new, Path(scratch, "new"), arguments.timings)
        old = install(arguments.old, Path(scratch, "old"), arguments.timings)
    return judge([(f"install time / that of {arguments.old}", new.seconds / old.seconds, LIMIT)])


if __name__ == "__main__":
    sys.exit(main())
