"""What a file's name says about it."""

import re
from collections.abc import Iterable

from vidpipe.errors import BadClipError

VIDEO_EXTENSIONS = frozenset(
    ".3gp .asf .avi .flv .m2ts .m4v .mkv .mov .mp4 .mpeg .mpg .mts .ogv .ts .webm .wmv".split()  # noqa: SIM905
)
NUMBERED_FRAME = re.compile(r"(.*?)(\d+)\.(?:jpe?g|png|bmp|webp)", re.IGNORECASE)
SPLIT_NAMES = {
    **dict.fromkeys(["train", "training"], "train"),
    **dict.fromkeys(["val", "valid", "validate", "validation"], "val"),
    **dict.fromkeys(["test", "testing"], "test"),
}

_CLUTTER = ("thumbs.db", "desktop.ini", "__macosx", "@eadir")
_FLOW_FRAME = re.compile(r"(.*/)?(flow_)?[xyuv][_/].*", re.IGNORECASE)


def base_name(path: str) -> str:
    return path.rpartition("/")[2]


def stem(path: str) -> str:
    name = base_name(path)
    return name.rpartition(".")[0] or name


def extension(path: str) -> str:
    _, dot, ending = base_name(path).rpartition(".")
    return (dot + ending).lower() if dot else ""


def is_clutter(name: str) -> bool:
    """What operating systems, and vidpipe itself, leave among the data."""
    return name.startswith(".") or name.endswith(".vidpipe") or name.lower() in _CLUTTER


def split_in_name(path: str) -> str | None:
    """`k400_val_list.txt` gives `val`."""
    words = re.findall(r"[a-z]+", re.sub(r"(?i)list", " ", stem(path)).lower())
    splits = {SPLIT_NAMES[word] for word in words if word in SPLIT_NAMES}
    return splits.pop() if len(splits) == 1 else None


def frames_in_order(names: Iterable[str]) -> list[str]:
    """The one series of numbered pictures, leaving out denseflow's images beside it."""
    series: dict[str, dict[int, str]] = {}
    for name in names:
        match = NUMBERED_FRAME.fullmatch(name)
        if match and not is_clutter(base_name(name)) and not _FLOW_FRAME.fullmatch(name):
            other = series.setdefault(match[1], {}).setdefault(int(match[2]), name)
            if other != name:
                raise BadClipError(f"{other} and {name} have the same frame number")
    if len(series) != 1:
        raise BadClipError(f"it holds {len(series)} series of numbered frames, not one")
    (numbered,) = series.values()
    numbers = sorted(numbered)
    for expected, number in enumerate(numbers, numbers[0]):
        if number != expected:
            raise BadClipError(f"frame number {expected} is missing, before {numbered[number]}")
    return [numbered[number] for number in numbers]
