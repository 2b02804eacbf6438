"""The metrics of one split, from scores that must cover it exactly."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from vidpipe.errors import ScoresError
from vidpipe.evaluation import metrics
from vidpipe.evaluation.averaging import Tally
from vidpipe.evaluation.metrics import Floats, Integers
from vidpipe.records import UNLABELLED, LabelSet
from vidpipe.store.manifest import label_column
from vidpipe.store.store import Store

Result = dict[str, Any]


def split_result(
    store: Store, split: str | None, streams: Sequence[str], tally: Tally, *, label: str, raw: bool
) -> Result:
    found = store.usable(split, streams)
    clips = store.manifest.take(found.rows)
    views = _check_coverage(tally, clips["id"].to_pylist(), split or "the store")
    label_sets = list(store.label_sets.values())
    labels = clips[label_column(label_sets, tally.label_sets[next(iter(tally.sums))])]
    is_multi = pa.types.is_list(labels.type)
    clips = clips.filter(labels.is_valid() if is_multi else pc.not_equal(labels, UNLABELLED))
    if not len(clips):
        raise ScoresError(f"the clips of {split or 'the store'} have no labels")
    means = {name: tally.means(name, clips["id"].to_pylist(), raw=raw) for name in tally.sums}
    results = {}
    for label_set in label_sets:
        column = clips[label_column(label_sets, label_set)]
        if label_set.multi_label and label_set.name in means:
            results[label_set.name] = _multi_label(means[label_set.name], column)
        elif (ranked := _ranked(label_set, means)) is not None:
            results[label_set.name] = _single_label(ranked, column.to_numpy(), label_set, clips)
    return {
        "split": split,
        "fingerprint": store.contents.fingerprint(split),
        "listed": len(found.rows) + len(found.unavailable),
        "scored": len(clips),
        "unavailable": len(found.unavailable),
        "unlabelled": len(found.rows) - len(clips),
        "views": views,
        "scores": "logits" if tally.with_logits else "probabilities",
        "label_set": (shown := label if label in results else next(iter(results))),
        **results[shown],
        "label_sets": results,
    }


def _check_coverage(tally: Tally, ids: list[str], where: str) -> int:
    """Returns the number of views, which must be the same for all."""
    usable = set(ids)
    if strangers := [clip_id for clip_id in tally.views if clip_id not in usable]:
        raise ScoresError(
            f"{len(strangers):,} scored clips are not usable clips of {where}, "
            f"such as {strangers[0]!r}"
        )
    if lacking := [clip_id for clip_id in ids if clip_id not in tally.views]:
        raise ScoresError(
            f"{len(lacking):,} of the {len(ids):,} usable clips of {where} have no scores, "
            f"such as {lacking[0]}"
        )
    if not ids:
        raise ScoresError(f"{where} has no usable clips")
    fewest, most = (pick(ids, key=lambda each: len(tally.views[each])) for pick in (min, max))
    if len(tally.views[fewest]) != len(tally.views[most]):
        counts = [f"{each} has {len(tally.views[each])}" for each in (fewest, most)]
        raise ScoresError(f"clips differ in their number of views: {' and '.join(counts)}")
    return len(tally.views[most])


def _ranked(label_set: LabelSet, means: dict[str, Floats]) -> Integers | None:
    """An action without scores of its own is right if its verb and its noun both are."""
    if label_set.name in means:
        return metrics.best_classes(means[label_set.name])
    if len(label_set.parts) != 2 or not all(part in means for part in label_set.parts):
        return None
    scores = [means[part] for part in label_set.parts]
    class_of = np.full([each.shape[1] + 1 for each in scores], UNLABELLED)
    class_of[tuple(label_set.parts.values())] = np.arange(len(label_set.classes))
    pairs = metrics.best_pairs(scores[0], scores[1])
    return class_of[pairs[..., 0], pairs[..., 1]]


def _single_label(
    ranked: Integers, labels: Integers, label_set: LabelSet, clips: pa.Table
) -> Result:
    result: Result = metrics.accuracies(ranked, labels)
    chosen = {name: np.isin(labels, classes) for name, classes in label_set.subsets.items()}
    if "unseen" in clips.column_names:
        chosen["unseen"] = clips["unseen"].to_numpy()
    for name, is_in in chosen.items():
        if is_in.any():
            result[name] = {
                "clips": int(is_in.sum()),
                **metrics.accuracies(ranked[is_in], labels[is_in]),
            }
            if name in label_set.subsets:
                means = metrics.precision_recall(ranked[:, 0], labels, label_set.subsets[name])
                result[name] |= dict(zip(("precision", "recall"), means, strict=True))
    return result


def _multi_label(scores: Floats, labels: pa.ChunkedArray) -> Result:
    targets, cells = np.zeros(scores.shape, bool), labels.combine_chunks()
    targets[pc.list_parent_indices(cells).to_numpy(), pc.list_flatten(cells).to_numpy()] = True
    return {"mean_average_precision": metrics.mean_average_precision(scores, targets)}
