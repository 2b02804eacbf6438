"""Shard indexes: where each clip of one tar lies, or why it failed."""

import dataclasses
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from vidpipe.errors import DamagedError
from vidpipe.locations import Location
from vidpipe.packets import MAX_FRAMES, MAX_PIXELS, PACKET, Encoding
from vidpipe.store.documents import parsing, read_table
from vidpipe.store.writing import write_table

TAR_NAME = re.compile(r"\d{6,}-[0-9a-f]{32}\.tar")

_ENCODING = {
    "extension": pa.string(),
    "codec": pa.string(),
    "codec_config": pa.binary(),
    "num_frames": pa.int32(),
    "width": pa.int32(),
    "height": pa.int32(),
    "fps": pa.float64(),
}
_PLACE = {
    "tar": pa.string(),
    "offset": pa.int64(),
    "size": pa.int64(),
    "table_offset": pa.int64(),
    "table_size": pa.int64(),
    "table_crc": pa.uint32(),
}
_HISTORY = {"input": pa.string(), "sample": pa.string(), "digest": pa.string()}
INDEX = pa.schema(
    {"id": pa.string(), "shard": pa.int32(), "error": pa.string(), "tar_size": pa.int64()}
    | _PLACE
    | _ENCODING
    | _HISTORY
)
READER_COLUMNS = [name for name in INDEX.names if name not in _HISTORY]
CATALOG_COLUMNS = [*READER_COLUMNS, "digest"]


@dataclass(frozen=True, slots=True)
class Member:
    """One clip of one stream. Offsets count from the start of the tar."""

    clip_id: str
    stream: str
    encoding: Encoding
    tar: str
    offset: int
    size: int
    table_offset: int
    table_size: int
    table_crc: int

    @classmethod
    def from_row(cls, stream: str, row: Mapping[str, Any]) -> "Member":
        check_tar_name(stream, row["tar"])
        if None in map(row.get, (*_PLACE, *_ENCODING)) or not _is_possible(row):
            raise DamagedError(f"the index of {stream} has impossible numbers for {row['id']}")
        encoding = Encoding(*(row[name] for name in _ENCODING))
        return cls(row["id"], stream, encoding, *(row[name] for name in _PLACE))

    @property
    def tar_path(self) -> str:
        return f"{self.stream}/{self.tar}"


def check_tar_name(stream: str, name: str | None) -> None:
    """So that no index points outside the store."""
    if not TAR_NAME.fullmatch(name or ""):
        raise DamagedError(f"the index of {stream} names {name!r}, which is no proper tar")


def _is_possible(row: Mapping[str, Any]) -> bool:
    table_end = row["table_offset"] + row["table_size"]
    return (
        0 <= row["offset"] < row["offset"] + row["size"] <= row["table_offset"] < table_end
        and row["table_size"] <= MAX_FRAMES * PACKET.itemsize
        and row["table_size"] % PACKET.itemsize == 0
        and 0 < row["num_frames"] <= MAX_FRAMES
        and 0 < row["width"] <= row["width"] * row["height"] <= MAX_PIXELS
    )


@dataclass(frozen=True, slots=True)
class Entry:
    """One row of an index. It has either a member and its digest, or an error."""

    id: str
    input: str
    """Identifies the recipe and the source or parent member that this was made from."""
    sample: str
    """The text of the `.json` member."""
    member: Member | None = None
    digest: str | None = None
    error: str | None = None


@dataclass(frozen=True)
class ShardIndex:
    entries: Sequence[Entry]
    tar: str | None
    """None if every clip failed."""
    tar_size: int


def index_name(shard: int) -> str:
    return f"{shard:06d}.parquet"


def write_index(store: Location, stream: str, shard: int, index: ShardIndex) -> None:
    rows = []
    for entry in index.entries:
        row = {"id": entry.id, "shard": shard, "error": entry.error, "tar_size": index.tar_size}
        row |= {name: getattr(entry, name) for name in _HISTORY}
        if entry.member:
            row |= {name: getattr(entry.member, name) for name in _PLACE}
            row |= dataclasses.asdict(entry.member.encoding)
        rows.append(row)
    write_table(store, f"{stream}/{index_name(shard)}", pa.Table.from_pylist(rows, INDEX))


def read_index(store: Location, stream: str, shard: int) -> ShardIndex | None:
    name = f"{stream}/{index_name(shard)}"
    try:
        table = read_table(store, name)
    except FileNotFoundError:
        return None
    with parsing(store, name):
        if table["shard"][0].as_py() != shard:
            raise ValueError("it is the index of another shard")
        return index_of(stream, table.to_pylist())


def index_of(stream: str, rows: Sequence[Mapping[str, Any]]) -> ShardIndex:
    entries = [
        Entry(
            row["id"],
            row["input"],
            row["sample"],
            Member.from_row(stream, row) if row["error"] is None else None,
            row["digest"],
            row["error"],
        )
        for row in rows
    ]
    tar = next((entry.member.tar for entry in entries if entry.member), None)
    return ShardIndex(entries, tar, rows[0]["tar_size"])
