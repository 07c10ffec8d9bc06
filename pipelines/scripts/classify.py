"""Trains one classifier on one fold of scikit-learn's digits: classify.py MODEL ALPHA FOLD EPOCHS OUT."""

import csv
import json
import sys
from pathlib import Path

from matplotlib.figure import Figure
from sklearn.datasets import load_digits
from sklearn.linear_model import SGDClassifier
from sklearn.metrics import ConfusionMatrixDisplay, f1_score
from sklearn.model_selection import StratifiedKFold
from sklearn.neural_network import MLPClassifier


def main(name: str, alpha: float, fold: int, epochs: int, out: Path) -> None:
    images, digits = load_digits(return_X_y=True)
    images /= 16
    train, test = list(StratifiedKFold(5, shuffle=True, random_state=0).split(images, digits))[fold]
    model = {
        "logistic": SGDClassifier("log_loss", alpha=alpha, random_state=fold),
        "svm": SGDClassifier("hinge", alpha=alpha, random_state=fold),
        "mlp": MLPClassifier(alpha=alpha, batch_size=32, random_state=fold),
    }[name]

    # run.html draws this log while it grows.
    with (out / "losses.csv").open("w", buffering=1, newline="") as file:
        log = csv.writer(file)
        log.writerow(["epoch", "train_error", "test_error"])
        for epoch in range(1, epochs + 1):
            model.partial_fit(images[train], digits[train], classes=range(10))
            log.writerow(
                [epoch, *(1 - model.score(images[it], digits[it]) for it in (train, test))]
            )

    predicted = model.predict(images[test])
    f1 = f1_score(digits[test], predicted, average=None)
    metrics = {
        "accuracy": (predicted == digits[test]).mean(),
        "f1": {"macro": f1.mean(), "worst": f1.min()},
    }
    (out / "metrics.json").write_text(json.dumps(metrics))

    figure = Figure(figsize=(3.6, 3.4), layout="constrained")
    ConfusionMatrixDisplay.from_predictions(
        digits[test], predicted, ax=figure.subplots(), cmap="Blues", colorbar=False
    )
    figure.savefig(out / "confusion.png", dpi=130)


if __name__ == "__main__":
    name, alpha, fold, epochs, out = sys.argv[1:]
    main(name, float(alpha), int(fold), int(epochs), Path(out))
