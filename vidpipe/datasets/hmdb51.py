"""HMDB51: one list for each class and split, with a flag for each clip."""

import re
from collections.abc import Iterator

from vidpipe.datasets.annotations import Annotation, find_annotations
from vidpipe.datasets.cards import card, not_found
from vidpipe.datasets.checks import FilesByName, unlisted_note
from vidpipe.datasets.mirror import published_classes
from vidpipe.datasets.names import stem
from vidpipe.datasets.request import Request
from vidpipe.errors import SourceError
from vidpipe.records import Clip, Listing

_LIST_NAME = r"(\w+)_test_split([123])\.(?:txt|csv)"
_ROW = re.compile(r"""["'\s]*(\S+?)\.avi["',;|\s]+([012])(?:\.0)?["',;|\s]*""", re.IGNORECASE)
_SIDES = {"0": None, "1": "train", "2": "test"}


def list_clips(request: Request) -> Listing:
    facts = card("hmdb51")
    lists = find_annotations(request.annotations, _LIST_NAME)
    if not lists:
        raise not_found("hmdb51", "split lists", request.annotations)
    videos = FilesByName(request.source.videos(), ".avi")
    found: dict[str, tuple[str, str, dict[str, str | None]]] = {}
    for annotation in lists:
        class_name, number = re.findall(_LIST_NAME, annotation.name)[0]
        if class_name not in facts["classes"]:
            raise SourceError(f"{annotation.path}: {class_name!r} is not a class of HMDB51")
        for line, name, side in _read_list(annotation):
            _, first_class, sides = found.setdefault(name.lower(), (name, class_name, {}))
            if first_class != class_name or sides.setdefault(f"split{number}", side) != side:
                raise annotation.error(line, f"{name} is listed before with another class or flag")
    clips = []
    for key, (name, class_name, sides) in sorted(found.items(), key=lambda x: (x[1][1], x[0])):
        source = videos.get(key)
        name = stem(source.path) if source else name
        splits = tuple(sorted(f"{protocol}/{side}" for protocol, side in sides.items() if side))
        label = facts["classes"].index(class_name)
        clips.append(Clip(name, source, (label,), splits, _source_video(name, class_name)))
    notes = unlisted_note(request.source.videos(), clips)
    return Listing((published_classes(facts["classes"]),), clips, notes, facts["counts"])


def _read_list(annotation: Annotation) -> Iterator[tuple[int, str, str | None]]:
    for line, text in annotation.rows(r"\.avi"):
        match = _ROW.fullmatch(text)
        if not match:
            raise annotation.error(line, f"expected `<name>.avi 0|1|2`, not {text[:140]!r}")
        yield line, match[1], _SIDES[match[2]]


def _source_video(name: str, class_name: str) -> str:
    """A name is `<source>_<class>` and six tags."""
    return name.rsplit("_", 6)[0].removesuffix(f"_{class_name}")
