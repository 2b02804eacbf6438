"""The manifest: one row for each listed clip, and what describes the dataset as a whole."""

import contextlib
import dataclasses
import functools
import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from vidpipe.errors import DamagedError, StoreError, UsageError
from vidpipe.locations import Location
from vidpipe.records import UNLABELLED, Label, LabelSet
from vidpipe.store.containment import require_contained
from vidpipe.store.documents import parsing, read_json, read_table
from vidpipe.store.locking import LOCK_NAME
from vidpipe.store.streams import ARCHIVES, STAGING, WEIGHTS, check_stream_name
from vidpipe.store.writing import DRAFT_NAME, write_json, write_table

FORMAT_VERSION = 1
MARKER = "dataset.json"
MANIFEST = "manifest.parquet"
STATUSES = ("ok", "missing", "failed")

_METADATA_KEY = b"vidpipe"
_REQUIRED = [
    *("id", "label", "group", "splits", "status", "error", "shard", "num_frames", "width"),
    *("height", "fps", "start_seconds", "end_seconds", "source", "source_bytes", "source_version"),
]


@dataclass(frozen=True)
class Description:
    dataset: str
    label_sets: tuple[LabelSet, ...]
    root: str
    """The stream that is made from the source."""
    root_revision: str
    stated_pairs: Sequence[Sequence[str]] | None
    """The user's own mirrored pairs, kept so that a later ingest cannot lose them."""
    notes: list[str]
    published: Mapping[str, int]
    edition: str | None

    def __post_init__(self) -> None:
        check_stream_name(self.root)


@dataclass(frozen=True)
class Manifest:
    table: pa.Table
    description: Description

    @functools.cached_property
    def splits(self) -> list[str]:
        names = pc.unique(pc.list_flatten(self.table["splits"])).to_pylist()
        return sorted(names, key=_split_order)

    def rows(self, split: str | None) -> NDArray[np.int64]:
        if split is None:
            return np.arange(len(self.table))
        if split not in self.splits:
            choices = ", ".join([*map(repr, self.splits), "None (every clip)"])
            raise UsageError(f"there is no split {split!r}; choose from {choices}")
        splits = self.table["splits"].combine_chunks()
        is_member = pc.equal(pc.list_flatten(splits), split)
        return pc.list_parent_indices(splits).filter(is_member).to_numpy()

    def label_set(self, name: str | None = None) -> LabelSet:
        label_sets = self.description.label_sets
        for label_set in label_sets:
            if name in (None, label_set.name):
                return label_set
        choices = ", ".join(label_set.name for label_set in label_sets)
        raise UsageError(f"there is no label set {name!r}; choose from {choices}")

    def labels(self, label_set: LabelSet) -> pa.ChunkedArray:
        return self.table[label_column(self.description.label_sets, label_set)]

    def fingerprint(self, split: str | None = None) -> str:
        """Equal for stores that list the same clips, labels and splits, with the same usable."""
        label_sets = self.description.label_sets
        table = self.table.take(self.rows(split)).sort_by("id")
        columns = [table["id"], pc.equal(table["status"], "ok")]
        columns += [table[label_column(label_sets, each)] for each in label_sets]
        columns += [table["splits"]] if split is None else []
        columns += [table["start_seconds"], table["end_seconds"]]
        digest = hashlib.sha256(json.dumps([each.classes for each in label_sets]).encode())
        if "actions" in table.column_names:
            digest.update(json.dumps(table["actions"].to_pylist()).encode())
        lines = pc.binary_join_element_wise(*map(_as_text, columns), "\n", "\t")
        for batch in range(0, len(lines), 65536):
            digest.update("".join(lines[batch : batch + 65536].to_pylist()).encode())
        return digest.hexdigest()[:16]


def _as_text(column: pa.ChunkedArray) -> pa.ChunkedArray:
    if pa.types.is_list(column.type):
        column = pc.binary_join(column.cast(pa.list_(pa.string())), ",")
    return column.cast(pa.string()).fill_null("-")


def _split_order(name: str) -> tuple[str, int, str]:
    protocol, _, side = name.rpartition("/")
    return protocol, {"train": 0, "val": 1}.get(side, 2), side


def label_column(label_sets: Sequence[LabelSet], label_set: LabelSet) -> str:
    return "label" if label_set.name == label_sets[0].name else f"label_{label_set.name}"


def label_of(cell: int | list[int] | None) -> Label:
    """The inverse of how a label is written into the table."""
    return UNLABELLED if cell is None else cell if isinstance(cell, int) else tuple(cell)


def read_marker(store: Location) -> dict[str, Any] | None:
    """None if this is no store."""
    require_contained(store, [MARKER])
    try:
        marker = read_json(store, MARKER)
    except (FileNotFoundError, NotADirectoryError):
        return None
    if not isinstance(marker, dict) or not isinstance(marker.get("format_version"), int):
        return None
    if marker["format_version"] > FORMAT_VERSION:
        raise StoreError(
            f"{store} has format version {marker['format_version']}, and this vidpipe reads "
            f"up to version {FORMAT_VERSION}. Upgrade vidpipe."
        )
    return marker


def check_available(store: Location, dataset: str) -> None:
    """Refuses a place that holds anything but a store of this dataset."""
    # Listed first, since another command may be writing the marker just now.
    others = [x for x in store.sizes() if not (DRAFT_NAME.fullmatch(x) or LOCK_NAME.fullmatch(x))]
    marker = read_marker(store)
    if marker is None and MANIFEST in others:  # a store that has lost its marker
        with contextlib.suppress(DamagedError):
            marker = marker_of(manifest) if (manifest := read_manifest(store)) else None
    if marker is None and others:
        raise StoreError(f"{store} is not empty and is not a vidpipe store. Name a new folder.")
    if marker is not None and marker.get("dataset") != dataset:
        raise StoreError(
            f"{store} is a store of {marker.get('dataset')}, not {dataset}. Name a new folder."
        )


def write_marker(store: Location, dataset: str) -> None:
    write_json(store, MARKER, {"format_version": FORMAT_VERSION, "dataset": dataset})


def marker_of(manifest: Manifest) -> dict[str, Any]:
    """All but the first two keys are for people, and for `verify` to compare."""
    return {
        "format_version": FORMAT_VERSION,
        "dataset": manifest.description.dataset,
        "classes": list(manifest.label_set().classes),
        "mirrored_pairs": list(map(list, manifest.label_set().mirrored_pairs)),
        "fingerprint": manifest.fingerprint(),
    }


def write_manifest(store: Location, manifest: Manifest, previous: Manifest | None) -> None:
    """The description travels inside the Parquet file, so that a revision is one write."""
    if manifest != previous:
        metadata = {_METADATA_KEY: json.dumps(dataclasses.asdict(manifest.description))}
        write_table(store, MANIFEST, manifest.table.replace_schema_metadata(metadata))
    if (marker := marker_of(manifest)) != read_marker(store):
        write_json(store, MARKER, marker)


def read_manifest(store: Location) -> Manifest | None:
    """None until a first ingest has finished."""
    require_contained(store, [MANIFEST, STAGING, ARCHIVES, WEIGHTS])
    try:
        table = read_table(store, MANIFEST)
    except FileNotFoundError:
        return None
    with parsing(store, MANIFEST):
        data = json.loads(table.schema.metadata[_METADATA_KEY])
        data["label_sets"] = tuple(map(LabelSet.from_json, data["label_sets"]))
        table.select(_REQUIRED)
        return Manifest(table.replace_schema_metadata(), Description(**data))
