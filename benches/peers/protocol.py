"""What each peer of benches/training.py shares: its task, its data, and how it is timed."""

import json
import sys
import time
from collections.abc import Callable
from typing import Any, SupportsFloat

import numpy as np
from numpy.typing import NDArray

TASK: dict[str, Any] = json.loads(sys.argv[1])
# Adam's, as in pipe.
BETAS = (0.0, 0.99)

SMALLER = [size - 1 for size in TASK["shape"]]
VIEWS = {"signal": [*TASK["shape"], 1], "derivative": [*SMALLER, len(SMALLER)]}
# The shape that each critic is shown, with its channels last.
CRITIC_INPUTS = {view: shape for view, shape in VIEWS.items() if view in TASK["networks"]}


def real_batch() -> NDArray[np.float32]:
    """Noise has no denormal floats, which would slow the peers."""
    shape = (TASK["batch"], *TASK["shape"])
    return np.random.default_rng(0).standard_normal(shape, dtype=np.float32)


def slope(activation: Any) -> float:
    """Below zero: every activation in the presets is piecewise linear."""
    if isinstance(activation, dict):
        return float(activation["leaky"])
    return {"linear": 1.0, "relu": 0.0, "leaky_relu": 0.3}[activation]


def one_by_one(step: Callable[[], SupportsFloat]) -> Callable[[int], SupportsFloat]:
    return lambda count: [step() for _ in range(count)][-1]


def serve(prepare: Callable[[], Callable[[int], SupportsFloat]]) -> None:
    """`prepare` gives what takes some steps. It waits for the first turn, as it may time the hardware."""
    print("{}", flush=True)
    turn = None
    for line in sys.stdin:
        turn = turn or prepare()
        start = time.perf_counter()
        # Only this waits for a GPU.
        assert np.isfinite(float(turn(int(line))))
        print((time.perf_counter() - start) / int(line), flush=True)
