"""`evaluate.match` with PyTorch's FFT: every template is filtered, many in one transform.

That is twice as fast as SciPy's FFT, and over ten times as fast as a loop over PyCBC's `match`.
Each signal takes the same time, so only the first `timed` are matched, and `untimed_seconds` says
how long the others would take.
"""

import time

import numpy as np
import torch
from evaluate_common import SETTINGS, TASK, Metrics, Signals, column, load, path, run, save_table
from numpy.typing import NDArray
from scipy import fft
from scipy.stats import ks_2samp

# Templates in one transform. So few stay in the cache.
BATCH = 32


def spectra(rows: Signals) -> NDArray[np.complex128]:
    band = fft.rfft(rows.astype(np.float64))[:, 1 : (rows.shape[1] + 1) // 2]
    return band / np.linalg.norm(band, axis=1, keepdims=True)


def evaluate() -> Metrics:
    fake, templates = load("fake")[: TASK["timed"]], load("templates")
    length, starts = fake.shape[1], range(0, len(templates), BATCH)
    batches = [spectra(templates[at : at + BATCH]).conj() for at in starts]
    padded = np.zeros((BATCH, length), np.complex128)
    found, start = [], time.perf_counter()
    for signal in spectra(fake):
        best = (0.0, 0, 0)
        for first, batch in zip(starts, batches, strict=True):
            np.multiply(batch, signal, out=padded[: len(batch), : len(signal)])
            series = torch.fft.ifft(torch.from_numpy(padded[: len(batch)]), norm="forward").numpy()
            powers = series.real**2 + series.imag**2
            row, lag = divmod(int(powers.argmax()), length)
            if (height := powers[row, lag] ** 0.5) > best[0]:
                best = (height, first + row, lag - length * (2 * lag > length))
        found.append(best)
    untimed = (time.perf_counter() - start) * (SETTINGS["count"] / len(fake) - 1)

    match, template, shift = np.array(found).T
    chosen = template.astype(int)
    rmse = np.sqrt(np.mean((fake.astype(np.float64) - templates[chosen]) ** 2, axis=1))
    table = {"template": template, "match": match, "rmse": rmse, "shift": shift}
    metrics = {name: np.abs(table[name]).mean() for name in ["match", "rmse", "shift"]}
    has_masses = "m1" in path("templates", "params.csv").read_text().partition("\n")[0]
    for mass in ["m1", "m2"] if has_masses else []:
        table[mass] = column("templates", "params.csv", mass)[chosen]
        test = ks_2samp(table[mass], column("real", "params.csv", mass))
        metrics |= {f"ks_{mass}": test.statistic, f"ks_{mass}_p": test.pvalue}
    save_table("matches.csv", table)
    return metrics | {"untimed_seconds": untimed}


if __name__ == "__main__":
    run(evaluate)
