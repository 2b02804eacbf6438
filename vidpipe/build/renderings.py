"""The recipes of streams that show motion without appearance."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import IO, Any, ClassVar

from vidpipe.fields import Field
from vidpipe.media.encode import write_lossless
from vidpipe.media.pixels import Picture
from vidpipe.motion.colour import FlowColour
from vidpipe.motion.dots import Dots
from vidpipe.motion.farneback import Farneback
from vidpipe.motion.noise import DenseNoise
from vidpipe.packets import Encoded
from vidpipe.records import clip_rng
from vidpipe.store.flow_codec import at_least_one
from vidpipe.store.members import MemberReader


@dataclass(frozen=True, kw_only=True)
class _Seeded:
    kind: ClassVar[str] = "picture"
    parent_kind: ClassVar[str] = "flow"
    pictures: ClassVar[Any]

    seed: int = 0

    def render(self, clip_id: str, fields: Iterable[Field]) -> Iterator[Picture]:
        return self.pictures(map(Field.dense, fields), clip_rng(clip_id, self.seed))

    def make(self, clip_id: str, parent: MemberReader, target: IO[bytes]) -> Encoded:
        return write_lossless(self.render(clip_id, parent.fields()), target, parent.encoding.fps)


@dataclass(frozen=True, kw_only=True)
class AffRecipe(Dots, _Seeded):
    method: ClassVar[str] = "aff"


@dataclass(frozen=True, kw_only=True)
class AfdRecipe(DenseNoise, _Seeded):
    method: ClassVar[str] = "afd"


@dataclass(frozen=True, kw_only=True)
class HsvRecipe(FlowColour):
    """The gate is defined on Farneback's flow of the pictures being shown."""

    kind: ClassVar[str] = "flow colour"
    method: ClassVar[str] = "hsv"
    parent_kind: ClassVar[str] = "picture"

    fit_split: str | None = None
    """Where `scale` was fitted, unless the user gave it."""

    def render(self, pictures: Iterable[Picture]) -> Iterator[Picture]:
        return self.pictures(map(Field.dense, at_least_one(Farneback().fields(pictures))))

    def make(self, clip_id: str, parent: MemberReader, target: IO[bytes]) -> Encoded:
        return write_lossless(self.render(parent.pictures()), target, parent.encoding.fps)
