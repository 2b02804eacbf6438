"""Reading scores from NPZ, JSON and CSV files."""

import io
import re
import zipfile
import zlib
from collections.abc import Mapping
from typing import Any

import numpy as np

from vidpipe.datasets.annotations import Annotation, check_size
from vidpipe.datasets.names import extension
from vidpipe.datasets.tables import column_name, find_table, whole_number
from vidpipe.errors import ScoresError
from vidpipe.evaluation.averaging import Scores
from vidpipe.locations import Location, PathLike
from vidpipe.records import LabelSet

MAX_ARRAY_BYTES = 16 << 30

_ALIASES = {
    **dict.fromkeys(["ids", "clip", "clip_id", "video", "video_id", "uid", "narration_id"], "id"),
    **dict.fromkeys(["views", "view_id", "view_index"], "view"),
    **dict.fromkeys(["flip", "flips", "is_flipped", "hflip", "mirrored", "is_mirrored"], "flipped"),
}
_SCORES = ("scores", "score", "logits", "probabilities", "probs")
_BOOLEANS = {"0": False, "false": False, "no": False, "1": True, "true": True, "yes": True}

LabelSets = Mapping[str, LabelSet]


def read_scores(path: PathLike, label_sets: LabelSets, label: str) -> Scores:
    """`label` is the set that scores without a name belong to."""
    location = Location.of(path)
    if (size_bytes := location.size()) is None:
        raise ScoresError(f"{location} is not a file")
    if extension(location.url) == ".npz":
        return _read_npz(location, label_sets, label)
    if extension(location.url) not in (".json", ".csv", ".tsv", ".txt"):
        raise ScoresError(f"{location}: scores come with their clips' ids, as .npz, .csv or .json")
    check_size(str(location), size_bytes)
    file = Annotation(str(location), location.read(""))
    if extension(location.url) == ".json":
        return scores_from_mapping(file.json(object_pairs_hook=_without_repeats), label_sets, label)
    return _read_csv(file, label_sets, label)


def scores_from_mapping(data: Any, label_sets: LabelSets, label: str) -> Scores:
    """Takes columns, such as {"id": ..., "scores": ...}, or else {id: a row, or one per view}."""
    if not isinstance(data, Mapping):
        raise ScoresError("scores should map each clip's id to its scores")
    columns = {_ALIASES.get(str(name).lower(), str(name).lower()): name for name in data}
    names = {name: name for name in label_sets} | dict.fromkeys(_SCORES, label)
    try:
        if "id" in columns and columns.keys() & names.keys():
            ids, views, flips = (
                np.ravel(data[columns[name]]).astype(str).tolist() if name in columns else None
                for name in ("id", "view", "flipped")
            )
            values = {names[x]: data[columns[x]] for x in names if x in columns}  # `scores` wins
            numbers = views and [int(float(view)) for view in views]
            flipped = flips and [_BOOLEANS[flip.lower().removesuffix(".0")] for flip in flips]
            return _one_row_per_view(Scores(ids or [], values, numbers, flipped))
        rows = {str(clip_id): np.atleast_2d(np.array(x, float)) for clip_id, x in data.items()}
        ids = [clip_id for clip_id, each in rows.items() for _ in each]
        views = [view for each in rows.values() for view in range(len(each))]
        return Scores(ids, {label: np.concatenate(list(rows.values()))}, views)
    except KeyError as error:
        raise ScoresError(f"flipped is {error}, not true or false") from None
    except (ValueError, TypeError, OverflowError) as error:
        raise ScoresError(
            "expected `id` and `scores`, or a row of numbers for each id, all of one length"
        ) from error


def _one_row_per_view(scores: Scores) -> Scores:
    """Unfolds (clip, view, class) arrays."""
    arrays = {name: np.asarray(values) for name, values in scores.values.items()}
    if scores.views is not None or any(each.ndim != 3 for each in arrays.values()):
        return scores
    count = next(iter(arrays.values())).shape[1]
    return Scores(
        [clip_id for clip_id in scores.ids for _ in range(count)],
        {name: each.reshape(-1, each.shape[2]) for name, each in arrays.items()},
        list(range(count)) * len(scores.ids),
        None if scores.flipped is None else np.ravel(scores.flipped).tolist(),
    )


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for key, value in pairs:
        if key in found:
            raise ScoresError(f"{key} is scored twice")
        found[key] = value
    return found


def _read_npz(location: Location, label_sets: LabelSets, label: str) -> Scores:
    try:
        with np.load(io.BytesIO(location.read("")), allow_pickle=False) as file:
            if sum(each.file_size for each in file.zip.infolist()) > MAX_ARRAY_BYTES:
                raise ValueError(f"it holds over {MAX_ARRAY_BYTES >> 30} GiB")
            arrays = dict(file)
    except (ValueError, TypeError, EOFError, MemoryError, zipfile.BadZipFile, zlib.error) as error:
        raise ScoresError(
            f"{location} is not an NPZ of plain arrays (save ids as str, not object): {error}"
        ) from error
    return scores_from_mapping(arrays, label_sets, label)


def _read_csv(file: Annotation, label_sets: LabelSets, label: str) -> Scores:
    table = find_table(file, lambda columns: "id" in columns and len(columns) > 1, _ALIASES)
    if table is None:
        raise ScoresError(f"{file.path} has no header with `id` and a column for each class")
    found = {k: _class_columns(table.columns, x, k == label) for k, x in label_sets.items()}
    columns = {name: each for name, each in found.items() if each}
    if not columns:
        count = len(label_sets[label].classes)
        raise ScoresError(f"{file.path} needs {count} columns, named by class or 0 to {count - 1}")
    ids, views, flipped, rows = [], [], [], []
    names = [name for each in columns.values() for name in each]
    for line, (clip_id, view, flip, *cells) in table.select("id", "view", "flipped", *names):
        number, is_flipped = whole_number(view or "0"), _BOOLEANS.get(flip.lower() or "0")
        if number is None or is_flipped is None:
            raise file.error(line, f"the view is {view!r} and flipped is {flip!r}")
        try:
            rows.append(np.array([float(cell.replace(",", ".")) for cell in cells]))
        except ValueError as error:
            raise file.error(line, f"a score is no number ({error})") from None
        ids.append(clip_id)
        views.append(number)
        flipped.append(is_flipped)
    parts = np.split(
        np.array(rows), np.cumsum([len(each) for each in columns.values()])[:-1], axis=1
    )
    return Scores(ids, dict(zip(columns, parts, strict=True)), views, flipped)


def _class_columns(columns: list[str], label_set: LabelSet, is_default: bool) -> list[str] | None:
    """By the classes' names, or by numbers from 0 or 1 after one prefix, such as `verb_`."""
    by_name = list(map(column_name, label_set.classes))
    if is_default and set(by_name) <= set(columns) and len(set(by_name)) == len(by_name):
        return by_name
    numbered: dict[str, dict[int, str]] = {}
    for column in columns:
        if match := re.fullmatch(r"(\D*?)_?([0-9]{1,9})", column):
            numbered.setdefault(match[1], {})[int(match[2])] = column
    whole = {
        prefix: [own[number] for number in sorted(own)]
        for prefix, own in numbered.items()
        if sorted(own) in (list(range(len(by_name))), list(range(1, len(by_name) + 1)))
    }
    if is_default and len(whole) == 1 and not whole.keys() & {"verb", "noun"}:
        return whole.popitem()[1]
    return whole.get(label_set.name)
