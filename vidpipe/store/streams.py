"""A stream's record, and its catalog: all of its indexes in one file, for readers."""

import dataclasses
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from vidpipe.errors import require
from vidpipe.locations import Location
from vidpipe.store.containment import require_contained
from vidpipe.store.documents import parsing, read_json, read_table
from vidpipe.store.shards import CATALOG_COLUMNS, INDEX, READER_COLUMNS, TAR_NAME, index_name
from vidpipe.store.writing import DRAFT_NAME, digest_of, remove, write_json, write_table

_NAME = re.compile(r"[a-z][a-z0-9_-]{0,63}")
SAMPLE_KEYS = ("id", "label", "frames", "frames_by_stream", "flipped", "view")
OWN_FILE = re.compile(rf"{TAR_NAME.pattern}|(\d{{6,}}|catalog-\w+)\.parquet|{DRAFT_NAME.pattern}")
RECORD = "stream.json"
STAGING, ARCHIVES, WEIGHTS = "_staging", "_archives", "_weights"


@dataclass(frozen=True)
class Commit:
    """Written when a job has finished every shard of the stream."""

    revision: str
    parent_revision: str | None
    ok: int
    failed: int
    size_bytes: int

    def __post_init__(self) -> None:
        require(bool(re.fullmatch(r"[0-9a-f]{32}", self.revision)), "the revision is no hash")


@dataclass(frozen=True)
class Stream:
    name: str
    kind: str
    recipe: dict[str, Any]
    parent: str | None
    libraries: dict[str, str]
    commit: Commit | None = None

    def __post_init__(self) -> None:
        check_stream_name(self.name)
        require(isinstance(self.recipe["method"], str), "the recipe names no method")
        if self.parent is not None:
            check_stream_name(self.parent)

    @property
    def catalog_path(self) -> str:
        assert self.commit is not None
        return f"{self.name}/catalog-{self.commit.revision}.parquet"


def check_stream_name(name: str) -> None:
    require(
        bool(_NAME.fullmatch(name)),
        f"{name!r} cannot name a stream: start with a-z, and go on with a-z, 0-9, _ and -",
    )
    require(name not in SAMPLE_KEYS, f"{name!r} cannot name a stream: samples use it as a key")


def stream_folders(store: Location) -> list[str]:
    entries = store.entries().items()
    folders = (name for name, x in entries if x["type"] == "directory" or x.get("islink"))
    return sorted(filter(_NAME.fullmatch, folders))


def read_streams(store: Location) -> dict[str, Stream]:
    streams = (read_stream(store, name) for name in stream_folders(store))
    return {stream.name: stream for stream in streams if stream}


def read_stream(store: Location, name: str) -> Stream | None:
    path = f"{name}/{RECORD}"
    if not store.exists(path):
        return None
    require_contained(store, [name])
    data = read_json(store, path)
    with parsing(store, path):
        commit = data.pop("commit")
        return Stream(name, **data, commit=commit and Commit(**commit))


def write_stream(store: Location, stream: Stream) -> None:
    data = dataclasses.asdict(stream)
    del data["name"]  # the folder is the name
    write_json(store, f"{stream.name}/{RECORD}", data)


def read_catalog(
    store: Location, stream: Stream, columns: Sequence[str] = READER_COLUMNS
) -> pa.Table:
    catalog = read_table(store, stream.catalog_path, columns)
    with parsing(store, stream.catalog_path):
        return catalog.cast(pa.schema([INDEX.field(name) for name in columns]))


def revision_of(catalog: pa.Table) -> str:
    tars, failed = (
        pc.unique(catalog["tar"]).drop_null(),
        catalog.filter(catalog["error"].is_valid()),
    )
    return digest_of(tars.to_pylist(), failed["id"].to_pylist(), failed["error"].to_pylist())


def commit_stream(
    store: Location, stream: Stream, shards: Sequence[int], parent: Stream | None
) -> tuple[Stream, pa.Table]:
    """Makes finished shards readable, and removes the files that they supersede."""
    paths = [f"{stream.name}/{index_name(shard)}" for shard in shards]
    indexes = list(store.map(lambda path: read_table(store, path, CATALOG_COLUMNS), paths))
    catalog = pa.concat_tables([INDEX.empty_table().select(CATALOG_COLUMNS), *indexes])
    tars, failed = pc.unique(catalog["tar"]).drop_null().to_pylist(), catalog["tar"].null_count
    commit = Commit(
        revision=revision_of(catalog),
        parent_revision=parent.commit.revision if parent and parent.commit else None,
        ok=len(catalog) - failed,
        failed=failed,
        size_bytes=sum(index["tar_size"][0].as_py() for index in indexes),
    )
    committed = dataclasses.replace(stream, commit=commit)
    present = [f"{stream.name}/{name}" for name in store.sizes(stream.name)]
    if committed != stream or committed.catalog_path not in present:
        write_table(store, committed.catalog_path, catalog.combine_chunks())
        write_stream(store, committed)
    current = {committed.catalog_path, *paths, *(f"{stream.name}/{tar}" for tar in tars)}
    for path in present:
        if path not in current and OWN_FILE.fullmatch(path.rpartition("/")[2]):
            remove(store, path)
    return committed, catalog
