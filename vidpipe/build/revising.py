"""What a new listing takes over from the store that it updates."""

import dataclasses
from math import inf
from typing import Any

from vidpipe.errors import StoreError
from vidpipe.records import Clip, Listing, SourceFile, Span
from vidpipe.store.manifest import Manifest

_SOURCE = ["source", "source_bytes", "source_version", "source_frame_rate"]
_COLUMNS = ["id", "shard", "status", "splits", "start_seconds", "end_seconds", *_SOURCE]


def carry_over(
    listing: Listing, previous: Manifest | None, *, same_recipe: bool, overwrite: bool
) -> tuple[Listing, dict[str, int]]:
    """Returns the listing with stored clips whose source is gone, and the shards that clips keep.

    The store may be the only copy of a clip, so none is dropped without `overwrite`.
    """
    if previous is None:
        return listing, {}
    if previous.description.edition != listing.edition and not overwrite:
        raise StoreError(
            f"this store holds edition {previous.description.edition}, not {listing.edition}. "
            "Name another store, or add --overwrite."
        )
    clips = {clip.id: clip for clip in listing.clips}
    stored = previous.table.select(_COLUMNS).filter(previous.table["shard"].is_valid())
    settled, dropped, revived = {}, [], 0
    for row in (row for batch in stored.to_batches(4096) for row in batch.to_pylist()):
        clip = clips.get(row["id"])
        if clip and clip.splits == tuple(row["splits"]):
            if clip.source is None and same_recipe and _is_same_piece(clip, row):
                path, size, version, rate = (row[name] for name in _SOURCE)
                source = SourceFile(path, size, version, frame_rate=rate)
                clip = clips[clip.id] = dataclasses.replace(clip, source=source, error=None)
                revived += 1
            settled[clip.id] = row["shard"]
        if row["status"] == "ok" and not (clip and clip.source):
            dropped.append(row["id"])
    if dropped and not overwrite:
        raise StoreError(
            f"this ingest would drop {len(dropped):,} stored clips, such as {dropped[0]}. Give the "
            "same source and options as before, name another store, or add --overwrite."
        )
    notes = [f"Kept {revived:,} stored clips whose source files are gone."] if revived else []
    revised = dataclasses.replace(listing, clips=list(clips.values()), notes=listing.notes + notes)
    return revised, settled


def _is_same_piece(clip: Clip, row: dict[str, Any]) -> bool:
    start, end = row["start_seconds"], row["end_seconds"]
    return row["status"] == "ok" and clip.span == (
        None if start is None else Span(start, end or inf)
    )
