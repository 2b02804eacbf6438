"""Counting failures, so that a job on the wrong files stops in minutes and not in days."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import TypeVar

from vidpipe.errors import BadClipError, JobError

T = TypeVar("T")

MIN_FAILURES = 32
MAX_FAILED_SHARE = 0.9


class TooManyFailuresError(JobError):
    pass


@dataclass
class Attempts:
    """What a task returns. A file with many spans counts once."""

    succeeded: int = 0
    failures: Counter[str] = field(default_factory=Counter)
    """By reason."""
    example: dict[str, str] = field(default_factory=dict)
    """A name for each reason."""
    kept: set[str] = field(default_factory=set)
    """Clips that failed, and hold on to what was stored for them."""

    def record(self, name: str, results: Iterable[T]) -> Iterator[T]:
        """Passes on the results of one source, which may come with their index."""
        reason, is_ok = "", False
        for each in results:
            result = each[1] if isinstance(each, tuple) else each
            if isinstance(result, BadClipError):
                reason = str(result).partition(":")[0]
            else:
                is_ok = True
            yield each
        self.succeeded += is_ok
        if not is_ok:
            self.failures[reason] += 1
            self.example.setdefault(reason, name)

    def add(self, other: "Attempts") -> None:
        self.succeeded += other.succeeded
        self.failures += other.failures
        self.example = other.example | self.example
        self.kept |= other.kept

    def require_some_success(self) -> None:
        failed = self.failures.total()
        if failed >= max(MIN_FAILURES, MAX_FAILED_SHARE * (failed + self.succeeded)):
            ((reason, count),) = self.failures.most_common(1)
            raise TooManyFailuresError(
                f"stopped because {failed:,} of {failed + self.succeeded:,} clips have failed. "
                f"For {count:,}, such as {self.example[reason]}: {reason}. Put that right and run "
                "again, or add --keep-going."
            )
