"""DeepMind's video readers, for I3D."""

from dataclasses import dataclass

import numpy as np

from vidpipe.loading.samplers import Draw, Indices, require_counts


@dataclass(frozen=True)
class DmvrClip:
    length: int = 64
    stride: int = 1
    views: int = 1

    def __post_init__(self) -> None:
        require_counts(length=self.length, stride=self.stride, views=self.views)

    def indices(self, draw: Draw) -> Indices:
        count, slack = draw.num_frames, max(draw.num_frames - self.length * self.stride, 0)
        if draw.rng:
            start = int(draw.rng.integers(max(count - (self.length - 1) * self.stride, 1)))
        else:
            start = (
                slack // 2 if self.views == 1 else int(np.linspace(0, slack, self.views)[draw.view])
            )
        return (start + self.stride * np.arange(self.length)) % count
