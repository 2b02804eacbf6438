"""The adapters by name, and the steps that follow every one of them."""

import dataclasses
import functools
import pkgutil
from collections.abc import Sequence
from dataclasses import dataclass
from importlib import metadata

from vidpipe.datasets import diving48, epic, folder, hmdb51, kinetics, ntu, ssv2, ucf101, user_table
from vidpipe.datasets.cards import card
from vidpipe.datasets.checks import count_notes
from vidpipe.datasets.mirror import with_stated_pairs
from vidpipe.datasets.request import Adapter, Request
from vidpipe.datasets.selection import untrimmed, with_classes
from vidpipe.datasets.tree import collector_paused
from vidpipe.errors import SourceError, UsageError, require
from vidpipe.records import UNLABELLED, Clip, LabelSet, Listing

ADAPTERS: dict[str, Adapter] = {
    "ucf101": ucf101.list_clips,
    "hmdb51": hmdb51.list_clips,
    "kinetics": kinetics.list_clips,
    "ssv2": ssv2.list_clips,
    "diving48": diving48.list_clips,
    **{x: functools.partial(epic.list_clips, x) for x in ("epic55", "epic100", "epic-domains")},
    "ntu": ntu.list_clips,
    "folder": folder.list_clips,
    "csv": user_table.list_clips,
}


def find_adapter(dataset: str | Adapter) -> tuple[str, Adapter]:
    """Takes a function, `module:function`, or a name: built in or from `vidpipe.adapters`."""
    if callable(dataset):
        return getattr(dataset, "__name__", "custom"), dataset
    if dataset.lower() in ADAPTERS:
        return dataset.lower(), ADAPTERS[dataset.lower()]
    installed = metadata.entry_points(group="vidpipe.adapters")
    if dataset in installed.names:
        return dataset, installed[dataset].load()
    if ":" not in dataset:
        choices = ", ".join([*ADAPTERS, *sorted(installed.names)])
        raise UsageError(f"there is no dataset {dataset!r}; choose from {choices}")
    try:
        return dataset.rpartition(":")[2], pkgutil.resolve_name(dataset)
    except (ImportError, AttributeError, ValueError) as error:
        raise UsageError(f"cannot load {dataset}: {error}. Is it on PYTHONPATH?") from error


@dataclass(frozen=True, kw_only=True)
class Selection:
    """An adapter, and what the user wants of its listing."""

    dataset: str
    adapter: Adapter
    classes: Sequence[str] | None
    mirror_pairs: Sequence[Sequence[str]] | None
    untrimmed: bool

    def list(self, request: Request) -> Listing:
        with collector_paused():
            listing = self.adapter(request)
        _check_ids(listing.clips)
        _check_labels(listing.clips, listing.label_sets)
        if self.mirror_pairs is not None:
            default, *others = listing.label_sets
            label_sets = (with_stated_pairs(default, self.mirror_pairs), *others)
            listing = dataclasses.replace(listing, label_sets=label_sets)
        if self.classes is not None:
            listing = with_classes(listing, self.classes)
        notes = count_notes(listing.clips, listing.published) + listing.notes
        listing = dataclasses.replace(listing, notes=notes)
        return untrimmed(listing) if self.untrimmed else listing


def choose(dataset: str, option: str, value: str, choices: Sequence[str]) -> str:
    """Checks a subset or an edition against the card."""
    known = ", ".join(choices) or "none"
    require(value.lower() in choices, f"there is no {option} {value!r}; {dataset} has {known}")
    return value.lower()


def subset_classes(dataset: str, subset: str) -> Sequence[str]:
    subsets = card(dataset).get("subsets", {})
    return subsets[choose(dataset, "subset", subset, list(subsets))]


def _check_labels(clips: Sequence[Clip], label_sets: Sequence[LabelSet]) -> None:
    for labels in {clip.labels for clip in clips}:
        fits = len(labels) == len(label_sets) and all(
            label == UNLABELLED
            or (
                isinstance(label, tuple) == each.multi_label
                and all(
                    0 <= x < len(each.classes)
                    for x in (label if isinstance(label, tuple) else [label])
                )
            )
            for label, each in zip(labels, label_sets, strict=False)
        )
        if not fits:
            raise SourceError(f"the adapter gave the labels {labels}, which do not fit its sets")


def _check_ids(clips: Sequence[Clip]) -> None:
    by_id: dict[str, Clip] = {}
    for clip in clips:
        first = by_id.setdefault(clip.id, clip)
        if first is not clip:
            paths = " and ".join(each.source.path for each in (first, clip) if each.source)
            raise SourceError(f"two clips would have the id {clip.id!r}. {paths}")
        try:
            (clip.source.path if clip.source else clip.id).encode()
        except UnicodeEncodeError as error:
            raise SourceError(f"the name {error.object!r} is not UTF-8. Rename it.") from None
