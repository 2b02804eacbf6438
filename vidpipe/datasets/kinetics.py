"""Kinetics 400, 600, 700 and 700-2020, in any of the usual layouts."""

import functools
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from vidpipe.datasets.annotations import Annotation, by_split, find_lists
from vidpipe.datasets.cards import card, not_found
from vidpipe.datasets.checks import refuse_rivals, unlisted_note
from vidpipe.datasets.mirror import published_classes
from vidpipe.datasets.names import SPLIT_NAMES, base_name, extension, split_in_name, stem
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
_TIMED_NAME = re.compile(r"([\w-]{11})_(\d{1,9})_(\d{1,9})", re.ASCII)
_ID_LENGTH = 11


_Listed = dict[str, tuple[str, tuple[str, ...]]]
"""By clip id: the folded label, which may be empty, and the splits."""


def list_clips(request: Request) -> Listing:
    lists = _find_lists(request)
    listed, first_use = _read_lists(lists)
    edition, notes = _edition(request, lists, set(first_use) - {""})
    classes = _classes(edition)
    labels = {_folded(name): label for label, name in enumerate(classes)} | {"": UNLABELLED}
    for name, (annotation, line) in first_use.items():
        if name not in labels:
            raise annotation.error(line, f"{name!r} is not a class of Kinetics-{edition}")
    videos = request.source.videos()
    finder, clips = _VideoFinder(videos, listed, set(labels) - {""}), []
    cells = {name: (label,) for name, label in labels.items()}
    for clip_id, (name, splits) in listed.items():
        file, error = finder.find(clip_id, name)
        clips.append(Clip(clip_id, file, cells[name], splits, clip_id[:_ID_LENGTH], error=error))
    superseded = finder.superseded
    del finder, listed
    if superseded:
        notes.append(f"Replacements supersede {len(superseded):,} files.")
    notes += unlisted_note((file for file in videos if file.path not in superseded), clips)
    published = card("kinetics")["edition_counts"][edition]
    return Listing((published_classes(classes),), clips, notes, published, edition)


def _read_lists(lists: Sequence[Annotation]) -> tuple[_Listed, dict[str, tuple[Annotation, int]]]:
    """Also returns where each label first stands."""
    listed: _Listed = {}
    first_use: dict[str, tuple[Annotation, int]] = {}
    shared = functools.cache(lambda *values: values)  # one object for all clips that are alike
    for annotation in lists:
        for line, clip_id, name, split in _read_list(annotation):
            first_use.setdefault(name, (annotation, line))
            before, splits = listed.get(clip_id, ("", ()))
            if before and name and before != name:
                raise annotation.error(line, f"{clip_id} is listed before as {before}")
            listed[clip_id] = shared(name or before, tuple(sorted({*splits, split})))
    return listed, first_use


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


def _read_list(annotation: Annotation) -> Iterator[tuple[int, str, str, str]]:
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
        if not cells[3] and split in ("train", "val"):
            raise annotation.error(line, "it has no label, which only test lists may lack")
        yield line, f"{youtube_id}_{start:06d}_{end:06d}", _folded(cells[3]), split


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


class _VideoFinder:
    """Files are named by id and times, or by id alone. A replacement needs only the id."""

    def __init__(self, videos: Iterable[SourceFile], ids: Iterable[str], classes: set[str]) -> None:
        uses = Counter(clip_id[:_ID_LENGTH] for clip_id in ids)
        self._uses = {youtube_id: count for youtube_id, count in uses.items() if count > 1}
        del uses
        self._classes = classes
        self._files: dict[str, tuple[SourceFile, ...]] = {}
        for file in videos:
            youtube_id = base_name(file.path)[:_ID_LENGTH]
            self._files[youtube_id] = (*self._files.get(youtube_id, ()), file)
        self.superseded: set[str] = set()

    def find(self, clip_id: str, class_name: str) -> tuple[SourceFile | None, str | None]:
        """The file, or perhaps the reason why there is none."""
        youtube_id, error = clip_id[:_ID_LENGTH], None
        uses = self._uses.get(youtube_id, 1)
        timed: list[SourceFile] = []
        bare: list[SourceFile] = []
        replacements = []
        for file in self._files.get(youtube_id, ()):
            name = _clip_named(stem(file.path), clip_id)
            if name == youtube_id and uses > 1:
                folder = _folded(("", *file.path.split("/"))[-2])
                name = name if folder == class_name != "" else None
                if folder not in self._classes:
                    error = f"{file.path} could be any of {uses} clips of that video"
            if "replacement" in f"{file.archive}{file.path}".lower():
                replacements += [file] * (uses == 1 or name in (clip_id, youtube_id))
            elif name in (clip_id, youtube_id):
                (timed if name == clip_id else bare).append(file)
        files = replacements or timed or bare
        if replacements:
            self.superseded.update(file.path for file in timed + bare)
        for other in files[1:]:
            refuse_rivals(files[0], other)
        return (files[0], None) if files else (None, error)


def _clip_named(name: str, likely: str) -> str | None:
    if name == likely or len(name) == _ID_LENGTH:
        return name
    match = _TIMED_NAME.fullmatch(name)
    return match and f"{match[1]}_{int(match[2]):06d}_{int(match[3]):06d}"
