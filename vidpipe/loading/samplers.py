"""Which frames of a clip make a sample."""

from dataclasses import dataclass
from typing import Literal, NamedTuple, Protocol, get_args

import numpy as np
from numpy.typing import NDArray

from vidpipe.errors import UsageError, require

Indices = NDArray[np.int64]
ShortRule = Literal["hold", "loop", "stretch", "error"]


class Draw(NamedTuple):
    """What a sampler is told. In training `rng` is set; in tests `view` counts from 0."""

    num_frames: int
    fps: float = 30
    rng: np.random.Generator | None = None
    view: int = 0


class Sampler(Protocol):
    @property
    def views(self) -> int:
        """How many temporal views a clip has in tests."""

    def indices(self, draw: Draw) -> Indices: ...


def require_counts(**counts: int) -> None:
    for name, count in counts.items():
        is_whole = isinstance(count, int | np.integer)
        require(is_whole and count >= 1, f"{name} is {count!r}; it must be a whole number from 1")


@dataclass(frozen=True)
class Dense:
    """`length` frames, `stride` apart. With `fps`, the stride counts frames at that rate.

    Test views are spread evenly from the first frame to the last. A clip that is too short holds
    its last frame, loops, is stretched, or is an error, as `short` says.
    """

    length: int = 16
    stride: int = 1
    fps: float | None = None
    views: int = 1
    short: ShortRule = "hold"

    def __post_init__(self) -> None:
        require_counts(length=self.length, stride=self.stride, views=self.views)
        require(self.fps is None or self.fps > 0, f"fps is {self.fps}; it must be above 0")
        require(self.short in get_args(ShortRule), f"short must be one of {get_args(ShortRule)}")

    def indices(self, draw: Draw) -> Indices:
        count, step = draw.num_frames, self.stride * (draw.fps / self.fps if self.fps else 1)
        offsets = np.floor(step * np.arange(self.length) + 0.5).astype(np.int64)
        slack = count - 1 - offsets[-1]
        if slack >= 0:
            return self._start(slack, draw) + offsets
        if self.short == "error":
            raise UsageError(f"it has {count} frames, and {self} needs {offsets[-1] + 1}")
        if self.short == "stretch":
            return Uniform(self.length, self.views).indices(draw)
        # A start within the first stride lets training reach the frames in between.
        frames = offsets + (self._start(min(int(step), count) - 1, draw) if draw.rng else 0)
        return frames % count if self.short == "loop" else np.minimum(frames, count - 1)

    def _start(self, slack: int, draw: Draw) -> int:
        """A share of the slack, so that with one draw a shorter window lies inside a longer one."""
        if draw.rng:
            return int(draw.rng.random() * (max(slack, 0) + 1))
        return slack // 2 if self.views == 1 else slack * draw.view // (self.views - 1)


@dataclass(frozen=True)
class Segments:
    """TSN: from each of `segments` equal parts, `stack` consecutive frames at its own offset."""

    segments: int = 8
    stack: int = 1
    views: int = 1

    def __post_init__(self) -> None:
        require_counts(segments=self.segments, stack=self.stack, views=self.views)

    def indices(self, draw: Draw) -> Indices:
        offsets = draw.rng.random(self.segments) if draw.rng else (draw.view + 0.5) / self.views
        starts = _spread(max(draw.num_frames - self.stack + 1, 1), self.segments, offsets)
        return stacked(starts, self.stack, draw.num_frames)


@dataclass(frozen=True)
class Uniform:
    """`length` frames at equal distances over the whole clip."""

    length: int = 16
    views: int = 1

    def __post_init__(self) -> None:
        require_counts(length=self.length, views=self.views)

    def indices(self, draw: Draw) -> Indices:
        offset = draw.rng.random() if draw.rng else (draw.view + 0.5) / self.views
        return _spread(draw.num_frames, self.length, offset)


@dataclass(frozen=True)
class WholeClip:
    """Every `stride`-th frame. Lengths differ, so batches hold one clip."""

    stride: int = 1

    def __post_init__(self) -> None:
        require_counts(stride=self.stride)

    @property
    def views(self) -> int:
        return 1

    def indices(self, draw: Draw) -> Indices:
        start = draw.rng.integers(min(self.stride, draw.num_frames)) if draw.rng else 0
        return np.arange(start, draw.num_frames, self.stride)


def stacked(starts: Indices, stack: int, num_frames: int) -> Indices:
    return np.minimum(starts[:, None] + np.arange(stack), num_frames - 1).ravel()


def _spread(count: int, parts: int, offsets: float | NDArray[np.float64]) -> Indices:
    return np.minimum(((np.arange(parts) + offsets) * count / parts).astype(np.int64), count - 1)
