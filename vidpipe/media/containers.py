"""Opening untrusted files as video, and only as video."""

import os
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

import av
from av.container import InputContainer

from vidpipe.errors import BadClipError
from vidpipe.watch import watch

# Playlist and concat demuxers would follow references to other files and addresses.
_DEMUXERS = "mov,avi,matroska,mpeg,mpegts,flv,asf,ogg"
_EBML_HEADER = b"\x1a\x45\xdf\xa3"


@contextmanager
def open_container(file: IO[bytes]) -> Iterator[InputContainer]:
    """Within this block, FFmpeg's complaints about the data become BadClipError."""
    _require_whole(file)
    file.seek(0)
    try:
        options = {"format_whitelist": _DEMUXERS}
        container = watch.call(lambda: av.open(file, "r", container_options=options))
    except av.error.MemoryError:
        raise
    except av.FFmpegError as error:
        raise BadClipError("not a video file in a supported container") from error
    with container, blame_clip():
        yield container


@contextmanager
def blame_clip() -> Iterator[None]:
    try:
        yield
    except av.error.MemoryError:
        raise
    except av.FFmpegError as error:
        raise BadClipError(f"cannot be decoded: {error.strerror}") from error


def _require_whole(file: IO[bytes]) -> None:
    """Demuxers end quietly where a cut-off file does, so compare with the size that it declares."""
    size = file.seek(0, os.SEEK_END)
    if size == 0:
        raise BadClipError("the file is empty")
    head = _read_at(file, 0, 128)
    if head.startswith(b"RIFF"):
        declared = _riff_end(file, size)
    elif head[4:8] in (b"ftyp", b"moov", b"mdat", b"wide", b"free"):
        declared = _boxes_end(file, size)
    elif head.startswith(_EBML_HEADER):
        declared = _segment_end(head)
    else:
        return
    if declared > size:
        raise BadClipError(f"the file is cut off: it has {size:,} of at least {declared:,} bytes")


def _read_at(file: IO[bytes], offset: int, size: int) -> bytes:
    file.seek(offset)
    return file.read(size).ljust(size, b"\0")


def _riff_end(file: IO[bytes], size: int) -> int:
    end = 0
    while end < size:
        name, length = struct.unpack("<4sI", _read_at(file, end, 8))
        if name != b"RIFF" or length in (0, 0xFFFFFFFF):  # written to a pipe: no size
            break
        end += 8 + length
    return end


def _boxes_end(file: IO[bytes], size: int) -> int:
    end = 0
    while end < size:
        length, name, long_length = struct.unpack(">I4sQ", _read_at(file, end, 16))
        length = long_length if length == 1 else length
        # Cameras append data of their own, so only boxes that hold the video are held to a size.
        if length < 8 or (end + length > size and name not in (b"mdat", b"moov", b"moof")):
            break
        end += length
    return end


def _segment_end(head: bytes) -> int:
    end = 0
    for _element in ("header", "segment"):
        start = end + 4
        if start + 8 > len(head) or head[start] == 0:
            return 0
        width = 9 - head[start].bit_length()
        unknown = (1 << 7 * width) - 1
        length = int.from_bytes(head[start : start + width]) & unknown
        if length == unknown:  # a live recording
            return 0
        end = start + width + length
    return end
