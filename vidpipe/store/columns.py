"""From clips to the columns of a manifest."""

import math
from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

from vidpipe.errors import SourceError
from vidpipe.records import UNLABELLED, Action, Clip, LabelSet
from vidpipe.store.manifest import Description, Manifest, label_column

_FROM_CATALOG = {
    "shard": pa.int32(),
    "error": pa.string(),
    "num_frames": pa.int32(),
    "width": pa.int32(),
    "height": pa.int32(),
    "fps": pa.float64(),
}


def make_manifest(clips: Sequence[Clip], catalog: pa.Table, description: Description) -> Manifest:
    """`catalog` is the root stream's. For a dry run it needs only the column `id`."""
    ids = pa.array([clip.id for clip in clips], pa.string())
    outcomes = _outcomes(clips, catalog.take(pc.index_in(ids, catalog["id"].combine_chunks())))
    spans, sources = [clip.span for clip in clips], [clip.source for clip in clips]
    ends = [x.end_seconds if x and x.end_seconds < math.inf else None for x in spans]
    columns = {
        "id": ids,
        **_labels(clips, description.label_sets),
        "group": pa.array([clip.group for clip in clips], pa.string()),
        "splits": pa.array([clip.splits for clip in clips], pa.list_(pa.string())),
        **outcomes,
        "start_seconds": pa.array([x and x.start_seconds for x in spans], pa.float64()),
        "end_seconds": pa.array(ends, pa.float64()),
        "source": pa.array([x and x.path for x in sources], pa.string()),
        "source_bytes": pa.array([x and x.size_bytes for x in sources], pa.int64()),
        "source_version": pa.array([x and x.version for x in sources], pa.string()),
        "source_frame_rate": pa.array([x and x.frame_rate for x in sources], pa.float64()),
    }
    if any(clip.actions is not None for clip in clips):
        columns["actions"] = _actions(clips, outcomes, description.label_sets)
    for name in dict.fromkeys(name for clip in clips for name in clip.attributes or ()):
        if name in columns or name == "actions":
            raise SourceError(f"the attribute {name!r} has the name of one of vidpipe's columns")
        columns[name] = pa.array([(clip.attributes or {}).get(name) for clip in clips])
    return Manifest(pa.table(columns), description)


def _outcomes(clips: Sequence[Clip], rows: pa.Table) -> dict[str, pa.Array]:
    columns = {
        name: rows[name] if name in rows.column_names else pa.nulls(len(rows), kind)
        for name, kind in _FROM_CATALOG.items()
    }
    error = pc.coalesce(columns["error"], pa.array([clip.error for clip in clips], pa.string()))
    status = pc.if_else(
        error.is_valid(), "failed", pc.if_else(rows["id"].is_valid(), "ok", "missing")
    )
    return {"status": status, **columns, "error": error}


def _labels(items: Sequence[Clip | Action], label_sets: Sequence[LabelSet]) -> dict[str, pa.Array]:
    columns = {}
    for position, label_set in enumerate(label_sets):
        labels = [item.labels[position] for item in items]
        columns[label_column(label_sets, label_set)] = (
            pa.array([None if x == UNLABELLED else x for x in labels], pa.list_(pa.int32()))
            if label_set.multi_label
            else pa.array(labels, pa.int32())
        )
    return columns


def _actions(
    clips: Sequence[Clip], outcomes: dict[str, pa.Array], label_sets: Sequence[LabelSet]
) -> pa.Array:
    """Untrimmed clips are stored at a steady rate, so a time gives its frame."""
    actions: list[Action] = []
    offsets, starts, ends = [0], [], []
    rates, lengths = outcomes["fps"].to_pylist(), outcomes["num_frames"].to_pylist()
    for clip, fps, length in zip(clips, rates, lengths, strict=True):
        for action in clip.actions or ():
            start = fps and round(action.span.start_seconds * fps)
            is_stored = fps is not None and start < length
            end = is_stored and min(max(round(action.span.end_seconds * fps), start + 1), length)
            actions.append(action)
            starts.append(start if is_stored else None)
            ends.append(end if is_stored else None)
        offsets.append(len(actions))
    fields = {
        "id": pa.array([action.id for action in actions], pa.string()),
        **_labels(actions, label_sets),
        "start_seconds": pa.array([each.span.start_seconds for each in actions], pa.float64()),
        "end_seconds": pa.array([each.span.end_seconds for each in actions], pa.float64()),
        "start_frame": pa.array(starts, pa.int32()),
        "end_frame": pa.array(ends, pa.int32()),
    }
    rows = pa.StructArray.from_arrays(list(fields.values()), list(fields))
    return pa.ListArray.from_arrays(pa.array(offsets, pa.int32()), rows)
