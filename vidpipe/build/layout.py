"""Which shard each clip goes into."""

import zlib
from collections.abc import Mapping, Sequence

from vidpipe.records import Clip

_ENOUGH_SHARDS = 64
_MIN_CLIPS, _MAX_CLIPS = 4, 128
_MIN_SOURCE_BYTES, _MAX_SOURCE_BYTES = 1 << 19, 1 << 30


def lay_out(clips: Sequence[Clip], settled: Mapping[str, int]) -> dict[int, list[Clip]]:
    """Clips in `settled` stay in that shard, and the others fill new ones.

    Only clips of the very same splits share a shard, so every split is a union of shards.
    """
    shards: dict[int, list[Clip]] = {}
    newcomers: dict[tuple[str, ...], list[Clip]] = {}
    for clip in sorted(clips, key=_mixing_order):
        if clip.id in settled:
            shards.setdefault(settled[clip.id], []).append(clip)
        else:
            newcomers.setdefault(clip.splits, []).append(clip)
    limit = min(max(len(clips) // _ENOUGH_SHARDS, _MIN_CLIPS), _MAX_CLIPS)
    # A few large files get a shard each, or one worker would have them all.
    share = min(max(_source_bytes(clips) // _ENOUGH_SHARDS, _MIN_SOURCE_BYTES), _MAX_SOURCE_BYTES)
    next_shard = max(settled.values(), default=-1) + 1
    for _, alike in sorted(newcomers.items()):
        count = max(-(-len(alike) // limit), min(_source_bytes(alike) // share, len(alike)))
        for part in range(count):
            shards[next_shard + part] = alike[part::count]
        next_shard += count
    return dict(sorted(shards.items()))


def _source_bytes(clips: Sequence[Clip]) -> int:
    return sum(clip.source.size_bytes for clip in clips if clip.source and not clip.span)


def _mixing_order(clip: Clip) -> tuple[int, str]:
    return zlib.crc32(clip.id.encode()), clip.id
