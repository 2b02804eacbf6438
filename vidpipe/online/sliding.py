"""Frames one at a time, each decoded once, and windows that slide over them."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from vidpipe.errors import BadClipError, SourceError, require
from vidpipe.loading.crops import Crop, Window, window_of
from vidpipe.loading.kinds import View, each_frame, each_picture
from vidpipe.loading.samplers import require_counts
from vidpipe.locations import Location, PathLike
from vidpipe.media.cutting import at_rate
from vidpipe.media.pixels import Decoded
from vidpipe.media.source import open_video
from vidpipe.store.store import Store

Array = NDArray[Any]

_SPARE_WINDOWS = 3


def windows(frames: Iterable[ArrayLike], length: int = 16) -> Iterator[Array]:
    """One (length, ...) window for each frame, which is its last. The first frame fills the start.

    Windows share memory, so they are read-only. They stay valid however long they are kept.
    """
    require_counts(length=length)
    return _windows(frames, length)


def _windows(frames: Iterable[ArrayLike], length: int) -> Iterator[Array]:
    buffer, end = np.empty(0), 0
    for frame in map(np.asarray, frames):
        if end == len(buffer):  # a new buffer, since windows into the old one may be in use
            history = buffer[end - length + 1 :] if end else frame
            like = buffer[0] if end else frame
            buffer = np.empty(((_SPARE_WINDOWS + 1) * length, *like.shape), like.dtype)
            buffer[: length - 1], end = history, length - 1
        if frame.shape != buffer.shape[1:] or frame.dtype != buffer.dtype:
            require(False, f"a frame of {frame.shape} {frame.dtype} is unlike those before it")
        buffer[end], end = frame, end + 1
        window = buffer[end - length : end]
        window.flags.writeable = False
        yield window


def frames(
    source: Store | PathLike,
    clip_id: str | None = None,
    *,
    stream: str | None = None,
    crop: Crop | None = None,
    fps: float | None = None,
) -> Iterator[Array]:
    """Of a video file, or with `clip_id` of a stored clip. `fps` resamples a file."""
    if clip_id is None:
        require(
            not isinstance(source, Store) and stream is None,
            "a stream needs a store and a clip's id",
        )
        require(fps is None or 0.01 <= fps <= 1000, f"fps is {fps}; use 0.01 to 1000")
        location = Location.of(source)  # type: ignore[arg-type]
        if location.size() is None:
            raise SourceError(f"{location} is not a video file. For a store, name a clip.")
        return _from_file(location, crop, fps)
    require(fps is None, "a stored clip keeps its rate; ingest it with fps")
    store = source if isinstance(source, Store) else Store(source)
    return stored_frames(store, clip_id, stream or store.root, None, crop)


def stored_frames(
    store: Store, clip_id: str, stream: str, indices: Iterable[int] | None, crop: Crop | None
) -> Iterator[Array]:
    """`indices` never go back. Flow at a step is the motion up to it: the next frame is unseen."""
    reader = store.reader(clip_id, stream)
    count = store.reader(clip_id, store.root).encoding.num_frames
    wanted = np.arange(count) if indices is None else np.fromiter(indices, np.int64)
    wanted, repeats = np.unique(
        np.maximum(wanted - (count - reader.encoding.num_frames), 0), return_counts=True
    )
    view = View(wanted, _window(crop, reader.encoding.width, reader.encoding.height), False)
    arrays = each_frame(reader, view, store.stream(stream))
    return (array for array, times in zip(arrays, repeats, strict=True) for _ in range(times))


def _window(crop: Crop | None, width: int, height: int) -> Window:
    require(crop is None or getattr(crop, "views", 0) == 1, f"{crop!r} is not a single crop")
    return window_of(crop, width, height)


def _from_file(location: Location, crop: Crop | None, fps: float | None) -> Iterator[Array]:
    try:
        with location.open() as file, open_video(file) as video:
            converter = video.converter(None)
            shown = video.frames if fps is None else at_rate(video, fps)
            view = View(np.empty(0, np.int64), _window(crop, video.width, video.height), False)
            yield from each_picture((Decoded(frame, converter) for frame in shown), view)
    except BadClipError as error:
        raise BadClipError(f"{location}: {error}") from error
