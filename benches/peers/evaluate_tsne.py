"""`evaluate.tsne` in openTSNE, on scikit-learn's exact neighbours.

The metric `search_seconds` is the time of `NearestNeighbors` alone.
"""

import time

import numpy as np
from evaluate_common import SETTINGS, Metrics, load, run, save_table
from openTSNE import TSNE
from openTSNE.affinity import PerplexityBasedNN
from openTSNE.nearest_neighbors import PrecomputedNeighbors
from sklearn.neighbors import NearestNeighbors

PERPLEXITY = 40


def evaluate() -> Metrics:
    signals = np.concatenate([load("real", "holdout.npy"), load("fake")])
    start = time.perf_counter()
    distances, indices = NearestNeighbors(n_neighbors=3 * PERPLEXITY + 1).fit(signals).kneighbors()
    search_seconds = time.perf_counter() - start
    neighbours = PrecomputedNeighbors(indices, distances.astype(np.float64))
    affinities = PerplexityBasedNN(perplexity=PERPLEXITY, knn_index=neighbours)
    early = min(250, SETTINGS["iterations"] // 4)
    tsne = TSNE(
        early_exaggeration_iter=early, n_iter=SETTINGS["iterations"] - early, random_state=0
    )
    embedding = tsne.fit(signals, affinities=affinities)
    generated = np.repeat([0.0, 1.0], len(signals) // 2)
    x, y = np.asarray(embedding).T
    save_table("embedding.csv", {"generated": generated, "x": x, "y": y})
    return {"divergence": embedding.kl_divergence, "search_seconds": search_seconds}


if __name__ == "__main__":
    run(evaluate)
