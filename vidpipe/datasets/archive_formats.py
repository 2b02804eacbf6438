"""The members of a tar, zip or RAR, in their order."""

import bz2
import gzip
import lzma
import shutil
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import IO, Any, NamedTuple

from vidpipe.errors import SourceError

DAMAGE = (
    *(tarfile.TarError, zipfile.BadZipFile, gzip.BadGzipFile, lzma.LZMAError, zlib.error),
    *(EOFError, RuntimeError),
)
"""What reading a damaged, encrypted or unsupported archive raises."""

_CHUNK_BYTES = 1 << 20
_DECOMPRESSORS: dict[bytes, Any] = {b"\x1f\x8b": gzip.open, b"BZ": bz2.open, b"\xfd7": lzma.open}
_RAR_END, _RAR_SPLIT_ACROSS_VOLUMES = 10, 0b11

Chunks = Iterator[bytes]
OnRead = Callable[[int], object]
"""Is told the compressed bytes as they pass."""


class Packed(NamedTuple):
    """A member. Its chunks can be read only until the next member is asked for."""

    path: str
    size_bytes: int
    chunks: Chunks


def chunks_of(file: IO[bytes]) -> Chunks:
    while chunk := file.read(_CHUNK_BYTES):
        yield chunk


def tar_members(file: Any) -> Iterator[Packed]:
    # tarfile's own decompression of streams checks neither the length nor the checksum.
    decompress = _DECOMPRESSORS.get(file.peek(2)[:2])
    file = decompress(file) if decompress else file
    with tarfile.open(fileobj=file, mode="r|", bufsize=1 << 16) as archive:
        while member := archive.next():
            archive.members.clear()  # type: ignore[attr-defined]
            if member.isfile() and (opened := archive.extractfile(member)):
                yield Packed(member.name, member.size, chunks_of(opened))
        if archive.fileobj.tell() < archive.offset + tarfile.BLOCKSIZE:
            raise EOFError("it is cut off")
        for _ in zip(range(64), chunks_of(file), strict=False):  # on to the checksum
            pass


def zip_members(file: IO[bytes], on_read: OnRead) -> Iterator[Packed]:
    def chunks(member: zipfile.ZipInfo) -> Chunks:
        with archive.open(member) as opened:
            yield from chunks_of(opened)

    with zipfile.ZipFile(file) as archive:
        for member in archive.infolist():
            if not member.is_dir():
                yield Packed(member.filename, member.file_size, chunks(member))
            on_read(member.compress_size)


def rar_members(file: IO[bytes], on_read: OnRead) -> Iterator[Packed]:
    """Through RARLAB's own decoder: libarchive fails on solid and on some ordinary RAR 4 files."""
    with (
        _unrar() as unrarlib,
        _local_path(file) as path,
        unrarlib.RarArchive.open_for_processing(path) as archive,
    ):
        # The library's own loop over headers takes a damaged one for the end.
        while not (
            status := unrarlib.RARReadHeaderEx(archive.handle, data := unrarlib.RARHeaderDataEx())
        ):
            member = _RarMember(unrarlib.RarHeader(archive, data))
            if member.header.Flags & _RAR_SPLIT_ACROSS_VOLUMES:
                raise RuntimeError("it is split into volumes")
            if not member.header.Flags & unrarlib.FLAGS_RHDF_DIRECTORY:
                yield Packed(member.header.FileNameW, member.size_bytes, member.chunks())
            if not member.was_read:
                member.header.skip()
            on_read(member.header.PackSize + (member.header.PackSizeHigh << 32))
        if status != _RAR_END:
            raise EOFError("it is damaged or cut off")


class _RarMember:
    def __init__(self, header: Any) -> None:
        self.header, self.was_read = header, False
        self.size_bytes = header.UnpSize + (header.UnpSizeHigh << 32)

    def chunks(self) -> Chunks:
        self.was_read = True
        with tempfile.SpooledTemporaryFile(16 * _CHUNK_BYTES) as copy:
            with _unrar():
                self.header.test(copy.write)  # decodes and checks, and writes no file of its own
            if copy.tell() != self.size_bytes:
                raise EOFError(f"{self.header.FileNameW} could not be copied whole")
            copy.seek(0)
            yield from chunks_of(copy)


@contextmanager
def _unrar() -> Iterator[Any]:
    try:
        from unrar.cffi import unrarlib
    except ImportError as error:  # it has no wheel for Linux on ARM
        raise SourceError("reading RAR needs `pip install unrar2-cffi`, or unpack it") from error
    try:
        yield unrarlib
    except unrarlib.BadRarFile as error:
        raise RuntimeError(str(error)) from error


@contextmanager
def _local_path(file: IO[bytes]) -> Iterator[Any]:
    if isinstance(getattr(file, "name", None), str):
        yield file.name
        return
    with tempfile.NamedTemporaryFile(suffix=".rar") as copy:
        shutil.copyfileobj(file, copy)
        copy.flush()
        yield copy.name
