"""Sequential decoding of source videos. Frame i is the i-th frame that this yields."""

import heapq
import itertools
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from fractions import Fraction
from typing import IO

import av
from av import VideoFrame, VideoStream
from av.container import InputContainer
from av.stream import Disposition

from vidpipe.errors import BadClipError
from vidpipe.media.containers import open_container
from vidpipe.media.pixels import Converter, Orientation, Picture, fit_short_side
from vidpipe.packets import MAX_FRAMES, MAX_PIXELS
from vidpipe.watch import watch

_REORDER_DEPTH = 4
_WORTH_SEEKING_SECONDS = 5

TimedFrame = tuple[float, VideoFrame]
"""A frame and its time in seconds since the first frame."""


def video_stream(container: InputContainer) -> VideoStream:
    for stream in container.streams.video:
        if not stream.disposition & Disposition.attached_pic:  # cover art
            if stream.codec_context is None:
                raise BadClipError("its video codec is not supported")
            _check_size(stream.codec_context.width, stream.codec_context.height)
            stream.codec_context.thread_count = 1
            stream.codec_context.options = {"max_pixels": str(MAX_PIXELS)}
            return stream
    raise BadClipError("it has no video stream")


def _check_size(width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise BadClipError(f"{width}x{height} is over the limit of {MAX_PIXELS:,} px")


def exact_rate(fps: float | Fraction) -> Fraction:
    return Fraction(fps).limit_denominator(1001)


class SourceVideo:
    """One pass over a video. Sizes are those of the first frame, turned upright."""

    def __init__(
        self, frames: Iterator[VideoFrame], fps: Fraction, origin_seconds: float | None = None
    ) -> None:
        """`origin_seconds` is the timestamp of the video's first frame, if `frames` start later."""
        first = next(frames, None)
        if first is None:
            raise BadClipError("no frame of it can be decoded")
        self.fps, self.origin_seconds = fps, origin_seconds
        self.orientation = Orientation.of(first)
        self.width, self.height = self.orientation.size(first.width, first.height)
        self.first_timestamp = first.time
        self.frames: Iterator[VideoFrame] = itertools.chain([first], frames)

    def converter(self, short_side: int | None) -> Converter:
        return Converter(*fit_short_side(self.width, self.height, short_side), self.orientation)

    def pictures(self, short_side: int | None = None) -> Iterator[Picture]:
        return map(self.converter(short_side).rgb, self.frames)

    def timed_frames(self) -> Iterator[TimedFrame]:
        """Packed B-frames carry each other's timestamps, so the times are sorted on the way."""
        frames: deque[VideoFrame] = deque()
        times: list[float] = []
        latest, origin = -1 / float(self.fps), self.origin_seconds
        for frame in itertools.chain(self.frames, [None]):
            if frame is not None:
                latest = latest + 1 / float(self.fps) if frame.time is None else frame.time
                frames.append(frame)
                heapq.heappush(times, latest)
            while len(frames) > (0 if frame is None else _REORDER_DEPTH):
                origin = times[0] if origin is None else origin
                yield heapq.heappop(times) - origin, frames.popleft()


@contextmanager
def open_video(file: IO[bytes], from_seconds: float = 0) -> Iterator[SourceVideo]:
    """The frames begin at or before `from_seconds`."""
    with open_container(file) as container:
        stream = video_stream(container)
        fps = exact_rate(float(stream.average_rate or stream.guessed_rate or 25))
        video = SourceVideo(_decode(container, stream), fps)
        origin = video.first_timestamp
        # Only these containers index their keyframes by true time.
        is_indexed = container.format.name.startswith(("mov", "matroska"))
        if from_seconds < _WORTH_SEEKING_SECONDS or not is_indexed or origin is None:
            yield video
            return
        with suppress(BadClipError, av.FFmpegError):
            container.seek(int((origin + from_seconds - 1) / stream.time_base), stream=stream)
            video = SourceVideo(_decode(container, stream), fps, origin)
        first = None if video.origin_seconds is None else video.first_timestamp
        if first is not None and first <= origin + from_seconds:
            yield video
            return
    with open_video(file) as video:
        yield video


def _decode(container: InputContainer, stream: VideoStream) -> Iterator[VideoFrame]:
    packets = watch.steps(container.demux(stream))
    frames = (frame for packet in packets for frame in watch.call(packet.decode))
    for index, frame in enumerate(frames):
        if frame.is_corrupt:  # the decoder painted over what it could not read
            raise BadClipError(f"the frame at {frame.time or 0:.2f} s is damaged")
        if index == MAX_FRAMES:
            raise BadClipError(f"it is over the limit of {MAX_FRAMES:,} frames")
        yield frame
