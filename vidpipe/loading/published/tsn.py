"""TSN and TSM."""

from dataclasses import dataclass

import numpy as np

from vidpipe.errors import require
from vidpipe.loading.samplers import Draw, Indices, require_counts, stacked

_DENSE_SPAN = 64


@dataclass(frozen=True)
class TsnSegments:
    """Two views are TSM's twice-sample: the segments' centres, then their starts."""

    segments: int = 8
    stack: int = 1
    views: int = 1
    validation: bool = False

    def __post_init__(self) -> None:
        require_counts(segments=self.segments, stack=self.stack)
        require(self.views in (1, 2), f"views is {self.views}; TSN has 1, and twice-sample 2")

    def indices(self, draw: Draw) -> Indices:
        return stacked(self._starts(draw), self.stack, draw.num_frames)

    def _starts(self, draw: Draw) -> Indices:
        choices, parts = max(draw.num_frames - self.stack + 1, 1), np.arange(self.segments)
        if draw.rng:
            if size := choices // self.segments:
                return parts * size + draw.rng.integers(size, size=self.segments)
            if draw.num_frames > self.segments:
                return np.sort(draw.rng.integers(choices, size=self.segments))
        if draw.rng or (self.validation and choices <= self.segments):
            return 0 * parts
        tick = choices / self.segments
        return ((0 if draw.view else tick / 2) + tick * parts).astype(np.int64)


@dataclass(frozen=True)
class TsmDense:
    segments: int = 8
    stack: int = 1
    views: int = 10

    def __post_init__(self) -> None:
        require_counts(segments=self.segments, stack=self.stack, views=self.views)

    def indices(self, draw: Draw) -> Indices:
        slack = max(draw.num_frames - _DENSE_SPAN, 0)
        if draw.rng:
            start = draw.rng.integers(max(slack, 1))
        else:
            start = np.linspace(0, slack, self.views).astype(np.int64)[draw.view]
        starts = (
            start + np.arange(self.segments) * (_DENSE_SPAN // self.segments)
        ) % draw.num_frames
        return stacked(starts, self.stack, draw.num_frames)
