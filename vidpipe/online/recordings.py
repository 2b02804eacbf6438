"""What a stateless model made of each step, so that a sweep need not run it again."""

import array
import dataclasses
import functools
import itertools
import json
import os
import time
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from vidpipe.errors import ScoresError, require
from vidpipe.evaluation.evaluating import as_array
from vidpipe.locations import Location, PathLike
from vidpipe.online.boundaries import Boundaries, Clearing
from vidpipe.online.recognizer import Model, change_between, is_stateful, outputs_of
from vidpipe.online.sliding import windows
from vidpipe.online.timelines import Action, Video
from vidpipe.store.writing import output_file

_ARRAYS = ("features", "logits", "latencies")


@dataclass(frozen=True, eq=False)
class Recording:
    features: NDArray[Any] = field(repr=False)
    """(steps, size)"""
    logits: NDArray[Any] = field(repr=False)
    """(steps, classes)"""
    actions: Sequence[Action] = field(default=(), repr=False)
    id: str = ""
    split: str | None = None
    unavailable: Sequence[str] = field(default=(), repr=False)
    latencies: NDArray[Any] = field(default_factory=lambda: np.empty(0), repr=False)
    """The model's seconds at each step, if they were measured."""
    seconds: float = 0
    """Of the whole run, with decoding."""

    def __post_init__(self) -> None:
        for name in _ARRAYS:
            object.__setattr__(self, name, as_array(getattr(self, name)))
        object.__setattr__(self, "actions", [Action(*each) for each in self.actions])
        features, logits = self.features, self.logits
        if not (features.ndim == logits.ndim == 2 and len(features) == len(logits)):
            raise ScoresError("features and logits must both be 2-D, with one row for each step")
        if not (np.isfinite(features).all() and np.isfinite(logits).all()):
            raise ScoresError("features and logits must be finite")
        for each in self.actions:
            if not (
                0 <= each.start < each.end <= len(logits) and 0 <= each.label < logits.shape[1]
            ):
                raise ScoresError(f"{each} does not fit logits of shape {logits.shape}")

    @functools.cached_property
    def changes(self) -> list[float]:
        """What Dynamic compares with its threshold. The first is NaN."""
        rows = itertools.chain([None], (row.astype(np.float64) for row in self.features))
        return list(itertools.starmap(change_between, itertools.pairwise(rows)))

    @functools.cached_property
    def _totals(self) -> NDArray[np.float64]:
        zero = np.zeros((1, self.logits.shape[1]))
        return np.concatenate([zero, np.cumsum(self.logits, axis=0, dtype=np.float64)])

    def means(self, starts: ArrayLike, steps: ArrayLike) -> NDArray[np.float64]:
        """Of the logits from each start to its step, inclusive."""
        firsts, ends = np.asarray(starts), np.asarray(steps) + 1
        return (self._totals[ends] - self._totals[firsts]) / (ends - firsts)[..., None]

    def replay(
        self,
        boundaries: Boundaries | None = None,
        *,
        delta: int | None = None,
        steps: ArrayLike | None = None,
    ) -> NDArray[np.float64]:
        """The scores that a Recognizer gives, at every step or at these."""
        clearing = Clearing(boundaries, delta)
        times, starts = [0], [list(clearing.starts)]
        for step, change in enumerate(self.changes, 1):
            if clearing.after_step(change) is not None:
                times.append(step)
                starts.append(list(clearing.starts))
        steps = np.arange(len(self.logits)) if steps is None else np.asarray(steps)
        require(
            bool(np.isin(steps, range(len(self.logits))).all()), "steps must be of this recording"
        )
        held = np.array(starts)[np.searchsorted(times, steps, "right") - 1]
        if delta is None:
            return self.means(held[..., 0], steps)
        return 2 * self._totals[steps + 1] - self._totals[held].sum(axis=-2)

    def save(self, path: PathLike, *, overwrite: bool = False) -> None:
        """As `.npz`, without pickles."""
        values = {each.name: getattr(self, each.name) for each in dataclasses.fields(self)}
        arrays = {name: values.pop(name) for name in _ARRAYS}
        with output_file(path, [".npz"], overwrite) as file:
            np.savez(file, **arrays, about=json.dumps(values, default=np.generic.item))

    @classmethod
    def load(cls, path: PathLike) -> Self:
        try:
            with (location := Location.of(path)).open() as file, np.load(file) as saved:
                return cls(**{x: saved[x] for x in _ARRAYS}, **json.loads(saved["about"].item()))
        except (KeyError, TypeError, ValueError, EOFError, zipfile.BadZipFile) as error:
            raise ScoresError(f"{location} is not a saved recording") from error


def record(model: Model, video: Video | Iterable[ArrayLike], length: int = 16) -> Recording:
    """Runs a stateless model over a Video or over any frames. Outputs are kept as float32."""
    require(
        not is_stateful(model),
        "a stateful model's outputs depend on when it is cleared, so they cannot be replayed; "
        "give it to `evaluate` as model",
    )
    require(not isinstance(video, str | os.PathLike), "for a file, give online.frames(path)")
    kept, latencies = (array.array("f"), array.array("f")), array.array("d")
    start, sizes = time.perf_counter(), set()
    frames = video.frames() if isinstance(video, Video) else video
    for window in timed(windows(frames, length), latencies):
        outputs = outputs_of(model, window)
        sizes.add(tuple(map(len, outputs)))
        for values, output in zip(kept, outputs, strict=True):
            values.frombytes(output.astype(np.float32).tobytes())
    require(len(sizes) < 2, f"the sizes of the model's outputs vary: {sorted(sizes)}")
    shapes = [(len(latencies), size) for size in next(iter(sizes), (0, 0))]
    features, logits = (np.asarray(x).reshape(shape) for x, shape in zip(kept, shapes, strict=True))
    about: Any = {"latencies": latencies, "seconds": time.perf_counter() - start}
    if isinstance(video, Video):
        require_classes(video, logits.shape[1] if len(logits) else video.num_classes)
        about |= {name: getattr(video, name) for name in ("actions", "id", "split", "unavailable")}
    return Recording(features, logits, **about)


def timed(items: Iterable[Any], latencies: "array.array[float]") -> Iterator[Any]:
    """Notes how long the consumer takes over each item."""
    for item in items:
        start = time.perf_counter()
        yield item
        latencies.append(time.perf_counter() - start)


def require_classes(video: Video, count: int) -> None:
    if count != video.num_classes:
        raise ScoresError(f"the model gave {count} logits for {video.num_classes} classes")
