"""Two stores side by side."""

from collections.abc import Iterator
from typing import Any

from vidpipe.locations import PathLike
from vidpipe.records import UNLABELLED
from vidpipe.store.manifest import label_of
from vidpipe.store.store import Store, open_store
from vidpipe.store.streams import read_catalog

Row = dict[str, Any]


def clip_rows(store: Store, *columns: str) -> Iterator[Row]:
    """Manifest rows with `id`, `splits`, these columns and the `digest` of the stored clip."""
    catalog = read_catalog(store.location, store.stream(store.root), ["id", "digest"])
    digests = dict(zip(catalog["id"].to_pylist(), catalog["digest"].to_pylist(), strict=True))
    table = store.manifest.select(list(dict.fromkeys(["id", "splits", *columns])))
    for batch in table.to_batches(4096):
        for row in batch.to_pylist():
            yield row | {"digest": digests.get(row["id"])}


def diff(first: PathLike | Store, second: PathLike | Store) -> dict[str, Any]:
    """What two copies of a dataset do not share, as lists of clip ids. Labels compare by name."""
    stores = open_store(first), open_store(second)
    shared_sets = [name for name in stores[0].label_sets if name in stores[1].label_sets]
    a, b = (_comparable(store, shared_sets) for store in stores)
    both = [clip_id for clip_id in a if clip_id in b]
    usable = [clip_id for clip_id in both if a[clip_id]["digest"] and b[clip_id]["digest"]]
    recipes = [store.stream(store.root).recipe for store in stores]
    differences = {
        "listed_only_in_first": [clip_id for clip_id in a if clip_id not in b],
        "listed_only_in_second": [clip_id for clip_id in b if clip_id not in a],
        "usable_only_in_first": [i for i in both if a[i]["digest"] and not b[i]["digest"]],
        "usable_only_in_second": [i for i in both if b[i]["digest"] and not a[i]["digest"]],
        "other_label": [i for i in both if a[i]["labels"] != b[i]["labels"]],
        "other_splits": [i for i in both if a[i]["splits"] != b[i]["splits"]],
        "other_length": [i for i in usable if a[i]["num_frames"] != b[i]["num_frames"]],
        "other_content": [
            i for i in usable if recipes[0] == recipes[1] and a[i]["digest"] != b[i]["digest"]
        ],
    }
    same_classes = stores[0].label_sets == stores[1].label_sets
    return {
        "first": str(stores[0].location),
        "second": str(stores[1].location),
        "same": same_classes and recipes[0] == recipes[1] and not any(differences.values()),
        "same_classes": same_classes,
        "same_recipe": recipes[0] == recipes[1],
        "usable_in_both": len(usable),
        "differences": differences,
    }


def _comparable(store: Store, label_sets: list[str]) -> dict[str, Row]:
    rows: dict[str, Row] = {
        row["id"]: row | {"labels": []} for row in clip_rows(store, "num_frames")
    }
    for label_set in (store.label_sets[name] for name in label_sets):
        cells = store.contents.labels(label_set).to_pylist()
        for row, label in zip(rows.values(), map(label_of, cells), strict=True):
            indices = (label,) if isinstance(label, int) else label
            row["labels"].append({label_set.classes[i] for i in indices if i != UNLABELLED})
    return rows
