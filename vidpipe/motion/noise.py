"""AFD: dense noise that is carried by the flow, so that no single frame shows a shape."""

import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Literal

import cv2
import numpy as np
from numpy.typing import NDArray

from vidpipe.compiling import compiled
from vidpipe.errors import require
from vidpipe.fields import Flow

Noise = NDArray[np.uint32]
"""(H, W): three random bytes in each word."""


@dataclass(frozen=True, kw_only=True)
class DenseNoise:
    """The rule "transport" moves each value at most once, so every frame is independent noise.

    "original" is the generator of Ilic et al.: each frame is the first, read where the flow points.
    """

    rule: Literal["transport", "original"] = "transport"
    grey: bool = False
    grain: int = 1

    def __post_init__(self) -> None:
        require(self.rule in ("transport", "original"), "rule must be transport or original")
        require(1 <= self.grain <= 64, f"grain is {self.grain}; use 1 to 64 pixels")

    def pictures(
        self, flows: Iterable[Flow], rng: np.random.Generator
    ) -> Iterator[NDArray[np.uint8]]:
        """N-1 flow fields give N pictures: (H, W, 3), or (H, W) if grey."""
        flows = iter(flows)
        first = next(flows, None)
        if first is None:
            return
        height, width = first.shape[:2]
        shape = -(-height // self.grain), -(-width // self.grain)
        start = values = _fresh(rng, shape)
        remainders = np.zeros((*shape, 2), np.float32)
        yield self._picture(values, height, width)
        for flow in map(self._in_grains, itertools.chain([first], flows)):
            if self.rule == "original":
                values = _look_up(start, flow)
            else:
                before, values = values, _fresh(rng, shape)
                remainders = _transport(before, remainders, flow, values)
            yield self._picture(values, height, width)

    def _in_grains(self, flow: Flow) -> Flow:
        """The flow at the centre of each grain."""
        if self.grain > 1:
            below, right = (-side % self.grain for side in flow.shape[:2])
            padded = np.pad(flow, [(0, below), (0, right), (0, 0)], "edge")
            flow = padded[
                self.grain // 2 :: self.grain, self.grain // 2 :: self.grain
            ] / np.float32(self.grain)
        return np.ascontiguousarray(flow, np.float32)

    def _picture(self, values: Noise, height: int, width: int) -> NDArray[np.uint8]:
        if self.grain > 1:
            values = values.repeat(self.grain, 0).repeat(self.grain, 1)[:height, :width]
        channels = np.ascontiguousarray(values, "<u4").view(np.uint8).reshape(height, width, 4)
        picture = channels[..., 0] if self.grey else cv2.cvtColor(channels, cv2.COLOR_RGBA2RGB)
        return np.ascontiguousarray(picture, np.uint8)


def _fresh(rng: np.random.Generator, shape: tuple[int, int]) -> Noise:
    count = shape[0] * shape[1]
    return rng.bit_generator.random_raw(count // 2 + 1).view(np.uint32)[:count].reshape(shape)


@compiled()
def _transport(values: Noise, remainders: Flow, flow: Flow, moved: Noise) -> Flow:
    """Writes over the fresh noise in `moved`, and returns the new remainders.

    Where several land on one pixel the fastest stays: a rule that never looks at the values.
    """
    height, width = values.shape
    kept = np.empty_like(remainders)
    speeds = np.full((height, width), -1, np.float32)
    for y in range(height):
        for x in range(width):
            dx, dy = flow[y, x, 0], flow[y, x, 1]
            across, down = remainders[y, x, 0] + dx, remainders[y, x, 1] + dy
            right, lower = np.rint(across), np.rint(down)
            # Fresh noise keeps in step with what left its pixel, or a pan would tear.
            if speeds[y, x] < 0:
                kept[y, x, 0], kept[y, x, 1] = across - right, down - lower
            if 0 <= x + right < width and 0 <= y + lower < height:
                row, column = y + int(lower), x + int(right)
                speed = dx * dx + dy * dy
                if speed > speeds[row, column]:
                    speeds[row, column], moved[row, column] = speed, values[y, x]
                    kept[row, column, 0], kept[row, column, 1] = across - right, down - lower
    return kept


@compiled()
def _look_up(first: Noise, flow: Flow) -> Noise:
    height, width = first.shape
    values = first.copy()
    for y in range(height):
        for x in range(width):
            column, row = np.rint(x + flow[y, x, 0]), np.rint(y + flow[y, x, 1])
            if 0 <= column < width and 0 <= row < height:
                values[y, x] = first[int(row), int(column)]
    return values
