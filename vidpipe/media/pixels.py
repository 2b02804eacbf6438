"""Conversions of decoded frames: orientation, size and colour."""

import struct
from dataclasses import dataclass
from typing import Self

import numpy as np
from av import VideoFrame
from av.video.plane import VideoPlane
from av.video.reformatter import ColorRange, Colorspace, Interpolation, VideoReformatter
from numpy.typing import NDArray

Picture = NDArray[np.uint8]
"""(H, W, 3) RGB, or (H, W) grey where that is stated."""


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


def plane_array(plane: VideoPlane) -> Picture:
    """An (H, W) view of one 8-bit plane."""
    data = np.frombuffer(plane, np.uint8)  # type: ignore[call-overload]
    return data.reshape(-1, plane.line_size)[:, : plane.width]


class Converter:
    """Turns the frames of one video into upright frames of `width` x `height`."""

    def __init__(self, width: int, height: int, orientation: Orientation = UPRIGHT) -> None:
        self._size = width, height
        self._coded_size = orientation.size(width, height)
        self._orientation = orientation
        self._reformatter = VideoReformatter()

    def rgb(self, frame: VideoFrame) -> Picture:
        frame = self._reformatter.reformat(frame, *self._coded_size, "rgb24", threads=1)
        return self._orientation.apply(frame.to_ndarray())  # type: ignore[arg-type]

    def yuv(self, frame: VideoFrame) -> VideoFrame:
        """8-bit YUV that keeps the source's matrix and range, so that neither costs precision."""
        width, height = self._size
        is_yuv = frame.format.name.startswith(("yuv", "nv")) and frame.colorspace != 0
        is_full = is_yuv and (frame.color_range == ColorRange.JPEG or "yuvj" in frame.format.name)
        frame = self._reformatter.reformat(
            frame,
            *self._coded_size,
            "yuv444p" if width % 2 or height % 2 else "yuv420p",  # 4:2:0 needs even sides
            dst_colorspace=None if is_yuv else Colorspace.ITU601,
            dst_color_range=ColorRange.JPEG if is_full else ColorRange.MPEG,
            interpolation=Interpolation.AREA,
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
    return frame


def fit_short_side(width: int, height: int, short_side: int | None) -> tuple[int, int]:
    """Never larger than the source. A scaled long side is even."""
    if short_side is None or min(width, height) <= short_side:
        return width, height
    long_side = max(short_side, 2 * round(max(width, height) * short_side / min(width, height) / 2))
    return (long_side, short_side) if width > height else (short_side, long_side)
