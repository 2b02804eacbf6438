"""Accuracy of the offline, streaming and online protocols. Each action is scored once."""

import array
import time
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from vidpipe.errors import ScoresError, require
from vidpipe.evaluation import metrics
from vidpipe.loading.samplers import Dense, Draw, Sampler
from vidpipe.online.boundaries import Boundaries
from vidpipe.online.recognizer import Model, Recognizer, fresh_copy, is_stateful, outputs_of
from vidpipe.online.recordings import Recording, record, require_classes, timed
from vidpipe.online.sliding import windows
from vidpipe.online.timelines import Action, Video

Result = dict[str, Any]
Policy = Boundaries | Literal["true"] | None

_TENTHS = np.arange(1, 11)


class _Scored(NamedTuple):
    actions: Sequence[Action]
    unavailable: Sequence[str]
    scores: NDArray[np.float64]
    """(actions, shares seen, classes)"""
    latencies: Any = ()
    seconds: float = 0


def evaluate(
    videos: Iterable[Recording | Video],
    boundaries: Policy = None,
    *,
    delta: int | None = None,
    model: Model | None = None,
    length: int = 16,
) -> Result:
    """Scores each action by the output at its last step. Videos need a model; recordings none.

    With `boundaries="true"`, which is the streaming protocol, each action has an aggregator of its
    own from its first step, so that one which overlaps it erases nothing.
    """
    require(boundaries != "true" or delta is None, "true boundaries need no two-fold aggregator")
    parts = []
    for video in listed(videos):
        require(
            isinstance(video, Video) == (model is not None),
            "give videos and a model, or recordings",
        )
        if isinstance(video, Recording):
            parts.append(_replayed(video, boundaries, delta))
        elif model is not None and is_stateful(model):
            parts.append(_live(video, model, length, boundaries, delta))
        elif model is not None:
            parts.append(_replayed(record(model, video, length), boundaries, delta))
    result = _result(parts)
    if len(latencies := np.concatenate([np.asarray(each.latencies) for each in parts])):
        median, slow = (1000 * np.percentile(latencies, [50, 95])).tolist()
        result["latency_ms"] = {"median": median, "p95": slow}
        seconds = sum(each.seconds for each in parts) or float(latencies.sum())
        result["frames_per_second"] = len(latencies) / seconds
    return result


def evaluate_offline(
    videos: Iterable[Video], model: Model, sampler: Sampler | None = None
) -> Result:
    """The mean softmax over the sampler's views of each action: by default 5 of 16 frames."""
    sampler, parts = sampler or Dense(16, views=5), []
    for video in listed(videos):
        require(isinstance(video, Video), "offline tests run the model, so they need videos")
        means = [_offline_scores(video, action, model, sampler) for action in video.actions]
        parts.append(_Scored(video.actions, video.unavailable, np.array(means)[:, None]))
    return {key: value for key, value in _result(parts).items() if key != "top1_by_share"}


def seen_unseen(results: Mapping[str, Mapping[str, Result | float]]) -> Result:
    """From `results[trained on][tested on]`: the means of top-1 on and off the diagonal."""
    table = {
        source: {name: x["top1"] if isinstance(x, Mapping) else x for name, x in row.items()}
        for source, row in results.items()
    }
    is_square = len(table) > 1 and all(row.keys() == table.keys() for row in table.values())
    require(is_square, "seen and unseen need a result for every pair of two or more domains")
    seen = [row[source] for source, row in table.items()]
    unseen = [x for source, row in table.items() for name, x in row.items() if name != source]
    return {"seen": float(np.mean(seen)), "unseen": float(np.mean(unseen)), "table": table}


def listed(videos: Any) -> Iterable[Any]:
    return [videos] if isinstance(videos, Video | Recording) else videos


def _checkpoints(actions: Sequence[Action]) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Each action's first step, and the steps at which a tenth, two tenths, ... have been seen."""
    starts, ends = (
        np.array([(x.start, x.end) for x in actions], np.int64).reshape(-1, 2).T[..., None]
    )
    return starts, starts + ((ends - starts) * _TENTHS + 9) // 10 - 1


def _replayed(recording: Recording, boundaries: Policy, delta: int | None) -> _Scored:
    starts, steps = _checkpoints(recording.actions)
    scores = (
        recording.means(starts, steps)
        if isinstance(boundaries, str) and boundaries == "true"
        else recording.replay(boundaries, delta=delta, steps=steps)
    )
    timing = recording.latencies, recording.seconds
    return _Scored(recording.actions, recording.unavailable, scores, *timing)


def _live(video: Video, model: Model, length: int, boundaries: Any, delta: int | None) -> _Scored:
    """With true boundaries, each action that is under way has a copy of the model."""
    _, steps = _checkpoints(video.actions)
    scores, latencies = np.zeros((*steps.shape, video.num_classes)), array.array("d")
    shared = None if boundaries == "true" else Recognizer(model, boundaries, delta=delta)
    waiting = sorted(enumerate(video.actions), key=lambda pair: -pair[1].start)
    active, spare, start = dict[int, Recognizer](), list[Recognizer](), time.perf_counter()
    for step, window in enumerate(timed(windows(video.frames(), length), latencies)):
        while waiting and waiting[-1][1].start == step:
            free = shared or (spare.pop() if spare else Recognizer(fresh_copy(model)))
            active[waiting.pop()[0]] = free
        common = shared.step(window) if shared else None
        for number, recognizer in list(active.items()):
            output = recognizer.step(window) if common is None else common
            require_classes(video, len(output))
            scores[number, steps[number] == step] = output
            if step == steps[number, -1] and active.pop(number) is not shared:
                recognizer.reset()
                spare.append(recognizer)
    return _Scored(video.actions, video.unavailable, scores, latencies, time.perf_counter() - start)


def _offline_scores(video: Video, action: Action, model: Any, sampler: Sampler) -> Any:
    draws = (Draw(action.end - action.start, view=view) for view in range(sampler.views))
    views = [action.start + sampler.indices(draw) for draw in draws]
    steps = np.unique(np.concatenate(views))
    frames, scores = np.stack(list(video.frames(steps.tolist()))), []
    for view in views:
        if is_stateful(model):
            model.reset()
        _, logits = outputs_of(model, frames[np.searchsorted(steps, view)])
        require_classes(video, len(logits))
        scores.append(metrics.softmax(logits))
    return np.mean(scores, axis=0)


def _result(parts: Sequence[_Scored]) -> Result:
    actions = [action for part in parts for action in part.actions]
    if not actions:
        raise ScoresError("there is no labelled action to score")
    ((name, count),) = Counter(action.id for action in actions).most_common(1)
    if count > 1:
        raise ScoresError(f"action {name} would be scored {count} times")
    scores = np.concatenate([part.scores for part in parts if part.actions])
    labels, ranked = np.array([x.label for x in actions]), metrics.best_classes(scores[:, -1])
    by_share = (scores.argmax(axis=2) == labels[:, None]).mean(axis=0).tolist()
    return {
        "scored": len(actions),
        "unavailable": sum(len(part.unavailable) for part in parts),
        **metrics.accuracies(ranked, labels),
        "top1_by_share": {(n + 1) / len(by_share): x for n, x in enumerate(by_share)},
        "predictions": dict(zip((x.id for x in actions), ranked[:, 0].tolist(), strict=True)),
    }
