"""What adapters hand to the rest of vidpipe."""

import hashlib
import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from vidpipe.errors import require

UNLABELLED = -1
NO_MIRROR = -1

Label = int | tuple[int, ...]
"""A class index, several of them in a multi-label set, or UNLABELLED."""


@dataclass(frozen=True)
class LabelSet:
    """One way of labelling clips.

    `mirror[i]` is the class that a flip turns class i into, or NO_MIRROR if it must not be flipped.
    """

    name: str
    classes: tuple[str, ...]
    mirror: tuple[int, ...]
    multi_label: bool = False
    subsets: Mapping[str, tuple[int, ...]] = field(default_factory=dict)
    """Classes that are scored apart, such as `tail`."""
    parts: Mapping[str, tuple[int, ...]] = field(default_factory=dict)
    """For classes that combine those of other sets, such as `verb`: each one's class there."""

    def __post_init__(self) -> None:
        require(len(self.mirror) == len(self.classes), "mirror needs one entry for each class")
        require(
            all(
                partner == NO_MIRROR or self.mirror[partner : partner + 1] == (index,)
                for index, partner in enumerate(self.mirror)
            ),
            "mirror must pair classes both ways",
        )

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> Self:
        lists = ({k: tuple(v) for k, v in data[key].items()} for key in ("subsets", "parts"))
        classes, mirror = tuple(data["classes"]), tuple(data["mirror"])
        return cls(data["name"], classes, mirror, data["multi_label"], *lists)

    @property
    def mirrored_pairs(self) -> list[tuple[str, str]]:
        return [(self.classes[i], self.classes[j]) for i, j in enumerate(self.mirror) if j > i]

    @property
    def never_flipped(self) -> list[str]:
        return [self.classes[i] for i, j in enumerate(self.mirror) if j == NO_MIRROR]

    def flipped(self, label: Label) -> Label | None:
        """The label of the mirror image, or None if that is unknown."""
        if label == UNLABELLED:
            return None if NO_MIRROR in self.mirror else UNLABELLED
        partners = [self.mirror[i] for i in ((label,) if isinstance(label, int) else label)]
        if NO_MIRROR in partners:
            return None
        return partners[0] if isinstance(label, int) else tuple(sorted(partners))


@dataclass(frozen=True, slots=True)
class SourceFile:
    """A file of the download. `path` is relative to SOURCE, with forward slashes."""

    path: str
    size_bytes: int
    version: str
    """Changes when the file does: a modification time or an ETag."""
    archive: str | None = None
    """The archive that holds it. `path` is then where unpacking would put it."""
    frame_rate: float | None = None
    """Set for a folder or tar of numbered frames."""


@dataclass(frozen=True, slots=True)
class Span:
    """Seconds from the first frame of a video, half-open."""

    start_seconds: float = 0
    end_seconds: float = math.inf


@dataclass(frozen=True, slots=True)
class Action:
    """A labelled span within an untrimmed clip."""

    id: str
    span: Span
    labels: tuple[Label, ...]


@dataclass(frozen=True, slots=True)
class Clip:
    """One labelled piece of a source file. `source` is None if it is listed but not there."""

    id: str
    source: SourceFile | None
    labels: tuple[Label, ...]
    """One for each label set of the listing."""
    splits: tuple[str, ...] = ()
    group: str | None = None
    span: Span | None = None
    attributes: Mapping[str, str | int | float | bool | None] | None = None
    """Further columns of the manifest."""
    actions: tuple[Action, ...] | None = None
    error: str | None = None
    """Why a clip with no source counts as failed, and not as missing."""


@dataclass(frozen=True)
class Listing:
    """Everything that an adapter found. The first label set is the default one."""

    label_sets: tuple[LabelSet, ...]
    clips: list[Clip]
    notes: list[str] = field(default_factory=list)
    """What the user should know about how the download was understood."""
    published: Mapping[str, int] = field(default_factory=dict)
    """The published number of clips in each split."""
    edition: str | None = None


def clip_rng(clip_id: str, *numbers: int) -> np.random.Generator:
    """A generator that depends on these values alone, on every machine."""
    digest = hashlib.sha256(f"{clip_id}{[int(number) for number in numbers]}".encode()).digest()
    return np.random.default_rng(int.from_bytes(digest[:16]))
