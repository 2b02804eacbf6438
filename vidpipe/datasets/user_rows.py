"""The rows of a user's own table, or of a `path label` list."""

import math
import re
from collections.abc import Iterator
from typing import NamedTuple

from vidpipe.datasets.annotations import Annotation
from vidpipe.datasets.names import SPLIT_NAMES, VIDEO_EXTENSIONS, extension, split_in_name
from vidpipe.datasets.tables import Table, find_table, seconds
from vidpipe.records import Span

_MEANINGS = {
    "path": "file filename file_name filepath file_path video video_path video_file video_name",
    "label": "class class_name category action",
    "labels": "classes categories actions",
    "split": "subset set partition",
    "start": "start_seconds start_time time_start start_s start_sec start_timestamp",
    "end": "end_seconds end_time time_end end_s end_sec stop stop_timestamp",
    "group": "group_id",
}
_ALIASES = {alias: name for name, aliases in _MEANINGS.items() for alias in aliases.split()}
_LABEL_COLUMN = re.compile(r"labels|label(_?\d+)?")
_LIST_ROW = re.compile(r'\s*"?(.+?)"?((?:[\s,;|]+"?-?\d{1,9}"?)+)[\s,;|]*')


class UserRow(NamedTuple):
    annotation: Annotation
    line: int
    path: str
    labels: list[str]
    split: str | None
    group: str | None = None
    span: Span | None = None
    id: str = ""


def header_table(annotation: Annotation) -> Table | None:
    """`path` is preferred to its aliases, which may then be columns of another meaning."""
    own = {alias: name for alias, name in _ALIASES.items() if name != "path"}
    has_path = find_table(annotation, lambda columns: "path" in columns, own)
    return has_path or find_table(annotation, lambda columns: "path" in columns, _ALIASES)


def read_rows(annotation: Annotation) -> Iterator[UserRow]:
    table = header_table(annotation)
    return _list_rows(annotation) if table is None else _table_rows(annotation, table)


def _table_rows(annotation: Annotation, table: Table) -> Iterator[UserRow]:
    label_columns = [name for name in table.columns if _LABEL_COLUMN.fullmatch(name)]
    if not label_columns:
        raise annotation.error(1, f"no column is called label: {', '.join(table.columns)}")
    for name in table.columns:
        if re.match(r"(start|end|stop|begin)_|.*_(start|end)$", name):
            raise annotation.error(1, f"{name!r} is not understood. Give start and end in seconds.")
    named_split = split_in_name(annotation.path)
    for line, cells in table.select("path", "split", "group", "start", "end", "id", *label_columns):
        path, split, group, start, end, clip_id = cells[:6]
        if path.lower() in ("", "total", "sum"):
            raise annotation.error(line, f"the path is {path!r}, so this row is no clip")
        # Class names often contain commas, so those separate only in a column called `labels`.
        labels = [
            word.strip(" '\"")
            for name, cell in zip(label_columns, cells[6:], strict=True)
            for word in (
                re.split("[;|,]", cell.strip("[]")) if name == "labels" else re.split("[;|]", cell)
            )
        ]
        split = (
            SPLIT_NAMES.get(split.lower(), split.lower())
            if "split" in table.columns
            else named_split or ""
        )
        span = _span(annotation, line, start, end)
        labels = list(filter(None, labels))
        yield UserRow(annotation, line, path, labels, split or None, group or None, span, clip_id)


def _span(annotation: Annotation, line: int, start: str, end: str) -> Span | None:
    if not start and not end:
        return None
    for text in (start, end):
        if re.fullmatch(r"[1-9]\d{0,2},\d{3}", text):
            raise annotation.error(line, f"{text!r} could be thousands or a decimal. Use a point.")
    first, last = seconds(start or "0"), seconds(end) if end else math.inf
    if first is None or last is None or last <= first:
        raise annotation.error(line, f"{start!r} to {end!r} is no span in seconds or H:MM:SS")
    return Span(first, last)


def _list_rows(annotation: Annotation) -> Iterator[UserRow]:
    """`video label...`, or `folder number_of_frames label...` as in mmaction2."""
    split, videos = split_in_name(annotation.path), "|".join(map(re.escape, VIDEO_EXTENSIONS))
    has_videos = re.search(videos, annotation.text, re.IGNORECASE)
    for line, text in annotation.rows(videos if has_videos else r"[\s,;|]-?\d+[\s,;|]*$"):
        match = _LIST_ROW.fullmatch(text[:4096])
        if not match:
            expected = "a header with the columns path and label, or `<path> <class number>`"
            raise annotation.error(line, f"expected {expected}, not {text[:120]!r}")
        numbers = re.findall(r"-?\d+", match[2])
        has_length = len(numbers) > 1 and extension(match[1]) not in VIDEO_EXTENSIONS
        yield UserRow(annotation, line, match[1], numbers[has_length:], split)
