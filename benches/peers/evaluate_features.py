"""`evaluate.features` in NumPy."""

import json

import numpy as np
from evaluate_common import (
    CHUNK,
    Array,
    Metrics,
    Signals,
    load,
    path,
    power,
    quantiles,
    run,
    save_table,
)

NAMES = ["peak_frequency", "bandwidth", "duration", "amplitude"]


def features(signals: Signals) -> Array:
    """A row for each feature, in bins and samples."""
    rows = signals.astype(np.float64)
    spectrum = power(rows)
    spans = [np.ptp(quantiles(weights), axis=0) for weights in (spectrum, rows * rows)]
    return np.array([spectrum.argmax(axis=1), *spans, np.abs(signals).max(axis=1)])


def evaluate() -> Metrics:
    sides = load("real", "holdout.npy"), load("fake")
    side, length = sides[0].shape
    rate = json.loads(path("real", "meta.json").read_text())["sample_rate"]
    parts = [features(rows[at : at + CHUNK]) for rows in sides for at in range(0, side, CHUNK)]
    steps = [rate / length, rate / length, 1 / rate]
    values = np.hstack(parts) * np.array([*steps, 1])[:, None]
    columns = dict(zip(NAMES, values, strict=True))
    save_table("features.csv", {"generated": np.repeat([0.0, 1.0], side), **columns})
    metrics = {}
    for (name, both), step in zip(columns.items(), [*steps, 0], strict=True):
        real, fake = np.sort(both.reshape(2, side))
        metrics[f"{name}_median"] = np.median(fake)
        metrics[f"{name}_error"] = np.abs(real - fake).mean() / max(real.mean(), step)
    return metrics


if __name__ == "__main__":
    run(evaluate)
