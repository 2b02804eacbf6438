"""The speed that flow colour is scaled by: fitted once, on training clips of RGB."""

import functools
import itertools
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from vidpipe.build.runner import Runner, Task
from vidpipe.errors import StoreError, UsageError
from vidpipe.locations import Location
from vidpipe.media.pixels import Picture
from vidpipe.motion.colour import percentile_of_counts, speed_counts
from vidpipe.motion.farneback import Farneback
from vidpipe.store.members import MemberReader
from vidpipe.store.shards import Member
from vidpipe.store.store import Store, row_of

MAX_CLIPS = 2000
PAIR_SPACING = 7  # shares no factor with the periods of keyframes and repeated frames

_CLIPS_PER_TASK = 8


def training_scale(
    store: Store, split: str | None, runner: Runner, roughly: bool
) -> tuple[float, str]:
    """Returns the scale and its split. One that a stream has recorded is used again."""
    recipes = (stream.recipe for stream in store.streams.values())
    fitted = {each["fit_split"]: each["scale"] for each in recipes if each.get("fit_split")}
    usual = [name for name in ("split1/train", "train") if name in store.splits]
    split = split or next(iter([*(x for x in usual if x in fitted), *fitted, *usual]), None)
    if split is None:
        choices = ", ".join(store.splits) or "there is none"
        raise UsageError(f"name the training split with --fit-split ({choices}), or give --scale")
    if split in fitted:
        return fitted[split], split
    rows = store.usable(split, [store.root]).catalog_rows[store.root]
    count = min(len(rows), _CLIPS_PER_TASK if roughly else MAX_CLIPS)
    rows = rows[np.unique(np.linspace(0, len(rows) - 1, count).astype(int))]
    members = [Member.from_row(store.root, row_of(store.catalog(store.root), row)) for row in rows]
    batches = (members[i : i + _CLIPS_PER_TASK] for i in range(0, len(members), _CLIPS_PER_TASK))
    tasks = [Task(functools.partial(_count, store.location, each), len(each)) for each in batches]
    if roughly:
        results = [runner.run_here(task.run) for task in tasks]
    else:
        runner.check()
        results = runner.run(tasks, title="fit", unit="clips")
    counts = sum(results, np.zeros(1, np.int64))
    if not np.any(counts):
        raise StoreError(f"{split} has no usable clip of two frames or more to fit the scale on")
    return percentile_of_counts(counts), split


def count_speeds(pictures: Iterable[Picture]) -> NDArray[np.int64]:
    """Over every PAIR_SPACING-th pair, which estimates the percentile cheaply."""
    pairs = itertools.islice(itertools.pairwise(pictures), 0, None, PAIR_SPACING)
    fields = (field for pair in pairs for field in Farneback().fields(pair))
    return sum((speed_counts(field.dense()) for field in fields), np.zeros(1, np.int64))


def _count(store: Location, members: Sequence[Member]) -> NDArray[np.int64]:
    counts = (count_speeds(MemberReader(store, member).pictures()) for member in members)
    return sum(counts, np.zeros(1, np.int64))
