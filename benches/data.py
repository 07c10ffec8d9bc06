"""Times `load` of an array, of text and of HDF5 beside NumPy and h5py, and `extract` beside GWpy.

    pip install gwpy
    cargo build --release
    python3 benches/data.py

It writes 2.5 GB to a temporary folder, and exits with 1 if a target is missed. Every time is of a
whole process with one thread, and the files are in the page cache. `--only text` needs only NumPy.
"""

import argparse
import importlib
import os
import sys
import tempfile
from pathlib import Path

import numpy as np
from measuring import Cost, measure, median, show

ROWS, LENGTH, SELECTED = 61_000, 8192, 5000
# Rows of LENGTH samples that fill 300 MB, as `savetxt` writes by default and with six digits.
TEXTS = {"%.18e": 1440, "%.6g": 4000}
START, SECONDS, RATE, TRIGGERS = 1_240_000_000, 4096, 4096, 100

# Rows of LENGTH samples in each HDF5 file, and h5py's settings for it.
HDF5_ROWS = 3000
HDF5_FORMS: dict[str, dict[str, object]] = {
    "plain": {},
    "gzip": {"compression": "gzip"},
    "gzip, shuffled": {"compression": "gzip", "shuffle": True},
    "lzf, shuffled": {"compression": "lzf", "shuffle": True},
}

STAGES = {
    "load": "{uses: load, with: {path: glitches.npy, labels: labels.npy, label: 0}}",
    "text": "{uses: load, with: {path: glitches.csv}}",
    "hdf5": "{uses: load, with: {path: glitches.h5}}",
    "extract": "{uses: extract, with: {strain: strain.hdf5, triggers: triggers.csv}}",
}

NUMPY = """\
import sys, numpy as np
rows = np.load("glitches.npy", mmap_mode=sys.argv[1] or None)[np.load("labels.npy")[:, 0] == 1]
np.save("numpy.npy", rows)
"""

LOADTXT = """\
import numpy as np
np.save("numpy.npy", np.loadtxt("glitches.csv", delimiter=",", dtype="f4"))
"""

GWPY = """\
import sys, numpy as np
from gwpy.timeseries import TimeSeries
strain = TimeSeries.read("strain.hdf5", format="hdf5.gwosc")
whole = strain.whiten() if sys.argv[1] == "whole" else None
rows = []
for time in np.loadtxt("triggers.csv", skiprows=1):
    near = whole if whole is not None else strain.crop(time - 32, time + 32).whiten()
    rows.append(near.crop(time - 1, time + 1.1).value[:8192])
np.save("gwpy.npy", np.array(rows, "f4"))
"""

H5PY = """\
import h5py, numpy as np
np.save("numpy.npy", h5py.File("glitches.h5")["glitches"][:])
"""


def write_glitches(folder: Path, random: np.random.Generator) -> None:
    np.save(folder / "glitches.npy", random.random((ROWS, LENGTH), dtype=np.float32))
    classes = random.permutation(ROWS) >= SELECTED
    np.save(folder / "labels.npy", np.eye(2, dtype="f4")[classes.astype(int)])


def write_strain(folder: Path, random: np.random.Generator, seconds: int) -> None:
    with importlib.import_module("h5py").File(folder / "strain.hdf5", "w") as file:
        noise = 1e-21 * random.standard_normal(seconds * RATE)
        strain = file.create_dataset("strain/Strain", data=noise, compression="gzip")
        strain.attrs.update(Xstart=START, Xspacing=1 / RATE, Xunits="second", Yunits="")
        file["meta/Detector"] = "H1"
        file["quality/simple/DQmask"] = np.full(seconds, 127, "u4")
        file["quality/injections/Injmask"] = np.full(seconds, 31, "u4")


def meets(what: str, value: float, most: float) -> bool:
    verdict = "met" if value <= most else "MISSED"
    print(f"{what}: {value:.2f}, target at most {most:.3g}: {verdict}")
    return value <= most


def ours(pipe: str, folder: Path, stage: str, count: int) -> Cost:
    (folder / "bench.yaml").write_text(f"stages:\n  {stage}: {STAGES[stage]}\n")
    os.sync()
    command = [pipe, "run", "bench.yaml", stage, "-j", "1"]
    show(f"pipe {stage}, which first hashes the files", measure(command, folder))
    cost = show(f"pipe {stage}", median([*command, "--force", stage], folder, 5))
    outputs = (np.load(it, mmap_mode="r") for it in folder.rglob("signals.npy"))
    if not any(output.shape == (count, LENGTH) for output in outputs):
        sys.exit(f"{stage} did not give {count} signals")
    return cost


def python(name: str, folder: Path, script: str, form: str, repeats: int) -> Cost:
    return show(name, median([sys.executable, "-c", script, form], folder, repeats))


def time_array(pipe: str, folder: Path, random: np.random.Generator) -> bool:
    write_glitches(folder, random)
    load = ours(pipe, folder, "load", SELECTED)
    whole = python("NumPy, whole", folder, NUMPY, "", 3)
    mapped = python("NumPy, mapped", folder, NUMPY, "r", 5)
    ratio = load.seconds / min(whole.seconds, mapped.seconds)
    return meets("load's time over NumPy's", ratio, 2) & meets("load's MiB", load.memory, 500)


def time_text(pipe: str, folder: Path, random: np.random.Generator) -> bool:
    met = True
    for form, rows in TEXTS.items():
        np.savetxt(folder / "glitches.csv", random.standard_normal((rows, LENGTH)), form, ",")
        print(f"{(folder / 'glitches.csv').stat().st_size / 1e6:.0f} MB of {form}")
        load = ours(pipe, folder, "text", rows)
        loadtxt = python("np.loadtxt", folder, LOADTXT, "", 3)
        met &= meets("load's CPU time over np.loadtxt's", load.cpu / loadtxt.cpu, 1 / 1.5)
    return met


def time_strain(pipe: str, folder: Path, random: np.random.Generator) -> bool:
    write_strain(folder, random, SECONDS)
    times = START + np.linspace(40.3, SECONDS - 40.3, TRIGGERS) + random.uniform(-5, 5, TRIGGERS)
    np.savetxt(folder / "triggers.csv", times, "%.3f", header="event_time", comments="")
    extract = ours(pipe, folder, "extract", TRIGGERS)
    gwpy = [python(f"GWpy, whitening {it}", folder, GWPY, it, 1) for it in ["each", "whole"]]
    return meets("extract's time over GWpy's", extract.seconds / min(it.seconds for it in gwpy), 1)


def time_hdf5(pipe: str, folder: Path, random: np.random.Generator) -> bool:
    met, rows = True, random.standard_normal((HDF5_ROWS, LENGTH), dtype=np.float32)
    for form, settings in HDF5_FORMS.items():
        with importlib.import_module("h5py").File(folder / "glitches.h5", "w") as file:
            file.create_dataset("glitches", data=rows, **settings)
        print(f"{rows.nbytes / 1e6:.0f} MB in HDF5, {form}")
        load, h5py = ours(pipe, folder, "hdf5", HDF5_ROWS), python("h5py", folder, H5PY, "", 3)
        met &= meets("load's time over h5py's", load.seconds / h5py.seconds, 1)
    return met


def main() -> None:
    parts = {
        "array": time_array,
        "text": time_text,
        "hdf5": time_hdf5,
        "strain": time_strain,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pipe", type=Path, default=Path("target/release/pipe"))
    parser.add_argument("--only", choices=parts)
    options = parser.parse_args()
    os.environ["OMP_NUM_THREADS"] = "1"
    met = True
    for name in [options.only] if options.only else parts:
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch) / "project"
            folder.mkdir()
            met &= parts[name](str(options.pipe.resolve()), folder, np.random.default_rng(0))
    sys.exit(not met)


if __name__ == "__main__":
    main()
