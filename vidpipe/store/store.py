"""A store, opened for reading."""

import io
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from vidpipe.errors import BadClipError, StoreError, UsageError, require
from vidpipe.locations import Location, PathLike
from vidpipe.records import LabelSet
from vidpipe.store.cache import DEFAULT_BYTES, Cache
from vidpipe.store.manifest import MARKER, read_manifest, read_marker
from vidpipe.store.shards import Member, check_tar_name
from vidpipe.store.streams import Stream, read_catalog, read_streams

if TYPE_CHECKING:
    from vidpipe.store.members import MemberReader

_COMMAND_FOR = {"flow": "flow", "aff": "render-aff", "afd": "render-afd", "hsv": "render-hsv"}


class Usable(NamedTuple):
    rows: NDArray[np.int64]
    """Of the manifest, in its order."""
    catalog_rows: dict[str, NDArray[np.int64]]
    unavailable: pa.Array
    """The ids of the split's other clips."""


def row_of(table: pa.Table, row: int) -> dict[str, Any]:
    return table.slice(row, 1).to_pylist()[0]


class Store:
    """A snapshot: `refresh` shows what other processes have built since."""

    def __init__(self, path: PathLike, cache: Cache | None = None) -> None:
        self.location, self.cache = Location.of(path), cache
        self.refresh()

    def refresh(self) -> None:
        if read_marker(self.location) is None:
            raise StoreError(
                f"{self.location} is not a vidpipe store: it has no {MARKER} of vidpipe's. "
                "`vidpipe ingest` makes a store, or writes that file again."
            )
        contents = read_manifest(self.location)
        if contents is None:
            raise StoreError(f"{self.location} is unfinished. Run its `vidpipe ingest` again.")
        self.contents = contents
        self.streams = read_streams(self.location)
        self._catalogs: dict[str, pa.Table] = {}
        self._catalog_rows: dict[str, dict[str, int]] = {}

    def __repr__(self) -> str:
        return f"Store({str(self.location)!r})"

    def _repr_html_(self) -> str:
        from vidpipe import pages
        from vidpipe.store.summary import summarise  # which imports this module

        return pages.render("summary.html", summary=summarise(self))

    @property
    def manifest(self) -> pa.Table:
        return self.contents.table

    @property
    def classes(self) -> list[str]:
        return list(self.contents.label_set().classes)

    @property
    def splits(self) -> list[str]:
        return self.contents.splits

    @property
    def label_sets(self) -> dict[str, LabelSet]:
        return {label_set.name: label_set for label_set in self.contents.description.label_sets}

    @property
    def actions(self) -> pa.Table:
        """Of an untrimmed store: one row for each labelled span, with its `clip`."""
        if "actions" not in self.manifest.column_names:
            raise StoreError(f"{self.location} has no actions; `ingest --untrimmed` keeps them")
        column = self.manifest["actions"].combine_chunks()
        table = pa.Table.from_struct_array(pc.list_flatten(column))
        clips = self.manifest.select(["id", "splits"]).take(pc.list_parent_indices(column))
        return table.add_column(1, "clip", clips["id"]).append_column("splits", clips["splits"])

    @property
    def root(self) -> str:
        return self.contents.description.root

    def read(
        self, clip_id: str, stream: str | None = None, frames: Sequence[int] | None = None
    ) -> NDArray[Any]:
        """(T, H, W, 3) uint8 RGB for pictures, (T, H, W, 2) float32 pixels for flow.

        Skeletons are (T, body, joint, xyz) float32 metres, and all zero where a body is absent.
        """
        reader = self.reader(clip_id, stream or self.root)
        if self.cache:
            reader.prefetch()
        return reader.read(frames)

    def open(self, clip_id: str, stream: str | None = None) -> io.BytesIO:
        """The stored file, checked, for readers such as `decord.VideoReader`."""
        file = io.BytesIO()
        self.reader(clip_id, stream or self.root).copy_to(file)
        return file

    def usable(
        self, split: str | None, streams: Sequence[str], only: Collection[str] | None = None
    ) -> Usable:
        """The clips of a split, or `only` these of them, that all of these streams have."""
        listed = self.contents.rows(split)
        ids = self.manifest["id"].take(listed).combine_chunks()
        if only is not None:
            wanted = pa.array([only] if isinstance(only, str) else map(str, only), pa.string())
            require(len(wanted) > 0, "ids is empty")
            if len(others := wanted.filter(pc.invert(pc.is_in(wanted, ids)))):
                raise UsageError(f"{split or self.location} lists no clip {others[0].as_py()!r}")
            is_wanted = pc.is_in(ids, wanted).to_numpy(zero_copy_only=False)
            listed, ids = listed[is_wanted], ids.filter(is_wanted)
        is_usable, rows = np.ones(len(listed), bool), {}
        for name in streams:
            catalog = self.catalog(name)
            found = pc.index_in(ids, catalog["id"].combine_chunks())
            is_usable &= catalog["tar"].is_valid().take(found).fill_null(False).to_numpy()
            rows[name] = found.fill_null(-1).to_numpy()
        rows = {name: found[is_usable] for name, found in rows.items()}
        return Usable(listed[is_usable], rows, ids.filter(~is_usable))

    def shard_urls(self, split: str | None, stream: str | None = None) -> list[str]:
        """The tars that hold exactly this split, as paths or URLs."""
        stream = stream or self.root
        shards = pc.unique(self.manifest["shard"].take(self.contents.rows(split)))
        catalog = self.catalog(stream)
        tars = pc.unique(catalog["tar"].filter(pc.is_in(catalog["shard"], shards))).drop_null()
        for tar in tars.to_pylist():
            check_tar_name(stream, tar)
        return [f"{self.location.url}/{stream}/{tar}" for tar in tars.to_pylist()]

    def ancestry(self, name: str) -> list[Stream]:
        """The stream, its parent, and so on, as far as they exist."""
        line: dict[str, Stream] = {}
        while name in self.streams and name not in line:
            line[name] = self.streams[name]
            name = line[name].parent or ""
        return list(line.values())

    def state(self, name: str) -> str:
        """One of "ready", "unfinished" and "stale"."""
        commits = [stream.commit for stream in self.ancestry(name)]
        if commits[0] is None:
            return "unfinished"
        found = [commit and commit.revision for commit in commits]
        expected = [commit and commit.parent_revision for commit in commits]
        if found[1:] == expected[:-1] and found[-1] == self.contents.description.root_revision:
            return "ready"
        return "unfinished" if name == self.root else "stale"

    def stream(self, name: str) -> Stream:
        """Only a stream that is whole and up to date."""
        if name not in self.streams:
            hint = f" `vidpipe {_COMMAND_FOR[name]}` makes it." if name in _COMMAND_FOR else ""
            raise StoreError(
                f"{self.location} has no stream {name!r}, only {', '.join(self.streams)}.{hint}"
            )
        if (state := self.state(name)) != "ready":
            raise StoreError(
                f"stream {name!r} of {self.location} is {state}. Run the command that made it "
                "again; it does only what is missing."
            )
        return self.streams[name]

    def catalog(self, stream: str) -> pa.Table:
        if stream not in self._catalogs:
            try:
                self._catalogs[stream] = read_catalog(self.location, self.stream(stream))
            except FileNotFoundError:
                raise StoreError(
                    f"the catalog of {stream!r} in {self.location} is gone. Open the store again, "
                    "or run `vidpipe verify --repair`."
                ) from None
        return self._catalogs[stream]

    def reader(self, clip_id: str, stream: str) -> "MemberReader":
        if stream not in self._catalog_rows:
            ids = self.catalog(stream)["id"].to_pylist()
            self._catalog_rows[stream] = {clip_id: row for row, clip_id in enumerate(ids)}
        row = self._catalog_rows[stream].get(clip_id)
        if row is not None:
            return self.reader_at(stream, row)
        if pc.index(self.manifest["id"], clip_id).as_py() < 0:
            raise UsageError(f"{self.location} lists no clip {clip_id!r}")
        raise BadClipError(f"{clip_id} is listed, but its file was missing at ingest")

    def reader_at(self, stream: str, catalog_row: int) -> "MemberReader":
        from vidpipe.store.members import MemberReader  # the codecs take long to import

        row = row_of(self.catalog(stream), catalog_row)
        if row["error"] is not None:
            raise BadClipError(f"{row['id']} failed in {stream}: {row['error']}")
        return MemberReader(self.location, Member.from_row(stream, row), self.cache)


def open_store(
    path: "PathLike | Store | None" = None,
    *,
    cache: PathLike | None = None,
    cache_bytes: int = DEFAULT_BYTES,
) -> Store:
    """Without a path: the current folder if it is a store, else the only `*.vidpipe` in it.

    `cache` is a local folder that keeps up to `cache_bytes` of the clips that were read.
    """
    path = path.location.url if isinstance(path, Store) else _only_store() if path is None else path
    return Store(path, Cache(Path(cache).expanduser().resolve(), cache_bytes) if cache else None)


def _only_store() -> str:
    if read_marker(Location.of(".")) is not None:
        return "."
    found = sorted(path.name for path in Path().glob("*.vidpipe") if path.is_dir())
    if not found:
        raise StoreError("there is no store here. Name one, or make one with `vidpipe ingest`.")
    if len(found) > 1:
        raise UsageError(f"there are several stores here; name one of {', '.join(found)}")
    return found[0]


open = open_store  # its public name, `vidpipe.open`
