"""The evaluations that train a classifier, in PyTorch with channels last.

The networks, optimisers, batches and steps are the stages'. Padding is even, which may make a layer
a position shorter. The trainings are too short for torch.compile to pay.
"""

import math
from collections.abc import Callable, Iterator
from itertools import islice

import numpy as np
import torch
from evaluate_common import SETTINGS, TASK, Metrics, Signals, column, load, run
from evaluate_distribution import compare
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy

BATCH = 64
Rows = NDArray[np.intp]

# An optimiser imports much of PyTorch when it is first used. That counts as an import.
torch.optim.Adam([torch.zeros(1, requires_grad=True)]).step()


def stack(sets: list[Signals]) -> Tensor:
    """As [signal, channel, height, width]. A series is an image of one row."""
    joined = torch.from_numpy(np.concatenate(sets))
    return joined.view(len(joined), -1, joined.shape[-1], 1).permute(0, 3, 1, 2)


def standardised(sets: list[Signals], measured: int) -> Tensor:
    data = stack(sets)
    mean, deviation = data[:measured].mean(), data[:measured].std()
    return data.sub_(mean).div_(deviation)


def finish(layers: list[nn.Module], data: Tensor) -> nn.Module:
    model = nn.Sequential(*layers)
    model(data[:2])
    for weight in model.parameters():
        nn.init.xavier_uniform_(weight) if weight.dim() > 1 else nn.init.zeros_(weight)
    return nn.utils.convert_conv2d_weight_memory_format(model, torch.channels_last)


class Flatten(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return x.permute(0, 2, 3, 1).flatten(1)


class Dropout(nn.Module):
    """Faster on a CPU than `nn.Dropout`, if its mask is drawn by NumPy."""

    def __init__(self, rate: float) -> None:
        super().__init__()
        self.rate, self.random = rate, np.random.default_rng(0)

    def forward(self, x: Tensor) -> Tensor:
        if not self.training:
            return x
        draws = self.random.bit_generator.random_raw(x.numel() // 8).view(np.uint8)
        mask = (draws >= round(256 * self.rate)) * np.float32(1 / (1 - self.rate))
        return x * torch.from_numpy(mask).as_strided(x.shape, x.stride())


def cnn(data: Tensor, logits: int) -> nn.Module:
    shape = ((4, 4), (2, 2), (1, 1)) if data.shape[2] > 1 else ((1, 12), (1, 4), (0, 4))
    layers: list[nn.Module] = []
    for channels in [16, 16, 32]:
        layers += [nn.LazyConv2d(channels, *shape), nn.LeakyReLU(0.1, inplace=True)]
    hidden = [Flatten(), nn.LazyLinear(64), nn.LeakyReLU(0.1, inplace=True), Dropout(0.5)]
    return finish([*layers, *hidden, nn.LazyLinear(logits)], data)


def batches(rows: Rows) -> Iterator[Tensor]:
    random = np.random.default_rng(0)
    while True:
        yield from torch.split(torch.from_numpy(random.permutation(rows)), BATCH)


def train(
    model: nn.Module,
    optimizer: torch.optim.Optimizer,
    rate: Callable[[int], float],
    examples: tuple[Tensor, Tensor],
    rows: Rows,
    steps: int,
) -> None:
    data, targets = examples
    loss = binary_cross_entropy_with_logits if targets.is_floating_point() else cross_entropy
    for step, batch in enumerate(islice(batches(rows), steps)):
        optimizer.param_groups[0]["lr"] = rate(step)
        optimizer.zero_grad()
        torch.autograd.backward(loss(model(data[batch]).squeeze(1), targets[batch]))
        optimizer.step()


def predict(model: nn.Module, data: Tensor) -> NDArray[np.float32]:
    with torch.inference_mode():
        return torch.cat([model.eval()(batch) for batch in torch.split(data, 2 * BATCH)]).numpy()


def fit_cnn(data: Tensor, targets: Tensor, rows: Rows, steps: int) -> nn.Module:
    torch.manual_seed(0)
    model = cnn(data, 1 if targets.is_floating_point() else int(targets.max()) + 1)
    optimizer = torch.optim.Adam(model.parameters(), eps=1e-7, fused=True)
    train(model, optimizer, lambda step: 2e-3 * (1 - step / steps), (data, targets), rows, steps)
    return model


def score() -> Metrics:
    real, fake = load("real", "holdout.npy"), load("fake")
    torch.manual_seed(0)
    side, data = len(real), stack([real, fake]).div_(float(max(real.max(), -real.min())))
    targets = torch.arange(2 * side).ge(side).float()
    pairs = np.random.default_rng(0).permutation(side)
    test, rows = (np.concatenate([it, it + side]) for it in np.split(pairs, [side // 5]))
    layers: list[nn.Module] = []
    for channels, dropout in [(32, 0.5), (64, 0.75)]:
        convolution = nn.LazyConv2d(channels, (1, 5), (1, 2), (0, 2))
        layers += [convolution, nn.LeakyReLU(0.3, inplace=True), Dropout(dropout)]
    model = finish([*layers, Flatten(), nn.LazyLinear(1)], data)
    optimizer = torch.optim.RMSprop(model.parameters(), alpha=0.9, eps=1e-7)
    steps = SETTINGS["epochs"] * max(math.ceil(len(rows) / BATCH), 75)
    train(model, optimizer, lambda _: 1e-4, (data, targets), rows, steps)
    accuracy = np.mean((predict(model, data[test])[:, 0] > 0) == (test >= side))
    return {"accuracy": accuracy, "score": abs(accuracy - 0.5)}


def labelled() -> tuple[list[Signals], list[Rows], list[str]]:
    """The training, the held-out and the generated signals, their classes, and the names."""
    files = [("real", "", "signals"), ("real", "holdout_", "holdout"), ("fake", "", "signals")]
    labels = [column(name, f"{start}params.csv", "label", str) for name, start, _ in files]
    names = np.unique(labels[0])
    signals = [load(name, f"{stem}.npy") for name, _, stem in files]
    return signals, [np.searchsorted(names, it) for it in labels], [str(it) for it in names]


def balanced_rows(classes: Rows) -> Rows:
    counts = np.bincount(classes)
    each = (np.flatnonzero(classes == it) for it in range(len(counts)))
    return np.concatenate([np.resize(rows, counts.max()) for rows in each])


def balanced_accuracy(model: nn.Module, data: Tensor, classes: Rows) -> float:
    right = predict(model, data).argmax(axis=1) == classes
    return float(np.mean(np.bincount(classes, right) / np.bincount(classes)))


def classes() -> Metrics:
    sets, labels, names = labelled()
    training, held_out, fake = standardised(sets, len(sets[0])).split_with_sizes([*map(len, sets)])
    model = fit_cnn(training, torch.tensor(labels[0]), balanced_rows(labels[0]), SETTINGS["steps"])
    metrics = {
        "recognised_real": balanced_accuracy(model, held_out, labels[1]),
        "recognised": balanced_accuracy(model, fake, labels[2]),
    }
    for at, name in enumerate(names):
        own, _ = compare(*(rows[it == at] for rows, it in zip(sets, labels, strict=True)))
        metrics |= {
            f"{it}_{name}": own[it] for it in ["nn_accuracy", "precision", "recall", "copied"]
        }
    return metrics


def class_augmentation() -> Metrics:
    (training, held_out, fake), labels, _ = labelled()
    data = standardised([training, fake, held_out], len(training))
    trained, metrics = np.concatenate([labels[0], labels[2]]), {}
    for name, classes in [("accuracy_alone", labels[0]), ("accuracy_added", trained)]:
        model = fit_cnn(data, torch.tensor(trained), balanced_rows(classes), SETTINGS["steps"])
        metrics[name] = balanced_accuracy(model, data[len(trained) :], labels[1])
    return metrics


def augmentation() -> Metrics:
    real, negatives = load("real"), load("negatives")
    rare, measured, added = len(real), len(real) + len(negatives), len(negatives) - len(real)
    tests = [load(name, "holdout.npy") for name in ["real", "negatives"]]
    data = standardised([real, negatives, load("fake")[:added], *tests], measured)
    targets = torch.ones(measured + added)
    targets[rare:measured] = 0
    extras = {
        "imbalanced": np.arange(0),
        "oversampled": np.arange(added) % rare,
        "generated": measured + np.arange(added),
    }
    steps, metrics = SETTINGS["epochs"] * math.ceil(2 * len(negatives) / BATCH), {}
    for name, extra in extras.items():
        model = fit_cnn(data, targets, np.concatenate([np.arange(measured), extra]), steps)
        positive, negative = predict(model, data[len(targets) :]).reshape(2, -1)
        right, wrong = np.sum(positive > 0), np.sum(negative > 0)
        metrics[f"f1_{name}"] = 2 * right / (right + wrong + len(positive))
        metrics[f"auc_{name}"] = np.searchsorted(np.sort(negative), positive).mean() / len(negative)
    return metrics


if __name__ == "__main__":
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    stages = {
        f"evaluate.{it.__name__}": it for it in [score, classes, class_augmentation, augmentation]
    }
    run(stages[TASK["uses"]])
