"""`evaluate.distribution` in NumPy and SciPy.

Distances come from matrix products in float64, as in scikit-learn, whose `NearestNeighbors` would
multiply the same sets once for each question.
"""

from collections.abc import Iterator

import numpy as np
from evaluate_common import CHUNK, Array, Metrics, Signals, load, power, quantiles, run, save_table
from numpy.typing import NDArray
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist
from scipy.special import betaln

NEIGHBOURS, FURTHER, SHUFFLES = 3, 9, 1999
# Rows of one matrix product.
BLOCK = 1024


def traits_and_power(signals: Signals) -> tuple[Array, Array]:
    traits, total = [], np.zeros(signals.shape[1] // 2 + 1)
    for at in range(0, len(signals), CHUNK):
        rows = signals[at : at + CHUNK].astype(np.float64)
        energy, spectrum = rows * rows, power(rows)
        rise, fall = np.diff(quantiles(energy), axis=0)
        size = np.sqrt(energy.mean(axis=1))
        traits.append(np.log([size, rise + 1, fall + 1, quantiles(spectrum)[1] + 1]).T)
        total += spectrum.sum(axis=0)
    return np.vstack(traits), total


def resemble(real: Array, fake: Array) -> NDArray[np.bool_]:
    tree, least = KDTree(real), np.log(1.25)
    tolerances = np.maximum(tree.query(real, [6], p=np.inf)[0][:, 0], least)
    found = tree.query(fake, p=np.inf)[0] <= least
    found[~found] = (cdist(fake[~found], real, "chebyshev") <= tolerances).any(axis=1)
    return found


def centred(signals: Signals, centre: Signals) -> tuple[Array, Array]:
    """The rows less the centre, and their squared norms."""
    rows = np.subtract(signals, centre, dtype=np.float64)
    return rows, np.einsum("ij,ij->i", rows, rows)


def strips(products: Array, own: Array, theirs: Array) -> Iterator[tuple[slice, Array]]:
    """Turns products into squared distances, a few rows at a time."""
    for at in range(0, len(products), 16):
        rows = slice(at, at + 16)
        squares = products[rows]
        squares *= -2
        squares += theirs
        squares += own[rows, None]
        yield rows, squares


def within(rows: Array, norms: Array, wanted: int) -> tuple[Array, NDArray[np.intp]]:
    """The squared distances to each row's nearest others, and the very nearest one."""
    # NumPy notices that this product is symmetric, and works out half of it.
    products = rows @ rows.T
    np.fill_diagonal(products, -np.inf)
    least, nearest = np.empty((len(rows), wanted)), np.empty(len(rows), np.intp)
    for part, squares in strips(products, norms, norms):
        nearest[part] = squares.argmin(axis=1)
        squares.partition(wanted - 1, axis=1)
        least[part] = np.sort(squares[:, :wanted])
    return least, nearest


def accuracy(nearest: NDArray[np.intp], labels: NDArray[np.bool_]) -> float:
    side, theirs = len(labels) / 2, labels[nearest]
    right = [np.count_nonzero(labels & theirs), np.count_nonzero(~(labels | theirs))]
    fewest = np.floor(side / 2 - 1.5 * np.sqrt(side))
    return sum(max(count, 2 * fewest - count) for count in right) / len(labels)


def two_sample(sides: tuple[Signals, Signals], resembles: NDArray[np.bool_]) -> Metrics:
    side, centre = len(sides[0]), sides[0].mean(axis=0, dtype=np.float64).astype(np.float32)
    (real, real_norms), (fake, fake_norms) = (centred(rows, centre) for rows in sides)
    among_real, nearest_real = within(real, real_norms, NEIGHBOURS + FURTHER)
    among_fake, nearest_fake = within(fake, fake_norms, NEIGHBOURS)
    fake_balls = np.where(resembles, among_fake[:, -1], -np.inf)
    recalled, precise = np.empty(side, bool), np.zeros(side, bool)
    real_to_fake, fake_to_real = np.empty(side), np.full(side, np.inf)
    best_of_fake = among_fake[:, 0].copy()
    nearest_fake += side
    for part, squares in strips(real @ fake.T, real_norms, fake_norms):
        least = squares.min(axis=1)
        closer = least < among_real[part, 0]
        nearest_real[part][closer] = side + squares[closer].argmin(axis=1)
        recalled[part] = (squares <= fake_balls).any(axis=1) & (least <= among_real[part, -1])
        precise |= (squares <= among_real[part, NEIGHBOURS - 1, None]).any(axis=0)
        least = squares.min(axis=0)
        closer = least < best_of_fake
        nearest_fake[closer] = part.start + squares[:, closer].argmin(axis=0)
        np.minimum(best_of_fake, least, out=best_of_fake)
        squares /= real_norms[part, None] + fake_norms
        real_to_fake[part] = squares.min(axis=1)
        np.minimum(fake_to_real, squares.min(axis=0), out=fake_to_real)
    nearest, labels = np.concatenate([nearest_real, nearest_fake]), np.repeat([False, True], side)
    found, random = accuracy(nearest, labels), np.random.default_rng(0)
    by_chance = np.array([accuracy(nearest, random.permutation(labels)) for _ in range(SHUFFLES)])
    as_far = np.count_nonzero(np.abs(by_chance - 0.5) >= abs(found - 0.5) - 1e-9)
    return {
        "nn_accuracy": found,
        "nn_accuracy_p": float(1 + as_far) / (1 + SHUFFLES),
        "precision": float((precise & resembles).mean()),
        "recall": float(recalled.mean()),
        "fake_to_real": np.sqrt(fake_to_real).mean(),
        "real_to_fake": np.sqrt(real_to_fake).mean(),
    }


def copying(training: Signals, real: Signals, fake: Signals) -> Metrics:
    total = sum(rows.sum(axis=0, dtype=np.float64) for rows in (training, real))
    centre = np.asarray(total / (len(training) + len(real)), np.float32)
    trained, trained_norms = centred(training, centre)

    def distances(signals: Signals) -> Array:
        likeness = []
        for at in range(0, len(signals), BLOCK):
            rows, norms = centred(signals[at : at + BLOCK], centre)
            for products, norm in zip(rows @ trained.T, norms, strict=True):
                likeness.append((products / (trained_norms + norm)).max())
        return np.sqrt(np.maximum(1 - 2 * np.array(likeness), 0))

    reference, generated = np.sort(distances(real)), distances(fake)
    rank, trials = -(-len(real) // 100), len(fake)
    copies = int(np.count_nonzero(generated <= min(reference[rank - 1], np.sqrt(0.5))))
    tail, rest = np.arange(copies, trials + 1), len(real) + 1 - rank
    ways = -np.log(trials + 1) - betaln(tail + 1, trials - tail + 1)
    chances = ways + betaln(tail + rank, trials - tail + rest) - betaln(rank, rest)
    return {
        "copied": copies / trials,
        "copied_p": np.exp(chances).sum(),
        "novelty": np.median(generated) / np.median(reference),
    }


def compare(training: Signals, real: Signals, fake: Signals) -> tuple[Metrics, Array]:
    """Also gives the two spectra."""
    (real_traits, real_power), (fake_traits, fake_power) = map(traits_and_power, (real, fake))
    decibels = 10 * np.log10(np.array([real_power, fake_power]) / real_power.max() + 1e-8)
    metrics = two_sample((real, fake), resemble(real_traits, fake_traits))
    metrics["spectral_error"] = np.sqrt(np.mean((decibels[1] - decibels[0]) ** 2))
    return metrics | copying(training, real, fake), decibels


def evaluate() -> Metrics:
    real = load("real", "holdout.npy")
    metrics, (real_power, fake_power) = compare(load("real"), real, load("fake"))
    frequencies = np.asarray(np.fft.rfftfreq(real.shape[1]), np.float64)
    save_table("spectra.csv", {"cycles": frequencies, "real": real_power, "generated": fake_power})
    return metrics


if __name__ == "__main__":
    run(evaluate)
