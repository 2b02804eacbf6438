"""Checks and remarks that several adapters share."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from vidpipe.errors import SourceError
from vidpipe.records import Clip


def refuse_shared_groups(clips: Iterable[Clip]) -> None:
    """`split1/train` and `split1/test` are two sides of the protocol `split1`."""
    first_seen: dict[tuple[str, str | None], tuple[str, str]] = {}
    for clip in clips:
        for split in clip.splits if clip.group is not None else ():
            key = split.rpartition("/")[0], clip.group
            other_split, other_clip = first_seen.setdefault(key, (split, clip.id))
            if other_split != split:
                raise SourceError(
                    f"group {clip.group} is on both sides of a split: {other_clip} is in "
                    f"{other_split} and {clip.id} in {split}. That would leak into the test."
                )


def count_notes(clips: Iterable[Clip], published: Mapping[str, int]) -> list[str]:
    counts = Counter(split for clip in clips for split in clip.splits)
    return [
        f"{split} lists {count:,} clips; the published list has {published[split]:,}."
        for split, count in sorted(counts.items())
        if published.get(split, count) != count
    ]


def ignored_note(paths: Sequence[str], reason: str) -> list[str]:
    if not paths:
        return []
    count = "1 file" if len(paths) == 1 else f"{len(paths):,} files"
    return [f"Left out {count} {reason}: {', '.join(paths[:3])}{', ...' * (len(paths) > 3)}"]
