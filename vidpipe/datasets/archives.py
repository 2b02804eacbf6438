"""Reading archives from start to end. Members are never written under their own names."""

import bz2
import gzip
import io
import lzma
import os
import posixpath
import re
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import IO, Any, NamedTuple

from vidpipe.datasets.names import base_name, is_clutter
from vidpipe.datasets.tree import Tree
from vidpipe.errors import SourceError
from vidpipe.locations import Location
from vidpipe.records import SourceFile

MAX_MEMBER_BYTES = 32 << 30
MAX_EXPANSION = 100
MAX_DEPTH = 3

_FREE_EXPANSION_BYTES = 256 << 20
_CHUNK_BYTES = 1 << 20
_ARCHIVE_NAME = re.compile(r".*\.(zip|rar|tar|tgz|tar\.(gz|bz2|xz))", re.IGNORECASE)
_PIECE_NAME = re.compile(r"(.*(?:something-v2|\.tar\.gz|\.tgz)[-._])(\d\d+)", re.IGNORECASE)
_DECOMPRESSORS: dict[bytes, Any] = {b"\x1f\x8b": gzip.open, b"BZ": bz2.open, b"\xfd7": lzma.open}
_DAMAGE = (tarfile.TarError, zipfile.BadZipFile, gzip.BadGzipFile, lzma.LZMAError, zlib.error)

Chunks = Iterator[bytes]


class Packed(NamedTuple):
    """A member. Its chunks can be read only until the next member is asked for."""

    path: str
    size_bytes: int
    chunks: Chunks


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

    def members(
        self, on_read: Callable[[int], object] = int, nested: bool = True
    ) -> Iterator[Packed]:
        """Also those of archives within it. `on_read` is told the compressed bytes as they pass."""
        allowed = _FREE_EXPANSION_BYTES + MAX_EXPANSION * self.size_bytes

        def walk(file: IO[bytes], path: str, depth: int) -> Iterator[Packed]:
            nonlocal allowed
            for name, size, chunks in _guarded(self.path, _entries(file, path)):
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
                    with tempfile.TemporaryFile() as copy:
                        copy.writelines(_guarded(self.path, chunks))
                        copy.seek(0)
                        yield from walk(copy, inner, depth + 1)

        if self.path.lower().endswith(".zip"):  # a zip needs seeking
            with self.root.open(self.path) as file:
                yield from walk(file, self.path, 1)
            on_read(self.size_bytes)
        else:
            yield from walk(io.BufferedReader(_Joined(self._chunks(on_read))), self.path, 1)

    def _chunks(self, on_read: Callable[[int], object]) -> Chunks:
        for piece in self.pieces:
            with self.root.open(piece.path) as file:
                for chunk in _chunks_of(file):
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
    except (*_DAMAGE, EOFError, NotImplementedError, RuntimeError) as error:
        raise SourceError(
            f"{path} cannot be read to its end: {error}. Download it again, or unpack it yourself."
        ) from error


def _chunks_of(file: IO[bytes]) -> Chunks:
    while chunk := file.read(_CHUNK_BYTES):
        yield chunk


def _entries(file: IO[bytes], path: str) -> Iterator[Packed]:
    readers = {".zip": _zip_entries, ".rar": _rar_entries}
    return readers.get(path[-4:].lower(), _tar_entries)(file)


def _zip_entries(file: IO[bytes]) -> Iterator[Packed]:
    def chunks(member: zipfile.ZipInfo) -> Chunks:
        with archive.open(member) as opened:
            yield from _chunks_of(opened)

    with zipfile.ZipFile(file) as archive:
        for member in archive.infolist():
            if not member.is_dir():
                yield Packed(member.filename, member.file_size, chunks(member))


def _tar_entries(file: Any) -> Iterator[Packed]:
    # tarfile's own decompression of streams checks neither the length nor the checksum.
    decompress = _DECOMPRESSORS.get(file.peek(2)[:2])
    file = decompress(file) if decompress else file
    with tarfile.open(fileobj=file, mode="r|", bufsize=1 << 16) as archive:
        while member := archive.next():
            archive.members.clear()  # type: ignore[attr-defined]
            if member.isfile():
                yield Packed(member.name, member.size, _chunks_of(archive.extractfile(member)))  # type: ignore[arg-type]
        if archive.fileobj.tell() < archive.offset + tarfile.BLOCKSIZE:
            raise EOFError("it is cut off")
        for _ in zip(range(64), _chunks_of(file), strict=False):  # on to the checksum
            pass


def _rar_entries(file: IO[bytes]) -> Iterator[Packed]:
    try:
        import libarchive
    except (OSError, AttributeError, TypeError) as error:
        raise SourceError(
            "reading RAR needs the system's libarchive (`apt install libarchive13` or "
            "`conda install libarchive`). Install it, or unpack the archive yourself."
        ) from error

    def translated(items: Iterable[Any]) -> Iterator[Any]:
        try:
            yield from items
        except libarchive.ArchiveError as error:
            raise RuntimeError(error.msg or "it is damaged") from error

    def entries() -> Iterator[Packed]:
        with libarchive.stream_reader(file, block_size=_CHUNK_BYTES) as archive:
            for member in archive:
                if member.isfile:
                    chunks = translated(member.get_blocks(_CHUNK_BYTES))
                    yield Packed(os.fsdecode(member.pathname), member.size, chunks)

    return translated(entries())
