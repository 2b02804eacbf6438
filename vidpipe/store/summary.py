"""What `info` and `ingest` report, as plain JSON values."""

from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from vidpipe.locations import PathLike
from vidpipe.records import LabelSet
from vidpipe.store.manifest import STATUSES, Manifest
from vidpipe.store.store import Store, open_store

Summary = dict[str, Any]


def info(store: PathLike | Store | None = None) -> Summary:
    """Classes, counts for each split, streams, and every failure with its reason."""
    return summarise(open_store(store))


def summarise(store: Store) -> Summary:
    summary = summarise_manifest(store.contents)
    names = sorted(store.streams, key=lambda name: len(store.ancestry(name)))
    streams = {name: _summarise_stream(store, name) for name in names}
    for name in names:
        if name != store.root and streams[name]["state"] == "ready" and streams[name]["failed"]:
            summary["failures"] += _own_failures(store, name)
    return {"store": str(store.location), **summary, "streams": streams}


def summarise_manifest(manifest: Manifest) -> Summary:
    table, description = manifest.table, manifest.description
    failed = table.select(["id", "source", "error"]).filter(pc.equal(table["status"], "failed"))
    table = table.select([name for name in ("status", "actions") if name in table.column_names])
    return {
        "dataset": description.dataset,
        "edition": description.edition,
        "fingerprint": manifest.fingerprint(),
        **_summarise_labels(manifest.label_set()),
        "label_sets": {each.name: _summarise_labels(each) for each in description.label_sets},
        "clips": _counts(table),
        "splits": {split: _counts(table.take(manifest.rows(split))) for split in manifest.splits},
        "streams": {},
        "failures": [{**row, "stream": description.root} for row in failed.to_pylist()],
        "notes": description.notes,
    }


def _summarise_labels(label_set: LabelSet) -> Summary:
    return {
        "classes": list(label_set.classes),
        "multi_label": label_set.multi_label,
        "mirrored_pairs": [list(pair) for pair in label_set.mirrored_pairs],
        "never_flipped": label_set.never_flipped,
        "class_subsets": {name: list(classes) for name, classes in label_set.subsets.items()},
    }


def _counts(clips: pa.Table) -> dict[str, int]:
    found = {row["values"]: row["counts"] for row in pc.value_counts(clips["status"]).to_pylist()}
    counts = {"listed": len(clips), **{status: found.get(status, 0) for status in STATUSES}}
    if "actions" in clips.column_names:
        counts["actions"] = pc.sum(pc.list_value_length(clips["actions"])).as_py()
    return counts


def _summarise_stream(store: Store, name: str) -> Summary:
    stream = store.streams[name]
    return {
        "kind": stream.kind,
        "state": store.state(name),
        "parent": stream.parent,
        "recipe": stream.recipe,
        **{key: getattr(stream.commit, key, None) for key in ("ok", "failed", "size_bytes")},
    }


def _own_failures(store: Store, name: str) -> list[Summary]:
    """Leaves out the clips that had already failed in the parent."""
    parent, catalog = store.catalog(store.streams[name].parent or name), store.catalog(name)
    inherited = parent["id"].filter(parent["error"].is_valid()).combine_chunks()
    own = pc.and_(catalog["error"].is_valid(), pc.invert(pc.is_in(catalog["id"], inherited)))
    rows = catalog.filter(own).select(["id", "error"]).to_pylist()
    return [{**row, "source": None, "stream": name} for row in rows]
