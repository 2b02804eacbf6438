"""What a new listing takes over from the store that it updates."""

import dataclasses

import pyarrow.compute as pc

from vidpipe.errors import StoreError
from vidpipe.records import Listing, SourceFile
from vidpipe.store.manifest import Manifest

_COLUMNS = ["id", "shard", "status", "splits", "source", "source_bytes", "source_version"]


def carry_over(
    listing: Listing, previous: Manifest | None, *, same_recipe: bool, overwrite: bool
) -> tuple[Listing, dict[str, int]]:
    """Returns the listing with stored clips whose source is gone, and the shards that clips keep.

    The store may be the only copy of a clip, so none is dropped without `overwrite`.
    """
    if previous is None:
        return listing, {}
    clips = {clip.id: clip for clip in listing.clips}
    stored = previous.table.select(_COLUMNS).filter(
        pc.not_equal(previous.table["status"], "missing")
    )
    settled, dropped, revived = {}, [], 0
    for row in (row for batch in stored.to_batches(4096) for row in batch.to_pylist()):
        clip = clips.get(row["id"])
        if clip and clip.splits == tuple(row["splits"]):
            if clip.source is None and row["status"] == "ok" and same_recipe:
                source = SourceFile(row["source"], row["source_bytes"], row["source_version"])
                clip = clips[clip.id] = dataclasses.replace(clip, source=source)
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
    return Listing(listing.label_sets, list(clips.values()), listing.notes + notes), settled
