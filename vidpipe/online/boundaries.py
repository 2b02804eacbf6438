"""When aggregators are cleared. A live run and a replay both follow `Clearing`."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Protocol

from vidpipe.errors import require
from vidpipe.loading.samplers import require_counts


class Boundaries(Protocol):
    def ends(self, step: int, change: float) -> bool:
        """Whether a segment ends with this step, which counts from 0.

        `change` is the mean squared difference from the last step's features, or NaN without any.
        """


@dataclass(frozen=True)
class Static:
    """Every `steps` steps."""

    steps: int = 64

    def __post_init__(self) -> None:
        require_counts(steps=self.steps)

    def ends(self, step: int, change: float) -> bool:
        return (step + 1) % self.steps == 0


@dataclass(frozen=True)
class Dynamic:
    """When the features change by `threshold` or more. That step goes with the old segment."""

    threshold: float

    def __post_init__(self) -> None:
        require(self.threshold >= 0, f"threshold is {self.threshold}; it must be 0 or more")

    def ends(self, step: int, change: float) -> bool:
        return change >= self.threshold


class TrueBoundaries:
    """Before each of these steps."""

    def __init__(self, starts: Collection[int]) -> None:
        self.starts = frozenset(starts)

    def ends(self, step: int, change: float) -> bool:
        return step + 1 in self.starts


class Clearing:
    """The ages of one aggregator, or with `delta` of the two-fold pair."""

    def __init__(self, boundaries: Boundaries | None, delta: int | None) -> None:
        require(
            boundaries is None
            or (hasattr(boundaries, "ends") and not isinstance(boundaries, type)),
            f"boundaries is {boundaries!r}; use Static(), Dynamic(x), TrueBoundaries(x) or None",
        )
        require_counts(delta=1 if delta is None else delta)
        self._boundaries, self._delta, self._step = boundaries, delta, 0
        self.starts = [0] if delta is None else [0, 0]
        """The first step that each holds."""
        self.older = 0

    def after_step(self, change: float) -> int | None:
        """Which aggregator to clear, now that the step's output has been given."""
        is_boundary = self._boundaries is not None and self._boundaries.ends(self._step, change)
        self._step += 1
        if self._delta is not None:
            younger_age = self._step - self.starts[1 - self.older]
            # One forced clearing at the start sets the two apart.
            is_boundary = self._step == self._delta or (is_boundary and younger_age >= self._delta)
        if not is_boundary:
            return None
        cleared, self.older = self.older, (self.older + 1) % len(self.starts)
        self.starts[cleared] = self._step
        return cleared
