"""The build backend: maturin's, with the notice of the font that the binary embeds.

The notice comes from the `dejavu` crate, so it is always that of the font that was built in.
"""

import json
import os
import shutil
import subprocess
from pathlib import Path
from typing import Any

import maturin

# The warning is for projects that forgot to name maturin as their backend.
os.environ["MATURIN_NO_MISSING_BUILD_BACKEND_WARNING"] = "1"


def copy_notice() -> None:
    """Writes the file that `license-files` in pyproject.toml names."""
    if not shutil.which("cargo"):
        raise SystemExit("building pipe-lab from source needs Rust, and cargo is not on the PATH")
    command = [
        "cargo",
        "metadata",
        "--locked",
        "--format-version=1",
        "--filter-platform=host-tuple",
    ]
    packages = json.loads(subprocess.check_output(command))["packages"]
    [crate] = [Path(it["manifest_path"]).parent for it in packages if it["name"] == "dejavu"]
    [notice] = crate.glob("assets/*/LICENSE")
    shutil.copyfile(notice, "LICENSE-DejaVu")


def build_wheel(*arguments: Any, **options: Any) -> str:
    copy_notice()
    return maturin.build_wheel(*arguments, **options)


def build_sdist(*arguments: Any, **options: Any) -> str:
    copy_notice()
    return maturin.build_sdist(*arguments, **options)
