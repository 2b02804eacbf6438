"""mmaction2."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from vidpipe.errors import require
from vidpipe.loading.samplers import Draw, Indices, require_counts


@dataclass(frozen=True)
class SampleFrames:
    """In tests each of the `clips` is a view, unless they are single frames as in TSN."""

    length: int = 32
    stride: int = 2
    clips: int = 1
    target_fps: float | None = None
    twice_sample: bool = False
    temporal_jitter: bool = False
    keep_tail_frames: bool = False
    out_of_bound: Literal["loop", "repeat_last"] = "loop"
    version: Literal[0, 1] = 1

    def __post_init__(self) -> None:
        require_counts(length=self.length, stride=self.stride, clips=self.clips)
        require(self.out_of_bound in ("loop", "repeat_last"), "out_of_bound: loop or repeat_last")
        require(self.version in (0, 1), f"version is {self.version!r}; use 0 for 0.x or 1 for 1.x")
        require(self.version == 1 or not self.target_fps, "target_fps needs version 1")
        can_repeat = self.version == 1 and (self.length == 1 or self.clips > 1)
        require(
            can_repeat or not self.twice_sample, "twice_sample needs version 1 and several clips"
        )

    @property
    def views(self) -> int:
        return (1 if self.length == 1 else self.clips) * (2 if self.twice_sample else 1)

    def indices(self, draw: Draw) -> Indices:
        span: float = self.length * self.stride
        offsets = np.arange(self.length) * self.stride
        if self.target_fps:
            span = max(1, self.length * self.stride * (draw.fps / self.target_fps))
            offsets = np.linspace(0, span - 1, self.length).astype(np.int64)
        if draw.rng:
            frames = self._training_starts(draw.num_frames, span, draw.rng)[:, None] + offsets
            if self.temporal_jitter:
                frames += draw.rng.integers(self.stride, size=frames.shape)
        else:
            frames = self._test_starts(draw, span)[:, None] + offsets
        if self.out_of_bound == "loop":
            return frames.ravel() % draw.num_frames
        is_valid = frames < draw.num_frames
        return np.where(is_valid, frames, (frames * is_valid).max(axis=1, keepdims=True)).ravel()

    def _training_starts(self, count: int, span: float, rng: np.random.Generator) -> Indices:
        choices, clips = count - span + 1, np.arange(self.clips)
        if self.keep_tail_frames:
            tick = max(choices / self.clips, 0) if count >= span else 0
            return (clips * tick + rng.uniform(0, tick, self.clips)).astype(np.int64)
        size = int(choices // self.clips)
        if size > 0:
            return clips * size + rng.integers(size, size=self.clips)
        if count > max(self.clips, span):
            return np.sort(rng.integers(int(choices), size=self.clips))
        return np.round(clips * (choices / self.clips if size == 0 else 0)).astype(np.int64)

    def _test_starts(self, draw: Draw, span: float) -> Indices:
        count = draw.num_frames
        clips = np.arange(self.clips) if self.length == 1 else np.array([draw.view])
        if self.version == 0:
            tick = (count - span + 1) / self.clips if count >= span else 0
            return (clips * tick + tick / 2).astype(np.int64)
        if self.length == 1:
            tick = count / self.clips
            return (clips * tick + (0 if draw.view else tick / 2)).astype(np.int64)
        slack = max(count - (span if self.target_fps else (self.length - 1) * self.stride + 1), 0)
        if self.clips == 1:
            return np.array([int(slack // 2)])
        if self.target_fps:
            return clips * int(slack / (self.clips - 1))
        return np.round(clips * (slack / (self.clips - 1))).astype(np.int64)


@dataclass(frozen=True)
class UniformSample:
    """With `midpoints`, tests follow SlowFast's rule for Something-Something instead."""

    length: int = 16
    views: int = 1
    midpoints: bool = False

    def __post_init__(self) -> None:
        require_counts(length=self.length, views=self.views)

    def indices(self, draw: Draw) -> Indices:
        gap = (draw.num_frames - 1) / self.length
        edges = np.round(gap * np.arange(self.length + 1)).astype(np.int64)
        if draw.rng:
            return draw.rng.integers(edges[:-1], edges[1:], endpoint=True)
        if self.midpoints:
            return (edges[:-1] + edges[1:]) // 2
        return edges[:-1] + int(gap / (self.views + 1) * (draw.view + 1))


@dataclass(frozen=True)
class UniformSampleFrames:
    """For skeletons. Tests are random too, from NumPy's legacy generator, seeded for each clip."""

    length: int = 100
    views: int = 1
    seed: int = 255

    def __post_init__(self) -> None:
        require_counts(length=self.length, views=self.views)

    def indices(self, draw: Draw) -> Indices:
        count, frames = draw.num_frames, np.arange(self.length)
        if count < self.length:
            spread = draw.view if count < self.views else draw.view * count // self.views
            return (frames + (draw.rng.integers(count) if draw.rng else spread)) % count
        legacy = np.random.RandomState(draw.rng.integers(1 << 32) if draw.rng else self.seed)
        edges = np.arange(self.length + 1) * count // self.length
        for _view in range(draw.view + 1):
            if count < 2 * self.length:
                skips = legacy.choice(self.length + 1, count - self.length, replace=False)
                chosen = frames + np.searchsorted(np.sort(skips), frames, side="right")
            else:
                chosen = edges[:-1] + legacy.randint(np.diff(edges))
        return chosen % count
