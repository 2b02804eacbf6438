"""What a new listing takes over from the store that it updates."""

import dataclasses
from collections.abc import Callable, Collection
from math import inf
from typing import Any, NamedTuple

from vidpipe.errors import StoreError
from vidpipe.records import Clip, Listing, SourceFile, Span
from vidpipe.store.manifest import Manifest

_SOURCE = ["source", "source_bytes", "source_version", "source_frame_rate"]
_COLUMNS = [
    "id",
    "shard",
    "status",
    "splits",
    "start_seconds",
    "end_seconds",
    "listed_path",
    *_SOURCE,
]


class Revision(NamedTuple):
    listing: Listing
    """With the stored clips whose source is gone."""
    shards: dict[str, int]
    """The shards that clips keep."""
    fallbacks: dict[str, SourceFile]
    """Stored clips whose source has changed, with what it was, in case it is now unreadable."""


def carry_over(
    listing: Listing,
    previous: Manifest | None,
    stored_in: Callable[[int], Collection[str]],
    *,
    same_recipe: bool,
    overwrite: bool,
) -> Revision:
    """The store may be the only copy of a clip, so none is lost without `overwrite`."""
    if previous is None:
        return Revision(listing, {}, {})
    if previous.description.edition != listing.edition and not overwrite:
        raise StoreError(
            f"this store holds edition {previous.description.edition}, not {listing.edition}. "
            "Name another store, or add --overwrite."
        )
    clips = {clip.id: clip for clip in listing.clips}
    columns = [name for name in _COLUMNS if name in previous.table.column_names]
    stored = previous.table.select(columns).filter(previous.table["shard"].is_valid())
    settled, fallbacks, dropped, revived = {}, {}, [], 0
    for row in (row for batch in stored.to_batches(4096) for row in batch.to_pylist()):
        clip = clips.get(row["id"])
        if clip and clip.splits == tuple(row["splits"]):
            settled[clip.id] = row["shard"]
            old, new = stored_source(row), clip.source
            is_reusable = same_recipe and _is_same_piece(clip, row)
            if is_reusable and new is None and clip.id in stored_in(row["shard"]):
                clip = clips[clip.id] = dataclasses.replace(clip, source=old, error=None)
                revived += 1
            elif is_reusable and new and not overwrite and _has_changed(old, new):
                fallbacks[clip.id] = old
        if row["status"] == "ok" and not (clip and clip.source):
            dropped.append(row["id"])
    if dropped and not overwrite:
        raise StoreError(
            f"this ingest would drop {len(dropped):,} stored clips, such as {dropped[0]}. Give the "
            "same source and options as before, name another store, or add --overwrite."
        )
    notes = [f"Kept {revived:,} stored clips whose source files are gone."] if revived else []
    revised = dataclasses.replace(listing, clips=list(clips.values()), notes=listing.notes + notes)
    return Revision(revised, settled, fallbacks)


def _has_changed(old: SourceFile, new: SourceFile) -> bool:
    return new.path == old.path and (new.size_bytes, new.version) != (old.size_bytes, old.version)


def stored_source(row: dict[str, Any]) -> SourceFile:
    path, size, version, rate = (row[name] for name in _SOURCE)
    return SourceFile(path, size, version, frame_rate=rate)


def stored_span(row: dict[str, Any]) -> Span | None:
    start = row["start_seconds"]
    return None if start is None else Span(start, row["end_seconds"] or inf)


def _is_same_piece(clip: Clip, row: dict[str, Any]) -> bool:
    if (clip.attributes or {}).get("listed_path") != row.get("listed_path"):
        return False
    return row["status"] == "ok" and clip.span == stored_span(row)


def with_fallbacks(revision: Revision, used: Collection[str]) -> Listing:
    """The listing, once these clips have kept their stored content."""
    listing = revision.listing
    if not used:
        return listing
    clips = [
        dataclasses.replace(clip, source=revision.fallbacks[clip.id]) if clip.id in used else clip
        for clip in listing.clips
    ]
    note = (
        f"Kept {len(used):,} stored clips, such as {min(used)}, whose source files have become "
        "unreadable. --overwrite records them as failed."
    )
    return dataclasses.replace(listing, clips=clips, notes=[*listing.notes, note])
