"""Which part of the frame makes a sample, and at what size."""

import math
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from vidpipe.errors import require


@dataclass(frozen=True, slots=True)
class Window:
    """A box in stored pixels, measured between their edges, and the size that it is scaled to."""

    left: float
    top: float
    width: float
    height: float
    out_width: int
    out_height: int


class Crop(Protocol):
    def window(self, width: int, height: int, rng: np.random.Generator | None) -> Window:
        """Random with a generator, and centred without one."""


@dataclass(frozen=True)
class CenterCrop:
    """The central square, after scaling to `short_side`. Smaller frames are enlarged to fit."""

    size: int = 224
    short_side: int | None = None

    def __post_init__(self) -> None:
        require(self.size >= 1, f"size is {self.size}; it must be at least 1")
        require((self.short_side or self.size) >= self.size, "short_side cannot be below size")

    def window(self, width: int, height: int, rng: np.random.Generator | None) -> Window:
        short = min(width, height)
        target = self.short_side or max(short, self.size)
        across, down = width * target // short, height * target // short
        x, y = width / across, height / down
        left, top = (across - self.size) // 2, (down - self.size) // 2
        return Window(left * x, top * y, self.size * x, self.size * y, self.size, self.size)


@dataclass(frozen=True)
class RandomResizedCrop:
    """A box with a share `scale` of the area and an aspect `ratio`, scaled to a square."""

    size: int = 224
    scale: tuple[float, float] = (0.08, 1.0)
    ratio: tuple[float, float] = (3 / 4, 4 / 3)

    def __post_init__(self) -> None:
        require(self.size >= 1, f"size is {self.size}; it must be at least 1")
        require(0 < self.scale[0] <= self.scale[1] <= 1, "scale must be (low, high) within (0, 1]")
        require(0 < self.ratio[0] <= self.ratio[1], "ratio must be (low, high), both above 0")

    def window(self, width: int, height: int, rng: np.random.Generator | None) -> Window:
        if rng is not None:
            for _attempt in range(10):
                area = width * height * rng.uniform(*self.scale)
                ratio = math.exp(rng.uniform(math.log(self.ratio[0]), math.log(self.ratio[1])))
                across, down = round(math.sqrt(area * ratio)), round(math.sqrt(area / ratio))
                if 0 < across <= width and 0 < down <= height:
                    left, top = rng.integers([width - across + 1, height - down + 1]).tolist()
                    return Window(left, top, across, down, self.size, self.size)
        return CenterCrop(self.size, short_side=self.size).window(width, height, None)
