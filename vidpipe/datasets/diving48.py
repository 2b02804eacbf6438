"""Diving48, whose classes are combinations of four attributes."""

import re

from vidpipe.datasets.annotations import by_split, find_annotations
from vidpipe.datasets.cards import card, not_found
from vidpipe.datasets.checks import FilesByName, unlisted_note
from vidpipe.datasets.mirror import published_classes
from vidpipe.datasets.names import split_in_name
from vidpipe.datasets.request import Request
from vidpipe.datasets.tables import whole_number
from vidpipe.records import Clip, Listing

_LIST_NAMES = {"v2": r"Diving48_V2_(train|test)\.json", "v1": r"Diving48_(train|test)\.json"}
_NAME = re.compile(r"[\w-]+_\d+", re.ASCII)


def list_clips(request: Request) -> Listing:
    facts, edition = card("diving48"), request.edition or "v2"
    lists = find_annotations(request.annotations, _LIST_NAMES[edition])
    if not lists:
        what = "V2 lists (V1's have many wrong labels, and need --edition v1)"
        raise not_found("diving48", what if edition == "v2" else "V1 lists", request.annotations)
    classes = facts["classes"]
    attributes = [dict(zip(facts["attributes"], x.split("_"), strict=True)) for x in classes]
    videos, clips = FilesByName(request.source.videos(), ".mp4"), []
    for split, annotation in by_split([(split_in_name(x.name) or "", x) for x in lists]).items():
        for record in annotation.records("vid_name"):
            name, label = str(record["vid_name"]).strip(), whole_number(str(record.get("label")))
            if not _NAME.fullmatch(name):
                raise annotation.error_at(name, f"{name!r} is not a name like 8qRmKunCjtY_00016")
            if label is None or label not in range(len(classes)):
                problem = f"the label of {name} is {record.get('label')!r}, not 0 to 47"
                raise annotation.error_at(name, problem)
            source, group = videos.get(name), name.rpartition("_")[0]
            clips.append(Clip(name, source, (label,), (split,), group, None, attributes[label]))
    notes, published = unlisted_note(request.source.videos(), clips), facts["edition_counts"]
    return Listing((published_classes(classes),), clips, notes, published[edition], edition)
