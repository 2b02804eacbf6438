"""The user's own videos, in one folder for each class."""

import dataclasses
import posixpath
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from vidpipe.datasets.cards import not_found
from vidpipe.datasets.checks import ignored_note
from vidpipe.datasets.mirror import named_classes
from vidpipe.datasets.names import SPLIT_NAMES
from vidpipe.datasets.request import Request
from vidpipe.datasets.tree import DEFAULT_FRAME_RATE
from vidpipe.errors import SourceError
from vidpipe.records import UNLABELLED, Clip, Listing, SourceFile


class _Placed(NamedTuple):
    file: SourceFile
    name: str
    split: str | None
    class_name: str | None


def list_clips(request: Request) -> Listing:
    tree, rate = request.source, request.fps or DEFAULT_FRAME_RATE
    named = [(file, posixpath.splitext(file.path)[0]) for file in tree.videos()]
    named += [(dataclasses.replace(x, frame_rate=rate), x.path) for x in tree.frame_folders]
    named = sorted(((file, name) for file, name in named if "/" in name), key=lambda x: x[1])
    if not named:
        raise not_found("folder", "videos in class folders", tree)
    while _has_wrapper([name for _, name in named]):
        wrapper = named[0][1].partition("/")[0]
        if not all(file.archive for file, _ in named):
            raise SourceError(
                f"all videos lie in subfolders of {wrapper}, which would be the only class. "
                f"If those are the classes, name {tree}/{wrapper} as SOURCE."
            )
        named = [(file, name.partition("/")[2]) for file, name in named]
    placed = _place(named)
    spelling = _spellings(placed)
    classes = sort_classes(spelling.values())
    labels = {name: label for label, name in enumerate(classes)}
    clips = [
        Clip(
            name,
            file,
            (labels[spelling[class_name]] if class_name else UNLABELLED,),
            (split,) if split else (),
        )
        for file, name, split, class_name in placed
    ]
    used = {file.path for file, _ in named} | {file.archive for file, _ in named}
    others = [file.path for file in (*tree.files, *tree.frame_folders) if file.path not in used]
    notes = ignored_note(others, "as no video in a class folder") + frame_rate_note(clips, request)
    return Listing((named_classes(classes),), clips, notes)


def frame_rate_note(clips: Iterable[Clip], request: Request) -> list[str]:
    if request.fps or not any(clip.source and clip.source.frame_rate for clip in clips):
        return []
    return [f"Folders of frames are recorded as {DEFAULT_FRAME_RATE} fps; --fps gives their rate."]


def _has_wrapper(names: Sequence[str]) -> bool:
    tops = {name.partition("/")[0] for name in names}
    is_deep = all(name.count("/") > 1 for name in names)
    return len(tops) == 1 and is_deep and tops.pop().lower() not in SPLIT_NAMES


def sort_classes(names: Iterable[str]) -> list[str]:
    """By code point, as torchvision does, except that numbers go by value."""
    ordered = sorted(set(names))
    return sorted(ordered, key=int) if all(name.isdecimal() for name in ordered) else ordered


def _place(named: Sequence[tuple[SourceFile, str]]) -> list[_Placed]:
    paths = [name.split("/") for _, name in named]
    # A class may be called "train", so only a folder with subfolders is taken for a split.
    if not any(parts[0].lower() in SPLIT_NAMES and len(parts) > 2 for parts in paths):
        if all(parts[0].lower() in SPLIT_NAMES for parts in paths):
            raise SourceError(f"{named[0][1]} is in no class: expected <split>/<class>/<video>")
        return [_Placed(*each, None, parts[0]) for each, parts in zip(named, paths, strict=True)]
    placed = []
    for each, (top, *inner) in zip(named, paths, strict=True):
        if top.lower() not in SPLIT_NAMES:
            raise SourceError(
                f"{top}/ holds videos beside the train, val and test folders, so it could be "
                "a class or a split. Move it into a split, or out of SOURCE."
            )
        placed.append(_Placed(*each, SPLIT_NAMES[top.lower()], inner[0] if inner[1:] else None))
    return placed


def _spellings(placed: Sequence[_Placed]) -> dict[str, str]:
    """`train/Run` and `val/run` are one class. `A` and `a` side by side are two."""
    folders = sorted({(x.split != "train", x.split, x.class_name) for x in placed if x.class_name})
    first: dict[str, str] = {}
    seen, distinct = set(), set()
    for _, split, name in folders:
        first.setdefault(name.casefold(), name)
        if (split, name.casefold()) in seen:
            distinct.add(name.casefold())
        seen.add((split, name.casefold()))
    return {n: n if n.casefold() in distinct else first[n.casefold()] for _, _, n in folders}
