"""What a horizontal flip does to each class."""

import dataclasses
import re
from collections.abc import Sequence

from vidpipe.errors import UsageError, require
from vidpipe.records import NO_MIRROR, LabelSet

_OPPOSITE = {"left": "right", "right": "left", "<cw>": "<ccw>", "<ccw>": "<cw>"}
_DIRECTION = re.compile("|".join(_OPPOSITE))
_DIRECTION_WORD = re.compile(r"<c?cw>|(left|right)(wards?)?\b|\b(left|right)")
_NOT_DIRECTIONS = re.compile(
    r"\b(cleft|leftovers?|right(s|ful|eous)|(up|b|f|al|out|down|copy|forth|\w*w)right)\b"
)


def named_classes(classes: Sequence[str], name: str = "action") -> LabelSet:
    """Pairs the classes whose names differ only by direction. Numbers say nothing about that."""
    if _are_numbers(classes):
        return LabelSet(name, tuple(classes), (NO_MIRROR,) * len(classes))
    words = [_words(each) for each in classes]
    indices: dict[str, list[int]] = {}
    for index, each in enumerate(words):
        indices.setdefault(each.replace(" ", ""), []).append(index)
    mirror = []
    for index, each in enumerate(words):
        opposite = _DIRECTION.sub(lambda match: _OPPOSITE[match[0]], each).replace(" ", "")
        partners = indices.get(opposite, [])
        if len(partners) == len(indices[each.replace(" ", "")]) == 1:
            mirror.append(partners[0])
        else:
            is_bound = _DIRECTION_WORD.search(_NOT_DIRECTIONS.sub("", each))
            mirror.append(NO_MIRROR if is_bound else index)
    return LabelSet(name, tuple(classes), tuple(mirror))


def published_classes(
    classes: Sequence[str], pairs: Sequence[Sequence[str]] = (), name: str = "action"
) -> LabelSet:
    """For a dataset whose mirrored pairs are known to be these, and no others."""
    partners = {a: b for pair in pairs for a, b in (pair, reversed(pair))}
    index = {each: i for i, each in enumerate(classes)}
    mirror = (
        index.get(partners[x], NO_MIRROR) if x in partners else i for i, x in enumerate(classes)
    )
    return LabelSet(name, tuple(classes), tuple(mirror))


def _are_numbers(classes: Sequence[str]) -> bool:
    return all(each.isdecimal() for each in classes)


def _words(name: str) -> str:
    """`SpinAnti-clockwise2` gives `spin <ccw> 2`."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=\D)(?=\d)|(?<=\d)(?=\D)", " ", name)
    words = " ".join(re.findall(r"[^\W_]+", spaced.lower()))
    words = re.sub(r"(counter|anti) ?clock ?wise|\bccw\b", "<ccw>", words)
    return re.sub(r"clock ?wise|(?<!<)\bcw\b", "<cw>", words)


def class_index(classes: Sequence[str], name: str) -> int:
    """Letter case matters only where it tells two classes apart."""
    if name in classes:
        return classes.index(name)
    matches = [i for i, each in enumerate(classes) if each.casefold() == name.strip().casefold()]
    if len(matches) == 1:
        return matches[0]
    shown = ", ".join(classes[:12]) + (", ..." if len(classes) > 12 else "")
    raise UsageError(f"there is no class {name!r}; the classes are {shown}")


def with_stated_pairs(label_set: LabelSet, pairs: Sequence[Sequence[str]]) -> LabelSet:
    """Adds the user's pairs. No pairs at all means that a flip changes no class."""
    mirror = list(label_set.mirror)
    if not pairs or _are_numbers(label_set.classes):
        mirror = list(range(len(mirror)))
    stated: dict[int, int] = {}
    for pair in pairs:
        require(len(pair) == 2 and not isinstance(pair, str), f"{pair!r} is not a pair of classes")
        first, second = (class_index(label_set.classes, str(name)) for name in pair)
        for index, partner in ((first, second), (second, first)):
            require(
                stated.setdefault(index, partner) == partner,
                f"{label_set.classes[index]!r} is in two mirrored pairs",
            )
    mirror = [stated.get(i, NO_MIRROR if j in stated else j) for i, j in enumerate(mirror)]
    return dataclasses.replace(label_set, mirror=tuple(mirror))
