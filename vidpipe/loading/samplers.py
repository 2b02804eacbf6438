"""Which frames of a clip make a sample."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from vidpipe.errors import require

Indices = NDArray[np.int64]


class Sampler(Protocol):
    def indices(self, num_frames: int, rng: np.random.Generator | None) -> Indices:
        """Random with a generator, and centred without one."""


@dataclass(frozen=True)
class Dense:
    """`length` frames, `stride` apart. A clip that is too short holds its last frame."""

    length: int = 16
    stride: int = 1

    def __post_init__(self) -> None:
        require(self.length >= 1, f"length is {self.length}; it must be at least 1")
        require(self.stride >= 1, f"stride is {self.stride}; it must be at least 1")

    def indices(self, num_frames: int, rng: np.random.Generator | None) -> Indices:
        slack = max(num_frames - 1 - (self.length - 1) * self.stride, 0)
        start = slack // 2 if rng is None else rng.integers(slack + 1)
        return np.minimum(start + self.stride * np.arange(self.length), num_frames - 1)
