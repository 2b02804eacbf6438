"""The user's own videos, in one folder for each class."""

import posixpath
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from vidpipe.datasets.cards import not_found
from vidpipe.datasets.checks import ignored_note
from vidpipe.datasets.mirror import named_classes
from vidpipe.datasets.request import Request
from vidpipe.errors import SourceError
from vidpipe.records import UNLABELLED, Clip, Listing, SourceFile

SPLIT_NAMES = {
    **dict.fromkeys(["train", "training"], "train"),
    **dict.fromkeys(["val", "valid", "validate", "validation"], "val"),
    **dict.fromkeys(["test", "testing"], "test"),
}


class _Placed(NamedTuple):
    file: SourceFile
    split: str | None
    class_name: str | None


def list_clips(request: Request) -> Listing:
    tree = request.source
    videos = [file for file in tree.videos() if "/" in file.path]
    if not videos:
        raise not_found("folder", "videos in class folders", tree)
    placed = _place(videos)
    spelling = _spellings(placed)
    classes = sort_classes(spelling.values())
    if len(classes) == 1 and all(x.file.path.count("/") > 1 and not x.split for x in placed):
        raise SourceError(
            f"all videos lie in subfolders of {classes[0]}, which would be the only class. "
            f"If those are the classes, name {tree}/{classes[0]} as SOURCE."
        )
    labels = {name: label for label, name in enumerate(classes)}
    clips = [
        Clip(
            posixpath.splitext(file.path)[0],
            file,
            (labels[spelling[class_name]] if class_name else UNLABELLED,),
            (split,) if split else (),
        )
        for file, split, class_name in placed
    ]
    used = {file.path for file in videos}
    notes = ignored_note(
        [file.path for file in tree.files if file.path not in used],
        "as no video in a class folder",
    )
    return Listing((named_classes(classes),), clips, notes)


def sort_classes(names: Iterable[str]) -> list[str]:
    """By code point, as torchvision does, except that numbers go by value."""
    ordered = sorted(set(names))
    return sorted(ordered, key=int) if all(name.isdecimal() for name in ordered) else ordered


def _place(videos: Sequence[SourceFile]) -> list[_Placed]:
    paths = [file.path.split("/") for file in videos]
    # A class may be called "train", so only a folder with subfolders is taken for a split.
    if not any(parts[0].lower() in SPLIT_NAMES and len(parts) > 2 for parts in paths):
        if all(parts[0].lower() in SPLIT_NAMES for parts in paths):
            raise SourceError(f"{videos[0].path} is in no class: expected <split>/<class>/<video>")
        return [_Placed(file, None, parts[0]) for file, parts in zip(videos, paths, strict=True)]
    placed = []
    for file, parts in zip(videos, paths, strict=True):
        if parts[0].lower() not in SPLIT_NAMES:
            raise SourceError(
                f"{parts[0]}/ holds videos beside the train, val and test folders, so it could be "
                "a class or a split. Move it into a split, or out of SOURCE."
            )
        placed.append(_Placed(file, SPLIT_NAMES[parts[0].lower()], parts[1] if parts[2:] else None))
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
