"""Which part of the frame makes a sample, and at what size."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar, NamedTuple, Protocol

import numpy as np

from vidpipe.errors import require
from vidpipe.loading.samplers import require_counts

_CENTRE: dict[str | None, Callable[[float], int]] = {
    None: math.floor,
    "mmaction2": math.floor,
    "slowfast": math.ceil,
    "videomae": round,
    "tsm": round,
}


class Window(NamedTuple):
    """A box in stored pixels, measured between their edges, and the size that it is scaled to."""

    left: float
    top: float
    width: float
    height: float
    out_width: int
    out_height: int
    mirrored: bool = False


class Crop(Protocol):
    @property
    def views(self) -> int:
        """How many crops a clip has in tests."""

    def window(
        self, width: int, height: int, rng: np.random.Generator | None = None, view: int = 0
    ) -> Window:
        """Random with a generator, and repeatable without one."""


def window_of(
    crop: Crop | None,
    width: int,
    height: int,
    rng: np.random.Generator | None = None,
    view: int = 0,
) -> Window:
    """No crop means whole frames."""
    return (
        crop.window(width, height, rng, view)
        if crop
        else Window(0, 0, width, height, width, height)
    )


@dataclass(frozen=True)
class CenterCrop:
    """The central square, after scaling to `short_side`. Smaller frames are enlarged to fit.

    `codebase` rounds as "mmaction2", "slowfast", "tsm" or "videomae" does.
    """

    views: ClassVar[int] = 1

    size: int = 224
    short_side: int | None = None
    codebase: str | None = None

    def __post_init__(self) -> None:
        require_counts(size=self.size)
        require((self.short_side or self.size) >= self.size, "short_side cannot be below size")
        require(self.codebase in _CENTRE, f"codebase must be one of {list(_CENTRE)}")

    def window(
        self, width: int, height: int, rng: np.random.Generator | None = None, view: int = 0
    ) -> Window:
        short = min(width, height)
        target = self._short_side(rng) or max(short, self.size)
        half = short // 2 if self.codebase == "mmaction2" else 0  # the others round down
        across, down = (width * target + half) // short, (height * target + half) // short
        left, top, mirrored = self._corner(across - self.size, down - self.size, rng, view)
        x, y, size = width / across, height / down, self.size
        return Window(left * x, top * y, size * x, size * y, size, size, mirrored)

    def _short_side(self, rng: np.random.Generator | None) -> int | None:
        return self.short_side

    def _corner(
        self, spare_x: int, spare_y: int, rng: np.random.Generator | None, view: int
    ) -> tuple[int, int, bool]:
        centre = _CENTRE[self.codebase]
        return centre(spare_x / 2), centre(spare_y / 2), False


@dataclass(frozen=True)
class RandomCrop(CenterCrop):
    """A random square, after scaling to `short_side`, or to one drawn up to `max_short_side`."""

    short_side: int | None = 256
    max_short_side: int | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        is_ordered = (
            self.max_short_side is None or 0 < (self.short_side or 0) <= self.max_short_side
        )
        require(is_ordered, "max_short_side cannot be below short_side")

    def _short_side(self, rng: np.random.Generator | None) -> int | None:
        if rng and self.short_side and self.max_short_side:
            return round(rng.uniform(self.short_side, self.max_short_side))
        return self.short_side

    def _corner(
        self, spare_x: int, spare_y: int, rng: np.random.Generator | None, view: int
    ) -> tuple[int, int, bool]:
        if rng is None:
            return super()._corner(spare_x, spare_y, rng, view)
        last = self.codebase != "slowfast"  # which never draws the last position
        return (
            int(rng.integers(max(spare_x + last, 1))),
            int(rng.integers(max(spare_y + last, 1))),
            False,
        )


@dataclass(frozen=True)
class ThreeCrop(CenterCrop):
    """Both ends and the middle of the long side. `short_side` defaults to `size`."""

    views: ClassVar[int] = 3

    def _short_side(self, rng: np.random.Generator | None) -> int | None:
        return self.short_side or self.size

    def _corner(
        self, spare_x: int, spare_y: int, rng: np.random.Generator | None, view: int
    ) -> tuple[int, int, bool]:
        if self.codebase == "tsm":  # horizontal even in portrait video
            return (0, 4, 2)[view] * (spare_x // 4), 2 * (spare_y // 4), False
        spare = max(spare_x, spare_y)
        if self.codebase == "mmaction2":
            along = (0, 2, 1)[view] * (spare // 2)
        else:
            along = (0, (spare + (self.codebase == "slowfast")) // 2, spare)[view]
        left, top, _ = super()._corner(spare_x, spare_y, None, view)
        return (along, top, False) if spare_x >= spare_y else (left, along, False)


@dataclass(frozen=True)
class TenCrop(CenterCrop):
    """Four corners and the centre, each followed by its mirror image."""

    views: ClassVar[int] = 10

    short_side: int | None = 256

    def _corner(
        self, spare_x: int, spare_y: int, rng: np.random.Generator | None, view: int
    ) -> tuple[int, int, bool]:
        across, down = ((0, 0), (4, 0), (0, 4), (4, 4), (2, 2))[view // 2]
        return across * (spare_x // 4), down * (spare_y // 4), view % 2 == 1


@dataclass(frozen=True)
class RandomResizedCrop:
    """A box with a share `scale` of the area and an aspect `ratio`, scaled to a square."""

    views: ClassVar[int] = 1

    size: int = 224
    scale: tuple[float, float] = (0.08, 1.0)
    ratio: tuple[float, float] = (3 / 4, 4 / 3)

    def __post_init__(self) -> None:
        require_counts(size=self.size)
        require(0 < self.scale[0] <= self.scale[1] <= 1, "scale must be (low, high) within (0, 1]")
        require(0 < self.ratio[0] <= self.ratio[1], "ratio must be (low, high), both above 0")

    def window(
        self, width: int, height: int, rng: np.random.Generator | None = None, view: int = 0
    ) -> Window:
        if rng is not None:
            for _attempt in range(10):
                area = width * height * rng.uniform(*self.scale)
                ratio = math.exp(rng.uniform(math.log(self.ratio[0]), math.log(self.ratio[1])))
                across, down = round(math.sqrt(area * ratio)), round(math.sqrt(area / ratio))
                if 0 < across <= width and 0 < down <= height:
                    left, top = rng.integers([width - across + 1, height - down + 1]).tolist()
                    return Window(left, top, across, down, self.size, self.size)
        return CenterCrop(self.size, short_side=self.size).window(width, height)


@dataclass(frozen=True)
class CornerCrop:
    """TSN's scale jitter: sides are `scales` of the short side, at one of 13 positions."""

    views: ClassVar[int] = 1
    _POSITIONS: ClassVar = [(p, q) for p in range(5) for q in range(5) if p % 2 == q % 2]

    size: int = 224
    scales: tuple[float, ...] = (1, 0.875, 0.75, 0.66)

    def __post_init__(self) -> None:
        require_counts(size=self.size)
        require(bool(self.scales) and all(0 < x <= 1 for x in self.scales), "scales lie in (0, 1]")

    def window(
        self, width: int, height: int, rng: np.random.Generator | None = None, view: int = 0
    ) -> Window:
        if rng is None:
            return CenterCrop(self.size, self.size * 256 // 224, "tsm").window(width, height)
        sides = [max(int(min(width, height) * scale), 1) for scale in self.scales]
        sides = [self.size if abs(side - self.size) < 3 else side for side in sides]
        pairs = [(a, b) for i, a in enumerate(sides) for j, b in enumerate(sides) if abs(i - j) < 2]
        across, down = pairs[rng.integers(len(pairs))]
        across, down = min(across, width), min(down, height)
        p, q = self._POSITIONS[rng.integers(len(self._POSITIONS))]
        left, top = p * ((width - across) // 4), q * ((height - down) // 4)
        return Window(left, top, across, down, self.size, self.size)
