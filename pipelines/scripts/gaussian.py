"""Draws signals from the Gaussian that has a training set's mean and covariance."""

import json
import sys
from pathlib import Path

import numpy as np


def main(real: Path, out: Path, count: int, seed: int) -> None:
    signals = np.load(real / "signals.npy").astype(np.float64)
    variances, directions = np.linalg.eigh(np.cov(signals, rowvar=False))
    noise = np.random.default_rng(seed).standard_normal((count, len(variances)))
    drawn = signals.mean(axis=0) + (noise * np.sqrt(variances.clip(0))) @ directions.T
    np.save(out / "signals.npy", drawn.astype(np.float32))
    meta = json.loads((real / "meta.json").read_text())
    (out / "meta.json").write_text(json.dumps(meta | {"generated": True}))


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), int(sys.argv[3]), int(sys.argv[4]))
