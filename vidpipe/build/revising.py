"""What a new listing takes over from the store that it updates."""

import dataclasses
from collections.abc import Callable, Collection, Mapping, Sequence
from math import inf
from typing import Any, NamedTuple

from vidpipe.errors import StoreError
from vidpipe.records import Clip, Listing, SourceFile, Span
from vidpipe.store.manifest import MARKER, Manifest
from vidpipe.store.shards import ShardIndex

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
    guarded: set[str]
    """The other stored clips. If one must be made anew and fails, the ingest is refused."""


def carry_over(
    listing: Listing,
    previous: Manifest | None,
    holds: Callable[[int, Clip], bool],
    *,
    overwrite: bool,
) -> Revision:
    """The store may be the only copy of a clip, so none is lost without `overwrite`.

    `holds` says whether a shard has a clip, as this recipe would make it from that source.
    """
    if previous is None:
        return Revision(listing, {}, {}, set())
    if previous.description.edition != listing.edition and not overwrite:
        raise StoreError(
            f"this store holds edition {previous.description.edition}, not {listing.edition}. "
            "Name another store, or add --overwrite."
        )
    clips = {clip.id: clip for clip in listing.clips}
    columns = [name for name in _COLUMNS if name in previous.table.column_names]
    stored = previous.table.select(columns).filter(previous.table["shard"].is_valid())
    settled, fallbacks, guarded, dropped, revived = {}, {}, set(), [], 0
    for row in (row for batch in stored.to_batches(4096) for row in batch.to_pylist()):
        clip = clips.get(row["id"])
        if clip and clip.splits == tuple(row["splits"]):
            settled[clip.id] = row["shard"]
            old, new = stored_source(row), clip.source
            as_stored = dataclasses.replace(clip, source=old, error=None)
            is_at_risk = new is None or (not overwrite and _has_changed(old, new))
            if is_at_risk and _is_same_piece(clip, row) and holds(row["shard"], as_stored):
                if new is None:
                    clip = clips[clip.id] = as_stored
                    revived += 1
                else:
                    fallbacks[clip.id] = old
        if row["status"] == "ok" and not (clip and clip.source):
            dropped.append(row["id"])
        elif row["status"] == "ok" and row["id"] not in fallbacks and not overwrite:
            guarded.add(row["id"])
    _refuse_to_drop(dropped, overwrite)
    notes = [f"Kept {revived:,} stored clips whose source files are gone."] if revived else []
    revised = dataclasses.replace(listing, clips=list(clips.values()), notes=listing.notes + notes)
    return Revision(revised, settled, fallbacks, guarded)


def without_manifest(
    listing: Listing, indexes: Mapping[int, ShardIndex], marker: Mapping[str, Any], overwrite: bool
) -> Revision:
    """For a store that has lost its manifest. Its indexes and its marker still say what it held."""
    pairs = list(map(list, listing.label_sets[0].mirrored_pairs))
    if not overwrite and any(pair not in pairs for pair in marker.get("mirrored_pairs", [])):
        raise StoreError(f"this store had mirrored pairs; state them again, as {MARKER} lists them")
    present, settled = {clip.id: clip for clip in listing.clips if clip.source}, dict[str, int]()
    stored = [entry.id for index in indexes.values() for entry in index.entries if entry.member]
    _refuse_to_drop([clip_id for clip_id in stored if clip_id not in present], overwrite)
    for shard, index in indexes.items():
        clips = [present[entry.id] for entry in index.entries if entry.id in present]
        settled |= {clip.id: shard for clip in clips if clip.splits == clips[0].splits}
    return Revision(listing, settled, {}, set() if overwrite else set(stored))


def _refuse_to_drop(dropped: Sequence[str], overwrite: bool) -> None:
    if dropped and not overwrite:
        raise StoreError(
            f"this ingest would drop {len(dropped):,} stored clips, such as {dropped[0]}. Give the "
            "same source and options as before, name another store, or add --overwrite."
        )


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
