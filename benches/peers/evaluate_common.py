"""What the peers of the evaluations share.

Each is run as `python3 evaluate_NAME.py TASK`, and writes into the current folder what the stage
would. TASK is JSON: the stage's name under `uses`, its settings under `with`, and the folder of
each input under `inputs`. Every side has just `count` signals, so that nothing is drawn.
"""

import json
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
Signals = NDArray[np.float32]
Metrics = dict[str, Any]

TASK = json.loads(sys.argv[1])
SETTINGS = TASK["with"]
# Rows that are worked on together. So few stay in the cache.
CHUNK = 64


def path(name: str, file: str) -> Path:
    return Path(TASK["inputs"][name]) / file


def load(name: str, file: str = "signals.npy") -> Signals:
    return np.asarray(np.load(path(name, file), mmap_mode="r"))


def column(name: str, file: str, heading: str, kind: type = float) -> Array:
    with path(name, file).open() as table:
        place = table.readline().strip().split(",").index(heading)
        return np.loadtxt(table, kind, delimiter=",", usecols=place)


def save_table(file: str, columns: dict[str, Array]) -> None:
    rows = np.column_stack(list(columns.values()))
    np.savetxt(file, rows, "%.17g", ",", header=",".join(columns), comments="")


def quantiles(weights: Array) -> Array:
    """Where each row's running sum passes 10%, 50% and 90% of its total: a row for each share."""
    sums, rows = np.cumsum(weights, axis=1), np.arange(len(weights))
    goals = np.multiply.outer([0.1, 0.5, 0.9], sums[:, -1])
    places = np.array([(sums >= goal[:, None]).argmax(axis=1) for goal in goals])
    return places + 1 - (sums[rows, places] - goals) / weights[rows, places]


def power(rows: Array) -> Array:
    spectrum = np.fft.rfft(rows)
    return spectrum.real**2 + spectrum.imag**2


def run(evaluate: Callable[[], Metrics]) -> None:
    """Writes the metrics, and in `seconds` how long all but the imports took."""
    start = time.perf_counter()
    Path("metrics.json").write_text(json.dumps(evaluate(), default=float))
    Path("seconds").write_text(str(time.perf_counter() - start))
