"""Times `load` of an array and of text beside NumPy, and `extract` and `inject` beside GWpy.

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

INJECTIONS = 500
BLIPS = "{uses: load, with: {path: blips.npy, sample_rate: 4096}}"

STAGES = {
    "load": "{uses: load, with: {path: glitches.npy, labels: labels.npy, label: 0}}",
    "text": "{uses: load, with: {path: glitches.csv}}",
    "extract": "{uses: extract, with: {strain: strain.hdf5, triggers: triggers.csv}}",
    "inject": "{uses: inject, inputs: {signals: blips}, with: {strain: strain.hdf5, snr: 12}}",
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

# One PSD for the whole file, or as `inject` does, one of 256 s for each 64 s.
GWPY_INJECT = """\
import sys, numpy as np
from gwpy.timeseries import TimeSeries
from scipy.signal.windows import tukey
strain = TimeSeries.read("strain.hdf5", format="hdf5.gwosc")
blips, output, asds = np.load("blips.npy"), strain.copy(), {}
rate, size = 4096, 2 * blips.shape[1]
taper, frequencies = tukey(blips.shape[1], 0.1), np.fft.rfftfreq(size, 1 / rate)
for blip, first in zip(blips, np.linspace(4 * rate, strain.size - 8 * rate, len(blips), dtype=int)):
    block = first // (64 * rate) if sys.argv[1] == "local" else None
    if block not in asds:
        near = strain if block is None else strain[max(first - 128 * rate, 0) : first + 128 * rate]
        asd = near.asd(2, 1, method="median")
        asds[block] = np.interp(frequencies, asd.frequencies.value, asd.value)
    spectrum = np.fft.rfft(np.pad(blip * taper, size // 4)) * (frequencies >= 10)
    snr = np.sqrt(4 * np.sum(abs(spectrum) ** 2) / rate / size)
    output.value[first : first + size] += 12 / snr * np.fft.irfft(spectrum * asds[block])
output.write("gwpy.hdf5", overwrite=True, compression=None)
"""


def write_glitches(folder: Path, random: np.random.Generator) -> None:
    np.save(folder / "glitches.npy", random.random((ROWS, LENGTH), dtype=np.float32))
    classes = random.permutation(ROWS) >= SELECTED
    np.save(folder / "labels.npy", np.eye(2, dtype="f4")[classes.astype(int)])


def write_strain(folder: Path, random: np.random.Generator) -> None:
    with importlib.import_module("h5py").File(folder / "strain.hdf5", "w") as file:
        noise = 1e-21 * random.standard_normal(SECONDS * RATE)
        strain = file.create_dataset("strain/Strain", data=noise, compression="gzip")
        strain.attrs.update(Xstart=START, Xspacing=1 / RATE, Xunits="second", Yunits="")
        file["meta/Detector"] = "H1"
        file["quality/simple/DQmask"] = np.full(SECONDS, 127, "u4")
        file["quality/injections/Injmask"] = np.full(SECONDS, 31, "u4")
    times = START + np.linspace(40.3, SECONDS - 40.3, TRIGGERS) + random.uniform(-5, 5, TRIGGERS)
    np.savetxt(folder / "triggers.csv", times, "%.3f", header="event_time", comments="")


def meets(what: str, value: float, most: float) -> bool:
    verdict = "met" if value <= most else "MISSED"
    print(f"{what}: {value:.2f}, target at most {most:.3g}: {verdict}")
    return value <= most


def ours(pipe: str, folder: Path, stage: str, count: int) -> Cost:
    inputs = f"  blips: {BLIPS}\n" if stage == "inject" else ""
    (folder / "bench.yaml").write_text(f"stages:\n{inputs}  {stage}: {STAGES[stage]}\n")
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
    write_strain(folder, random)
    extract = ours(pipe, folder, "extract", TRIGGERS)
    gwpy = [python(f"GWpy, whitening {it}", folder, GWPY, it, 1) for it in ["each", "whole"]]
    return meets("extract's time over GWpy's", extract.seconds / min(it.seconds for it in gwpy), 1)


def time_injection(pipe: str, folder: Path, random: np.random.Generator) -> bool:
    write_strain(folder, random)
    np.save(folder / "blips.npy", random.standard_normal((INJECTIONS, LENGTH), dtype=np.float32))
    inject = ours(pipe, folder, "inject", INJECTIONS)
    if len(next(folder.rglob("truth.csv")).read_text().splitlines()) != 1 + INJECTIONS:
        sys.exit(f"inject did not make {INJECTIONS} injections")
    local = python("GWpy, with local PSDs", folder, GWPY_INJECT, "local", 1)
    python("GWpy, with one PSD", folder, GWPY_INJECT, "whole", 1)
    return meets("inject's time over GWpy's, with local PSDs", inject.seconds / local.seconds, 1)


def main() -> None:
    parts = {
        "array": time_array,
        "text": time_text,
        "strain": time_strain,
        "inject": time_injection,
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
