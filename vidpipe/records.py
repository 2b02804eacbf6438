"""What adapters hand to the rest of vidpipe."""

import hashlib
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
        return cls(data["name"], tuple(data["classes"]), tuple(data["mirror"]), data["multi_label"])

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


@dataclass(frozen=True, slots=True)
class Clip:
    """One labelled piece of a source file. `source` is None if it is listed but not there."""

    id: str
    source: SourceFile | None
    labels: tuple[Label, ...]
    """One for each label set of the listing."""
    splits: tuple[str, ...] = ()
    group: str | None = None


@dataclass(frozen=True)
class Listing:
    """Everything that an adapter found. The first label set is the default one."""

    label_sets: tuple[LabelSet, ...]
    clips: list[Clip]
    notes: list[str] = field(default_factory=list)
    """What the user should know about how the download was understood."""


def clip_rng(clip_id: str, *numbers: int) -> np.random.Generator:
    """A generator that depends on these values alone, on every machine."""
    digest = hashlib.sha256(f"{clip_id}{[int(number) for number in numbers]}".encode()).digest()
    return np.random.default_rng(int.from_bytes(digest[:16]))
