"""Copies of a store in forms that other code reads."""

import io
import json
import tarfile
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
from tqdm import tqdm

from vidpipe.errors import require
from vidpipe.locations import Location, PathLike
from vidpipe.store.store import Store, open_store
from vidpipe.store.tars import add_to_tar, sample_key
from vidpipe.store.writing import draft, publish, require_empty, write_json, write_text

Row = dict[str, Any]


def export(
    store: PathLike | Store | None,
    output: PathLike,
    *,
    format: Literal["tars", "videos"] = "tars",
    streams: Sequence[str] | None = None,
    split: str | None = None,
    label: str | None = None,
    progress: bool = True,
) -> dict[str, Any]:
    """Writes merged tars or plain videos, a list for each split, and `classes.json`."""
    store, target = open_store(store), Location.of(output)
    require(format in ("tars", "videos"), f"format is {format!r}; use tars or videos")
    streams = list(streams or (store.streams if format == "tars" else [store.root]))
    kinds = [store.stream(name).kind for name in streams]
    is_video = len(kinds) == 1 and kinds[0] not in ("flow", "skeleton")
    require(format == "tars" or is_video, "videos are exported from one picture stream at a time")
    require_empty(target)
    label_set, found = store.contents.label_set(label), store.usable(split, streams)
    table = store.manifest.select(["id", "shard", "splits"])
    table = table.append_column("label", store.contents.labels(label_set)).take(found.rows)
    shards, lists = table["shard"].to_numpy(), dict[str, dict[str, None]]()
    for shard in tqdm(np.unique(shards), desc="export", unit=" shards", disable=not progress):
        positions = np.flatnonzero(shards == shard)
        rows = table.take(positions).to_pylist()
        for row, position in zip(rows, positions, strict=True):
            row["readers"] = {
                x: store.reader_at(x, found.catalog_rows[x][position]) for x in streams
            }
        lines = _write_tar(target, rows) if format == "tars" else _write_videos(target, rows)
        for name in [split] if split else rows[0]["splits"] or ["all"]:
            lists.setdefault(sample_key(name.replace("/", "_")), {}).update(dict.fromkeys(lines))
    for name, entries in lists.items():
        write_text(target, f"{name}.txt", "".join(f"{line}\n" for line in entries))
    classes = {"classes": label_set.classes, "mirror": label_set.mirror}
    write_json(target, "classes.json", classes)
    counts = {"exported": len(table), "unavailable": len(found.unavailable)}
    return {"output": str(target), **counts, "lists": [f"{name}.txt" for name in sorted(lists)]}


def _write_tar(target: Location, rows: list[Row]) -> list[str]:
    name = f"{rows[0]['shard']:06d}.tar"
    with draft(target, "") as file:
        with tarfile.TarFile(fileobj=file, mode="w") as tar:
            for row in rows:
                key = sample_key(row["id"])
                for stream, reader in row["readers"].items():
                    with draft(target, "") as member:
                        extension = reader.copy_to(member).encoding.extension
                        add_to_tar(tar, f"{key}.{stream}.{sample_key(extension)}", member)
                sample = json.dumps({"id": row["id"], "label": _labels(row)})
                add_to_tar(tar, f"{key}.json", io.BytesIO(sample.encode()))
        publish(target, file, name)
    return [name]


def _write_videos(target: Location, rows: list[Row]) -> list[str]:
    lines = []
    for row in rows:
        (reader,) = row["readers"].values()
        name = f"videos/{sample_key(row['id'])}.{sample_key(reader.encoding.extension)}"
        with draft(target, "videos") as file:
            reader.copy_to(file)
            publish(target, file, name)
        lines.append(" ".join(map(str, [name, *np.atleast_1d(_labels(row))])))
    return lines


def _labels(row: Row) -> Any:
    return -1 if row["label"] is None else row["label"]
