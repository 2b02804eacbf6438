"""The files of a download, listed once."""

import os
import posixpath
from collections.abc import Iterator
from typing import IO

from vidpipe.errors import SourceError
from vidpipe.locations import Location
from vidpipe.records import SourceFile

VIDEO_EXTENSIONS = frozenset(
    ".3gp .asf .avi .flv .m2ts .m4v .mkv .mov .mp4 .mpeg .mpg .mts .ogv .ts .webm .wmv".split()  # noqa: SIM905
)
_CLUTTER = ("thumbs.db", "desktop.ini", "__macosx", "@eadir")


def stem(path: str) -> str:
    return posixpath.splitext(path.rpartition("/")[2])[0]


def extension(path: str) -> str:
    return posixpath.splitext(path)[1].lower()


def is_clutter(name: str) -> bool:
    """What operating systems, and vidpipe itself, leave among the data."""
    return name.startswith(".") or name.endswith(".vidpipe") or name.lower() in _CLUTTER


class Tree:
    """A folder, or one file. `files` are in the order of their paths."""

    def __init__(self, location: Location, *, skip: Location | None = None) -> None:
        if not location.exists():
            raise SourceError(f"{location} does not exist")
        self.location = self.root = location
        if location.fs.isfile(location.path()):
            folder, _, name = location.url.rpartition("/")
            self.root = Location(folder or "/")
            files = [_remote_file(name, location.fs.info(location.path()))]
        elif location.is_local:
            files = list(_walk(location.url, "", {skip.url} if skip else set()))
        else:
            files = list(_find(location))
        self.files = sorted(files, key=lambda file: file.path)

    def __str__(self) -> str:
        return str(self.location)

    def videos(self) -> list[SourceFile]:
        return [file for file in self.files if extension(file.path) in VIDEO_EXTENSIONS]

    def open(self, file: SourceFile) -> IO[bytes]:
        return self.root.open(file.path)


def _walk(folder: str, prefix: str, avoid: set[str]) -> Iterator[SourceFile]:
    """Unlike fsspec's, this follows links: datasets are often assembled from them."""
    real = os.path.realpath(folder)
    if real in avoid:
        return
    with os.scandir(folder) as scan:
        entries = [entry for entry in scan if not is_clutter(entry.name)]
    for entry in entries:
        path = prefix + entry.name
        if entry.is_dir():
            yield from _walk(entry.path, f"{path}/", avoid | {real})
        elif entry.is_file():
            status = entry.stat()
            yield SourceFile(path, status.st_size, repr(status.st_mtime))


def _find(location: Location) -> Iterator[SourceFile]:
    location.fs.invalidate_cache()
    prefix = location.path().rstrip("/") + "/"
    for name, details in location.fs.find(location.path(), detail=True).items():
        path = name.removeprefix(prefix)
        if path and not path.endswith("/") and not any(map(is_clutter, path.split("/"))):
            yield _remote_file(path, details)


def _remote_file(path: str, details: dict[str, object]) -> SourceFile:
    versions = (details.get(key) for key in ("ETag", "etag", "mtime", "updated", "created"))
    return SourceFile(path, int(str(details["size"])), str(next(filter(None, versions), "")))
