"""A stream's record, and its catalog: all of its indexes in one file, for readers."""

import dataclasses
import re
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from vidpipe.errors import require
from vidpipe.locations import Location
from vidpipe.store.documents import parsing, read_json, read_table
from vidpipe.store.shards import INDEX, READER_COLUMNS, TAR_NAME, index_name
from vidpipe.store.writing import DRAFT_SUFFIX, digest_of, remove, write_json, write_table

_NAME = re.compile(r"[a-z][a-z0-9_-]{0,63}")
SAMPLE_KEYS = ("id", "label", "frames", "frames_by_stream", "flipped", "view")
_OWN_FILE = re.compile(rf"{TAR_NAME.pattern}|(\d{{6,}}|catalog-\w+)\.parquet|\.\w+\{DRAFT_SUFFIX}")


@dataclass(frozen=True)
class Commit:
    """Written when a job has finished every shard of the stream."""

    revision: str
    parent_revision: str | None
    ok: int
    failed: int
    size_bytes: int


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


def read_streams(store: Location) -> dict[str, Stream]:
    streams = {}
    for name in sorted(filter(_NAME.fullmatch, store.sizes())):
        try:
            data = read_json(store, f"{name}/stream.json")
        except (FileNotFoundError, NotADirectoryError):
            continue
        with parsing(store, f"{name}/stream.json"):
            commit = data.pop("commit")
            streams[name] = Stream(name, **data, commit=commit and Commit(**commit))
    return streams


def write_stream(store: Location, stream: Stream) -> None:
    data = dataclasses.asdict(stream)
    del data["name"]  # the folder is the name
    write_json(store, f"{stream.name}/stream.json", data)


def read_catalog(
    store: Location, stream: Stream, columns: Sequence[str] = READER_COLUMNS
) -> pa.Table:
    return read_table(store, stream.catalog_path, columns)


def commit_stream(
    store: Location, stream: Stream, shards: Sequence[int], parent: Stream | None
) -> tuple[Stream, pa.Table]:
    """Makes finished shards readable, and removes the files that they supersede."""
    paths = [f"{stream.name}/{index_name(shard)}" for shard in shards]
    columns = [*READER_COLUMNS, "digest"]
    with ThreadPoolExecutor(1 if store.is_local else 16) as pool:
        indexes = list(pool.map(lambda path: read_table(store, path, columns), paths))
    catalog = pa.concat_tables([INDEX.empty_table().select(columns), *indexes])
    tars = pc.unique(catalog["tar"]).drop_null().to_pylist()
    failed = catalog.filter(catalog["error"].is_valid())
    commit = Commit(
        revision=digest_of(tars, failed["id"].to_pylist(), failed["error"].to_pylist()),
        parent_revision=parent.commit.revision if parent and parent.commit else None,
        ok=len(catalog) - len(failed),
        failed=len(failed),
        size_bytes=sum(index["tar_size"][0].as_py() for index in indexes),
    )
    committed = dataclasses.replace(stream, commit=commit)
    present = [f"{stream.name}/{name}" for name in store.sizes(stream.name)]
    if committed != stream or committed.catalog_path not in present:
        write_table(store, committed.catalog_path, catalog.combine_chunks())
        write_stream(store, committed)
    current = {committed.catalog_path, *paths, *(f"{stream.name}/{tar}" for tar in tars)}
    for path in present:
        if path not in current and _OWN_FILE.fullmatch(path.rpartition("/")[2]):
            remove(store, path)
    return committed, catalog
