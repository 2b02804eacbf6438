"""Whether a rendering keeps the motion, and whether one of its frames gives the actor away."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from vidpipe.media.pixels import Picture
from vidpipe.motion.farneback import Farneback
from vidpipe.store.store import Store

MAX_CLIPS, FRAMES_PER_CLIP = 32, 4
MOVING_PIXELS, STILL_PIXELS = 1.0, 0.25

_BLOCK = 16


def renderings(store: Store) -> list[str]:
    """The streams that are pictures made from flow."""
    ready = {name: each for name, each in store.streams.items() if store.state(name) == "ready"}
    from_flow = (x for x in ready.values() if x.parent and ready[x.parent].kind == "flow")
    return [stream.name for stream in from_flow]


def weigh(store: Store, name: str) -> dict[str, Any]:
    """On late frames, where a leak has had time to build up. A figure without data is None."""
    parent = store.streams[name].parent or ""
    rows = store.usable(None, [name, parent]).catalog_rows
    count = len(rows[name])
    cosines, pairs, blocks = [], [], []
    for clip in np.unique(np.linspace(0, count - 1, min(count, MAX_CLIPS)).astype(int)):
        pictures, flows = (store.reader_at(x, int(rows[x][clip])) for x in (name, parent))
        last = flows.encoding.num_frames - 1
        for frame in np.unique(np.linspace(last // 2, last, FRAMES_PER_CLIP).astype(int)):
            shown, (flow,) = pictures.read([frame, frame + 1]), flows.read([frame])
            speed = np.linalg.norm(flow, axis=2)
            recovered = next(Farneback().fields(shown)).dense()[speed > MOVING_PIXELS]
            source = flow[speed > MOVING_PIXELS]
            lengths = np.linalg.norm(recovered, axis=1) * np.linalg.norm(source, axis=1)
            cosines.append(_total((recovered * source).sum(axis=1) / np.maximum(lengths, 1e-9)))
            products = _neighbour_products(shown[1])
            pairs.append([_total(products[is_in]) for is_in in _regions(speed)])
            blocks.append(_block_areas(shown[1], products, speed))
    moving, still = np.reshape(pairs, (-1, 2, 2)).swapaxes(0, 1)
    areas = [_mean(each) for each in np.reshape(blocks, (-1, 2, 2)).swapaxes(0, 1)]
    return {
        "frames": len(cosines),
        "flow_cosine": _mean(np.reshape(cosines, (-1, 2))),
        "neighbour_correlation_moving": _mean(moving),
        "neighbour_correlation_still": _mean(still),
        "single_frame_auc": max((max(x, 1 - x) for x in areas if x is not None), default=None),
    }


def _total(values: NDArray[Any]) -> tuple[float, int]:
    return float(values.sum(dtype=np.float64)), values.size


def _mean(totals: NDArray[Any]) -> float | None:
    total, count = totals.sum(axis=0)
    return float(total / count) if count else None


def _regions(speed: NDArray[Any]) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    return speed > MOVING_PIXELS, speed < STILL_PIXELS


def _neighbour_products(picture: Picture) -> NDArray[np.float32]:
    """Their mean over a region is the correlation with the right and lower neighbours."""
    values = (picture - picture.mean()) / max(picture.std(), 1e-9)
    return (values * (np.roll(values, -1, 0) + np.roll(values, -1, 1)) / 2).mean(axis=2, dtype="f4")


def _block_areas(
    picture: Picture, products: NDArray[np.float32], speed: NDArray[Any]
) -> list[tuple[float, int]]:
    """For brightness and for smoothness: how often a moving block has more than a still one."""
    size = max(speed.shape[1] // _BLOCK, 1), max(speed.shape[0] // _BLOCK, 1)
    planes = picture.mean(axis=2, dtype="f4"), products, speed
    *cues, speeds = (cv2.resize(each, size, interpolation=cv2.INTER_AREA) for each in planes)
    moving, still = _regions(speeds)
    areas = []
    for cue in cues:
        ordered = np.sort(cue[still])
        below = np.searchsorted(ordered, cue[moving]) + np.searchsorted(
            ordered, cue[moving], "right"
        )
        areas.append((float(below.sum()) / 2, int(moving.sum()) * len(ordered)))
    return areas
