"""The arrays of a sample as pictures: arrows for flow, and bones for skeletons."""

from collections.abc import Mapping, Sequence
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from vidpipe.build.arrays import flow_colour
from vidpipe.datasets.cards import card
from vidpipe.fields import Flow
from vidpipe.media.pixels import Picture
from vidpipe.motion.skeletons import body_mask
from vidpipe.store.streams import Stream

Frames = NDArray[np.uint8]
"""(T, H, W, 3)"""

GAP = 6
LEFT, RIGHT, MIDDLE = (80, 170, 255), (255, 150, 60), (230, 230, 230)

_ARROWS_ACROSS = 14
_MIN_SPEED = 0.25
_SKELETON_SIDE = 256


def drawn(
    sample: Mapping[str, Any], streams: Mapping[str, Stream], aligned: bool = False
) -> dict[str, Frames]:
    """By caption. Pictures are left as they are. Flow lies over the picture that it belongs to."""
    tiles, frames = {}, sample.get("frames_by_stream", {})
    for key, stream in streams.items():
        if stream.kind == "flow":
            alike = (
                sample[other]
                for other, each in streams.items()
                if each.name == stream.parent
                and sample[other].shape[:3] == sample[key].shape[:3]
                and np.array_equal(frames.get(other, []), frames.get(key, []))
            )
            pictures, gain = _flow(sample[key], next(alike, None))
            tiles[f"{key} (arrows x{gain:g})"] = pictures
        elif stream.kind == "skeleton":
            tiles[f"{key} (left is blue)"] = _skeletons(sample[key], stream.recipe, aligned)
        else:
            tiles[key] = sample[key]
    return tiles


def _flow(flows: Flow, under: Frames | None) -> tuple[Frames, float]:
    """Arrows are lengthened by a whole factor, so that fast ones about reach the next."""
    pictures = flow_colour(flows, gate=False)
    step = max(min(flows.shape[1:3]) // _ARROWS_ACROSS, 6)
    arrows = flows[:, step // 2 :: step, step // 2 :: step]
    speeds = np.linalg.norm(arrows, axis=-1)
    fast = np.percentile(speeds, 99) if speeds.size else 0
    gain = float(np.clip(np.floor(step / max(fast, 1e-3)), 1, 8))
    for t, picture in enumerate(pictures):
        if under is not None:
            grey = cv2.cvtColor(cv2.cvtColor(under[t], cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB)
            cv2.addWeighted(picture, 0.6, grey, 0.4, 0, picture)
        cells = np.argwhere(speeds[t] > _MIN_SPEED)
        starts = cells[:, ::-1] * step + step // 2
        ends = starts + gain * arrows[t][tuple(cells.T)]
        for start, end in np.rint(16 * np.stack([starts, ends], 1)).astype(int).tolist():
            cv2.arrowedLine(picture, start, end, (255, 255, 255), 1, cv2.LINE_AA, 4, 0.3)
    return pictures, gain


def _skeletons(clip: NDArray[np.float32], recipe: Mapping[str, Any], aligned: bool) -> Frames:
    """Seen from the sensor, or from the front once aligned. All frames share one scale."""
    pictures = np.full((len(clip), _SKELETON_SIDE, _SKELETON_SIDE, 3), 24, np.uint8)
    if not (present := body_mask(clip)).any():
        return pictures
    flat = clip[..., [0, 2 if aligned else 1]] * (1, -1)
    low, high = flat[present].min(axis=(0, 1)), flat[present].max(axis=(0, 1))
    scale = 0.85 * _SKELETON_SIDE / max((high - low).max(), 1e-6)
    points = np.rint((flat - (low + high) / 2) * scale + _SKELETON_SIDE / 2).astype(int)
    colours = dict.fromkeys(recipe["left_joints"], LEFT) | dict.fromkeys(
        recipe["right_joints"], RIGHT
    )
    for t, body in np.argwhere(present):
        for joint, parent in enumerate(card("ntu")["joint_parents"]):
            ends, colour = points[t, body, [joint, parent]].tolist(), colours.get(joint, MIDDLE)
            cv2.line(pictures[t], ends[0], ends[1], colour, 1, cv2.LINE_AA)
            cv2.circle(pictures[t], ends[0], 2, colour, -1, cv2.LINE_AA)
    return pictures


def sheet(title: str, rows: Mapping[str, Sequence[Picture] | Frames]) -> Picture:
    """A title, and under it a captioned row of frames for each entry."""
    parts = [caption(title, 0.7)]
    for name, frames in rows.items():
        parts += [caption(name, 0.5), joined(list(frames), axis=1, gap=GAP)]
    return np.pad(joined(parts, axis=0), [(0, GAP), (GAP, GAP), (0, 0)], constant_values=255)


def joined(pictures: Sequence[Picture], *, axis: int, gap: int = 0) -> Picture:
    """Down (0) or across (1), on white."""
    side, padded = max(picture.shape[1 - axis] for picture in pictures), []
    for picture in pictures:
        margins = [(0, 0)] * 3
        margins[axis], margins[1 - axis] = (0, gap), (0, side - picture.shape[1 - axis])
        padded.append(np.pad(picture, margins, constant_values=255))
    return np.concatenate(padded, axis)


def caption(text: str, scale: float) -> Picture:
    """What the font may lack is written as its code."""
    font, text = cv2.FONT_HERSHEY_SIMPLEX, text.encode("ascii", "backslashreplace").decode()[:200]
    (width, _), _ = cv2.getTextSize(text, font, scale, 1)
    band = np.full((round(52 * scale), width + GAP, 3), 255, np.uint8)
    cv2.putText(band, text, (0, round(38 * scale)), font, scale, (0, 0, 0), 1, cv2.LINE_AA)
    return band


def png(picture: Picture) -> bytes:
    return cv2.imencode(".png", picture[..., ::-1])[1].tobytes()
