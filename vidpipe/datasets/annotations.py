"""Finding annotation files by name, loose or inside a zip, and reading them as text."""

import re
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import dataclass

from vidpipe.datasets.tree import Tree, extension, is_clutter
from vidpipe.errors import SourceError
from vidpipe.records import SourceFile

MAX_ANNOTATION_BYTES = 512 << 20


@dataclass(frozen=True)
class Annotation:
    path: str
    data: bytes

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2].lower()

    def text(self) -> str:
        try:
            return self.data.decode("utf-8-sig")
        except UnicodeDecodeError as error:
            line = self.data.count(b"\n", 0, error.start) + 1
            raise self.error(line, "this is not UTF-8 text. Save the file as UTF-8.") from None

    def lines(self) -> Iterator[tuple[int, str]]:
        """Numbered from 1, without the rows that hold nothing but separators."""
        for number, line in enumerate(re.split(r"\r\n?|\n", self.text()), 1):
            if line.strip(" \t\xa0,;|\"'\x1a"):
                yield number, line

    def error(self, line: int, problem: str) -> SourceError:
        return SourceError(f"{self.path}, line {line}: {problem}")


def find_annotations(tree: Tree, pattern: str) -> list[Annotation]:
    """Files whose name matches in any letter case. Zips are searched if no loose file does."""
    wanted = re.compile(pattern, re.IGNORECASE)
    found = []
    for file in tree.files:
        if wanted.fullmatch(file.path.rpartition("/")[2]):
            _check_size(file.path, file.size_bytes)
            found.append(Annotation(file.path, tree.root.read(file.path)))
    zips = [] if found else [file for file in tree.files if extension(file.path) == ".zip"]
    for file in zips:
        found += _find_in_zip(tree, file, wanted)
    return _without_copies(found)


def _find_in_zip(tree: Tree, file: SourceFile, wanted: re.Pattern[str]) -> Iterator[Annotation]:
    try:
        with tree.open(file) as opened, zipfile.ZipFile(opened) as archive:
            for member in archive.infolist():
                parts = member.filename.split("/")
                if wanted.fullmatch(parts[-1]) and not any(map(is_clutter, parts)):
                    path = f"{file.path}/{member.filename}"
                    _check_size(path, member.file_size)
                    yield Annotation(path, archive.read(member))
    except (zipfile.BadZipFile, zlib.error, RuntimeError) as error:
        raise SourceError(f"{file.path} cannot be read as a zip: {error}") from error


def _check_size(path: str, size_bytes: int) -> None:
    if size_bytes > MAX_ANNOTATION_BYTES:
        raise SourceError(f"{path} is over the limit of {MAX_ANNOTATION_BYTES >> 20} MiB")


def _without_copies(annotations: list[Annotation]) -> list[Annotation]:
    by_name: dict[str, Annotation] = {}
    for annotation in annotations:
        first = by_name.setdefault(annotation.name, annotation)
        if first is not annotation and first.data.split() != annotation.data.split():
            raise SourceError(
                f"{first.path} and {annotation.path} differ. Choose with --annotations."
            )
    return list(by_name.values())
