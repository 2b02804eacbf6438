"""Sequential decoding of source videos. Frame i is the i-th frame that this yields."""

import heapq
import itertools
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from fractions import Fraction
from typing import IO

from av import VideoFrame, VideoStream
from av.container import InputContainer
from av.stream import Disposition

from vidpipe.errors import BadClipError
from vidpipe.media.containers import open_container
from vidpipe.media.pixels import Converter, Orientation, Picture, fit_short_side

_REORDER_DEPTH = 4

TimedFrame = tuple[float, VideoFrame]
"""A frame and its time in seconds since the first frame."""


def video_stream(container: InputContainer) -> VideoStream:
    for stream in container.streams.video:
        if not stream.disposition & Disposition.attached_pic:  # cover art
            if stream.codec_context is None:
                raise BadClipError("its video codec is not supported")
            stream.codec_context.thread_count = 1
            return stream
    raise BadClipError("it has no video stream")


def exact_rate(fps: float | Fraction) -> Fraction:
    return Fraction(fps).limit_denominator(1001)


class SourceVideo:
    """One pass over a video. Sizes are those of the first frame, turned upright."""

    def __init__(self, container: InputContainer) -> None:
        self.stream = video_stream(container)
        self.fps = exact_rate(self.stream.average_rate or self.stream.guessed_rate or 25)
        decoded = self._decode(container)
        first = next(decoded, None)
        if first is None:
            raise BadClipError("no frame of it can be decoded")
        self.orientation = Orientation.of(first)
        self.width, self.height = self.orientation.size(first.width, first.height)
        self.frames: Iterator[VideoFrame] = itertools.chain([first], decoded)

    def _decode(self, container: InputContainer) -> Iterator[VideoFrame]:
        count = 0
        for packet in container.demux(self.stream):
            for frame in packet.decode():
                if frame.is_corrupt:  # the decoder painted over what it could not read
                    raise BadClipError(f"frame {count} is damaged")
                count += 1
                yield frame

    def converter(self, short_side: int | None) -> Converter:
        return Converter(*fit_short_side(self.width, self.height, short_side), self.orientation)

    def pictures(self, short_side: int | None = None) -> Iterator[Picture]:
        return map(self.converter(short_side).rgb, self.frames)

    def timed_frames(self) -> Iterator[TimedFrame]:
        """Packed B-frames carry each other's timestamps, so the times are sorted on the way."""
        frames: deque[VideoFrame] = deque()
        times: list[float] = []
        latest, origin = -1 / float(self.fps), None
        for frame in itertools.chain(self.frames, [None]):
            if frame is not None:
                latest = latest + 1 / float(self.fps) if frame.time is None else frame.time
                frames.append(frame)
                heapq.heappush(times, latest)
            while len(frames) > (0 if frame is None else _REORDER_DEPTH):
                origin = times[0] if origin is None else origin
                yield heapq.heappop(times) - origin, frames.popleft()


@contextmanager
def open_video(file: IO[bytes]) -> Iterator[SourceVideo]:
    with open_container(file) as container:
        yield SourceVideo(container)


def at_rate(frames: Iterable[TimedFrame], fps: float, source_fps: float) -> Iterator[TimedFrame]:
    """For each tick of a steady clock, the frame that is nearest in time."""
    tick = 0
    for (seconds, frame), following in itertools.pairwise(itertools.chain(frames, [None])):  # type: ignore[misc]
        until = (seconds + following[0]) / 2 if following else seconds + 0.99 / source_fps
        while tick / fps <= until + 1e-9:
            yield tick / fps, frame
            tick += 1
