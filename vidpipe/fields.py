"""Flow fields at the resolution at which they were computed."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

Flow = NDArray[np.float32]
"""(H, W, 2): (dx, dy) in pixels from one frame to the next, x to the right and y down."""


@dataclass(frozen=True)
class Field:
    """Flow on a grid with one cell per `cell` x `cell` pixels. Values are in frame pixels."""

    grid: Flow
    width: int
    height: int
    cell: int = 1

    @classmethod
    def per_pixel(cls, flow: Flow) -> "Field":
        return cls(flow, flow.shape[1], flow.shape[0])

    def dense(self) -> Flow:
        """One vector per pixel, by bilinear interpolation between the cells' centres."""
        if self.cell == 1:
            return self.grid
        enlarged = cv2.resize(self.grid, None, fx=self.cell, fy=self.cell)
        return np.ascontiguousarray(enlarged[: self.height, : self.width], np.float32)
