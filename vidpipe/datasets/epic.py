"""EPIC-KITCHENS: 55, 100, and the three domains of MM-SADA. Clips are spans of long videos."""

import dataclasses
import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from vidpipe.datasets.annotations import Annotation, by_split, find_annotations
from vidpipe.datasets.cards import card, not_found
from vidpipe.datasets.checks import FilesByName, refuse_rivals
from vidpipe.datasets.mirror import published_classes
from vidpipe.datasets.names import extension, stem
from vidpipe.datasets.pickles import read_pickled_table
from vidpipe.datasets.request import Request
from vidpipe.datasets.tables import read_table, seconds, whole_number
from vidpipe.datasets.tree import Tree
from vidpipe.errors import SourceError
from vidpipe.records import UNLABELLED, Clip, LabelSet, Listing, SourceFile, Span

_SPLITS = {
    "epic55": {
        "epic_train_action_labels": "train",
        "epic_test_s1_timestamps": "test_s1",
        "epic_test_s2_timestamps": "test_s2",
    },
    "epic100": {
        "epic_100_train": "train",
        "epic_100_validation": "val",
        "epic_100_test_timestamps": "test",
    },
    "epic-domains": {
        f"d{number}_{side}": f"D{number}/{side}" for number in "123" for side in ("train", "test")
    },
}
_VIDEO_ID = re.compile(r"(P\d\d)_(\d{2,3})", re.IGNORECASE)
_FLOW_FOLDERS = {"flow", "flow_frames"}


class _Segment(NamedTuple):
    id: str
    split: str
    video: str
    span: Span
    verb: int
    noun: int
    narration: str


def list_clips(dataset: str, request: Request) -> Listing:
    facts, segments = card(dataset), list[_Segment]()
    for split, annotation in _find_lists(dataset, request.annotations).items():
        segments += _read_list(dataset, split, annotation)
    pairs = sorted({(x.verb, x.noun) for x in segments if UNLABELLED not in (x.verb, x.noun)})
    actions = {pair: label for label, pair in enumerate(pairs)}
    label_sets, sources = _label_sets(facts, pairs), _find_sources(request.source)
    clips = []
    for each in segments:
        labels = each.verb, each.noun, actions.get((each.verb, each.noun), UNLABELLED)
        participant = each.video.partition("_")[0]
        attributes: dict[str, Any] = {"participant": participant}
        if "unseen_participants" in facts:
            attributes["unseen"] = participant in facts["unseen_participants"]
        attributes["narration"] = each.narration or None
        source, splits = sources.get(each.video), (each.split,)
        labels_in_use = labels[: len(label_sets)]
        clips.append(
            Clip(each.id, source, labels_in_use, splits, each.video, each.span, attributes)
        )
    return Listing(label_sets, clips, published=facts["counts"])


def _find_lists(dataset: str, tree: Tree) -> dict[str, Annotation]:
    splits = _SPLITS[dataset]
    endings = "csv|pkl" if dataset == "epic-domains" else "csv"
    found = find_annotations(tree, rf"({'|'.join(splits)})\.({endings})")
    if not found:
        raise not_found(dataset, "lists", tree)
    as_text = {stem(each.name) for each in found if extension(each.name) == ".csv"}
    found = [x for x in found if extension(x.name) == ".csv" or stem(x.name) not in as_text]
    lists = by_split([(splits[stem(each.name)], each) for each in found])
    return {split: lists[split] for split in splits.values() if split in lists}


def _read_list(dataset: str, split: str, annotation: Annotation) -> Iterator[_Segment]:
    facts, key = card(dataset), "narration_id" if dataset == "epic100" else "uid"
    required = [key, "video_id", "start_timestamp", "stop_timestamp"]
    if "timestamps" not in annotation.name:
        required += ["verb_class", "noun_class"] if "nouns" in facts else ["verb_class"]
    is_pickle = extension(annotation.name) == ".pkl"
    table = read_pickled_table(annotation) if is_pickle else read_table(annotation, required)
    if not set(required) <= set(table.columns):
        raise SourceError(f"{annotation.path} needs the columns {', '.join(required)}")

    def label(line: int, text: str, part: str) -> int:
        if f"{part}_class" not in required:
            return UNLABELLED
        number, count = whole_number(text), len(facts[f"{part}s"])
        if number is None or number not in range(count):
            raise annotation.error(line, f"the {part} class is {text!r}, not 0 to {count - 1}")
        return number

    for line, cells in table.select(*required[:4], "verb_class", "noun_class", "narration"):
        name, video, start, stop, verb, noun, narration = cells
        name = name.upper() if key == "narration_id" else str(whole_number(name))
        if name in ("", "None") or not _VIDEO_ID.fullmatch(video):
            raise annotation.error(line, f"{cells[0]!r}, {video!r} is no {key} and video id")
        span = Span(_time(annotation, line, start), _time(annotation, line, stop))
        if span.end_seconds <= span.start_seconds:
            raise annotation.error(line, f"it ends at {stop}, which is not after {start}")
        labels = label(line, verb, "verb"), label(line, noun, "noun")
        yield _Segment(name, split, video.upper(), span, *labels, narration)


def _time(annotation: Annotation, line: int, text: str) -> float:
    """Frame numbers are not read: they count at 60 or 50 fps, whatever the video's rate."""
    value = seconds(text)
    if value is None or text.count(":") != 2:
        raise annotation.error(
            line,
            f"{text!r} is not a time such as 00:01:02.34. Spreadsheets drop its hours and "
            "hundredths; download the list again.",
        )
    return value


def _label_sets(facts: dict[str, Any], pairs: Sequence[tuple[int, int]]) -> tuple[LabelSet, ...]:
    verbs = published_classes(facts["verbs"], name="verb")
    if "nouns" not in facts:
        return (verbs,)
    nouns = published_classes(facts["nouns"], name="noun")
    names = [f"{verbs.classes[verb]} {nouns.classes[noun]}" for verb, noun in pairs]
    parts = {"verb": tuple(verb for verb, _ in pairs), "noun": tuple(noun for _, noun in pairs)}
    actions = dataclasses.replace(published_classes(names), parts=parts)
    ((subset, members),) = facts["class_subsets"].items()
    listed = {tuple(pair) for pair in members.get("action", ())} or {
        (verb, noun) for verb, noun in pairs if verb in members["verb"] or noun in members["noun"]
    }
    members = members | {"action": [label for label, pair in enumerate(pairs) if pair in listed]}
    return tuple(
        dataclasses.replace(each, subsets={subset: tuple(members[each.name])})
        for each in (verbs, nouns, actions)
    )


def _find_sources(tree: Tree) -> dict[str, SourceFile]:
    """By video id. A video wins over a folder of its frames, and that over a tar of them."""
    sources: dict[str, SourceFile] = {}
    tars = [file for file in tree.files if extension(file.path) == ".tar"]
    for candidates in (tars, tree.frame_folders):
        found: dict[str, SourceFile] = {}
        for file in candidates:
            match = _VIDEO_ID.fullmatch(stem(file.path))
            if match and not _FLOW_FOLDERS & set(file.path.lower().split("/")):
                rate = 60 if len(match[2]) == 2 else 50  # 55's frames, or the extension's
                first = found.setdefault(
                    match[0].upper(), dataclasses.replace(file, frame_rate=rate)
                )
                refuse_rivals(first, file)
        sources |= found
    videos = (file for file in tree.videos() if _VIDEO_ID.fullmatch(stem(file.path)))
    return sources | FilesByName(videos, ".mp4").by_upper_name()
