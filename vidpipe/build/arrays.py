"""Flow and renderings as plain functions on arrays."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from vidpipe.build.flow_methods import flow_function
from vidpipe.errors import require
from vidpipe.fields import Flow
from vidpipe.locations import PathLike
from vidpipe.media.encode import write_for_browsers
from vidpipe.media.pixels import Picture
from vidpipe.motion.colour import FlowColour, percentile_of_counts, speed_counts
from vidpipe.motion.dots import Dots
from vidpipe.motion.noise import DenseNoise
from vidpipe.store.writing import output_file


def optical_flow(frames: ArrayLike, method: str = "dis", **options: Any) -> Flow:
    """(N, H, W, 3) uint8 RGB, or (N, H, W) grey, gives (N-1, H, W, 2) float32 pixels."""
    frames = np.asarray(frames)
    frames = _coloured(frames) if frames.ndim == 3 else frames
    is_video = frames.ndim == 4 and frames.shape[3] == 3 and frames.size and len(frames) > 1
    require(bool(is_video) and frames.dtype == np.uint8, "frames must be (N >= 2, H, W, 3) uint8")
    fields = flow_function(method, options)(frames)
    return _stacked((field.dense() for field in fields), len(frames) - 1)


def random_dots(flows: ArrayLike, *, seed: int = 0, **options: Any) -> Picture:
    """AFF: (N-1, H, W, 2) flow gives (N, H, W, 3) uint8."""
    return _rendered(Dots(**options), flows, seed)


def dense_noise(flows: ArrayLike, *, seed: int = 0, **options: Any) -> Picture:
    """AFD: (N-1, H, W, 2) flow gives (N, H, W, 3) uint8."""
    return _rendered(DenseNoise(**options), flows, seed)


def flow_colour(flows: ArrayLike, *, scale: float | None = None, **options: Any) -> Picture:
    """(T, H, W, 2) flow gives (T, H, W, 3) uint8. Without `scale`, it is fitted on these fields."""
    checked = _checked(flows)
    if scale is None:
        scale = percentile_of_counts(sum(map(speed_counts, checked), np.zeros(1, np.int64)))
    return _stacked(FlowColour(scale=scale, **options).pictures(checked), len(checked))


def save_video(
    frames: Iterable[ArrayLike], path: PathLike, *, fps: float = 30, overwrite: bool = False
) -> None:
    """Writes (H, W, 3) RGB or (H, W) grey uint8 frames as an MP4 that browsers play."""
    require(0.01 <= fps <= 1000, f"fps is {fps}; use 0.01 to 1000")
    with output_file(path, [".mp4"], overwrite) as file:
        write_for_browsers(_pictures(frames), file, float(fps))


def _pictures(frames: Iterable[ArrayLike]) -> Iterator[Picture]:
    shape = None
    for frame in map(np.asarray, frames):
        shape = shape or frame.shape
        is_picture = frame.ndim > 1 and frame.shape[2:] in ((), (3,)) and frame.dtype == np.uint8
        require(is_picture, "frames must be (H, W, 3) or (H, W) uint8")
        require(all(4 <= x <= 8192 for x in shape[:2]), f"a frame is {shape}; sides are 4 to 8,192")
        require(frame.shape == shape, f"a frame of {frame.shape} follows frames of {shape}")
        yield frame
    require(shape is not None, "there are no frames")


def _rendered(renderer: Dots | DenseNoise, flows: ArrayLike, seed: int) -> Picture:
    checked = _checked(flows)
    pictures = _stacked(renderer.pictures(checked, np.random.default_rng(seed)), len(checked) + 1)
    return _coloured(pictures) if pictures.ndim == 3 else pictures


def _checked(flows: ArrayLike) -> Flow:
    array = np.asarray(flows, np.float32)
    is_flow = array.ndim == 4 and array.shape[3] == 2 and array.size > 0
    require(is_flow and bool(np.isfinite(array).all()), "flows must be (T, H, W, 2) and finite")
    return array


def _coloured(greys: NDArray[Any]) -> NDArray[Any]:
    return np.stack([greys] * 3, axis=-1)


def _stacked(arrays: Iterable[NDArray[Any]], count: int) -> NDArray[Any]:
    """Without holding everything twice, as `np.stack` would."""
    for index, array in enumerate(arrays):
        if index == 0:
            result = np.empty((count, *array.shape), array.dtype)
        result[index] = array
    return result
