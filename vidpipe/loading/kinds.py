"""What a crop, a resize and a flip mean for each kind of stream."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from vidpipe.loading.crops import Window
from vidpipe.loading.samplers import Indices
from vidpipe.motion import skeletons
from vidpipe.store.members import MemberReader
from vidpipe.store.streams import Stream


@dataclass(frozen=True)
class View:
    frames: Indices
    window: Window | None
    flipped: bool
    center_skeleton: bool = False
    align_skeleton: bool = False


def _picture(reader: MemberReader, view: View, stream: Stream) -> NDArray[Any]:
    clip, window = reader.read(view.frames), view.window
    if window is not None:
        x, y = window.width / window.out_width, window.height / window.out_height
        matrix = np.array([[x, 0, window.left + (x - 1) / 2], [0, y, window.top + (y - 1) / 2]])
        size, flags = (window.out_width, window.out_height), cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        clip = np.stack(
            [cv2.warpAffine(a, matrix, size, None, flags, cv2.BORDER_REPLICATE) for a in clip]
        )
    return np.ascontiguousarray(clip[:, :, ::-1]) if view.flipped else clip


def _flow(reader: MemberReader, view: View, stream: Stream) -> NDArray[Any]:
    clip, window = _picture(reader, view, stream), view.window
    x, y = (
        (window.out_width / window.width, window.out_height / window.height) if window else (1, 1)
    )
    clip *= np.array([-x if view.flipped else x, y], np.float32)
    return clip


def _skeleton(reader: MemberReader, view: View, stream: Stream) -> NDArray[Any]:
    """The first pose of the whole clip is the reference, whichever frames are sampled."""
    clip, joints = reader.read(), stream.recipe
    if view.flipped:
        clip = skeletons.mirrored(clip, joints["left_joints"], joints["right_joints"])
    if view.center_skeleton:
        clip = skeletons.centred(clip, joints["spine"][1])
    if view.align_skeleton:
        clip = skeletons.aligned(clip, joints["spine"], joints["shoulders"])
    return clip[view.frames]


KINDS: dict[str, Callable[[MemberReader, View, Stream], NDArray[Any]]] = {
    "picture": _picture,
    "flow": _flow,
    "skeleton": _skeleton,
}
