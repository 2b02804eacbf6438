"""Reading one member by byte ranges. Every packet is checked, since H.264 conceals damage."""

import tempfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from vidpipe.errors import BadClipError, DamagedError, StoreError, UsageError
from vidpipe.fields import Field
from vidpipe.locations import Location
from vidpipe.media.containers import blame_clip
from vidpipe.media.keep import WHOLE_FILE
from vidpipe.media.pixels import Converter, Decoded, Picture
from vidpipe.media.seek import Packet, decode_packets
from vidpipe.media.source import open_video
from vidpipe.packets import PACKET, Encoded, PacketTable, packets_needed
from vidpipe.store import flow_codec, skeleton_codec
from vidpipe.store.cache import Cache
from vidpipe.store.shards import Member
from vidpipe.store.writing import file_digest

Indices = NDArray[np.int64]

_MAX_READ_BYTES = 8 << 20
_MAX_PREFETCH_BYTES = 4 << 20
_MAX_SKIPPED_BYTES = 256 << 10


class MemberReader:
    """Methods that take `frames` want them ascending, without repeats; None means all."""

    def __init__(self, store: Location, member: Member, cache: Cache | None = None) -> None:
        self.store, self._member, self._cache = store, member, cache
        self.encoding = member.encoding
        self._held: memoryview | None = None

    def prefetch(self) -> None:
        """Takes a small member and its table in one read: remotely, a request costs the most."""
        member, cache = self._member, self._cache
        size = member.table_offset + member.table_size - member.offset
        is_cached = cache is not None and size <= cache.max_member_bytes
        key = f"{member.tar} {member.offset}"  # a tar is named after its content
        if cache and is_cached and (data := cache.get(key)):
            with suppress(DamagedError):
                return self._hold_checked(data)
            self._held = None
        with self._blaming_store():
            if cache and is_cached:
                self._hold_checked(data := bytes(self._bytes(member.offset, size)))
                cache.put(key, data)
            elif size <= _MAX_PREFETCH_BYTES:
                self._held = memoryview(self._bytes(member.offset, size))
        return None

    def _hold_checked(self, data: bytes) -> None:
        self._held = memoryview(data)
        for _ in self._packets(self._table()):
            pass

    def read(self, frames: Any = None) -> NDArray[Any]:
        """Takes frames in any order, with repeats."""
        if self.encoding.codec == skeleton_codec.CODEC:
            with self._blaming_store():
                ((_, data),) = self._packets(self._table()[:1])
                return skeleton_codec.decode_skeleton(data, self.encoding)[self._checked(frames)]
        wanted, positions = np.unique(self._checked(frames), return_inverse=True)
        height, width = self.encoding.height, self.encoding.width
        arrays: Iterator[NDArray[Any]]
        if self.encoding.codec == flow_codec.CODEC:
            result: NDArray[Any] = np.empty((len(positions), height, width, 2), np.float32)
            arrays = (field.dense() for field in self.fields(wanted))
        else:
            result = np.empty((len(positions), height, width, 3), np.uint8)
            arrays = self.pictures(wanted)
        slots = np.split(np.argsort(positions), np.cumsum(np.bincount(positions))[:-1])
        for array, slot in zip(arrays, slots, strict=False):
            result[slot] = array
        return result

    def pictures(self, frames: Indices | None = None) -> Iterator[Picture]:
        return (each.rgb for each in self.decoded(frames))

    def decoded(self, frames: Indices | None = None) -> Iterator[Decoded]:
        with self._blaming_store():
            if self.encoding.codec == WHOLE_FILE:
                yield from self._decoded_from_start(self._checked(frames))
            else:
                converter = Converter(self.encoding.width, self.encoding.height)
                for frame in self._video_frames(self._checked(frames)):
                    yield Decoded(frame, converter)

    def fields(self, frames: Indices | None = None) -> Iterator[Field]:
        with self._blaming_store():
            for _, data in self._packets(self._table()[self._checked(frames)]):
                field = flow_codec.decode_field(data)
                if (field.width, field.height) != (self.encoding.width, self.encoding.height):
                    raise DamagedError("it does not have the size that its index gives")
                yield field

    def decode_all(self) -> None:
        """Keeps nothing, and raises if a frame does not decode."""
        if self.encoding.codec == skeleton_codec.CODEC:
            self.read()
            return
        for _ in self.fields() if self.encoding.codec == flow_codec.CODEC else self.decoded():
            pass

    def copy_to(self, file: IO[bytes], digest: str | None = None) -> Encoded:
        """Copies the member as it is stored."""
        with self._blaming_store():
            for start in range(0, self._member.size, _MAX_READ_BYTES):
                size = min(_MAX_READ_BYTES, self._member.size - start)
                file.write(self._bytes(self._member.offset + start, size))
            table = self._table()
            for offset, size, crc, _, _ in table.tolist():
                file.seek(offset)
                _check(file.read(size), crc)
            if digest and file_digest(file) != digest:
                raise DamagedError("its digest does not match")
            file.seek(0)
            return Encoded(self.encoding, table)

    def _checked(self, frames: Any) -> Indices:
        count = self.encoding.num_frames
        indices = np.arange(count) if frames is None else np.asarray(frames)
        if indices.ndim != 1 or (indices.size and indices.dtype.kind not in "iu"):
            raise UsageError(f"frames must be a list of whole numbers, not {frames!r}")
        outside = indices[(indices < 0) | (indices >= count)]
        if outside.size:
            raise UsageError(
                f"{self._member.stream} of {self._member.clip_id} has frames 0 to {count - 1}, "
                f"so there is no frame {outside[0]}"
            )
        return indices.astype(np.int64)

    def _video_frames(self, frames: Indices) -> Iterator[Any]:
        table = self._table()
        decoded = decode_packets(self.encoding, self._packets(table[packets_needed(table, frames)]))
        for index in _listed(frames):
            frame = next((frame for frame in decoded if frame.pts == index), None)
            if frame is None:
                raise DamagedError(f"frame {index} did not decode")
            yield frame

    def _decoded_from_start(self, frames: Indices) -> Iterator[Decoded]:
        with tempfile.SpooledTemporaryFile(_MAX_READ_BYTES) as file:
            self.copy_to(file)
            with open_video(file) as video:
                converter, decoded = video.converter(None), enumerate(video.frames)
                for index in _listed(frames):
                    frame = next((frame for i, frame in decoded if i == index), None)
                    if frame is None:
                        raise DamagedError(f"frame {index} did not decode")
                    yield Decoded(frame, converter)

    def _table(self) -> PacketTable:
        data = self._bytes(self._member.table_offset, self._member.table_size)
        table = np.frombuffer(_check(data, self._member.table_crc), PACKET)
        count, offsets, size = self.encoding.num_frames, table["offset"], self._member.size
        is_whole = self.encoding.codec in (WHOLE_FILE, skeleton_codec.CODEC)
        is_inside = (offsets < size).all() and (offsets + table["size"] <= size).all()
        if not (is_inside and (is_whole or table["frame"].max() < len(table) == count)):
            raise DamagedError("its packet table does not fit it")
        return table

    def _packets(self, rows: PacketTable) -> Iterator[Packet]:
        """Rows that lie close together share one read."""
        run: list[tuple[int, ...]] = []
        for row in _listed(rows):
            if run and (
                row[0] - run[-1][0] - run[-1][1] > _MAX_SKIPPED_BYTES
                or row[0] - run[0][0] > _MAX_READ_BYTES
            ):
                yield from self._read_run(run)
                run = []
            run.append(row)
        if run:
            yield from self._read_run(run)

    def _read_run(self, run: list[tuple[int, ...]]) -> Iterator[Packet]:
        start, stop = run[0][0], run[-1][0] + run[-1][1]
        data = memoryview(self._bytes(self._member.offset + start, stop - start))
        for offset, size, crc, frame, _ in run:
            yield frame, _check(data[offset - start : offset - start + size], crc)

    def _bytes(self, offset: int, size: int) -> bytes | memoryview:
        if self._held is not None:
            return self._held[offset - self._member.offset :][:size]
        try:
            data = self.store.read(self._member.tar_path, offset, size)
        except FileNotFoundError:
            raise StoreError(
                f"{self.store}/{self._member.tar_path}, which holds {self._member.clip_id}, is "
                "gone. Open the store again if it was rebuilt, or else run `vidpipe verify`."
            ) from None
        if len(data) != size:
            raise DamagedError("the tar is cut off")
        return data

    @contextmanager
    def _blaming_store(self) -> Iterator[None]:
        try:
            with blame_clip():
                yield
        except (BadClipError, DamagedError) as error:
            where = f"{self._member.clip_id} in {self.store}/{self._member.tar_path}"
            if where in str(error):
                raise
            raise DamagedError(
                f"{where} is damaged: {error}. Try `vidpipe verify --repair`."
            ) from error


def _listed(rows: NDArray[Any]) -> Iterator[Any]:
    """As Python's values, but not an hour's worth at once."""
    for start in range(0, len(rows), 1024):
        yield from rows[start : start + 1024].tolist()


def _check(data: bytes | memoryview, crc: int) -> bytes | memoryview:
    if zlib.crc32(data) != crc:
        raise DamagedError("a checksum does not match")
    return data
