"""Choosing the threshold and δ, on videos other than the test's."""

import itertools
from collections.abc import Iterable, Sequence

import numpy as np

from vidpipe.errors import ScoresError, require
from vidpipe.online.boundaries import Dynamic
from vidpipe.online.recognizer import Model, change_between, is_stateful, outputs_of
from vidpipe.online.recordings import Recording, record
from vidpipe.online.scoring import evaluate, listed
from vidpipe.online.sliding import windows
from vidpipe.online.timelines import Video, is_test

_SHARES = np.geomspace(0.001, 0.5, 20)
"""Of the steps whose change reaches a candidate: from one in a thousand to every other."""


def calibrate_threshold(
    videos: Iterable[Recording | Video],
    *,
    delta: int | None = None,
    model: Model | None = None,
    length: int = 16,
) -> float:
    """The one with the best top-1; of equals, the middle one. Arguments are as for `evaluate`.

    A stateful model has to be run once for each of the 20 candidates.
    """
    videos = _not_for_tests(videos)
    if model is not None and not is_stateful(model):
        videos = [record(model, x, length) if isinstance(x, Video) else x for x in videos]
        model = None
    changes = np.array([change for x in videos for change in _changes(x, model, length)])
    if not (changes > 0).any():
        raise ScoresError("the features never change, so no threshold can find a boundary")
    candidates = np.unique(np.quantile(changes, 1 - _SHARES).clip(changes[changes > 0].min()))
    results = (
        evaluate(videos, Dynamic(x), delta=delta, model=model, length=length) for x in candidates
    )
    accuracies = np.array([result["top1"] for result in results])
    best = candidates[accuracies == accuracies.max()]
    return float(best[len(best) // 2])


def calibrate_delta(videos: Iterable[Recording | Video]) -> int:
    """The mean number of steps that an action shares with the next, where it shares any."""
    overlaps = []
    for video in _not_for_tests(videos):
        ordered = sorted(video.actions, key=lambda action: action.start)
        shared = (min(a.end, b.end) - b.start for a, b in itertools.pairwise(ordered))
        overlaps += [steps for steps in shared if steps > 0]
    if not overlaps:
        raise ScoresError("no actions overlap in these videos. Are they untrimmed?")
    return round(float(np.mean(overlaps)))


def _changes(video: Recording | Video, model: Model | None, length: int) -> list[float]:
    if isinstance(video, Recording):
        return video.changes[1:]
    require(model is not None, "give videos and a model, or recordings")
    model.reset()  # type: ignore[union-attr]
    features = (outputs_of(model, x)[0] for x in windows(video.frames(), length))  # type: ignore[arg-type]
    return list(itertools.starmap(change_between, itertools.pairwise(features)))


def _not_for_tests(videos: Iterable[Recording | Video]) -> Sequence[Recording | Video]:
    videos = list(listed(videos))
    require(bool(videos), "there are no videos to calibrate on")
    for split in {video.split or "" for video in videos}:
        require(
            not is_test(split),
            f"calibrating on {split} would flatter its results; use training videos",
        )
    return videos
