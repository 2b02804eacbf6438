"""The recipe of `rgb`: from a source file to a video that seeks quickly and exactly."""

from dataclasses import dataclass
from typing import IO, ClassVar

from vidpipe.errors import require
from vidpipe.media.encode import KEYFRAME_INTERVAL, describe_mp4, for_seeking, write_video
from vidpipe.media.keep import copy_whole, remux_if_exact
from vidpipe.media.source import at_rate, open_video
from vidpipe.packets import Encoded


@dataclass(frozen=True, kw_only=True)
class VideoRecipe:
    kind: ClassVar[str] = "picture"
    method: ClassVar[str] = "video"

    short_side: int | None = 256
    fps: float | None = None
    crf: float = 18
    keep_bitstream: bool = False

    def __post_init__(self) -> None:
        require(self.short_side is None or self.short_side >= 16, "short_side must be at least 16")
        require(
            self.fps is None or 0.01 <= self.fps <= 1000, f"fps is {self.fps}; use 0.01 to 1000"
        )
        require(1 <= self.crf <= 51, f"crf is {self.crf}; use 1 to 51")
        require(not (self.keep_bitstream and self.fps), "a kept bitstream cannot change its fps")

    def make(self, source: IO[bytes], extension: str, target: IO[bytes]) -> Encoded:
        kept = self.fps is None and remux_if_exact(
            source,
            target,
            max_short_side=None if self.keep_bitstream else self.short_side,
            max_keyframe_interval=None if self.keep_bitstream else KEYFRAME_INTERVAL,
        )
        if kept:
            return kept
        target.seek(0)
        target.truncate()
        if self.keep_bitstream:
            return copy_whole(source, target, extension)
        with open_video(source) as video:
            frames = video.frames
            if self.fps:
                frames = (x for _, x in at_rate(video.timed_frames(), self.fps, float(video.fps)))
            converted = map(video.converter(self.short_side).yuv, frames)
            write_video(converted, target, self.fps or video.fps, for_seeking(self.crf))
        return describe_mp4(target)
