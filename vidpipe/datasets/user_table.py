"""The adapter `csv`: clips from the user's own table."""

import dataclasses
import posixpath
import re
import unicodedata
from collections.abc import Sequence

from vidpipe.datasets.annotations import Annotation, find_lists
from vidpipe.datasets.cards import not_found
from vidpipe.datasets.checks import ignored_note, shared_group
from vidpipe.datasets.folder import frame_rate_note, sort_classes
from vidpipe.datasets.mirror import named_classes
from vidpipe.datasets.names import VIDEO_EXTENSIONS, extension, split_in_name
from vidpipe.datasets.request import Request
from vidpipe.datasets.tables import whole_number
from vidpipe.datasets.tree import Tree
from vidpipe.datasets.user_rows import UserRow, read_rows
from vidpipe.errors import SourceError
from vidpipe.records import UNLABELLED, Clip, Label, Listing, SourceFile

MAX_CLASSES = 100_000

_NO_VALUE = re.compile(r"#[A-Z/0]+[!?]?|(?i:nan|n/a|null)|NA|[-?._*]+")


def list_clips(request: Request) -> Listing:
    tables, others = _find_tables(request)
    rows = [row for annotation in tables for row in read_rows(annotation)]
    if not rows:
        raise not_found("csv", "rows", request.annotations)
    classes, index = _classes(rows)
    labels = [sorted({index[name] for name in row.labels} - {UNLABELLED}) for row in rows]
    multi_label = any(len(each) > 1 for each in labels)
    is_table = extension(request.source.location.url) in (".csv", ".tsv", ".txt")
    tree = request.source.around() if is_table else request.source
    clips: dict[str, Clip] = {}
    for row, found in zip(rows, labels, strict=True):
        label: Label = (tuple(found) if multi_label else found[0]) if found else UNLABELLED
        clip = _clip(row, _find_source(row, tree, request), label)
        first = clips.setdefault(clip.id, clip)
        if dataclasses.replace(first, splits=clip.splits) != clip:
            raise row.annotation.error(
                row.line,
                f"{clip.id} is listed before with another label, group or file. Several labels "
                "go in one cell, as a;b.",
            )
        splits = tuple(sorted({*first.splits, *clip.splits}))
        clips[clip.id] = dataclasses.replace(first, splits=splits)
    leak = shared_group(clips.values())
    notes = [f"Warning: {leak}"] if leak else []
    notes += ignored_note(others, "that no split is named for")
    notes += frame_rate_note(clips.values(), request)
    label_set = dataclasses.replace(named_classes(classes), multi_label=multi_label)
    return Listing((label_set,), list(clips.values()), notes)


def _find_tables(request: Request) -> tuple[list[Annotation], list[str]]:
    """One for each split, or else the only one; and the paths of the text files that are left."""
    tree = request.annotations
    found = find_lists(tree, r".*\.[ct]sv|.*(train|val|test).*\.txt")
    by_name = [each for each in found if split_in_name(each.path)]
    splits = {split_in_name(each.path) for each in by_name}
    tables = by_name or found
    if len(tables) > max(len(splits), 1):
        names = ", ".join(each.path for each in tables[:6])
        raise SourceError(f"there are several tables: {names}. Choose with --annotations.")
    if not tables:
        raise not_found("csv", "table", tree)
    used = {each.path for each in tables}
    texts = (file.path for file in tree.files if extension(file.path) in (".csv", ".tsv", ".txt"))
    return tables, [path for path in texts if path not in used]


def _classes(rows: Sequence[UserRow]) -> tuple[list[str], dict[str, int]]:
    """Numbers stay the labels that they are. Names that differ only in case are one class."""
    names = dict.fromkeys(name for row in rows for name in row.labels)
    numbers = {name: number for name in names if (number := whole_number(name)) is not None}
    is_numeric = bool(names) and len(numbers) == len(names)
    for row in rows:
        for name in row.labels:
            if _NO_VALUE.fullmatch(name) or (is_numeric and not -1 <= numbers[name] < MAX_CLASSES):
                raise row.annotation.error(row.line, f"{name!r} cannot be a class")
    if is_numeric:
        return [str(number) for number in range(max(numbers.values()) + 1)], numbers
    spelling: dict[str, str] = {}
    for name in (name for name in names if name != "-1"):
        spelling.setdefault(_folded(name), " ".join(name.split()))
    classes = sort_classes(spelling.values())
    index = {_folded(name): label for label, name in enumerate(classes)}
    return classes, {name: index.get(_folded(name), UNLABELLED) for name in names}


def _folded(name: str) -> str:
    """Single letters keep their case, as in an alphabet."""
    name = unicodedata.normalize("NFKC", name)
    return " ".join(name.casefold().rstrip(".").split()) if len(name) > 1 else name


def _clean(path: str) -> str:
    return posixpath.normpath(path.replace("\\", "/"))


def _find_source(row: UserRow, tree: Tree, request: Request) -> SourceFile | None:
    """A path counts from SOURCE, or else from the table's folder."""
    path = _clean(row.path).removeprefix(f"{tree.root.url}/")
    beside = _clean(posixpath.join(posixpath.dirname(row.annotation.path), path))
    file = tree.find(path) or (tree.find(beside) if beside != path else None)
    if file is None or file.frame_rate is None:
        return file
    if row.span and not request.fps:
        raise row.annotation.error(row.line, "times in a folder of frames need its rate, --fps")
    return dataclasses.replace(file, frame_rate=request.fps or file.frame_rate)


def _clip(row: UserRow, source: SourceFile | None, label: Label) -> Clip:
    name = source.path if source else _clean(row.path)
    if extension(name) in VIDEO_EXTENSIONS:
        name = posixpath.splitext(name)[0]
    if row.span:
        name += f"_{row.span.start_seconds:.10g}_{row.span.end_seconds:.10g}"
    attributes = {"listed_path": _clean(row.path)} if row.id else None
    splits = (row.split,) if row.split else ()
    return Clip(row.id or name, source, (label,), splits, row.group, row.span, attributes)
