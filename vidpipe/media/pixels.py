"""Conversions of decoded frames: orientation, size and colour."""

import functools
import struct
import threading
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from av import VideoFrame
from av.video.plane import VideoPlane
from av.video.reformatter import ColorRange, Colorspace, Interpolation, VideoReformatter
from numpy.typing import NDArray

from vidpipe.errors import require

Picture = NDArray[np.uint8]
"""(H, W, 3) RGB, or (H, W) grey where that is stated."""

_CAREFUL = Interpolation.ACCURATE_RND | Interpolation.FULL_CHR_H_INT  # for a change of matrix
_GREY = np.array([[1, 0, 0, 0]] * 3, np.float32)  # no fit may tint lossless dots
_CHROMA_CELLS = {"yuv420p": 2, "yuvj420p": 2, "yuv444p": 1, "yuvj444p": 1}


@dataclass(frozen=True)
class Orientation:
    """What turns a coded frame upright: a transposition, then mirrorings."""

    transpose: bool = False
    mirror_x: bool = False
    mirror_y: bool = False

    @classmethod
    def of(cls, frame: VideoFrame) -> Self:
        # `frame.rotation` alone would lose a mirroring, and with it left and right.
        matrix = frame.side_data.get("DISPLAYMATRIX")
        if matrix is None:
            return cls()
        a, b, _, c, d, *_ = struct.unpack("9i", bytes(matrix))
        return cls(False, a < 0, d < 0) if abs(a) >= abs(b) else cls(True, c < 0, b < 0)

    def size(self, width: int, height: int) -> tuple[int, int]:
        return (height, width) if self.transpose else (width, height)

    def apply(self, image: Picture) -> Picture:
        image = image.swapaxes(0, 1) if self.transpose else image
        return image[:: -1 if self.mirror_y else 1, :: -1 if self.mirror_x else 1]


UPRIGHT = Orientation()


class _Reformatters(threading.local):
    """They are slow to set up, so clips share them."""

    def __init__(self) -> None:
        self.to_rgb, self.to_yuv = VideoReformatter(), VideoReformatter()


_shared = _Reformatters()


def _rows(plane: VideoPlane) -> Picture:
    return np.ndarray((plane.height, plane.line_size), np.uint8, plane)  # type: ignore[arg-type]


def plane_array(plane: VideoPlane) -> Picture:
    """An (H, W) view of one 8-bit plane."""
    return _rows(plane)[:, : plane.width]


class Planes(NamedTuple):
    """8-bit YUV. Rows may be longer than `width`."""

    y: Picture
    u: Picture
    v: Picture
    width: int
    chroma_cell: int
    matrix: NDArray[np.float32]
    """(3, 4): red, green and blue from (Y, U - 128, V - 128, 1)."""


@functools.cache
def _yuv_matrix(layout: str, colorspace: int, color_range: int) -> NDArray[np.float32]:
    """Fitted to FFmpeg's conversion, which is a level darker than the standard's formula.

    Otherwise resized training clips would be brighter than merely cropped test clips.
    """
    frame, cell = VideoFrame(64, 64, layout), _CHROMA_CELLS[layout]
    frame.colorspace, frame.color_range = colorspace, color_range
    yuv = np.random.default_rng(0).integers([80, 104, 104], [176, 152, 152], (32, 32, 3))
    for axis, plane in enumerate(frame.planes):
        repeats = 2 // cell if axis else 2
        plane_array(plane)[:] = yuv[..., axis].repeat(repeats, 0).repeat(repeats, 1)
    rgb = Converter(64, 64).rgb(frame)[::2, ::2].reshape(-1, 3)
    samples = np.c_[yuv.reshape(-1, 3) - (0, 128, 128), np.ones(len(rgb))]
    return np.ascontiguousarray(np.linalg.lstsq(samples, rgb)[0].T, np.float32)


class Decoded:
    """A decoded frame, converted only in the way that its user needs."""

    def __init__(self, frame: VideoFrame, converter: "Converter") -> None:
        self._frame, self._converter = frame, converter

    @functools.cached_property
    def rgb(self) -> Picture:
        return self._converter.rgb(self._frame)

    def planes(self) -> Planes | None:
        """None unless the frame is common YUV, upright and of its final size."""
        frame, name = self._frame, self._frame.format.name
        cell, sides = _CHROMA_CELLS.get(name), (frame.width, frame.height)
        if not cell or any(x < 4 or x % cell for x in sides) or not self._converter.keeps(frame):
            return None
        y, u, v = map(_rows, frame.planes)
        is_grey = "yuvj" in name and all((x[:, : frame.width // cell] == 128).all() for x in (u, v))
        matrix = _GREY if is_grey else _yuv_matrix(name, frame.colorspace, frame.color_range)
        return Planes(y, u, v, frame.width, cell, matrix)


class Converter:
    """Turns the frames of one video into upright frames of `width` x `height`."""

    def __init__(self, width: int, height: int, orientation: Orientation = UPRIGHT) -> None:
        self._size = width, height
        self._coded_size = orientation.size(width, height)
        self._orientation = orientation

    def keeps(self, frame: VideoFrame) -> bool:
        return self._orientation == UPRIGHT and (frame.width, frame.height) == self._size

    def rgb(self, frame: VideoFrame) -> Picture:
        frame = _shared.to_rgb.reformat(frame, *self._coded_size, "rgb24", threads=1)
        return self._orientation.apply(frame.to_ndarray())  # type: ignore[arg-type]

    def yuv(self, frame: VideoFrame, *, plain: bool = False) -> VideoFrame:
        """8-bit YUV that keeps the source's matrix and range, so that neither costs precision.

        `plain` gives limited-range BT.601 in 4:2:0, for a codec that records neither.
        """
        width, height = self._size
        is_yuv = frame.format.name.startswith(("yuv", "nv")) and frame.colorspace != 0 and not plain
        is_full = is_yuv and (frame.color_range == ColorRange.JPEG or "yuvj" in frame.format.name)
        frame = _shared.to_yuv.reformat(
            frame,
            *self._coded_size,
            "yuv444p" if (width % 2 or height % 2) and not plain else "yuv420p",  # x264 needs that
            dst_colorspace=None if is_yuv else Colorspace.ITU601,
            dst_color_range=ColorRange.JPEG if is_full else ColorRange.MPEG,
            interpolation=Interpolation.AREA | _CAREFUL * plain,
            threads=1,
        )
        return frame if self._orientation == UPRIGHT else self._turned(frame)

    def _turned(self, frame: VideoFrame) -> VideoFrame:
        turned = VideoFrame(*self._size, frame.format.name)
        copy_colour_tags(frame, turned)
        for source, target in zip(frame.planes, turned.planes, strict=True):
            plane_array(target)[:] = self._orientation.apply(plane_array(source))
        return turned


def copy_colour_tags(source: object, target: object) -> None:
    for tag in ("colorspace", "color_range", "color_primaries", "color_trc"):
        setattr(target, tag, getattr(source, tag))


def frame_of(picture: Picture) -> VideoFrame:
    layout = "gray" if picture.ndim == 2 else "rgb24"
    frame = VideoFrame.from_ndarray(np.ascontiguousarray(picture), layout)
    frame.color_range = ColorRange.JPEG
    frame.colorspace = frame.colorspace if picture.ndim == 2 else 0  # FFmpeg's number for RGB
    return frame


def doubled_frame(picture: Picture) -> VideoFrame:
    """4:2:0 at twice the size, made from 4:4:4 without filtering."""
    options: Any = {"dst_colorspace": Colorspace.ITU601, "dst_color_range": ColorRange.MPEG}
    full = _shared.to_yuv.reformat(frame_of(picture), format="yuv444p", threads=1, **options)
    frame = VideoFrame(2 * full.width, 2 * full.height, "yuv420p")
    copy_colour_tags(full, frame)
    y, u, v = map(plane_array, full.planes)
    for plane, values in zip(frame.planes, (y.repeat(2, 0).repeat(2, 1), u, v), strict=True):
        plane_array(plane)[:] = values
    return frame


def check_short_side(short_side: int | None) -> None:
    require(short_side is None or short_side >= 16, "short_side must be at least 16")


def fit_short_side(width: int, height: int, short_side: int | None) -> tuple[int, int]:
    """Never larger than the source. A scaled long side is even."""
    if short_side is None or min(width, height) <= short_side:
        return width, height
    long_side = max(short_side, 2 * round(max(width, height) * short_side / min(width, height) / 2))
    return (long_side, short_side) if width > height else (short_side, long_side)
