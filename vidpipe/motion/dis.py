"""Dense inverse search (Kroeger et al. 2016) through OpenCV, tuned for video."""

import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from vidpipe.errors import require
from vidpipe.fields import Field

_MIN_SIDE_TO_HALVE = 128
_MIN_SIDE = 32  # OpenCV rejects or crashes on images with no room for a pyramid


@dataclass(frozen=True, kw_only=True)
class Dis:
    patch_size: int = 8
    patch_stride: int = 6
    descent_steps: int = 8
    refinement_steps: int = 1

    def __post_init__(self) -> None:
        require(4 <= self.patch_size <= 16, f"patch_size is {self.patch_size}; use 4 to 16")
        require(0 < self.patch_stride < self.patch_size, "patch_stride must be below patch_size")
        require(self.descent_steps > 0, "descent_steps must be at least 1")
        require(self.refinement_steps >= 0, "refinement_steps cannot be negative")

    def fields(self, pictures: Iterable[NDArray[np.uint8]]) -> Iterator[Field]:
        """N (H, W, 3) RGB pictures give N-1 fields."""
        pictures = iter(pictures)
        first = next(pictures, None)
        if first is None:
            return
        height, width = first.shape[:2]
        cell = 2 if min(height, width) >= _MIN_SIDE_TO_HALVE else 1
        rows, columns = -(-height // cell), -(-width // cell)
        search = self.search()
        greys = (_grey_grid(picture, cell) for picture in itertools.chain([first], pictures))
        for before, after in itertools.pairwise(greys):
            grid = search.calc(before, after, None)[:rows, :columns]
            yield Field(grid * np.float32(cell), width, height, cell)

    def search(self) -> Any:
        """OpenCV's object, set to work at the size of the images that it is given."""
        search = cv2.DISOpticalFlow.create()
        search.setFinestScale(0)
        search.setPatchSize(self.patch_size)
        search.setPatchStride(self.patch_stride)
        search.setGradientDescentIterations(self.descent_steps)
        search.setVariationalRefinementIterations(self.refinement_steps)
        return search


def _grey_grid(picture: NDArray[np.uint8], cell: int) -> Any:
    grey = cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY)
    below, right = (max(-side % cell, _MIN_SIDE - side) for side in grey.shape)
    if below or right:
        grey = cv2.copyMakeBorder(grey, 0, below, 0, right, cv2.BORDER_REPLICATE)
    return cv2.resize(grey, None, fx=1 / cell, fy=1 / cell, interpolation=cv2.INTER_AREA)
