"""UCF101: three splits over groups of clips that were cut from one video."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from vidpipe.datasets.annotations import Annotation, find_annotations
from vidpipe.datasets.cards import card, not_found
from vidpipe.datasets.checks import FilesByName, shared_group, unlisted_note
from vidpipe.datasets.mirror import published_classes
from vidpipe.datasets.request import Request
from vidpipe.errors import SourceError
from vidpipe.records import Clip, Listing, SourceFile

_LIST_NAME = r"(train|test)list0?([123])\.(?:txt|csv)"
_CLIP_NAME = re.compile(r"v_([a-z]+)_g(\d\d)_c(\d\d)", re.IGNORECASE)
_ROW = re.compile(rf"(?:([a-z]+)[/\\]+)?\b{_CLIP_NAME.pattern}\b", re.IGNORECASE)


@dataclass(frozen=True, order=True)
class _Name:
    label: int
    group: int
    take: int


def list_clips(request: Request) -> Listing:
    facts = card("ucf101")
    labels = {name.lower(): label for label, name in enumerate(facts["classes"])}
    files = FilesByName(request.source.videos(), ".avi")
    videos = {
        _Name(labels[match[1]], int(match[2]), int(match[3])): files.get(name)
        for name in files.names()
        if (match := _CLIP_NAME.fullmatch(name)) and match[1] in labels
    }
    lists, notes = find_annotations(request.annotations, _LIST_NAME), []
    if lists:
        splits = _splits_from_lists(lists, labels)
    elif request.annotations is not request.source:
        raise not_found("ucf101", "trainlist01.txt or other list", request.annotations)
    elif videos:
        splits = {name: _splits_from_group(name.group) for name in videos}
        notes.append("No lists were found, so the splits follow the group numbers.")
    else:
        raise not_found("ucf101", "videos or lists", request.source)
    clips = [_clip(name, videos.get(name), splits[name]) for name in sorted(splits)]
    if leak := shared_group(clips):
        raise SourceError(leak)
    notes += unlisted_note(request.source.videos(), clips)
    return Listing((published_classes(facts["classes"]),), clips, notes, facts["counts"])


def _clip(name: _Name, source: SourceFile | None, splits: set[str]) -> Clip:
    facts = card("ucf101")
    class_name = facts["classes"][name.label]
    group = f"{class_name}_g{name.group:02d}"
    spelling = facts["spelling_in_files"].get(class_name, class_name)
    clip_id = f"v_{spelling}_g{name.group:02d}_c{name.take:02d}"
    return Clip(clip_id, source, (name.label,), tuple(sorted(splits)), group)


def _splits_from_group(group: int) -> set[str]:
    return {
        f"{protocol}/{'test' if first <= group <= last else 'train'}"
        for protocol, (first, last) in card("ucf101")["test_groups"].items()
    }


def _splits_from_lists(lists: list[Annotation], labels: dict[str, int]) -> dict[_Name, set[str]]:
    splits: dict[_Name, set[str]] = {}
    for annotation in lists:
        split = re.sub(_LIST_NAME, r"split\2/\1", annotation.name)
        for name in _read_list(annotation, labels):
            splits.setdefault(name, set()).add(split)
    return splits


def _read_list(annotation: Annotation, labels: dict[str, int]) -> Iterator[_Name]:
    """The name gives the class, so the number after it, which counts from 1 or 0, is not needed."""
    for number, line in annotation.rows(r"\bv_|\.avi"):
        matches = _ROW.findall(line)
        if len(matches) != 1:
            expected = "one path such as Swing/v_Swing_g01_c01.avi"
            raise annotation.error(number, f"expected {expected}, not {line[:80]!r}")
        folder, class_name, group, take = matches[0]
        label = labels.get(class_name.lower())
        if label is None:
            raise annotation.error(number, f"{class_name!r} is not a class of UCF101")
        if labels.get(folder.lower(), label) != label:
            raise annotation.error(number, f"a clip of {class_name} is listed under {folder}")
        yield _Name(label, int(group), int(take))
