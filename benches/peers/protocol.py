"""What each peer of benches/training.py shares: its task, its data, and how it is timed."""

import json
import sys
import time
from collections.abc import Callable
from typing import Any, SupportsFloat

import numpy as np
from numpy.typing import NDArray

TASK: dict[str, Any] = json.loads(sys.argv[1])


def real_batch() -> NDArray[np.float32]:
    """Noise has no denormal floats, which would slow the peers."""
    shape = (TASK["batch"], *TASK["shape"])
    return np.random.default_rng(0).standard_normal(shape, dtype=np.float32)


def slope(activation: Any) -> float:
    """Below zero: every activation in the presets is piecewise linear."""
    if isinstance(activation, dict):
        return float(activation["leaky"])
    return {"linear": 1.0, "relu": 0.0, "leaky_relu": 0.3}[activation]


def serve(prepare: Callable[[], Callable[[], SupportsFloat]]) -> None:
    """`prepare` gives the step. It waits for the first turn, as it may time the hardware."""
    print("{}", flush=True)
    step = None
    for line in sys.stdin:
        step = step or prepare()
        start = time.perf_counter()
        losses = [step() for _ in range(int(line))]
        # Only this waits for a GPU.
        assert np.isfinite(float(losses[-1]))
        seconds = time.perf_counter() - start
        print(seconds / len(losses), flush=True)
