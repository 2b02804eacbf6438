"""Farneback's flow (2003) as OpenCV computes it, but expanding each frame once, not twice."""

import functools
import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from vidpipe.errors import require
from vidpipe.fields import Field
from vidpipe.motion.farneback_kernels import Floats, Taps, expand, refine

_MIN_LEVEL_SIDE = 32
_EDGE_TRUST = (0.14, 0.14, 0.4472, 0.4472, 0.4472)

_Level = tuple[tuple[int, int], Floats]
"""A pyramid level's width and height, and its quadratics."""


@dataclass(frozen=True, kw_only=True)
class Farneback:
    """The parameters of `cv2.calcOpticalFlowFarneback`, without flags."""

    pyr_scale: float = 0.5
    levels: int = 3
    winsize: int = 15
    iterations: int = 3
    poly_n: int = 5
    poly_sigma: float = 1.2

    def __post_init__(self) -> None:
        require(0.1 <= self.pyr_scale < 1, f"pyr_scale is {self.pyr_scale}; use 0.1 to below 1")
        require(0 <= self.levels <= 50, f"levels is {self.levels}; use 0 to 50")
        require(2 <= self.winsize <= 99, f"winsize is {self.winsize}; use 2 to 99")
        require(1 <= self.iterations <= 100, f"iterations is {self.iterations}; use 1 to 100")
        require(2 <= self.poly_n <= 15, f"poly_n is {self.poly_n}; use 2 to 15")
        require(self.poly_sigma >= 0.3, f"poly_sigma is {self.poly_sigma}; use at least 0.3")

    def fields(self, pictures: Iterable[NDArray[np.uint8]]) -> Iterator[Field]:
        """N pictures, RGB or grey, give N-1 fields."""
        for before, after in itertools.pairwise(map(self._pyramid, pictures)):
            yield Field.per_pixel(cv2.merge(list(self._flow(before, after))))

    def _pyramid(self, picture: NDArray[np.uint8]) -> list[_Level]:
        """From the coarsest level to the finest."""
        grey = picture if picture.ndim == 2 else cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY)
        image, levels, scale = grey.astype(np.float32), list[_Level](), 1.0
        while not levels or (
            len(levels) <= self.levels and min(grey.shape) * scale >= _MIN_LEVEL_SIDE
        ):
            sigma = (1 / scale - 1) / 2
            taps = max(round(5 * sigma) | 1, 3)
            size = round(grey.shape[1] * scale), round(grey.shape[0] * scale)
            smooth = cv2.GaussianBlur(image, (taps, taps), sigma)
            smooth = cv2.resize(smooth, size) if levels else smooth
            levels.insert(0, (size, expand(smooth, *_basis(self.poly_n, self.poly_sigma))))
            scale *= self.pyr_scale
        return levels

    def _flow(self, before: list[_Level], after: list[_Level]) -> Floats:
        triples, singles = ((0,) * count for count in divmod(self.winsize | 1, 3))
        coarser = None
        for ((width, height), first), (_, second) in zip(before, after, strict=True):
            flow = np.empty((2, height, width), np.float32)
            if coarser is None:
                flow[:] = 0
            else:
                for source, target in zip(coarser / np.float32(self.pyr_scale), flow, strict=True):
                    cv2.resize(source, (width, height), target)
            trust, area = _trust(width, height), float(self.winsize**2)
            for _iteration in range(self.iterations):
                refine(first, second, flow, trust, area, triples, singles)
            coarser = flow
        return flow


@functools.cache
def _basis(reach: int, sigma: float) -> tuple[Taps, Taps, Taps, Taps]:
    """Half of the Gaussian, times 1, x and x squared; and what turns moments into factors."""
    x = np.arange(-reach, reach + 1)
    g = np.exp(-(x**2) / (2 * sigma**2))
    g /= g.sum()
    second, fourth = g @ x**2, g @ x**4
    even = np.array([[1, second, second], [second, fourth, second**2], [second, second**2, fourth]])
    constant, square = np.linalg.inv(even)[:2, 1]
    parts = (
        g[reach:],
        (g * x)[reach:],
        (g * x**2)[reach:],
        [1 / second, constant, square, second**-2],
    )
    plain, first, squared, inverse = (tuple(np.array(part, np.float32)) for part in parts)
    return plain, first, squared, inverse


@functools.lru_cache(maxsize=16)
def _trust(width: int, height: int) -> Floats:
    """Pixels near an edge count less."""

    def along(size: int) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
        index, margin = np.arange(size), len(_EDGE_TRUST)
        weights = np.array([*_EDGE_TRUST, *[1] * size])
        near = (index < margin, index >= size - margin)
        # OpenCV tests this in unsigned numbers, which turns "or" into "and" in tiny images.
        is_near = near[0] | near[1] if size >= 2 * margin else near[0] & near[1]
        return weights[index] * weights[index[::-1]], is_near

    (rows, near_rows), (columns, near_columns) = along(height), along(width)
    return np.where(near_rows[:, None] | near_columns, np.outer(rows, columns), 1).astype("f4")
