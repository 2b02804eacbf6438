"""SlowFast, X3D and MViT."""

import math
from dataclasses import dataclass

import numpy as np

from vidpipe.errors import require
from vidpipe.loading.samplers import Draw, Indices, Sampler, require_counts


@dataclass(frozen=True)
class SlowFastClip:
    """The span is `length * stride` frames at `target_fps`, so the real step exceeds the stride."""

    length: int = 32
    stride: int = 2
    views: int = 10
    target_fps: float = 30
    offset_sampling: bool = False
    partial_decoding: bool = False
    """As the PyAV path of 2020, which loses the fraction of the start."""

    def __post_init__(self) -> None:
        require_counts(length=self.length, stride=self.stride, views=self.views)
        require(self.target_fps > 0, f"target_fps is {self.target_fps}; it must be above 0")

    def indices(self, draw: Draw) -> Indices:
        span = max(1, self.stride * self.length / self.target_fps * draw.fps)
        start = self._start(max(draw.num_frames - span, 0), draw)
        if self.partial_decoding:
            frames = math.ceil(start) + np.floor(np.linspace(0, span - 1, self.length))
        else:
            frames = np.linspace(start, start + span - 1, self.length)
        return np.clip(frames, 0, draw.num_frames - 1).astype(np.int64)

    def _start(self, slack: float, draw: Draw) -> float:
        if draw.rng:
            return draw.rng.uniform(0, slack)
        if not self.offset_sampling:
            return slack * draw.view / self.views
        return slack // 2 if self.views == 1 else draw.view * math.floor(slack / (self.views - 1))


@dataclass(frozen=True)
class SlowPathway:
    fast: Sampler
    alpha: int = 4

    def __post_init__(self) -> None:
        require_counts(alpha=self.alpha)

    @property
    def views(self) -> int:
        return self.fast.views

    def indices(self, draw: Draw) -> Indices:
        frames = self.fast.indices(draw)
        require(len(frames) >= self.alpha, f"alpha is {self.alpha}, more than the clip's length")
        return frames[np.linspace(0, len(frames) - 1, len(frames) // self.alpha).astype(np.int64)]
