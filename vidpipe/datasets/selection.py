"""Narrowing a listing to some of its classes."""

import dataclasses
from collections.abc import Sequence

from vidpipe.datasets.mirror import class_index
from vidpipe.errors import require
from vidpipe.records import NO_MIRROR, Label, Listing


def with_classes(listing: Listing, names: Sequence[str]) -> Listing:
    """Keeps the dataset's order, and numbers the classes from 0 again."""
    require(bool(names) and not isinstance(names, str), "classes must be a list of class names")
    default, *others = listing.label_sets
    kept = sorted({class_index(default.classes, name) for name in names})
    new_index = {old: new for new, old in enumerate(kept)}
    narrowed = dataclasses.replace(
        default,
        classes=tuple(default.classes[old] for old in kept),
        mirror=tuple(new_index.get(default.mirror[old], NO_MIRROR) for old in kept),
    )

    def relabelled(label: Label) -> Label | None:
        if isinstance(label, int):
            return new_index.get(label)
        return tuple(new_index[old] for old in label if old in new_index) or None

    clips = [
        dataclasses.replace(clip, labels=(label, *clip.labels[1:]))
        for clip in listing.clips
        if (label := relabelled(clip.labels[0])) is not None
    ]
    return dataclasses.replace(listing, label_sets=(narrowed, *others), clips=clips)
