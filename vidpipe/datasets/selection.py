"""Other views of a listing: some of its classes, or whole videos in place of segments."""

import dataclasses
from collections.abc import Sequence

from vidpipe.datasets.mirror import class_index
from vidpipe.errors import SourceError, require
from vidpipe.records import NO_MIRROR, UNLABELLED, Action, Clip, Label, Listing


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
        subsets={
            name: tuple(new_index[old] for old in members if old in new_index)
            for name, members in default.subsets.items()
        },
    )
    for position, other in enumerate(others):
        if default.name in other.parts:
            part = tuple(new_index.get(old, UNLABELLED) for old in other.parts[default.name])
            others[position] = dataclasses.replace(other, parts={**other.parts, default.name: part})

    def relabelled(label: Label) -> Label | None:
        if isinstance(label, int):
            return new_index.get(label)
        return tuple(new_index[old] for old in label if old in new_index) or None

    clips = [
        dataclasses.replace(clip, labels=(label, *clip.labels[1:]))
        for clip in listing.clips
        if (label := relabelled(clip.labels[0])) is not None
    ]
    return dataclasses.replace(listing, label_sets=(narrowed, *others), clips=clips, published={})


def untrimmed(listing: Listing) -> Listing:
    """One clip for each group, which must be one video, with its segments as actions."""
    videos: dict[str, list[Clip]] = {}
    for clip in listing.clips:
        assert clip.group is not None
        videos.setdefault(clip.group, []).append(clip)
    clips = []
    for name, segments in videos.items():
        first = segments[0]
        if any(each.splits != first.splits for each in segments):
            raise SourceError(f"video {name} has actions in several splits, so it must be trimmed")
        actions = [Action(each.id, each.span, each.labels) for each in segments if each.span]
        actions.sort(key=lambda action: (action.span.start_seconds, action.id))
        attributes = {k: v for k, v in (first.attributes or {}).items() if k != "narration"}
        labels = (UNLABELLED,) * len(listing.label_sets)
        clips.append(
            Clip(name, first.source, labels, first.splits, name, None, attributes, tuple(actions))
        )
    return dataclasses.replace(listing, clips=clips)
