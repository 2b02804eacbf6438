"""UCF101: three splits over groups of clips that were cut from one video."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from vidpipe.datasets.annotations import Annotation, find_annotations
from vidpipe.datasets.cards import card, not_found
from vidpipe.datasets.checks import count_notes, ignored_note, refuse_shared_groups
from vidpipe.datasets.mirror import named_classes
from vidpipe.datasets.request import Request
from vidpipe.datasets.tree import Tree, extension, stem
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
    videos, unlisted = _find_videos(request.source, labels)
    lists = find_annotations(request.annotations, _LIST_NAME)
    if lists:
        splits = _splits_from_lists(lists, labels)
        unlisted += [file.path for name, file in videos.items() if name not in splits]
    elif request.annotations is not request.source:
        raise not_found("ucf101", "trainlist01.txt or other list", request.annotations)
    elif videos:
        splits = {name: _splits_from_group(name.group) for name in videos}
    else:
        raise not_found("ucf101", "videos or lists", request.source)
    clips = [_clip(name, videos.get(name), splits[name]) for name in sorted(splits)]
    refuse_shared_groups(clips)
    notes = (
        count_notes(clips, facts["counts"])
        if lists
        else ["No lists were found: splits follow the group numbers, and absent clips are unknown."]
    )
    notes += ignored_note(unlisted, "in no list")
    return Listing((named_classes(facts["classes"]),), clips, notes)


def _clip(name: _Name, source: SourceFile | None, splits: set[str]) -> Clip:
    facts = card("ucf101")
    class_name = facts["classes"][name.label]
    group = f"{class_name}_g{name.group:02d}"
    spelling = facts["spelling_in_files"].get(class_name, class_name)
    clip_id = f"v_{spelling}_g{name.group:02d}_c{name.take:02d}"
    return Clip(clip_id, source, (name.label,), tuple(sorted(splits)), group)


def _find_videos(tree: Tree, labels: dict[str, int]) -> tuple[dict[_Name, SourceFile], list[str]]:
    videos: dict[_Name, SourceFile] = {}
    others = []
    # The publishers' AVI files come first, so that they win over converted copies.
    for file in sorted(tree.videos(), key=lambda file: extension(file.path) != ".avi"):
        match = _CLIP_NAME.fullmatch(stem(file.path))
        if not match or match[1].lower() not in labels:
            others.append(file.path)
            continue
        name = _Name(labels[match[1].lower()], int(match[2]), int(match[3]))
        first = videos.setdefault(name, file)
        if extension(first.path) == extension(file.path) and first.size_bytes != file.size_bytes:
            raise SourceError(
                f"{first.path} and {file.path} are different files for one clip. "
                "Name the folder that holds the right one as SOURCE."
            )
    return videos, others


def _splits_from_group(group: int) -> set[str]:
    return {
        f"{protocol}/{'test' if first <= group <= last else 'train'}"
        for protocol, (first, last) in card("ucf101")["test_groups"].items()
    }


def _splits_from_lists(lists: list[Annotation], labels: dict[str, int]) -> dict[_Name, set[str]]:
    splits: dict[_Name, set[str]] = {}
    for annotation in lists:
        split = re.sub(_LIST_NAME, r"split\2/\1", annotation.name)
        names = list(_read_list(annotation, labels))
        if not names:
            raise SourceError(f"{annotation.path} names no clip such as v_Swing_g01_c01.avi")
        for name in names:
            splits.setdefault(name, set()).add(split)
    return splits


def _read_list(annotation: Annotation, labels: dict[str, int]) -> Iterator[_Name]:
    """The name gives the class, so the number after it, which counts from 1 or 0, is not needed."""
    in_title = True
    for number, line in annotation.lines():
        matches = _ROW.findall(line)
        if not matches and in_title and not re.search(r"\bv_|\.avi", line, re.IGNORECASE):
            continue
        in_title = False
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
