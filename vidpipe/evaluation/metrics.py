"""Metrics on arrays. Ties go to the lower class, as with argmax."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]


def softmax(logits: Floats) -> Floats:
    exponentials = np.exp(logits - logits.max(axis=-1, keepdims=True))
    return exponentials / exponentials.sum(axis=-1, keepdims=True)


def sigmoid(logits: Floats) -> Floats:
    return np.exp(-np.logaddexp(0, -logits))


def best_classes(scores: Floats, count: int = 5) -> Integers:
    return np.argsort(-scores, axis=1, kind="stable")[:, :count]


def best_pairs(first: Floats, second: Floats, count: int = 5) -> Integers:
    """(N, count, 2): the pairs of classes whose probabilities have the largest product."""
    a, b = best_classes(first, count), best_classes(second, count)
    products = (
        np.take_along_axis(first, a, 1)[:, :, None] * np.take_along_axis(second, b, 1)[:, None]
    )
    i, j = np.divmod(best_classes(products.reshape(len(a), -1), count), b.shape[1])
    return np.stack([np.take_along_axis(a, i, 1), np.take_along_axis(b, j, 1)], axis=-1)


def accuracies(ranked: Integers, labels: Integers) -> dict[str, float]:
    """Over clips, and then over the classes that occur."""
    hits = ranked == labels[:, None]
    _, recall = precision_recall(ranked[:, 0], labels, labels.tolist())
    top1, top5 = float(hits[:, 0].mean()), float(hits.any(axis=1).mean())
    return {"top1": top1, "top5": top5, "mean_class_accuracy": recall}


def precision_recall(
    predicted: Integers, labels: Integers, classes: Sequence[int]
) -> tuple[float, float]:
    """Means over those of the classes that occur. One that is never predicted has precision 0."""
    used = np.intersect1d(classes, labels)

    def count(values: Integers) -> Integers:
        return np.bincount(values[values >= 0], minlength=labels.max() + 1)[used]

    right = count(labels[predicted == labels])
    return float(np.mean(right / np.maximum(count(predicted), 1))), float(
        np.mean(right / count(labels))
    )


def mean_average_precision(scores: Floats, targets: NDArray[np.bool_]) -> float:
    """Over the classes with a positive clip. Equal scores form one threshold."""
    precisions = []
    for column in np.flatnonzero(targets.any(axis=0)):
        everyone, positives = (
            np.sort(-scores[:, column]),
            np.sort(-scores[targets[:, column], column]),
        )
        found = np.searchsorted(positives, positives, side="right")
        precisions.append(np.mean(found / np.searchsorted(everyone, positives, side="right")))
    return float(np.mean(precisions))
