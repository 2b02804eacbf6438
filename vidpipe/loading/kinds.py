"""What a crop, a resize and a flip mean for each kind of stream."""

import functools
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from vidpipe.fields import Field
from vidpipe.loading.crops import Window
from vidpipe.loading.fused import paint_window
from vidpipe.loading.samplers import Indices
from vidpipe.media.pixels import Decoded
from vidpipe.motion import skeletons
from vidpipe.motion.colour import mirrored_colours
from vidpipe.store.members import MemberReader
from vidpipe.store.streams import Stream

Array = NDArray[Any]


@dataclass(frozen=True)
class View:
    frames: Indices
    window: Window
    flipped: bool
    grey: bool = False
    center_skeleton: bool = False
    align_skeleton: bool = False


Render = Callable[[MemberReader, Sequence[View], Stream], list[Array]]
"""Makes all the views of one clip, decoding each frame once."""


def _picture_painter(view: View) -> Callable[[Decoded, Array], None]:
    warp = _Warp(view.window, view.flipped)

    def paint(frame: Decoded, out: Array) -> None:
        if warp.is_bilinear and (planes := frame.planes()):
            paint_window(planes, view.window, view.flipped, out)
        else:
            warp(frame.rgb, out)
        if view.grey:
            cv2.cvtColor(cv2.cvtColor(out, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB, out)

    return paint


def _flow_painter(view: View) -> Callable[[Field, Array], None]:
    box = view.window
    scale_x, scale_y = box.out_width / box.width, box.out_height / box.height
    scale = np.float32(-scale_x if view.flipped else scale_x), np.float32(scale_y)
    warp = functools.cache(lambda cell: _Warp(box, view.flipped, cell))
    planes = np.empty((2, box.out_height, box.out_width), np.float32)

    def paint(field: Field, out: Array) -> None:
        # Straight from the stored grid, plane by plane: OpenCV is slow on two channels.
        for axis, plane in enumerate(cv2.split(field.grid)):
            warp(field.cell)(np.multiply(plane, scale[axis], plane), planes[axis])
        cv2.merge(list(planes), out)

    return paint


def _pictures(reader: MemberReader, views: Sequence[View], stream: Stream) -> list[Array]:
    return _paint(views, reader.decoded, list(map(_picture_painter, views)), 3, np.uint8)


def _flow_colours(reader: MemberReader, views: Sequence[View], stream: Stream) -> list[Array]:
    clips = _pictures(reader, views, stream)
    for clip, view in zip(clips, views, strict=True):
        if view.flipped:
            mirrored_colours(clip)
    return clips


def _flows(reader: MemberReader, views: Sequence[View], stream: Stream) -> list[Array]:
    return _paint(views, reader.fields, list(map(_flow_painter, views)), 2, np.float32)


def _skeletons(reader: MemberReader, views: Sequence[View], stream: Stream) -> list[Array]:
    """The first pose of the whole clip is the reference, whichever frames are sampled."""
    whole, joints = reader.read(), stream.recipe

    def render(view: View) -> Array:
        clip = whole
        if view.flipped:
            clip = skeletons.mirrored(clip, joints["left_joints"], joints["right_joints"])
        if view.center_skeleton:
            clip = skeletons.centred(clip, joints["spine"][1])
        if view.align_skeleton:
            clip = skeletons.aligned(clip, joints["spine"], joints["shoulders"])
        return clip[view.frames]

    return list(map(render, views))


KINDS: dict[str, Render] = {
    "picture": _pictures,
    "flow": _flows,
    "flow colour": _flow_colours,
    "skeleton": _skeletons,
}


def each_frame(reader: MemberReader, view: View, stream: Stream) -> Iterator[Array]:
    """An unflipped view of ascending frames, without holding more than one."""
    if stream.kind == "skeleton":
        return iter(reader.read(view.frames))
    if stream.kind == "flow":
        return _each(reader.fields(view.frames), view, _flow_painter(view), 2, np.float32)
    return each_picture(reader.decoded(view.frames), view)


def each_picture(decoded: Iterable[Decoded], view: View) -> Iterator[Array]:
    return _each(decoded, view, _picture_painter(view), 3, np.uint8)


def _each(
    decoded: Iterable[Any], view: View, paint: Callable[..., None], channels: int, dtype: type
) -> Iterator[Array]:
    for frame in decoded:
        out: Array = np.empty((view.window.out_height, view.window.out_width, channels), dtype)
        paint(frame, out)
        yield out


def _paint(
    views: Sequence[View],
    decode: Callable[[Indices], Iterable[Any]],
    painters: Sequence[Callable[[Any, Array], None]],
    channels: int,
    dtype: type,
) -> list[Array]:
    clips: list[Array] = []
    uses: dict[int, list[tuple[Callable[[Any, Array], None], Array]]] = {}
    for view, paint in zip(views, painters, strict=True):
        shape = len(view.frames), view.window.out_height, view.window.out_width, channels
        clips.append(np.empty(shape, dtype))
        for frame, out in zip(view.frames.tolist(), clips[-1], strict=True):
            uses.setdefault(frame, []).append((paint, out))
    wanted = sorted(uses)
    for frame, decoded in zip(wanted, decode(np.array(wanted)), strict=True):
        for paint, out in uses[frame]:
            paint(decoded, out)
    return clips


class _Warp:
    """Crops, scales and mirrors images that have `cell` pixels to a sample."""

    def __init__(self, box: Window, flipped: bool, cell: int = 1) -> None:
        x, y = box.width / box.out_width / cell, box.height / box.out_height / cell
        # Bilinear sampling would miss dots and alias at half the size, so average blocks first.
        self._blocks = max(int(x), 1), max(int(y), 1)
        x, y = x / self._blocks[0], y / self._blocks[1]
        left = box.left / cell / self._blocks[0] + (x - 1) / 2
        top = box.top / cell / self._blocks[1] + (y - 1) / 2
        self._size = box.out_width, box.out_height
        self._matrix = np.array([[x, 0, left], [0, y, top]])
        self._flipped = flipped
        is_plain_crop = x == y == 1 and left % 1 == top % 1 == 0
        rows, columns = (
            slice(int(top), int(top) + box.out_height),
            slice(int(left), int(left) + box.out_width),
        )
        self._plain_crop = (rows, columns) if is_plain_crop else None
        self.is_bilinear = self._blocks == (1, 1) and not is_plain_crop

    def __call__(self, image: Array, out: Array) -> None:
        if self._blocks != (1, 1):
            fx, fy = (1 / block for block in self._blocks)
            image = cv2.resize(image, None, fx=fx, fy=fy, interpolation=cv2.INTER_AREA)
        if self._plain_crop and (part := image[self._plain_crop]).shape == out.shape:
            out[:] = part
        else:
            flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
            cv2.warpAffine(image, self._matrix, self._size, out, flags, cv2.BORDER_REPLICATE)
        if self._flipped:  # not in the matrix, whose rounding would make it an inexact mirror
            cv2.flip(out, 1, out)
