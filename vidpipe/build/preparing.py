"""Recipes of the stream that is made from the source: `rgb` or `skeleton`."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import IO, ClassVar

from vidpipe.build.opening import Opener
from vidpipe.datasets.names import extension
from vidpipe.errors import BadClipError, require
from vidpipe.media import kinect
from vidpipe.media.cutting import Cutter
from vidpipe.media.encode import KEYFRAME_INTERVAL, for_seeking, intra_only
from vidpipe.media.keep import copy_whole, remux_if_exact
from vidpipe.media.pixels import check_short_side
from vidpipe.motion.skeletons import body_mask, track_bodies
from vidpipe.packets import Encoded, Result
from vidpipe.records import Span
from vidpipe.store.skeleton_codec import write_skeleton
from vidpipe.watch import watch

NewFile = Callable[[], IO[bytes]]


@dataclass(frozen=True, kw_only=True)
class VideoRecipe:
    stream: ClassVar[str] = "rgb"
    kind: ClassVar[str] = "picture"
    method: ClassVar[str] = "video"

    short_side: int | None = 256
    fps: float | None = None
    crf: float = 20
    keep_bitstream: bool = False
    intra: bool = False
    untrimmed: bool = False

    def __post_init__(self) -> None:
        check_short_side(self.short_side)
        require(
            self.fps is None or 0.01 <= self.fps <= 1000, f"fps is {self.fps}; use 0.01 to 1000"
        )
        require(1 <= self.crf <= 51, f"crf is {self.crf}; use 1 to 51")
        require(
            not (self.keep_bitstream and self._must_encode),
            "a kept bitstream cannot be resampled, intra-only or untrimmed",
        )

    @property
    def _must_encode(self) -> bool:
        return bool(self.fps or self.intra or self.untrimmed)

    def prepare(
        self, source: Opener, spans: Sequence[Span | None], new_file: NewFile
    ) -> Iterator[tuple[int, Result]]:
        """Raises BadClipError, before it yields anything, if the source is of no use at all."""
        with source.at_hand() as source, watch.source(source.file.path):
            yield from self._prepare(source, spans, new_file)

    def _prepare(
        self, source: Opener, spans: Sequence[Span | None], new_file: NewFile
    ) -> Iterator[tuple[int, Result]]:
        if list(spans) == [None] and not (self._must_encode or source.file.frame_rate):
            with new_file() as target:
                if kept := self._keep(source, target):
                    yield 0, (target, kept)
                    return
        cutter = Cutter(
            short_side=self.short_side,
            fps=self.fps,
            steady=self.untrimmed,
            options=(intra_only if self.intra else for_seeking)(self.crf),
            new_file=new_file,
        )
        with source.video() as opened:
            yield from cutter.cut(opened, [span or Span() for span in spans])

    def _keep(self, source: Opener, target: IO[bytes]) -> Encoded | None:
        with source.open() as file:
            kept = remux_if_exact(
                file,
                target,
                max_short_side=self.short_side,
                max_keyframe_interval=None if self.keep_bitstream else KEYFRAME_INTERVAL,
            )
            if kept or not self.keep_bitstream:
                return kept
            target.seek(0)
            target.truncate()
            return copy_whole(file, target, extension(source.file.path)[1:] or "video")


@dataclass(frozen=True, kw_only=True)
class SkeletonRecipe:
    """It also records what a flip and an alignment need to know about the joints."""

    stream: ClassVar[str] = "skeleton"
    kind: ClassVar[str] = "skeleton"
    method: ClassVar[str] = "kinect"

    left_joints: list[int]
    right_joints: list[int]
    spine: list[int]
    shoulders: list[int]
    fps: float = 30

    def prepare(
        self, source: Opener, spans: Sequence[Span | None], new_file: NewFile
    ) -> Iterator[tuple[int, Result]]:
        with source.open() as file:
            data = file.read(min(source.file.size_bytes, kinect.MAX_BYTES) + 1)
        skeleton = track_bodies(*kinect.parse_skeleton(data))
        if not body_mask(skeleton).any():
            raise BadClipError("no frame has a body")
        with new_file() as target:
            yield 0, (target, write_skeleton(skeleton, target, self.fps))


RootRecipe = VideoRecipe | SkeletonRecipe


def prepare(
    recipe: RootRecipe, source: Opener, spans: Sequence[Span | None], new_file: NewFile
) -> Iterator[tuple[int, Result]]:
    """A result for every span. Each file is closed once the next result is asked for."""
    try:
        yield from recipe.prepare(source, spans, new_file)
    except BadClipError as error:
        yield from ((index, error) for index in range(len(spans)))
