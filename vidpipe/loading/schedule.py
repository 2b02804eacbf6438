"""The order of an epoch, and how it is dealt to ranks and steps. Pure arithmetic."""

import itertools
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Integers = NDArray[np.int64]


def shuffled(count: int, seed: int, epoch: int) -> Integers:
    return _rng(seed, epoch).permutation(count)


def balanced(labels: Integers, seed: int, epoch: int) -> Integers:
    """As many draws as clips, shared equally by the classes. Clips repeat only where they must."""
    rng = _rng(seed, epoch)
    order = rng.permutation(np.flatnonzero(labels >= 0))
    order = order[np.argsort(labels[order], kind="stable")]
    classes = np.split(order, np.flatnonzero(np.diff(labels[order])) + 1)
    quotas = rng.permutation(np.diff(_cuts(0, len(labels), len(classes))))
    return rng.permutation(np.concatenate(list(map(np.resize, classes, quotas))))


def earlier_uses(order: Integers) -> Integers:
    """For each position, how often its value stands before it."""
    by_value = np.argsort(order, kind="stable")
    uses = np.empty_like(order)
    uses[by_value] = np.arange(len(order)) - np.searchsorted(order[by_value], order[by_value])
    return uses


class Round(NamedTuple):
    """Positions of the order that all ranks take together, in `steps` steps."""

    start: int
    stop: int
    steps: int


@dataclass(frozen=True)
class Dealing:
    """Every rank takes the same number of steps, and no sample is padded or repeated."""

    total: int
    views: int
    batch_size: int
    world_size: int
    train: bool
    drop_last: bool

    def rounds(self, start: int) -> list[Round]:
        """A full round gives each rank whole clips, so that their views share a decode."""
        ranks = self.world_size
        size = ranks * self.views * max(self.batch_size // self.views, 1)
        cuts = [*range(start, self.total, size), self.total]
        last = cuts[-1] - cuts[-2] if len(cuts) > 1 else size
        if last < size and self.drop_last:
            cuts.pop()
        elif last < ranks and len(cuts) > 2 and size + last >= 2 * ranks and self.views == 1:
            cuts[-2] = cuts[-1] - ranks  # borrow, so that no rank is left without a sample
        elif last < ranks and self.train:
            cuts.pop()  # an empty batch would break training
        per_step = ranks * self.batch_size
        return [Round(a, b, -((a - b) // per_step)) for a, b in itertools.pairwise(cuts)]

    def batches(self, round_: Round, rank: int) -> list[range]:
        """The positions that a rank takes in each step."""
        start, stop = _cuts(round_.start, round_.stop, self.world_size)[rank : rank + 2]
        return list(itertools.starmap(range, itertools.pairwise(_cuts(start, stop, round_.steps))))


def _cuts(start: int, stop: int, parts: int) -> list[int]:
    return [start - (start - stop) * part // parts for part in range(parts + 1)]


def _rng(seed: int, epoch: int) -> np.random.Generator:
    return np.random.default_rng([seed % (1 << 64), epoch])
