"""The adapters by name, and the steps that follow every one of them."""

import dataclasses
from collections.abc import Sequence

from vidpipe.datasets import folder, ucf101
from vidpipe.datasets.cards import card
from vidpipe.datasets.mirror import with_stated_pairs
from vidpipe.datasets.request import Adapter, Request
from vidpipe.datasets.selection import with_classes
from vidpipe.errors import SourceError, UsageError, require
from vidpipe.records import Clip, Listing

ADAPTERS: dict[str, Adapter] = {"ucf101": ucf101.list_clips, "folder": folder.list_clips}


def find_adapter(dataset: str) -> Adapter:
    if dataset not in ADAPTERS:
        raise UsageError(f"there is no dataset {dataset!r}; choose from {', '.join(ADAPTERS)}")
    return ADAPTERS[dataset]


def list_dataset(
    dataset: str,
    request: Request,
    *,
    subset: str | None,
    classes: Sequence[str] | None,
    mirror_pairs: Sequence[Sequence[str]] | None,
) -> Listing:
    if subset is not None:
        require(classes is None, "give either a subset or classes, not both")
        subsets = card(dataset).get("subsets", {})
        choices = ", ".join(subsets) or "none; use --classes"
        require(
            subset.lower() in subsets, f"there is no subset {subset!r}; {dataset} has {choices}"
        )
        classes = subsets[subset.lower()]
    listing = find_adapter(dataset)(request)
    _check_ids(listing.clips)
    if mirror_pairs is not None:
        default, *others = listing.label_sets
        label_sets = (with_stated_pairs(default, mirror_pairs), *others)
        listing = dataclasses.replace(listing, label_sets=label_sets)
    return listing if classes is None else with_classes(listing, classes)


def _check_ids(clips: Sequence[Clip]) -> None:
    by_id: dict[str, Clip] = {}
    for clip in clips:
        first = by_id.setdefault(clip.id, clip)
        if first is not clip:
            paths = " and ".join(each.source.path for each in (first, clip) if each.source)
            raise SourceError(f"two clips would have the id {clip.id!r}: {paths}. Rename one.")
        try:
            (clip.source.path if clip.source else clip.id).encode()
        except UnicodeEncodeError as error:
            raise SourceError(f"the name {error.object!r} is not UTF-8. Rename it.") from None
