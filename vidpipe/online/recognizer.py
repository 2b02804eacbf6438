"""A model and its aggregators, fed one window at a time."""

import copy
import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vidpipe.errors import ScoresError, require
from vidpipe.evaluation.evaluating import as_array
from vidpipe.online.boundaries import Boundaries, Clearing

Vector = NDArray[np.float64]
Model = Callable[[Any], tuple[Any, Any]]
"""From a window to pooled features and logits. One with a method `reset` is stateful."""


def is_stateful(model: Model) -> bool:
    return callable(getattr(model, "reset", None))


def fresh_copy(model: Any) -> Any:
    model.reset()  # torch cannot copy a state that holds gradients
    twin = copy.deepcopy(model)
    require(twin is not model, "this needs a copy of the stateful model, so write it as a class")
    return twin


def outputs_of(model: Model, window: Any) -> tuple[Vector, Vector]:
    """Copies, since a model may write its next outputs into the same arrays."""
    outputs = model(window)
    if not isinstance(outputs, tuple | list) or len(outputs) != 2:
        raise ScoresError("a model must return a pair: (features, logits)")
    features, logits = (np.array(as_array(each), np.float64) for each in outputs)
    if not logits.size or logits.size != max(logits.shape, default=0) or not features.size:
        raise ScoresError(f"the model gave logits of shape {logits.shape}, not one for each class")
    if not math.isfinite(features.sum() + logits.sum()):
        raise ScoresError("the model gave features or logits that are not finite")
    return features.ravel(), logits.ravel()


def change_between(before: Vector | None, after: Vector) -> float:
    if before is None:
        return math.nan
    difference = after - before
    return float(difference @ difference) / len(difference)


class Recognizer:
    """The mean of the logits since the last boundary. With `delta`, it is two-fold.

    A stateful model is its own aggregator: its logits are the mean, and clearing resets it. The
    two-fold aggregator runs a deep copy of it as well.
    """

    def __init__(
        self, model: Model, boundaries: Boundaries | None = None, *, delta: int | None = None
    ) -> None:
        self._model, self._settings = model, (boundaries, delta)
        self._twin = fresh_copy(model) if delta and is_stateful(model) else None
        self._models: list[Any] = [model, self._twin] if is_stateful(model) else []
        self.reset()

    def reset(self) -> None:
        """For a new video, or at a boundary that the caller knows of."""
        self._clearing = Clearing(*self._settings)
        count = len(self._clearing.starts)
        self.ages = [0] * count
        """How many steps each aggregator holds."""
        self._sums: list[Any] = [0.0] * count
        self._features: list[Vector | None] = [None] * count
        for model in self._models[:count]:
            model.reset()

    def step(self, window: Any) -> Vector:
        """Scores for each class: A, or two-fold n1·A1 + n2·A2."""
        self.ages = ages = [age + 1 for age in self.ages]
        features: list[Any]
        if self._models:
            outputs = [outputs_of(model, window) for model in self._models[: len(ages)]]
            features = [each for each, _ in outputs]
            self._sums = [age * logits for age, (_, logits) in zip(ages, outputs, strict=True)]
        else:
            shared, logits = outputs_of(self._model, window)
            if np.shape(self._sums[self._clearing.older]) not in ((), logits.shape):
                raise ScoresError("the number of the model's logits has changed")
            features, self._sums = [shared] * len(ages), [each + logits for each in self._sums]
        scores = self._sums[0] / ages[0] if len(ages) == 1 else self._sums[0] + self._sums[1]
        older = self._clearing.older
        change = change_between(self._features[older], features[older])
        self._features = features
        if (cleared := self._clearing.after_step(change)) is not None:
            ages[cleared], self._sums[cleared] = 0, 0.0
            if self._models:
                self._models[cleared].reset()
                self._features[cleared] = None  # the jump that a reset causes is no boundary
        return scores
