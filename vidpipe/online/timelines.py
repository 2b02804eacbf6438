"""A split as videos to play, each with the steps of its actions."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from vidpipe.errors import require
from vidpipe.loading.crops import Crop
from vidpipe.locations import PathLike
from vidpipe.online.sliding import Array, stored_frames
from vidpipe.records import UNLABELLED
from vidpipe.store.manifest import label_column
from vidpipe.store.store import Store

Row = dict[str, Any]


class Action(NamedTuple):
    """Steps `start` up to, but not including, `end`. A step is a frame."""

    id: str
    label: int
    start: int
    end: int


class _Piece(NamedTuple):
    clip_id: str
    start: int
    end: int


@dataclass(frozen=True)
class Video:
    id: str
    split: str | None
    num_classes: int
    actions: Sequence[Action] = field(repr=False)
    unavailable: Sequence[str] = field(repr=False)
    """Its other actions, which have no frames in the store, or no label."""
    _store: Store = field(repr=False)
    _stream: str = field(repr=False)
    _crop: Crop | None = field(repr=False)
    _pieces: Sequence[_Piece] = field(repr=False)

    @property
    def num_steps(self) -> int:
        return sum(piece.end - piece.start for piece in self._pieces)

    def frames(self, steps: Iterable[int] | None = None) -> Iterator[Array]:
        """All of them in order, or those at these ascending steps."""
        offset, wanted = 0, None if steps is None else list(steps)
        for clip_id, start, end in self._pieces:
            indices: Sequence[int] = range(start, end)
            if wanted is not None:
                indices = [x - offset + start for x in wanted if 0 <= x - offset < end - start]
            if indices:
                yield from stored_frames(self._store, clip_id, self._stream, indices, self._crop)
            offset += end - start


def videos(
    store: Store | PathLike,
    split: str | None = None,
    *,
    trimmed: bool | None = None,
    stream: str | None = None,
    crop: Crop | None = None,
    label: str | None = None,
) -> list[Video]:
    """Untrimmed, a video plays whole. Trimmed, its actions play one after another.

    The default is what the store is. A video that is missing has no steps and no actions.
    """
    store = store if isinstance(store, Store) else Store(store)
    stream, label_set = stream or store.root, store.contents.label_set(label)
    has_actions = "actions" in store.manifest.column_names
    trimmed = not has_actions if trimmed is None else trimmed
    require(trimmed or has_actions, "this store has no background; ingest it with --untrimmed")
    require(not label_set.multi_label, "online recognition needs one label for each action")
    column = label_column(list(store.label_sets.values()), label_set)
    lacking = set(store.usable(split, [stream]).unavailable.to_pylist())
    result = []
    for name, clips in _by_video(store.manifest.take(store.contents.rows(split)).to_pylist()):
        actions, pieces, unavailable, steps = [], [], [], 0
        for clip in clips:
            whole = {**clip, "start_frame": 0, "end_frame": clip["num_frames"]}
            for row in clip["actions"] if has_actions else [whole]:
                start, end = row["start_frame"], row["end_frame"]
                if clip["id"] in lacking or start is None or row[column] == UNLABELLED:
                    unavailable.append(row["id"])
                elif trimmed:
                    pieces.append(_Piece(clip["id"], start, end))
                    actions.append(Action(row["id"], row[column], steps, steps + end - start))
                    steps += end - start
                else:
                    actions.append(Action(row["id"], row[column], start, end))
            if not trimmed and clip["id"] not in lacking:
                pieces.append(_Piece(clip["id"], 0, clip["num_frames"]))
        count = len(label_set.classes)
        own = split or next(filter(is_test, (x for clip in clips for x in clip["splits"])), None)
        result.append(Video(name, own, count, actions, unavailable, store, stream, crop, pieces))
    return result


def is_test(split: str) -> bool:
    return split.rpartition("/")[2].startswith("test")


def _by_video(clips: list[Row]) -> Iterator[tuple[str, list[Row]]]:
    """Segments of one file form one video. Any other clip is a video by itself."""

    def name(clip: Row) -> str:
        is_segment = clip["start_seconds"] is not None and clip["source"] is not None
        return clip["source"] if is_segment else clip["id"]

    clips.sort(key=lambda clip: (name(clip), clip["start_seconds"] or 0, clip["id"]))
    return ((key, list(group)) for key, group in itertools.groupby(clips, name))
