"""Checks and remarks that several adapters share."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from vidpipe.datasets.names import extension, stem
from vidpipe.errors import SourceError
from vidpipe.records import Clip, SourceFile


def shared_group(clips: Iterable[Clip]) -> str | None:
    """Describes the first group that is on two sides of a protocol, such as `split1`."""
    first_seen: dict[tuple[str, str | None], tuple[str, str]] = {}
    for clip in clips:
        for split in clip.splits:
            key = split.rpartition("/")[0], clip.group or clip.id
            other_split, other_clip = first_seen.setdefault(key, (split, clip.id))
            if other_split != split:
                return (
                    f"group {key[1]} is on both sides of a split: {other_clip} is in "
                    f"{other_split} and {clip.id} in {split}. That leaks into the test."
                )
    return None


class FilesByName:
    """By name without extension, in any case. The publishers' format wins over converted copies."""

    def __init__(self, files: Iterable[SourceFile], preferred_extension: str) -> None:
        self._files: dict[str, list[SourceFile]] = {}
        for file in sorted(files, key=lambda file: extension(file.path) != preferred_extension):
            self._files.setdefault(stem(file.path).lower(), []).append(file)

    def names(self) -> Iterable[str]:
        return self._files.keys()

    def by_upper_name(self) -> dict[str, SourceFile]:
        return {name.upper(): file for name in self._files if (file := self.get(name))}

    def get(self, name: str) -> SourceFile | None:
        if name.lower() not in self._files:
            return None
        first, *others = self._files[name.lower()]
        for other in others:
            if extension(other.path) == extension(first.path):
                refuse_rivals(first, other)
        return first


def refuse_rivals(first: SourceFile, second: SourceFile) -> None:
    if first.size_bytes != second.size_bytes:
        raise SourceError(
            f"{first.path} and {second.path} are different files for one clip. "
            "Name the folder that holds the right one as SOURCE."
        )


def unlisted_note(videos: Iterable[SourceFile], clips: Iterable[Clip]) -> list[str]:
    used = {clip.source.path for clip in clips if clip.source}
    return ignored_note([file.path for file in videos if file.path not in used], "in no list")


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
