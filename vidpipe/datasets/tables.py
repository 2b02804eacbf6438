"""Tables as spreadsheets save them: any separator, header case, title rows and blank rows."""

import csv
import io
import itertools
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from vidpipe.datasets.annotations import Annotation
from vidpipe.errors import SourceError

SEPARATORS = ",;\t|"

_MAX_TITLE_ROWS = 30
_WHOLE_NUMBER = re.compile(r"(-?\d{1,18})(?:[.,]0{1,2})?", re.ASCII)
_TIME = re.compile(
    r"(?:(?:(\d{1,4}):)?(\d{1,6}):)?((?:\d{1,9}(?:[.,]\d*)?|[.,]\d+)(?:[eE][-+]?0?\d)?)", re.ASCII
)

Row = tuple[int, list[str]]
"""A line number and stripped cells."""


class Table(NamedTuple):
    columns: list[str]
    rows: Iterator[Row]
    """Each has one cell for each column."""

    def select(self, *names: str) -> Iterator[Row]:
        """A column that the table lacks gives empty cells."""
        positions = [self.columns.index(name) if name in self.columns else None for name in names]
        for line, cells in self.rows:
            yield line, ["" if at is None else cells[at] for at in positions]


def read_table(annotation: Annotation, required: Sequence[str]) -> Table:
    table = find_table(annotation, lambda columns: set(required) <= set(columns))
    if table is None:
        raise SourceError(f"{annotation.path} has no header with the columns {', '.join(required)}")
    return table


def find_table(
    annotation: Annotation,
    is_header: Callable[[list[str]], bool],
    aliases: Mapping[str, str] | None = None,
) -> Table | None:
    """Column names are in lower case, with underscores between words."""
    lines = io.TextIOWrapper(
        io.BytesIO(annotation.text.encode()), "utf-8"
    )  # a StringIO is 4x larger
    for number, line in enumerate(itertools.islice(lines, _MAX_TITLE_ROWS), 1):
        for separator in sorted(SEPARATORS, key=line.count, reverse=True):
            header = next(_split(annotation, [line], separator, number, strict=False), (0, []))[1]
            names = list(map(column_name, header))
            # An alias gives way to a column that has the name itself.
            meanings = ((name, (aliases or {}).get(name, name)) for name in names)
            columns = [name if meaning in names else meaning for name, meaning in meanings]
            if is_header(columns):
                repeated = [name for name in columns if name and columns.count(name) > 1]
                if repeated:
                    raise annotation.error(number, f"several columns mean {repeated[0]!r}")
                rows = _split(annotation, lines, separator, number + 1, strict=True)
                return Table(columns, _checked(annotation, rows, header))
    return None


def column_name(cell: str) -> str:
    return "_".join(re.findall(r"[^\W_]+", cell.lower()))


def _split(
    annotation: Annotation, lines: Iterable[str], separator: str, first: int, *, strict: bool
) -> Iterator[Row]:
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)
    line = first
    try:
        for cells in reader:
            yield line, list(map(str.strip, cells))
            line = first + reader.line_num
    except csv.Error as error:
        raise annotation.error(line, f"a quoted cell is malformed: {error}") from None


def _checked(annotation: Annotation, rows: Iterator[Row], header: list[str]) -> Iterator[Row]:
    width, is_empty = len(header), True
    for line, cells in rows:
        if not any(cells) or cells == header or cells == ["\x1a"]:
            continue
        if len(cells) != width:
            if any(cells[width:]) or any(header[len(cells) :]):
                raise annotation.error(line, f"it has {len(cells)} cells, and the header {width}")
            cells = (cells + [""] * width)[:width]
        is_empty = False
        yield line, cells
    if is_empty:
        raise SourceError(f"{annotation.path} has a header, but lists no clips")


def whole_number(text: str) -> int | None:
    """Also `27.0`, which is what pandas and spreadsheets make of 27."""
    if text.isascii() and text.isdigit() and len(text) < 19:  # nearly always, and twice as quick
        return int(text)
    match = _WHOLE_NUMBER.fullmatch(text)
    return int(match[1]) if match else None


def seconds(text: str) -> float | None:
    """From `75.5`, `1:15.5` or `00:01:15,5`."""
    match = _TIME.fullmatch(text)
    if match is None:
        return None
    hours, minutes, rest = (float(part.replace(",", ".")) for part in match.groups("0"))
    return round(3600 * hours + 60 * minutes + rest, 9)
