"""VideoMAE's fine-tuning."""

from dataclasses import dataclass

import numpy as np

from vidpipe.errors import require
from vidpipe.loading.published.tsn import TsnSegments
from vidpipe.loading.samplers import Draw, Indices, require_counts


@dataclass(frozen=True)
class VideoMaeClip:
    length: int = 16
    stride: int = 4
    views: int = 5

    def __post_init__(self) -> None:
        require_counts(length=self.length, stride=self.stride, views=self.views)
        require(self.views > 1, "VideoMAE's test rule needs at least 2 views")

    def indices(self, draw: Draw) -> Indices:
        count, span = draw.num_frames, self.length * self.stride
        if draw.rng is None:
            grid = np.arange(0, count, self.stride)
            start = int(draw.view * (max(len(grid) - self.length, 0) / (self.views - 1)))
            return grid[np.minimum(start + np.arange(self.length), len(grid) - 1)]
        if count > span:
            end = draw.rng.integers(span, count)
            return np.minimum(np.linspace(end - span, end, self.length), end - 1).astype(np.int64)
        frames = np.full(self.length, count)
        frames[: count // self.stride] = np.linspace(0, count, count // self.stride)
        return np.minimum(frames, count - 1)


@dataclass(frozen=True)
class VideoMaeSegments:
    """TSM's twice-sample, in the opposite order."""

    length: int = 16

    @property
    def views(self) -> int:
        return 2

    def indices(self, draw: Draw) -> Indices:
        return TsnSegments(self.length, views=2).indices(draw._replace(view=1 - draw.view))
