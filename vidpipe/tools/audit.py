"""Checks of a store's data for what would make a result misleading."""

import dataclasses
import itertools
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, Literal

import cv2
import numpy as np
import pyarrow.compute as pc
from tqdm import tqdm

from vidpipe.datasets.cards import card
from vidpipe.locations import PathLike
from vidpipe.store.members import MemberReader
from vidpipe.store.store import Store, open_store
from vidpipe.tools.comparing import Row, clip_rows
from vidpipe.tools.evidence import renderings, weigh

SHORT_FRAMES = 8
IMBALANCE = 10
MIN_COSINE, MAX_AUC = 0.75, 0.6

_FROZEN_LEVELS = 4


@dataclass(frozen=True)
class Finding:
    check: str
    level: Literal["problem", "note"]
    message: str
    clips: Sequence[str] = ()


def audit(
    store: PathLike | Store | None = None,
    against: PathLike | Store | None = None,
    *,
    max_decoded: int | None = None,
    progress: bool = True,
) -> dict[str, Any]:
    """`against` is a second store, such as the one that a model was pretrained on.

    `max_decoded` limits the search for frozen clips, which takes most of the time.
    """
    store = open_store(store)
    balance = {split: _class_counts(store, split) for split in _splits(store)}
    evidence = {name: weigh(store, name) for name in renderings(store)}
    findings = [
        *_leaks(store),
        *(_overlaps(store, open_store(against)) if against else ()),
        *_counts(store),
        *_imbalance(store, balance),
        *_odd_clips(store),
        *_frozen(store, max_decoded, progress),
        *(_verdict(name, each) for name, each in evidence.items()),
    ]
    return {
        "store": str(store.location),
        "problems": sum(finding.level == "problem" for finding in findings),
        "findings": [dataclasses.asdict(finding) for finding in findings],
        "renderings": evidence,
        "class_counts": {split or "all": counts for split, counts in balance.items()},
    }


def _splits(store: Store) -> list[str | None]:
    return [*store.splits] or [None]


def _by_split(
    rows: Iterable[Row], key: Callable[[Row], Hashable]
) -> dict[str, dict[Any, list[str]]]:
    """Clip ids by split and key, leaving out the rows whose key is None."""
    found: dict[str, dict[Any, list[str]]] = {}
    for row in rows:
        if (value := key(row)) is not None:
            for split in row["splits"] or ["(no split)"]:
                found.setdefault(split, {}).setdefault(value, []).append(row["id"])
    return found


def _key(columns: Sequence[str]) -> Callable[[Row], Hashable]:
    return lambda row: None if row[columns[0]] is None else tuple(str(row[x]) for x in columns)


def _leaks(store: Store) -> Iterator[Finding]:
    rules = card(store.contents.description.dataset).get("disjoint", ["group"])
    for protocol, sides in itertools.groupby(store.splits, lambda x: x.rpartition("/")[0]):
        columns = rules[protocol] if isinstance(rules, dict) else rules
        rows = list(clip_rows(store, *columns))
        checks = [("identical content", ["digest"]), (" and ".join(columns), columns)]
        checks += [("group", ["group"])] if "group" in columns and len(columns) > 1 else []
        pairs = list(itertools.combinations(sides, 2))
        for position, (name, keys) in enumerate(checks):
            found = _by_split(rows, _key(keys))
            for first, second in pairs:
                a, b = found.get(first, {}), found.get(second, {})
                if shared := [key for key in b if key in a]:
                    is_forbidden = position < 2 and first.endswith("train")
                    clips = [clip for key in shared for clip in b[key]]
                    message = f"{len(clips):,} clips of {second} share {name} with {first}"
                    message += ", which the protocol allows" * (position == 2)
                    pairs_of_ids = [*clips, *(a[key][0] for key in shared)]
                    level: Any = "problem" if is_forbidden else "note"
                    yield Finding("leak", level, message, list(dict.fromkeys(pairs_of_ids)))


def _overlaps(store: Store, other: Store) -> Iterator[Finding]:
    families = {each.contents.description.dataset[:4] for each in (store, other)}  # epic55, epic100
    checks = {"identical content": "digest"}
    if len(families) == 1 and store.root == "rgb":
        checks["a source video"] = "group"
    ours, theirs = (list(clip_rows(each, "group")) for each in (store, other))
    for name, column in checks.items():
        a, b = _by_split(ours, _key([column])), _by_split(theirs, _key([column]))
        for (split, mine), (other_split, yours) in itertools.product(a.items(), b.items()):
            if clips := [clip for key in mine if key in yours for clip in mine[key]]:
                is_leak = other_split.endswith("train") and not split.endswith("train")
                message = f"{len(clips):,} clips of {split} share {name} with {other_split}"
                level: Any = "problem" if is_leak else "note"
                yield Finding("overlap", level, f"{message} of {other.location}", clips)


def _counts(store: Store) -> Iterator[Finding]:
    table, published = store.manifest, store.contents.description.published
    for split in _splits(store):
        rows = table.take(store.contents.rows(split))
        is_untrimmed = "actions" in table.column_names
        listed = len(pc.list_flatten(rows["actions"])) if is_untrimmed else len(rows)
        if published.get(split or "", listed) != listed:
            message = f"{split} lists {listed:,}; the published list has {published[split or '']:,}"
            yield Finding("counts", "problem", message)
        if unusable := rows["id"].filter(pc.not_equal(rows["status"], "ok")).to_pylist():
            share = f"{len(unusable):,} of the {len(rows):,} clips of {split or 'the store'}"
            yield Finding("counts", "problem", f"{share} are missing or failed", unusable)


def _class_counts(store: Store, split: str | None) -> list[int]:
    """Of usable clips, or of their actions."""
    rows = store.manifest.take(store.contents.rows(split))
    rows = rows.filter(pc.equal(rows["status"], "ok"))
    labels = rows["label"]
    if "actions" in rows.column_names:
        labels = pc.struct_field(pc.list_flatten(rows["actions"]), "label")
    values = (
        pc.list_flatten(labels) if store.contents.label_set().multi_label else labels
    ).to_numpy()
    return np.bincount(values[values >= 0], minlength=len(store.classes)).tolist()


def _imbalance(store: Store, balance: dict[Any, list[int]]) -> Iterator[Finding]:
    for split, counts in balance.items():
        name, classes = split or "the store", store.classes
        used = sorted((count, classes[label]) for label, count in enumerate(counts) if count)
        if used and (empty := [classes[label] for label, n in enumerate(counts) if not n]):
            message = f"{len(empty):,} classes have no usable clip in {name}, such as {empty[0]}"
            yield Finding("balance", "note", message)
        if used and used[-1][0] >= IMBALANCE * used[0][0]:
            ends = [f"{count:,} ({each})" for count, each in (used[0], used[-1])]
            yield Finding("balance", "note", f"classes of {name} have {' to '.join(ends)} clips")


def _odd_clips(store: Store) -> Iterator[Finding]:
    rows = store.manifest.filter(pc.equal(store.manifest["status"], "ok"))
    if short := rows["id"].filter(pc.less(rows["num_frames"], SHORT_FRAMES)).to_pylist():
        message = f"{len(short):,} clips are very short, under {SHORT_FRAMES} frames"
        yield Finding("short", "problem", message, short)
    if usual := card(store.contents.description.dataset).get("clip_seconds"):
        is_long = pc.greater(pc.divide(rows["num_frames"], rows["fps"]), 2 * usual)
        if long := rows["id"].filter(is_long).to_pylist():
            message = (
                f"{len(long):,} clips last over {2 * usual} s, so they may never have been cut"
            )
            yield Finding("long", "problem", message, long)
    rates = Counter(np.round(rows["fps"].to_numpy(), 2).tolist())
    if rates and max(rates) > 1.01 * min(rates):
        common = ", ".join(f"{fps:g} ({count:,})" for fps, count in rates.most_common(5))
        message = f"frame rates are mixed, and with them the speed of flow: {common}"
        yield Finding("rates", "note", f"{message}. `ingest --fps` evens them")


def _verdict(name: str, evidence: dict[str, Any]) -> Finding:
    cosine, area = evidence["flow_cosine"], evidence["single_frame_auc"]
    figures = {key: "unknown" if x is None else f"{x:.3f}" for key, x in evidence.items()}
    message = (
        "{name}: flow recovered from it has cosine {flow_cosine} with its source. One frame tells "
        "moving blocks from still ones with AUC {single_frame_auc} (0.5 is chance); neighbours "
        "correlate {neighbour_correlation_moving} where it moves, {neighbour_correlation_still} "
        "where it is still"
    ).format(name=name, **figures)
    is_bad = (cosine is not None and cosine < MIN_COSINE) or (area or 0) > MAX_AUC
    return Finding("rendering", "problem" if is_bad else "note", message)


def _frozen(store: Store, limit: int | None, progress: bool) -> Iterator[Finding]:
    catalog = store.catalog(store.root)
    rows = np.flatnonzero(pc.fill_null(pc.greater(catalog["num_frames"], 1), False).to_numpy())
    if limit is not None and len(rows) > limit:
        message = f"{limit:,} of {len(rows):,} clips were searched for frozen ones"
        yield Finding("frozen", "note", f"{message}; `vidpipe audit` searches all")
        rows = rows[np.linspace(0, len(rows) - 1, limit).astype(int)]
    is_frozen = _is_frozen_skeleton if store.root == "skeleton" else _is_frozen_video
    frozen = []
    with (
        ThreadPoolExecutor() as pool,  # decoding releases the interpreter
        tqdm(total=len(rows), desc="audit", unit=" clips", delay=2, disable=not progress) as bar,
    ):
        for batch in np.array_split(rows, len(rows) // 256 + 1):
            verdicts = pool.map(lambda row: is_frozen(store.reader_at(store.root, row)), batch)
            frozen += [catalog["id"][row].as_py() for row in itertools.compress(batch, verdicts)]
            bar.update(len(batch))
    if frozen:
        yield Finding("frozen", "problem", f"{len(frozen):,} clips are frozen", frozen)


def _is_frozen_skeleton(reader: MemberReader) -> bool:
    return not np.ptp(reader.read(), axis=0).any()


def _is_frozen_video(reader: MemberReader) -> bool:
    """Blocks are averaged, which hides the flicker of compression. Most clips stop at once."""
    size = -(-reader.encoding.width // 8), -(-reader.encoding.height // 8)
    small = (cv2.resize(x, size, interpolation=cv2.INTER_AREA) for x in reader.pictures())
    first = next(small)
    return all(cv2.absdiff(first, later).max() <= _FROZEN_LEVELS for later in small)
