"""Optuna's side of `search.py`. It reads a task, and prints each seed's best loss and seconds.

The clock starts once Optuna is imported and its study is made. With the method `bare`, the
commands run without Optuna.
"""

import json
import subprocess
import sys
import tempfile
import time
from os import environ

import optuna

TASK = json.loads(sys.argv[1])
SAMPLERS = {"random": optuna.samplers.RandomSampler, "tpe": optuna.samplers.TPESampler}


def loss(values: dict[str, float]) -> float:
    variables = {**environ, **{name: repr(value) for name, value in values.items()}}
    output = subprocess.check_output(["bash", "-c", TASK["command"]], env=variables)
    return float(json.loads(output)["loss"])


def objective(trial: optuna.Trial) -> float:
    return loss({name: trial.suggest_float(name, *ends) for name, ends in TASK["bounds"].items()})


def search(seed: int, folder: str) -> tuple[float, float]:
    if TASK["method"] == "bare":
        corner = {name: ends[0] for name, ends in TASK["bounds"].items()}
        start = time.perf_counter()
        return min(loss(corner) for _ in range(TASK["trials"])), time.perf_counter() - start
    storage = f"sqlite:///{folder}/study.db" if TASK["stored"] else None
    study = optuna.create_study(storage=storage, sampler=SAMPLERS[TASK["method"]](seed=seed))
    start = time.perf_counter()
    study.optimize(objective, n_trials=TASK["trials"])
    return study.best_value, time.perf_counter() - start


optuna.logging.set_verbosity(optuna.logging.WARNING)
for seed in range(TASK["seeds"]):
    with tempfile.TemporaryDirectory() as folder:
        print(*search(seed, folder))
