"""Something-Something V2."""

import re

from vidpipe.datasets.annotations import Annotation, by_split, find_annotations
from vidpipe.datasets.cards import card, not_found
from vidpipe.datasets.checks import FilesByName, unlisted_note
from vidpipe.datasets.mirror import published_classes
from vidpipe.datasets.names import split_in_name
from vidpipe.datasets.request import Request
from vidpipe.datasets.tables import whole_number
from vidpipe.errors import SourceError
from vidpipe.records import UNLABELLED, Clip, Listing

_NAMES = r"(something-something-v2-)?((labels|train|validation|val|test)\.json|test-answers\.csv)"
_ANSWER = re.compile(r'^["\s]*([0-9]+)(?:\.0)?["\s]*[;,\t|](.*)')


def list_clips(request: Request) -> Listing:
    facts = card("ssv2")
    found = find_annotations(request.annotations, _NAMES)
    files = by_split([(_role(each), each) for each in found])
    classes = _read_classes(files.pop("labels")) if "labels" in files else facts["classes"]
    if not files:
        raise not_found("ssv2", "lists", request.annotations)
    labels = {_folded(name): label for label, name in enumerate(classes)}
    answers = _read_answers(files.pop("answers"), labels) if "answers" in files else {}
    listed = {split: _read_list(each, labels) for split, each in files.items()}
    if answers:
        listed["test"] = listed.get("test", {}) | answers
    videos = FilesByName(request.source.videos(), ".webm")
    clips = [
        Clip(clip_id, videos.get(clip_id), (label,), (split,))
        for split in ("train", "val", "test")
        for clip_id, label in listed.get(split, {}).items()
    ]
    notes = unlisted_note(request.source.videos(), clips)
    return Listing(
        (published_classes(classes, facts["mirrored_pairs"]),), clips, notes, facts["counts"]
    )


def _role(annotation: Annotation) -> str:
    return "answers" if "answers" in annotation.name else split_in_name(annotation.name) or "labels"


def _folded(template: str) -> str:
    """A template is its class with brackets around the slots."""
    return " ".join(re.sub(r"[\[\]]", "", template).lower().split())


def _read_classes(annotation: Annotation) -> list[str]:
    data = annotation.json()
    items = data.items() if isinstance(data, dict) else ()
    names = {whole_number(str(label)): name for name, label in items}
    if not names or set(names) != set(range(len(data))):
        raise SourceError(f"{annotation.path} should map each class name to one number, from 0")
    return [names[label] for label in range(len(names))]


def _read_list(annotation: Annotation, labels: dict[str, int]) -> dict[str, int]:
    listed: dict[str, int] = {}
    for record in annotation.records("id"):
        template = record.get("template")
        is_unlabelled = template is None and _role(annotation) == "test"
        label = UNLABELLED if is_unlabelled else labels.get(_folded(str(template)))
        if label is None:
            raise annotation.error_at(record["id"], f"the template {template!r} is no class")
        if listed.setdefault(str(record["id"]).strip(), label) != label:
            raise annotation.error_at(record["id"], f"{record['id']} is listed with two classes")
    return listed


def _read_answers(annotation: Annotation, labels: dict[str, int]) -> dict[str, int]:
    """Names contain commas, so a row is split at its first separator only."""
    answers: dict[str, int] = {}
    for line, text in annotation.rows("|".join([_ANSWER.pattern, *map(re.escape, labels)])):
        match = _ANSWER.fullmatch(text)
        label = labels.get(_folded(match[2].strip('";,|\t '))) if match else None
        if match is None or label is None:
            raise annotation.error(line, f"expected `<id>;<class name>`, not {text[:120]!r}")
        if answers.setdefault(match[1], label) != label:
            raise annotation.error(line, f"{match[1]} is listed with two classes")
    return answers
