"""Reading archives from start to end. Members are never written under their own names."""

import io
import posixpath
import re
import tempfile
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import IO, Any

from vidpipe.datasets.archive_formats import (
    DAMAGE,
    Chunks,
    OnRead,
    Packed,
    chunks_of,
    rar_members,
    tar_members,
    zip_members,
)
from vidpipe.datasets.names import base_name, extension, is_clutter
from vidpipe.datasets.tree import Tree
from vidpipe.errors import SourceError
from vidpipe.locations import Location
from vidpipe.records import SourceFile

MAX_MEMBER_BYTES = 32 << 30
MAX_EXPANSION = 100
MAX_DEPTH = 3

_FREE_EXPANSION_BYTES = 256 << 20
_ARCHIVE_NAME = re.compile(r".*\.(zip|rar|tar|tgz|tar\.(gz|bz2|xz))", re.IGNORECASE)
_PIECE_NAME = re.compile(r"(.*(?:something-v2|\.tar\.gz|\.tgz)[-._])(\d\d+)", re.IGNORECASE)
_SEEKING_READERS = {".zip": zip_members, ".rar": rar_members}


@dataclass(frozen=True)
class Archive:
    """One file, or the pieces that it was cut into."""

    root: Location
    pieces: tuple[SourceFile, ...]

    @property
    def path(self) -> str:
        return self.pieces[0].path

    @property
    def size_bytes(self) -> int:
        return sum(piece.size_bytes for piece in self.pieces)

    @property
    def version(self) -> str:
        return f"{self.size_bytes} {zlib.crc32(str([x.version for x in self.pieces]).encode())}"

    def members(self, on_read: OnRead = int, nested: bool = True) -> Iterator[Packed]:
        """Also those of archives within it."""
        allowed = _FREE_EXPANSION_BYTES + MAX_EXPANSION * self.size_bytes

        def walk(file: IO[bytes], path: str, depth: int) -> Iterator[Packed]:
            nonlocal allowed
            for name, size, chunks in _guarded(
                self.path, _members(file, path, on_read if depth == 1 else int)
            ):
                allowed -= size
                if allowed < 0 or size > MAX_MEMBER_BYTES:
                    raise SourceError(f"{self.path} expands beyond vidpipe's limits, at {name!r}")
                parts = [x for x in name.replace("\\", "/").split("/") if x not in ("", ".", "..")]
                if not parts or any(map(is_clutter, parts)):
                    continue
                inner = posixpath.join(posixpath.dirname(path), *parts)
                if not (nested and _ARCHIVE_NAME.fullmatch(inner)):
                    yield Packed(inner, size, _guarded(self.path, chunks))
                elif depth == MAX_DEPTH:
                    raise SourceError(f"{self.path} nests archives more than {MAX_DEPTH} deep")
                else:
                    with tempfile.NamedTemporaryFile() as copy:
                        copy.writelines(_guarded(self.path, chunks))
                        copy.seek(0)
                        yield from walk(copy, inner, depth + 1)

        if extension(self.path) in _SEEKING_READERS:
            with self.root.open(self.path) as file:
                yield from walk(file, self.path, 1)
        else:
            yield from walk(io.BufferedReader(_Joined(self._chunks(on_read))), self.path, 1)

    def _chunks(self, on_read: OnRead) -> Chunks:
        for piece in self.pieces:
            with self.root.open(piece.path) as file:
                for chunk in chunks_of(file):
                    on_read(len(chunk))
                    yield chunk


def find_archives(tree: Tree) -> list[Archive]:
    others = [file for file in tree.files if not file.path.endswith((".mp4", ".webm", ".skeleton"))]
    archives = [(file,) for file in others if _ARCHIVE_NAME.fullmatch(file.path)]
    stems = {match[1] for file in others if (match := _PIECE_NAME.fullmatch(file.path))}
    pieces = []
    for each in sorted(stems):
        matches = ((_PIECE_NAME.fullmatch(file.path), file) for file in tree.around().files)
        numbered = {int(match[2]): file for match, file in matches if match and match[1] == each}
        for number in range(min(*numbered, 1), max(numbered)):
            if number not in numbered:
                raise SourceError(f"piece {number:02d} of {base_name(each)}NN is missing")
        pieces.append(tuple(numbered[number] for number in sorted(numbered)))
    return [Archive(tree.root, each) for each in (*archives, *pieces) if not each[0].archive]


class _Joined(io.RawIOBase):
    def __init__(self, chunks: Chunks) -> None:
        self._chunks, self._rest = chunks, memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        self._rest = self._rest or memoryview(next(self._chunks, b""))
        size = min(len(buffer), len(self._rest))
        buffer[:size], self._rest = self._rest[:size], self._rest[size:]
        return size


def _guarded(path: str, items: Iterable[Any]) -> Iterator[Any]:
    try:
        yield from items
    except DAMAGE as error:
        raise SourceError(
            f"{path} cannot be read to its end: {error}. Download it again, or unpack it yourself."
        ) from error


def _members(file: IO[bytes], path: str, on_read: OnRead) -> Iterator[Packed]:
    reader = _SEEKING_READERS.get(extension(path))
    return reader(file, on_read) if reader else tar_members(file)
