"""The files of a download, listed once."""

import contextlib
import copy
import functools
import gc
import os
import posixpath
import stat
import unicodedata
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Self

from vidpipe.datasets.names import NUMBERED_FRAME, VIDEO_EXTENSIONS, extension, is_clutter
from vidpipe.errors import SourceError
from vidpipe.locations import Location
from vidpipe.records import SourceFile

DEFAULT_FRAME_RATE = 30

_Found = tuple[str, int, object]
"""A name, a size in bytes and a version."""


@contextlib.contextmanager
def collector_paused() -> Iterator[None]:
    """While millions of records are made, collecting cycles doubles the time and finds none."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


class Tree:
    """A folder, or one file. Paths are relative to `root`, and lists are in their order."""

    def __init__(self, location: Location, *, skip: Location | None = None) -> None:
        if not location.exists():
            raise SourceError(f"{location} does not exist")
        self.location = self.root = location
        self.is_file = location.size() is not None
        if self.is_file:
            self.root = Location(location.url.rpartition("/")[0] or "/")
        self._skip = skip
        self._unpacked: Mapping[str, bytes] = {}

    def __str__(self) -> str:
        return str(self.location)

    @property
    def files(self) -> list[SourceFile]:
        """Without numbered frames, which can be millions."""
        return self._contents[0]

    @property
    def frame_folders(self) -> list[SourceFile]:
        """One entry for each folder of numbered frames. Adapters correct its `frame_rate`."""
        return self._contents[1]

    def videos(self) -> list[SourceFile]:
        return [file for file in self.files if extension(file.path) in VIDEO_EXTENSIONS]

    def read(self, file: SourceFile) -> bytes:
        return self._unpacked[file.path] if file.archive else self.root.read(file.path)

    def around(self) -> "Tree":
        """The folder that holds this file, or this folder itself."""
        return Tree(self.root, skip=self._skip) if self.is_file else self

    def find(self, path: str) -> SourceFile | None:
        """A file or folder of frames, which may lie outside. Letter case counts only if it must."""
        if self.root.is_local:
            try:
                return _look_up(self.root.path(path), path)
            except (OSError, ValueError):
                pass
        matches = self._by_folded_path.get(_folded(path), [])
        matches = [file for file in matches if file.path == path] or matches
        return matches[0] if len(matches) == 1 else None

    def with_members(self, members: Iterable[SourceFile], unpacked: Mapping[str, bytes]) -> Self:
        """This tree as if archives had been unpacked. `unpacked` has their annotations."""
        tree = copy.copy(self)
        tree.__dict__.pop("_by_folded_path", None)
        files: dict[str, SourceFile] = {}
        for file in members:
            first = files.setdefault(file.path, file)
            if first is not file and extension(file.path) in VIDEO_EXTENSIONS:
                raise SourceError(
                    f"{first.archive} and {file.archive} both hold {file.path}. Put each in a "
                    "folder of its own, such as train/ and val/, or remove the copy."
                )
        files |= {file.path: file for file in self.files}
        tree._contents = [files[path] for path in sorted(files)], self.frame_folders
        tree._unpacked = unpacked
        return tree

    @functools.cached_property
    def _by_folded_path(self) -> dict[str, list[SourceFile]]:
        files: dict[str, list[SourceFile]] = {}
        for file in (*self.files, *self.frame_folders):
            files.setdefault(_folded(file.path), []).append(file)
        return files

    @functools.cached_property
    @collector_paused()
    def _contents(self) -> tuple[list[SourceFile], list[SourceFile]]:
        location = self.location
        folders: Iterable[tuple[str, list[_Found]]]
        if self.is_file:
            folders = [("", [_described(location.details() or {})])]
        elif location.is_local:
            folders = _walk(location.url, "", {self._skip.url} if self._skip else set())
        else:
            folders = _find(location, self._skip)
        files, frame_folders = [], []
        for folder, found in folders:
            frames, prefix = _frame_folder(folder, found), f"{folder}/" * bool(folder)
            frame_folders += [frames] if frames else []
            files += [
                SourceFile(prefix + name, size, str(version))
                for name, size, version in found
                if not (frames and NUMBERED_FRAME.fullmatch(name))
            ]
        return sorted(files, key=lambda x: x.path), sorted(frame_folders, key=lambda x: x.path)


def _folded(path: str) -> str:
    return unicodedata.normalize("NFC", path).casefold()


def _frame_folder(path: str, found: list[_Found]) -> SourceFile | None:
    """Pictures beside videos are thumbnails."""
    if any(extension(name) in VIDEO_EXTENSIONS for name, _, _ in found):
        return None
    frames = [each for each in found if NUMBERED_FRAME.fullmatch(each[0])]
    if not frames or not path:
        return None
    newest = max(str(version) for _, _, version in frames)
    return SourceFile(
        path,
        sum(size for _, size, _ in frames),
        f"{len(frames)} {newest}",
        None,
        DEFAULT_FRAME_RATE,
    )


def _look_up(absolute: str, path: str) -> SourceFile | None:
    status = os.stat(absolute)  # noqa: PTH116 (once for each row of a table)
    if stat.S_ISDIR(status.st_mode):
        return _frame_folder(path, _scan(absolute)[0])
    is_file = stat.S_ISREG(status.st_mode)
    return SourceFile(path, status.st_size, str(status.st_mtime)) if is_file else None


def _scan(folder: str) -> tuple[list[_Found], list[str]]:
    """Files, and the names of subfolders."""
    found: list[_Found] = []
    subfolders = []
    with os.scandir(folder) as entries:
        for entry in entries:
            if is_clutter(entry.name):
                continue
            if entry.is_dir():
                subfolders.append(entry.name)
            elif entry.is_file():
                status = entry.stat()
                found.append((entry.name, status.st_size, status.st_mtime))
    return found, subfolders


def _walk(folder: str, path: str, avoid: set[str]) -> Iterator[tuple[str, list[_Found]]]:
    """Unlike fsspec's, this follows links: datasets are often assembled from them."""
    real = os.path.realpath(folder)
    if real not in avoid:
        found, subfolders = _scan(folder)
        yield path, found
        for name in subfolders:
            yield from _walk(f"{folder}/{name}", posixpath.join(path, name), avoid | {real})


def _find(location: Location, skip: Location | None) -> Iterable[tuple[str, list[_Found]]]:
    prefix, folders = location.path().rstrip("/") + "/", dict[str, list[_Found]]()
    for name, details in location.ask("", lambda fs, path: fs.find(path, detail=True)).items():
        path = name.removeprefix(prefix)
        if skip and f"{location.url}/{path}".startswith(f"{skip.url}/"):
            continue
        if path and not path.endswith("/") and not any(map(is_clutter, path.split("/"))):
            folders.setdefault(posixpath.dirname(path), []).append(_described(details))
    return folders.items()


def _described(details: dict[str, Any]) -> _Found:
    versions = (details.get(key) for key in ("ETag", "etag", "mtime", "updated", "created"))
    return posixpath.basename(details["name"]), details["size"], next(filter(None, versions), "")
