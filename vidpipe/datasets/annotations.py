"""Finding annotation files by name, loose or inside a zip, and reading them as text."""

import functools
import itertools
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from vidpipe.datasets.archives import find_archives
from vidpipe.datasets.names import base_name, extension
from vidpipe.datasets.tree import Tree
from vidpipe.errors import SourceError

MAX_ANNOTATION_BYTES = 512 << 20
ANNOTATION_EXTENSIONS = (".txt", ".csv", ".tsv", ".json", ".pkl")


@dataclass(frozen=True)
class Annotation:
    path: str
    data: bytes

    @property
    def name(self) -> str:
        return base_name(self.path).lower()

    @functools.cached_property
    def text(self) -> str:
        try:
            text = self.data.decode("utf-8-sig")
        except UnicodeDecodeError as error:
            line = self.data.count(b"\n", 0, error.start) + 1
            raise self.error(line, "this is not UTF-8 text. Save the file as UTF-8.") from None
        return text.replace("\r\n", "\n").replace("\r", "\n")

    def lines(self) -> Iterator[tuple[int, str]]:
        """Numbered from 1, without the rows that hold nothing but separators."""
        for number, line in enumerate(self.text.split("\n"), 1):
            if line.strip(" \t\xa0,;|\"'\x1a"):
                yield number, line

    def rows(self, mark: str) -> Iterator[tuple[int, str]]:
        """The lines of a list with no fixed header, from the first in which `mark` is found."""
        rows = list(
            itertools.dropwhile(
                lambda row: not re.search(mark, row[1], re.IGNORECASE), self.lines()
            )
        )
        if not rows:
            raise SourceError(f"{self.path} lists no clips")
        return iter(rows)

    def json(self, **options: Any) -> Any:
        try:
            return json.loads(self.text, **options)
        except json.JSONDecodeError as error:
            raise self.error(error.lineno, f"this is not JSON: {error.msg}") from None
        except (RecursionError, ValueError):
            raise SourceError(f"{self.path} nests too deeply, or has too long a number") from None

    def records(self, key: str) -> Iterator[dict[str, Any]]:
        """The objects of a JSON array, each of which has `key`."""
        records = self.json()
        if not isinstance(records, list):
            raise self.error(1, "expected a JSON array of objects")
        for number, record in enumerate(records, 1):
            if not isinstance(record, dict) or not isinstance(record.get(key), str | int):
                raise SourceError(f"{self.path}: item {number} has no {key!r}")
            yield record

    def error(self, line: int, problem: str) -> SourceError:
        return SourceError(f"{self.path}, line {line}: {problem}")

    def error_at(self, value: object, problem: str) -> SourceError:
        """For JSON, whose parser keeps no positions: at the first line with this value."""
        position = max(self.text.find(json.dumps(value)), 0)
        return self.error(self.text.count("\n", 0, position) + 1, problem)


def find_annotations(tree: Tree, pattern: str) -> list[Annotation]:
    """Files whose name matches in any letter case. Zips are searched if no loose file does."""
    wanted = re.compile(pattern, re.IGNORECASE)
    found = []
    for file in tree.files:
        if wanted.fullmatch(base_name(file.path)):
            check_size(file.path, file.size_bytes)
            found.append(Annotation(file.path, tree.read(file)))
    for archive in [] if found else find_archives(tree):
        if extension(archive.path) == ".zip":
            for path, size, chunks in archive.members(nested=False):
                if wanted.fullmatch(base_name(path)):
                    check_size(path, size)
                    found.append(Annotation(path, b"".join(chunks)))
    return _without_copies(found)


def find_lists(tree: Tree, pattern: str) -> list[Annotation]:
    """As `find_annotations`, but a file that the user named may be called anything."""
    is_named = tree.is_file and extension(tree.location.url) in ANNOTATION_EXTENSIONS
    return find_annotations(tree, ".*" if is_named else pattern)


def check_size(path: str, size_bytes: int) -> None:
    if size_bytes > MAX_ANNOTATION_BYTES:
        raise SourceError(f"{path} is over the limit of {MAX_ANNOTATION_BYTES >> 20} MiB")


def by_split(pairs: list[tuple[str, Annotation]]) -> dict[str, Annotation]:
    """Refuses two different lists for one split."""
    lists: dict[str, Annotation] = {}
    for split, annotation in pairs:
        first = lists.setdefault(split, annotation)
        if first is not annotation and first.data.split() != annotation.data.split():
            raise SourceError(
                f"{first.path} and {annotation.path} differ. Choose with --annotations."
            )
    return lists


def _without_copies(annotations: list[Annotation]) -> list[Annotation]:
    return list(by_split([(each.name, each) for each in annotations]).values())
