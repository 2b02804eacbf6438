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
_ALIASES |= {alias.replace("_", ""): name for alias, name in _ALIASES.items()}  # startTime
_NUMBER_LIST = re.compile(r"[\[(]?\s*\d+(\s*[\s,]\s*\d+)*,?\s*[\])]?")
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


def read_rows(annotation: Annotation) -> Iterator[UserRow]:
    table = find_table(annotation, lambda columns: "path" in columns, _ALIASES)
    return _list_rows(annotation) if table is None else _table_rows(annotation, table)


def _table_rows(annotation: Annotation, table: Table) -> Iterator[UserRow]:
    label_columns = [name for name in table.columns if _LABEL_COLUMN.fullmatch(name)]
    if not label_columns:
        raise annotation.error(1, f"no column is called label: {', '.join(table.columns)}")
    for name in table.columns:
        if re.match(r"(start|end|stop|begin)(_|frame|sec|ms|$)|.*_(start|end)$", name) and (
            name not in ("start", "end") and not {"start", "end"} <= set(table.columns)
        ):
            raise annotation.error(1, f"{name!r} is not understood. Give start and end in seconds.")
    is_one_hot = len(label_columns) > 1
    named_split = split_in_name(annotation.path)
    for line, cells in table.select("path", "split", "group", "start", "end", "id", *label_columns):
        path, split, group, start, end, clip_id = cells[:6]
        if path.lower() in ("", "total", "sum"):
            raise annotation.error(line, f"the path is {path!r}, so this row is no clip")
        labels = [x for pair in zip(label_columns, cells[6:], strict=True) for x in _labels(*pair)]
        is_one_hot = is_one_hot and set(cells[6:]) <= {"0", "1"}
        split = (
            SPLIT_NAMES.get(split.lower(), split.lower())
            if "split" in table.columns
            else named_split or ""
        )
        span = _span(annotation, line, start, end)
        yield UserRow(annotation, line, path, labels, split or None, group or None, span, clip_id)
    if is_one_hot:
        problem = "the label columns hold only 0 and 1, so they may be one-hot"
        raise annotation.error(1, f"{problem}. Name each clip's classes in one column, as a;b.")


def _labels(column: str, cell: str) -> list[str]:
    """Class names often contain commas, so those separate only in `labels`, or between numbers."""
    if _NUMBER_LIST.fullmatch(cell) and (column == "labels" or not re.fullmatch(r"\d+,0+", cell)):
        return re.findall(r"\d+", cell)
    is_list = column == "labels" or cell.startswith("['")
    words = re.split("[;|,]", cell.strip("[]")) if is_list else re.split("[;|]", cell)
    return list(filter(None, (word.strip(" '\"") for word in words)))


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
        if len(numbers) > 1 and re.search("[,;|]", match[2].rstrip(",;| ")):
            raise annotation.error(line, "these numbers could be labels or times. Add a header.")
        has_length = len(numbers) > 1 and extension(match[1]) not in VIDEO_EXTENSIONS
        yield UserRow(annotation, line, match[1], numbers[has_length:], split)
