"""Checking one shard: its index, its tar and its clips."""

import contextlib
import dataclasses
import tarfile
from typing import IO

import pyarrow as pa

from vidpipe.build.packing import lost_clips
from vidpipe.build.planning import child_entries
from vidpipe.errors import DamagedError
from vidpipe.locations import Location
from vidpipe.store.shards import Entry, ShardIndex, index_name, index_of, read_index
from vidpipe.store.streams import Stream
from vidpipe.store.tars import sample_key
from vidpipe.store.writing import file_digest


@dataclasses.dataclass(frozen=True)
class Damage:
    stream: str
    shard: int
    path: str
    message: str
    index: ShardIndex | None
    """The best account of the shard that is left. From a catalog, it has no history."""
    clips: tuple[str, ...] = ()
    """Those whose content is lost."""


def check_shard(
    store: Location, stream: Stream, shard: int, rows: pa.Table | None, state: str, decode: bool
) -> Damage | None:
    """`rows` are the catalog's, unless that is damaged."""
    name = stream.name
    index, problem = _best_index(store, stream, shard, rows, state)
    path = f"{name}/{index_name(shard)}"
    if index is None or index.tar is None:
        return Damage(name, shard, path, problem, index) if problem else None
    tar_problem = _tar_problem(store, f"{name}/{index.tar}", index)
    lost = tuple(lost_clips(store, index, decode)) if tar_problem or decode else ()
    if tar_problem or lost:
        message = tar_problem or "some of its clips do not decode"
        return Damage(name, shard, f"{name}/{index.tar}", message, index, lost)
    return Damage(name, shard, path, problem, index) if problem else None


def _best_index(
    store: Location, stream: Stream, shard: int, rows: pa.Table | None, state: str
) -> tuple[ShardIndex | None, str | None]:
    """The index, or else what the catalog says, and what is wrong with the index."""
    listed = None
    with contextlib.suppress(DamagedError):
        bare = [row | {"input": "", "sample": ""} for row in rows.to_pylist()] if rows else []
        listed = index_of(stream.name, bare) if bare else None
    try:
        index = read_index(store, stream.name, shard)
    except DamagedError as error:
        return listed, str(error).rpartition("is damaged: ")[2]
    if index is None:
        return listed, "it is missing"
    if rows and listed != _without_history(index):
        return listed or index, "it disagrees with the catalog"
    if state == "ready" and not _follows_parent(store, stream, shard, index):
        return index, "it was not made from its parent by the recorded recipe"
    return index, None


def _without_history(index: ShardIndex) -> ShardIndex:
    entries = [dataclasses.replace(entry, input="", sample="") for entry in index.entries]
    return dataclasses.replace(index, entries=entries)


def _follows_parent(store: Location, stream: Stream, shard: int, index: ShardIndex) -> bool:
    try:
        parent = read_index(store, stream.parent, shard) if stream.parent else None
    except DamagedError:  # the parent's own check reports that
        return True
    return not parent or child_entries(stream, parent) == [
        Entry(entry.id, entry.input, entry.sample) for entry in index.entries
    ]


def _tar_problem(store: Location, path: str, index: ShardIndex) -> str | None:
    if (size := store.size(path)) is None:
        return "it is missing"
    if size != index.tar_size:
        return f"it {'is cut off' if size < index.tar_size else 'has grown'}: " + (
            f"{size:,} bytes, not {index.tar_size:,}"
        )
    with store.open(path) as file:
        if not path.endswith(f"-{file_digest(file)}.tar"):
            return "its checksum does not match"
        return None if _has_indexed_members(file, index) else "it does not hold what its index says"


def _has_indexed_members(file: IO[bytes], index: ShardIndex) -> bool:
    expected = []
    for entry in index.entries:
        if member := entry.member:
            key = sample_key(entry.id)
            expected += [
                (f"{key}.{member.encoding.extension}", member.offset, member.size),
                (f"{key}.packets", member.table_offset, member.table_size),
                (f"{key}.json", None, None),
            ]
    file.seek(0)
    try:
        with tarfile.TarFile(fileobj=file) as tar:
            found = [
                (x.name, None, None) if n % 3 == 2 else (x.name, x.offset_data, x.size)
                for n, x in zip(range(len(expected) + 1), tar, strict=False)
                if x.isfile()
            ]
    except tarfile.TarError:
        return False
    return found == expected
