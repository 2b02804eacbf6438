"""NTU RGB+D 60 and 120. A sample's name gives its class and its side in each protocol."""

import itertools
import re

from vidpipe.datasets.annotations import find_annotations
from vidpipe.datasets.cards import card
from vidpipe.datasets.checks import FilesByName, ignored_note
from vidpipe.datasets.mirror import published_classes
from vidpipe.datasets.names import extension
from vidpipe.datasets.request import Request
from vidpipe.errors import SourceError
from vidpipe.records import Clip, Listing, SourceFile

SKELETON_EXTENSION = ".skeleton"

_NAME = re.compile(r"S(\d{3})C(\d{3})P(\d{3})R(\d{3})A(\d{3})")
_LAST_SETUP_OF_60 = 17


def list_clips(request: Request) -> Listing:
    facts = card("ntu")
    skeletons = (x for x in request.source.files if extension(x.path) == SKELETON_EXTENSION)
    files = FilesByName(skeletons, SKELETON_EXTENSION).by_upper_name()
    present = {name for name in files if _NAME.fullmatch(name)}
    edition = request.edition or ("60" if all(map(_is_in_60, present)) else "120")
    names = {name for name in present | _official_names() if edition == "120" or _is_in_60(name)}
    excluded = {*facts["excluded"], *_users_exclusions(request)}
    clips = [_clip(name, files.get(name), edition) for name in sorted(names - excluded)]
    notes = ignored_note(
        [files[name].path for name in sorted(present & names & excluded)],
        "whose skeletons are officially missing",
    )
    others = [file.path for name, file in files.items() if name not in names]
    notes += ignored_note(others, f"not of NTU {edition}")
    label_set = published_classes(facts["classes"][: int(edition)])
    return Listing((label_set,), clips, notes, facts["counts"], edition)


def _is_in_60(name: str) -> bool:
    return int(name[1:4]) <= _LAST_SETUP_OF_60 and int(name[-3:]) <= 60


def _official_names() -> set[str]:
    names = set()
    for setup, performers in card("ntu")["performers"].items():
        actions = range(1, 61) if int(setup) <= _LAST_SETUP_OF_60 else range(61, 121)
        for numbers in itertools.product([int(setup)], (1, 2, 3), performers, (1, 2), actions):
            names.add("S{:03d}C{:03d}P{:03d}R{:03d}A{:03d}".format(*numbers))
    return names


def _users_exclusions(request: Request) -> list[str]:
    lists = find_annotations(request.annotations, r".*missing_skeletons\.txt")
    return [match[0] for each in lists for match in _NAME.finditer(each.text.upper())]


def _clip(name: str, source: SourceFile | None, edition: str) -> Clip:
    setup, camera, performer, repetition, action = map(int, _NAME.findall(name)[0])
    if not 1 <= action <= int(edition):
        raise SourceError(f"{source and source.path} has no action of NTU, A001 to A120")
    is_training_performer = performer in card("ntu")["training_performers"]
    trains = {"xsub": is_training_performer, "xview": camera != 1} if _is_in_60(name) else {}
    if edition == "120":
        trains |= {"xsub120": is_training_performer, "xset120": setup % 2 == 0}
    splits = sorted(f"{each}/{'train' if is_in else 'test'}" for each, is_in in trains.items())
    attributes = {"setup": setup, "camera": camera, "repetition": repetition}
    return Clip(name, source, (action - 1,), tuple(splits), f"P{performer:03d}", None, attributes)
