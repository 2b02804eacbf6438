"""Flow as colour: hue is the direction, with red at +x, and brightness the speed."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from vidpipe.compiling import compiled
from vidpipe.errors import require
from vidpipe.fields import Flow

PERCENTILE = 95

_EPSILON = np.float32(1e-6)
_WINDOW = 9
_BINS_PER_OCTAVE_BITS = 7  # speeds are counted in bins that are under 1% wide

_f32 = np.float32
_kernel = compiled(error_model="numpy")

Plane = NDArray[np.float32]


@dataclass(frozen=True, kw_only=True)
class FlowColour:
    """`scale` is P, the 95th percentile of the speed in the training clips, in pixels a frame.

    A frame's own scale is `weight` * P + (1 - `weight`) * its own percentile, at least `floor`.
    """

    scale: float
    gate: bool = True
    weight: float = 0.5
    floor: float = 0.5
    beta: float = 1

    def __post_init__(self) -> None:
        require(0 <= self.scale < 1e5, f"scale is {self.scale}; it is a speed in pixels a frame")
        require(0 <= self.weight <= 1, f"weight is {self.weight}; use 0 to 1")
        require(self.floor > 0 and self.beta >= 0, "floor must be above 0, and beta at least 0")

    def pictures(self, flows: Iterable[Flow]) -> Iterator[NDArray[np.uint8]]:
        """One (H, W, 3) picture for each field. The gate has a memory, so give a whole clip."""
        gate: Any = None
        for flow in flows:
            dx, dy, speed = _polar(np.ascontiguousarray(flow, np.float32))
            own = self.weight * self.scale + (1 - self.weight) * _percentile(speed)
            per_pixel = _f32(1 / max(own, self.floor))
            if self.gate:
                means = (cv2.blur(each, (_WINDOW, _WINDOW)) for each in (dx, dy))
                coherent = _coherent_share(*means)
                coherent = coherent if self.beta == 1 else coherent ** _f32(self.beta)
                memory = _f32(0 if gate is None else 0.8)
                gate = np.zeros_like(speed) if gate is None else gate
                _update_gate(gate, memory, coherent, speed, per_pixel)
            elif gate is None:
                gate = np.ones_like(speed)
            yield _paint(cv2.phase(dx, dy), speed, per_pixel, gate)


def mirrored_colours(pictures: NDArray[np.uint8]) -> None:
    """Turns each direction t into pi - t, in place, in a contiguous (..., 3) array."""
    _mirror_hue(pictures.reshape(-1))


def speed_counts(flow: Flow) -> NDArray[np.int64]:
    """A histogram that can be summed over any number of fields. Its bins are a float's top bits."""
    speeds = _polar(np.ascontiguousarray(flow, np.float32))[2].view(np.uint32).ravel()
    return np.bincount(speeds >> 23 - _BINS_PER_OCTAVE_BITS, minlength=256 << _BINS_PER_OCTAVE_BITS)


def percentile_of_counts(counts: NDArray[np.int64]) -> float:
    index = np.searchsorted(np.cumsum(counts), counts.sum() * PERCENTILE / 100)
    middle = np.uint32((2 * index + 1) << 22 - _BINS_PER_OCTAVE_BITS).view(np.float32)
    return round(float(middle), 4)


def _percentile(speed: Plane) -> float:
    """As `np.percentile`, with one partition."""
    rank = (speed.size - 1) * PERCENTILE / 100
    # Non-negative floats order as their bits do, and integers partition faster.
    ordered = np.partition(speed.view(np.uint32).ravel(), int(rank))[int(rank) :].view(np.float32)
    below, above = float(ordered[0]), float(ordered[1:].min() if len(ordered) > 1 else ordered[0])
    return below + (above - below) * (rank % 1)


@_kernel
def _polar(flow: Flow) -> tuple[Plane, Plane, Plane]:
    """Each vector's direction, as its x and y over its length; and that length."""
    planes, values = np.empty((3, flow.size // 2), np.float32), flow.reshape(-1)
    for i in range(planes.shape[1]):
        x, y = values[2 * i], values[2 * i + 1]
        speed = np.sqrt(x * x + y * y)
        shrink = _f32(1) / (speed + _EPSILON)
        planes[0, i], planes[1, i], planes[2, i] = x * shrink, y * shrink, speed
    shaped = planes.reshape(3, flow.shape[0], flow.shape[1])
    return shaped[0], shaped[1], shaped[2]


@_kernel
def _unit(value: Any) -> Any:
    value = value if value > 0 else _f32(0)
    return value if value < 1 else _f32(1)


@_kernel
def _coherent_share(mean_x: Plane, mean_y: Plane) -> Plane:
    shares, x, y = np.empty(mean_x.size, np.float32), mean_x.reshape(-1), mean_y.reshape(-1)
    for i in range(len(shares)):
        shares[i] = _unit((np.sqrt(x[i] * x[i] + y[i] * y[i]) - _f32(0.3)) * _f32(1 / 0.7))
    return shares.reshape(mean_x.shape)


@_kernel
def _update_gate(
    gate: Plane, memory: float, coherent: Plane, speed: Plane, per_pixel: float
) -> None:
    gates, shares, speeds = gate.reshape(-1), coherent.reshape(-1), speed.reshape(-1)
    for i in range(len(gates)):
        ratio = _unit(speeds[i] * per_pixel)
        mask = ratio * shares[i] if ratio >= _f32(0.02) else _f32(0)
        level = memory * gates[i] + (_f32(1) - memory) * mask
        gates[i] = level if level > _f32(1e-20) else _f32(0)  # denormal numbers are slow


@_kernel
def _paint(angle: Plane, speed: Plane, per_pixel: float, gate: Plane) -> NDArray[np.uint8]:
    angles, speeds, gates = angle.reshape(-1), speed.reshape(-1), gate.reshape(-1)
    out, one, two, half = np.empty(3 * len(angles), np.uint8), _f32(1), _f32(2), _f32(0.5)
    for i in range(len(angles)):
        value = _f32(255) * _unit(speeds[i] * per_pixel - _f32(0.03)) * gates[i]
        sextant = angles[i] * _f32(3 / np.pi)
        out[3 * i] = np.int32(value * _unit(abs(sextant - _f32(3)) - one) + half)
        out[3 * i + 1] = np.int32(value * _unit(two - abs(sextant - two)) + half)
        out[3 * i + 2] = np.int32(value * _unit(two - abs(sextant - _f32(4))) + half)
    return out.reshape(angle.shape[0], angle.shape[1], 3)


@_kernel
def _mirror_hue(values: NDArray[np.uint8]) -> None:
    for i in range(len(values) // 3):
        red, green, blue = values[3 * i], values[3 * i + 1], values[3 * i + 2]
        ends = max(red, green, blue) + min(red, green, blue)
        values[3 * i], values[3 * i + 1], values[3 * i + 2] = ends - red, ends - blue, ends - green
