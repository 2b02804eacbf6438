"""Kinetics 400, 600, 700 and 700-2020, in any of the usual layouts."""

import dataclasses
import functools
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from vidpipe.datasets.annotations import Annotation, by_split, find_lists
from vidpipe.datasets.cards import card, not_found
from vidpipe.datasets.checks import refuse_rivals, unlisted_note
from vidpipe.datasets.mirror import published_classes
from vidpipe.datasets.names import SPLIT_NAMES, extension, split_in_name, stem
from vidpipe.datasets.request import Request
from vidpipe.datasets.tables import read_table, whole_number
from vidpipe.errors import SourceError
from vidpipe.records import UNLABELLED, Clip, Listing, SourceFile

_LIST_NAME = (
    r"(k(inetics)?[-_]?\d*([-_]2020)?[-_])?(holdout_)?(train|val|validate|validation|test)"
    r"\.(csv|tsv|txt)"
)
_EDITION = re.compile(r"(?<![a-z])k(?:inetics)?[-_ ]?(400|600|700)(?!\d)([-_]2020)?")
_YOUTUBE_ID = re.compile(r"[\w-]{11}", re.ASCII)
_FILE_NAME = re.compile(r"([\w-]{11})(?:_(\d{1,9})_(\d{1,9}))?", re.ASCII)
_ID_LENGTH = 11


class _Row(NamedTuple):
    id: str
    label: str
    split: str
    annotation: Annotation
    line: int


def list_clips(request: Request) -> Listing:
    facts, lists = card("kinetics"), _find_lists(request)
    rows = [row for annotation in lists for row in _read_list(annotation)]
    edition, notes = _edition(request, lists, {row.label for row in rows if row.label})
    classes = _classes(edition)
    labels = {_folded(name): label for label, name in enumerate(classes)} | {"": UNLABELLED}
    merged: dict[str, tuple[int, tuple[str, ...]]] = {}
    for row in rows:
        if row.label not in labels:
            problem = f"{row.label!r} is not a class of Kinetics-{edition}"
            raise row.annotation.error(row.line, problem)
        label, splits = merged.get(row.id, (UNLABELLED, ()))
        if UNLABELLED != label != labels[row.label] != UNLABELLED:
            raise row.annotation.error(row.line, f"{row.id} is listed before as {classes[label]}")
        merged[row.id] = max(label, labels[row.label]), tuple(sorted({*splits, row.split}))
    del rows
    videos = request.source.videos()
    clips, superseded = _match_videos(merged, videos, classes)
    if superseded:
        notes.append(f"Replacements supersede {len(superseded):,} files.")
    notes += unlisted_note((file for file in videos if file.path not in superseded), clips)
    published = facts["edition_counts"][edition]
    return Listing((published_classes(classes),), clips, notes, published, edition)


def _classes(edition: str) -> list[str]:
    return card("kinetics")["edition_classes"][edition[:3]]


@functools.cache
def _folded(name: str) -> str:
    """The same for every spelling that lists and folders use."""
    return " ".join(re.sub(r"['\"()]", "", name).replace("_", " ").lower().split())


def _split_of(annotation: Annotation) -> str | None:
    return "holdout" if "holdout" in annotation.name else split_in_name(annotation.path)


def _find_lists(request: Request) -> list[Annotation]:
    lists = find_lists(request.annotations, _LIST_NAME)
    # CVDF's K600 has its complete lists in .txt files, beside partial .csv ones.
    complete = {each.path[:-4] for each in lists if b"youtube_id" in each.data[:200].lower()
                and extension(each.path) == ".txt"}  # fmt: skip
    lists = [
        x for x in lists if (extension(x.path) == ".txt") == (x.path[:-4] in complete)
    ] or lists
    if not lists:
        raise not_found("kinetics", "lists", request.annotations)
    return list(by_split([(_split_of(each) or "", each) for each in lists]).values())


def _read_list(annotation: Annotation) -> Iterator[_Row]:
    table = read_table(annotation, ["youtube_id", "time_start", "time_end"])
    named_split = _split_of(annotation)
    for line, cells in table.select("youtube_id", "time_start", "time_end", "label", "split"):
        youtube_id, start, end = cells[0], whole_number(cells[1]), whole_number(cells[2])
        if not _YOUTUBE_ID.fullmatch(youtube_id):
            raise annotation.error(
                line,
                f"{youtube_id!r} is not a YouTube id. Spreadsheets damage those that start "
                "with '-'; download the list again.",
            )
        if start is None or end is None or not 0 <= start <= end:
            raise annotation.error(line, f"{cells[1]!r} to {cells[2]!r} are not whole seconds")
        split = SPLIT_NAMES.get(cells[4].lower())
        split = named_split if named_split == "holdout" or not cells[4] else split
        if split is None:
            raise annotation.error(line, f"the split {cells[4]!r} is not train, val or test")
        if "label" in table.columns and not cells[3] and split in ("train", "val"):
            raise annotation.error(line, "the label is empty")
        yield _Row(
            f"{youtube_id}_{start:06d}_{end:06d}", _folded(cells[3]), split, annotation, line
        )


def _edition(
    request: Request, lists: Sequence[Annotation], labels: set[str]
) -> tuple[str, list[str]]:
    if request.edition:
        return request.edition, []
    paths = (f"{request.annotations.root}/{each.path}".lower() for each in lists)
    hints = {"".join(found[-1]).replace("_", "-") for x in paths if (found := _EDITION.findall(x))}
    unknown = {
        each: len(labels - set(map(_folded, _classes(each)))) for each in ("400", "600", "700")
    }
    best = [each for each, count in unknown.items() if count == min(unknown.values())]
    hinted = [each for each in hints if each[:3] in best and each in card("kinetics")["editions"]]
    if len(hinted) == 1:
        return hinted[0], []
    if len(best) == 1:
        return best[0], []
    if "400" in best and not hinted:
        return "400", ["The lists fit several editions. This is the default; see --edition."]
    raise SourceError(f"the lists fit Kinetics-{' and '.join(best)}. Choose with --edition.")


def _match_videos(
    listed: dict[str, tuple[int, tuple[str, ...]]], videos: Iterable[SourceFile], classes: list[str]
) -> tuple[list[Clip], set[str]]:
    """Returns the clips, and the paths that replacements supersede."""
    originals: dict[str, list[SourceFile]] = {}
    replacements: dict[str, list[SourceFile]] = {}
    for file in videos:
        if match := _FILE_NAME.fullmatch(stem(file.path)):
            is_replacement = "replacement" in f"{file.archive}{file.path}".lower()
            name = f"{match[1]}_{int(match[2]):06d}_{int(match[3]):06d}" if match[2] else match[1]
            if is_replacement:
                replacements.setdefault(match[1], []).append(file)
            else:
                originals.setdefault(name, []).append(file)
    uses = Counter(clip_id[:_ID_LENGTH] for clip_id in listed)
    clips, superseded = [], set[str]()
    for clip_id, (label, splits) in listed.items():
        youtube_id = clip_id[:_ID_LENGTH]
        files = originals.get(clip_id) or originals.get(youtube_id, [])
        better = replacements.get(youtube_id, [])
        if uses[youtube_id] > 1:
            class_name = _folded(classes[label]) if label != UNLABELLED else None
            files, better = (
                [f for f in x if _is_for(f, clip_id, class_name)] for x in (files, better)
            )
        if better:
            superseded.update(file.path for file in files)
            files = better
        for other in files[1:]:
            refuse_rivals(files[0], other)
        clip = Clip(clip_id, files[0] if files else None, (label,), splits, youtube_id)
        if (
            not files
            and (rivals := originals.get(youtube_id))
            and not _in_class(rivals[0], classes)
        ):
            error = f"{rivals[0].path} could be any of {uses[youtube_id]} clips of that video"
            clip = dataclasses.replace(clip, error=error)
        clips.append(clip)
    return clips, superseded


def _folder(file: SourceFile) -> str:
    return _folded(("", *file.path.split("/"))[-2])


def _is_for(file: SourceFile, clip_id: str, class_name: str | None) -> bool:
    """Of a video with several clips: a file's times say which it is, or else its class folder."""
    match = _FILE_NAME.fullmatch(stem(file.path))
    if match and match[2]:
        return clip_id.endswith(f"_{int(match[2]):06d}_{int(match[3]):06d}")
    return _folder(file) == class_name


def _in_class(file: SourceFile, classes: list[str]) -> bool:
    return _folder(file) in map(_folded, classes)
