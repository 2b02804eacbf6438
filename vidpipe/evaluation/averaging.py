"""From the scores of views to those of clips."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from vidpipe.errors import ScoresError
from vidpipe.evaluation.metrics import Floats, sigmoid, softmax
from vidpipe.records import NO_MIRROR, LabelSet

_SUM_TOLERANCE = 0.02  # probabilities are often rounded, or in half precision


@dataclass(frozen=True)
class Scores:
    """One row for each view. `values` has an (N, classes) array for each label set."""

    ids: Sequence[str]
    values: Mapping[str, Any]
    views: Sequence[int] | None = None
    flipped: Sequence[bool] | None = None


@dataclass
class Tally:
    """Sums for each clip, so that memory does not grow with the views.

    Whether scores are logits shows only once all are seen, so both readings are summed.
    """

    label_sets: Mapping[str, LabelSet]
    views: dict[str, set[int]] = field(default_factory=dict)
    sums: dict[str, dict[str, Floats]] = field(default_factory=dict)
    with_logits: set[str] = field(default_factory=set)

    def add(self, scores: Scores) -> None:
        count = len(scores.ids)
        views = [0] * count if scores.views is None else scores.views
        flipped = (
            np.zeros(count, bool) if scores.flipped is None else np.array(scores.flipped, bool)
        )
        if len(views) != count or len(flipped) != count:
            raise ScoresError("ids, views and flips differ in number")
        values = {k: self._checked(k, v, scores.ids) for k, v in scores.values.items()}
        for clip_id, view in zip(scores.ids, views, strict=True):
            self._count(clip_id, {int(view)})
        for name, raw in values.items():
            label_set = self.label_sets[name]
            partners = [i if j == NO_MIRROR else j for i, j in enumerate(label_set.mirror)]
            raw[flipped] = raw[flipped][:, partners]  # "right" in the mirror is a vote for "left"
            sums_to_one = label_set.multi_label or (abs(raw.sum(axis=1) - 1) < _SUM_TOLERANCE).all()
            if not (sums_to_one and ((raw >= 0) & (raw <= 1)).all()):
                self.with_logits.add(name)
            both = np.stack([raw, sigmoid(raw) if label_set.multi_label else softmax(raw)], axis=1)
            self._sum(name, zip(scores.ids, both, strict=True))

    def merge(self, other: "Tally") -> None:
        for clip_id, views in other.views.items():
            self._count(clip_id, views)
        for name, sums in other.sums.items():
            self._sum(name, sums.items())
        self.with_logits |= other.with_logits

    def means(self, name: str, ids: Sequence[str], *, raw: bool) -> Floats:
        """Of each view's probabilities, or with `raw`, the probabilities of the mean logits."""
        if lacking := [clip_id for clip_id in ids if clip_id not in self.sums[name]]:
            raise ScoresError(f"{len(lacking):,} clips have no {name} scores, such as {lacking[0]}")
        are_logits = name in self.with_logits
        reading = int(are_logits and not raw)
        means = np.array([self.sums[name][i][reading] / len(self.views[i]) for i in ids])
        if are_logits and raw:
            return sigmoid(means) if self.label_sets[name].multi_label else softmax(means)
        return means

    def _count(self, clip_id: str, views: set[int]) -> None:
        seen = self.views.setdefault(clip_id, set())
        if seen & views:
            raise ScoresError(
                f"{clip_id} is scored twice, as view {min(seen & views)}. Several views of a clip "
                "need their numbers, and no sampler may pad."
            )
        seen |= views

    def _sum(self, name: str, rows: Iterable[tuple[str, Floats]]) -> None:
        sums = self.sums.setdefault(name, {})
        for clip_id, row in rows:
            sums[clip_id] = sums.get(clip_id, 0) + row

    def _checked(self, name: str, values: Any, ids: Sequence[str]) -> Floats:
        if name not in self.label_sets:
            raise ScoresError(f"there is no label set {name!r}, only {', '.join(self.label_sets)}")
        try:
            array = np.array(values, np.float64)
        except (ValueError, TypeError):
            raise ScoresError(f"the {name} scores are not rows of numbers of one length") from None
        expected = len(ids), len(self.label_sets[name].classes)
        if array.shape != expected:
            raise ScoresError(f"the {name} scores have the shape {array.shape}, not {expected}")
        is_bad = ~np.isfinite(array.max(axis=1))  # minus infinity is a log of zero, and fine
        if is_bad.any():
            raise ScoresError(f"the scores of {ids[int(is_bad.argmax())]} are not finite")
        return array
