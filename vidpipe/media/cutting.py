"""Encoding spans of a video, all from one pass over its frames."""

import itertools
import math
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import IO

from av import VideoFrame

from vidpipe.errors import BadClipError
from vidpipe.media.containers import blame_clip
from vidpipe.media.encode import VideoWriter, describe_mp4
from vidpipe.media.source import SourceVideo
from vidpipe.packets import MAX_FRAMES, Result
from vidpipe.records import Span

_TOLERANCE_SECONDS = 0.001  # Matroska rounds its timestamps to this
_MAX_OVERSHOOT_SECONDS = 1
_MAX_GAP_SECONDS = 15
_MAX_OVERLAPPING = 8

OpenVideo = Callable[[float], AbstractContextManager[SourceVideo]]
"""Opens a video at or before a time in seconds."""


@dataclass
class _Cut:
    index: int
    span: Span
    file: IO[bytes]
    writer: VideoWriter

    def repeats(self, until: float, fps: float | None) -> int:
        """How often to write a frame that is on screen until then."""
        start, end, written = self.span.start_seconds, self.span.end_seconds, self.writer.num_frames
        if fps is None:
            return int(until <= end or written == 0)
        ticks = math.ceil((min(until, end - _TOLERANCE_SECONDS) - start) * fps)
        return max(ticks, 1) - written


@dataclass(frozen=True, kw_only=True)
class Cutter:
    """A span starts with the frame that is on screen at its start time."""

    short_side: int | None
    fps: float | None
    steady: bool
    """Without `fps`, resample to the video's own mean rate, so that a time gives its frame."""
    options: Mapping[str, str]
    new_file: Callable[[], IO[bytes]]

    def cut(self, open_video: OpenVideo, spans: Sequence[Span]) -> Iterator[tuple[int, Result]]:
        """Yields spans as they finish, by index. A file is closed once the next is asked for."""
        for run in _runs(spans):
            unfinished = dict.fromkeys(run)
            try:
                with open_video(spans[run[0]].start_seconds) as video, blame_clip():
                    for index, result in self._cut_run(video, [(i, spans[i]) for i in run]):
                        del unfinished[index]
                        yield index, result
            except BadClipError as error:
                yield from ((index, error) for index in unfinished)

    def _cut_run(
        self, video: SourceVideo, run: list[tuple[int, Span]]
    ) -> Iterator[tuple[int, Result]]:
        converter = video.converter(self.short_side)
        fps = self.fps or (float(video.fps) if self.steady else None)
        waiting, cuts = deque(run), list[_Cut]()
        try:
            for frame, until in _on_screen(video):
                while waiting and waiting[0][1].start_seconds < until:
                    file = self.new_file()
                    writer = VideoWriter(file, fps or video.fps, self.options)
                    cuts.append(_Cut(*waiting.popleft(), file, writer))
                converted = None
                for cut in list(cuts):
                    repeats = cut.repeats(until, fps)
                    if cut.writer.num_frames + repeats > MAX_FRAMES:
                        raise BadClipError(f"it is over the limit of {MAX_FRAMES:,} frames")
                    for _ in range(repeats):
                        converted = converted or converter.yuv(
                            frame, plain=cut.writer.codec == "mpeg4"
                        )
                        cut.writer.write(converted)
                    if until >= cut.span.end_seconds:
                        cuts.remove(cut)
                        yield from _finish(cut)
                if not cuts and not waiting:
                    return
            for cut in list(cuts):
                if not until + _MAX_OVERSHOOT_SECONDS < cut.span.end_seconds < math.inf:
                    cuts.remove(cut)
                    yield from _finish(cut)
            if cuts or waiting:
                raise BadClipError(f"its video ends early, at {until:.2f} s")
        finally:
            for cut in cuts:
                cut.writer.close()
                cut.file.close()


def _finish(cut: _Cut) -> Iterator[tuple[int, Result]]:
    with cut.file:
        cut.writer.close()
        yield cut.index, (cut.file, describe_mp4(cut.file))


def at_rate(video: SourceVideo, fps: float) -> Iterator[VideoFrame]:
    """The frame that is on screen at each tick, as an ingest at that rate would store."""
    ticks = 0
    for frame, until in _on_screen(video):
        while ticks < math.ceil(until * fps):
            ticks += 1
            yield frame


def _on_screen(video: SourceVideo) -> Iterator[tuple[VideoFrame, float]]:
    """Each frame, and when the next replaces it."""
    timed = itertools.chain(video.timed_frames(), [None])
    for current, following in itertools.pairwise(timed):
        assert current is not None
        until = following[0] if following else current[0] + 1 / float(video.fps)
        yield current[1], until - _TOLERANCE_SECONDS


def _runs(spans: Sequence[Span]) -> list[list[int]]:
    """Spans to cut in one pass. A long gap is skipped, and encoders, which cost memory, are few."""
    runs: list[tuple[list[int], list[float]]] = []
    for index in sorted(range(len(spans)), key=lambda index: spans[index].start_seconds):
        start, end = spans[index].start_seconds, spans[index].end_seconds
        for members, ends in runs:
            overlapping = [each for each in ends if each > start]
            if start - max(ends) <= _MAX_GAP_SECONDS and len(overlapping) < _MAX_OVERLAPPING:
                members.append(index)
                ends[:] = [*overlapping, end]
                break
        else:
            runs.append(([index], [end]))
    return [members for members, _ in runs]
