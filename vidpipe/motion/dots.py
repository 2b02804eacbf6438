"""AFF: random dots that are carried by the flow, and show nothing else."""

import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from vidpipe.compiling import compiled
from vidpipe.errors import require
from vidpipe.fields import Flow

Positions = NDArray[np.float64]
"""(dots, 2): (x, y) in pixels, with (0, 0) the centre of the top left pixel."""


@dataclass(frozen=True, kw_only=True)
class Dots:
    dots: int = 500
    lifetime: int = 8
    radius: float = 1.0

    def __post_init__(self) -> None:
        require(0 < self.dots <= 1_000_000, f"dots is {self.dots}; use 1 to 1,000,000")
        require(0 < self.lifetime <= 1_000_000, f"lifetime is {self.lifetime}; use 1 to 1,000,000")
        require(0.5 <= self.radius <= 50, f"radius is {self.radius}; use 0.5 to 50 pixels")

    def pictures(
        self, flows: Iterable[Flow], rng: np.random.Generator
    ) -> Iterator[NDArray[np.uint8]]:
        """N-1 flow fields give N grey (H, W) pictures."""
        flows = iter(flows)
        first = next(flows, None)
        if first is None:
            return
        height, width = first.shape[:2]
        limits = np.array([width - 1, height - 1])
        positions = rng.random((self.dots, 2)) * limits
        ages = rng.integers(self.lifetime, size=self.dots)
        yield _draw(positions, height, width, float(self.radius))
        for flow in itertools.chain([first], flows):
            _move(positions, np.ascontiguousarray(flow, np.float32))
            ages += 1
            inside = ((positions >= 0) & (positions <= limits)).all(axis=1)
            reborn = np.flatnonzero((ages >= self.lifetime) | ~inside)
            positions[reborn] = rng.random((len(reborn), 2)) * limits
            ages[reborn] = 0
            yield _draw(positions, height, width, float(self.radius))


@compiled()
def _move(positions: Positions, flow: Flow) -> None:
    height, width, _ = flow.shape
    for dot in range(len(positions)):
        x, y = positions[dot]
        left, top = min(int(x), width - 1), min(int(y), height - 1)
        right, bottom = min(left + 1, width - 1), min(top + 1, height - 1)
        across, down = x - left, y - top
        for axis in range(2):
            above = flow[top, left, axis] * (1 - across) + flow[top, right, axis] * across
            below = flow[bottom, left, axis] * (1 - across) + flow[bottom, right, axis] * across
            positions[dot, axis] += above * (1 - down) + below * down


@compiled()
def _draw(positions: Positions, height: int, width: int, radius: float) -> NDArray[np.uint8]:
    """Discs whose edge fades over one pixel, so that a move by part of a pixel shows."""
    picture = np.zeros((height, width), np.uint8)
    reach = radius + 0.5
    for dot in range(len(positions)):
        x, y = positions[dot]
        for row in range(max(int(y - reach), 0), min(int(y + reach) + 1, height)):
            for column in range(max(int(x - reach), 0), min(int(x + reach) + 1, width)):
                coverage = min(reach - np.sqrt((column - x) ** 2 + (row - y) ** 2), 1.0)
                picture[row, column] = max(picture[row, column], int(255 * coverage + 0.5))
    return picture
