"""Evaluation of saved scores, and of a model while it runs."""

import os
import sys
from collections.abc import Mapping, Sequence
from typing import Any, Literal, Protocol

import numpy as np

from vidpipe.errors import ScoresError, require
from vidpipe.evaluation.averaging import Scores, Tally
from vidpipe.evaluation.results import Result, split_result
from vidpipe.evaluation.score_files import read_scores, scores_from_mapping
from vidpipe.locations import PathLike
from vidpipe.records import LabelSet
from vidpipe.store.store import Store, open_store

Average = Literal["softmax", "logits"]


def evaluate(
    store: PathLike | Store | None,
    scores: PathLike | Mapping[str, Any] | Sequence[PathLike | Mapping[str, Any]],
    split: str | None = None,
    *,
    label: str | None = None,
    streams: Sequence[str] | None = None,
    average: Average = "softmax",
) -> Result:
    """Scores a file or a mapping. Without `split`, it is the one that the ids fit best.

    A list of them, one for each split, gives {"splits": [...], "mean": {...}}.
    """
    store = store if isinstance(store, Store) else open_store(store)
    require(not hasattr(scores, "shape"), 'scores need ids: {"id": ids, "scores": array}')
    if not isinstance(scores, str | os.PathLike | Mapping):
        require(split is None, "several sets of scores are for several splits, so name none")
        options: Any = {"label": label, "streams": streams, "average": average}
        return _mean_over_splits([evaluate(store, each, **options) for each in scores])
    name, tally = store.contents.label_set(label).name, Tally(store.label_sets)
    read: Any = scores_from_mapping if isinstance(scores, Mapping) else read_scores
    tally.add(read(scores, store.label_sets, name))
    streams = [streams] if isinstance(streams, str) else streams or [store.root]
    split = split or _likeliest_split(store, set(tally.views), streams)
    return split_result(store, split, streams, tally, label=name, raw=_is_raw(average))


class _Dataset(Protocol):
    store: Store
    split: str | None
    streams: list[str]
    label_set: LabelSet
    views: int
    train: bool


class Evaluator:
    """Collects a model's scores for the batches of a ClipDataset, on every rank."""

    def __init__(self, dataset: _Dataset, *, average: Average = "softmax") -> None:
        require(not dataset.train, "evaluate a dataset with train=False")
        self._dataset, self._raw = dataset, _is_raw(average)
        self._tally = Tally(dataset.store.label_sets)

    def add(self, batch: Mapping[str, Any], scores: Any) -> None:
        """`scores` is (N, classes), or a dict of those by label set: logits or probabilities."""
        named = scores if isinstance(scores, Mapping) else {self._dataset.label_set.name: scores}
        if len(batch["id"]):
            values = {name: as_array(each) for name, each in named.items()}
            views, flipped = (as_array(batch[name]).tolist() for name in ("view", "flipped"))
            self._tally.add(Scores(batch["id"], values, views, flipped))

    def result(self) -> Result:
        """Under torch.distributed every rank must call it, and each gets the whole result."""
        dataset = self._dataset
        result = split_result(
            dataset.store,
            dataset.split,
            dataset.streams,
            self._all(),
            label=dataset.label_set.name,
            raw=self._raw,
        )
        if result["views"] != dataset.views:
            raise ScoresError(
                f"clips were scored in {result['views']} of their {dataset.views} views"
            )
        return result

    def scores(self) -> dict[str, Any]:
        """Each clip's mean over its views, for `numpy.savez`. Every rank must call it."""
        tally = self._all()
        ids = sorted(tally.views)
        return {"id": np.array(ids)} | {x: tally.means(x, ids, raw=self._raw) for x in tally.sums}

    def _all(self) -> Tally:
        distributed: Any = sys.modules.get("torch.distributed")
        if not (distributed and distributed.is_available() and distributed.is_initialized()):
            return self._tally
        tallies: list[Any] = [None] * distributed.get_world_size()
        distributed.all_gather_object(tallies, self._tally)
        merged = Tally(self._tally.label_sets)
        for tally in tallies:
            merged.merge(tally)
        return merged


def _is_raw(average: Average) -> bool:
    require(average in ("softmax", "logits"), f"average is {average!r}; use softmax or logits")
    return average == "logits"


def as_array(value: Any) -> np.ndarray:
    return value.detach().cpu().double().numpy() if hasattr(value, "detach") else np.asarray(value)


def _likeliest_split(store: Store, scored: set[str], streams: Sequence[str]) -> str | None:
    def fit(split: str | None) -> tuple[float, bool]:
        ids = set(store.manifest["id"].take(store.usable(split, streams).rows).to_pylist())
        return len(ids & scored) / (
            len(ids | scored) or 1
        ), split is not None and "train" not in split

    return max([*store.splits, None], key=fit)


def _mean_over_splits(results: list[Result]) -> Result:
    splits = [result["split"] for result in results]
    require(0 < len(splits) == len(set(splits)), f"give one set of scores for each split: {splits}")
    names = [name for name, value in results[0].items() if isinstance(value, float)]
    return {"splits": results, "mean": {x: float(np.mean([r[x] for r in results])) for x in names}}
