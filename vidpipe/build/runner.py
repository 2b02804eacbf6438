"""A job: its hold on the store, its workers, its progress, and when it gives up."""

import contextlib
import errno
import functools
import itertools
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from tqdm import tqdm

from vidpipe.build import cluster, sandbox
from vidpipe.build.attempts import Attempts
from vidpipe.build.cluster import Needed
from vidpipe.errors import JobError, require
from vidpipe.locations import Location
from vidpipe.store.locking import locked

if TYPE_CHECKING:
    from distributed import Client

_MAX_POSTPONED_ERRORS = 8
_FULL_DISK = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_RESUME = "Finished shards are kept, and the same command goes on from them."


@dataclass(frozen=True)
class Task:
    run: Callable[[], object]
    """Picklable, small, and safe to run twice."""
    weight: int
    """Its share of the progress bar."""
    cost: int = 0
    """A better guess than `weight` at how long it takes."""


class Runner(contextlib.ExitStack):
    """`workers=None` starts one for each usable core, and 0 works in this process.

    A cluster starts with the first task, and lasts until the runner's `with` block ends.
    """

    def __init__(
        self,
        workers: int | None,
        client: "Client | str | None",
        progress: bool,
        keep_going: bool = False,
    ) -> None:
        require((workers or 0) >= 0, f"workers is {workers}; it cannot be negative")
        require(None in (workers, client), "give either workers or a scheduler, not both")
        super().__init__()
        self._workers, self._given, self._progress = workers, client, progress
        self._client: Client | None = None
        self._lock: Needed | None = None
        self.keep_going, self.attempts = keep_going, Attempts()
        self.default_workers: int | None = None
        self.callback(sandbox.close_idle)

    def __exit__(self, *details: Any) -> None:
        super().__exit__(*details)
        if isinstance(error := details[1], OSError) and error.errno in _FULL_DISK:
            raise JobError(f"the disk is full ({error.strerror}). {_RESUME}") from error

    def hold(self, store: Location) -> None:
        """Waits until no other job writes to the store, and keeps others out."""
        self._lock = Needed(store, self.enter_context(locked(store)))

    @property
    def num_workers(self) -> int:
        if self._given is not None:
            return max(sum(self._connected().nthreads().values()), 1)
        if self._workers is not None:
            return max(self._workers, 1)
        from dask.system import CPU_COUNT  # which knows a container's share

        return self.default_workers or CPU_COUNT

    def check(self, *needed: Needed) -> None:
        """Before the store is changed: that the workers can do the job."""
        needed = (*needed, self._lock) if self._lock else needed
        if self._given is not None:
            cluster.check_workers(self._connected(), needed)
        is_private = any(each.location.url.startswith("memory://") for each in needed)
        require(self._workers == 0 or not is_private, "only workers=0 can see memory://")

    def run(self, tasks: Sequence[Task], *, title: str, unit: str) -> list[Any]:
        """Returns what the tasks return, in no fixed order."""
        results = []
        if tasks:
            # The heaviest go first, so that no worker is left alone with one at the end.
            ordered = sorted(tasks, key=lambda task: -(task.cost or task.weight))
            with self.bar(sum(task.weight for task in tasks), title, unit) as bar:
                for task, result in self.completed(ordered):
                    bar.update(task.weight)
                    results.append(result)
        return results

    def completed(self, tasks: Iterable[Task]) -> Iterator[tuple[Task, Any]]:
        """One unreadable file must not idle a cluster overnight, so such errors wait to the end."""
        postponed: list[Exception] = []
        with contextlib.closing(self._outcomes(tasks)) as outcomes:
            for task, result, error in outcomes:
                if error is None:
                    self._count(result)
                    yield task, result
                elif _concerns_one_file(error) and len(postponed) < _MAX_POSTPONED_ERRORS:
                    postponed.append(error)
                else:
                    raise error
        if postponed:
            raise postponed[0]
        _require_lock(self._lock)

    def run_here(self, run: Callable[[], Any]) -> Any:
        """On this machine, under a worker's conditions, and without starting Dask."""
        if self._workers == 0:
            return run()
        ((_, result, error),) = cluster.unscheduled([(None, run)])
        if error is not None:
            raise error
        return result

    def bar(self, total: int, title: str, unit: str) -> Any:
        return tqdm(
            total=total,
            desc=title,
            unit=f" {unit}",
            disable=not self._progress,
            mininterval=0.2 if sys.stderr.isatty() else 10,  # a log file needs few updates
            smoothing=0,
            bar_format="{l_bar}{bar}| {n:,.0f}/{total:,}{unit} [{elapsed}, {remaining} left]",
        )

    def _outcomes(self, tasks: Iterable[Task]) -> Any:
        calls = ((task, functools.partial(_run_locked, self._lock, task.run)) for task in tasks)
        if self._workers == 0:
            yield from ((task, task.run(), None) for task in tasks)
        elif self._given is None and isinstance(tasks, list) and len(tasks) <= self.num_workers:
            yield from cluster.unscheduled(list(calls))
        elif first := next(calls, None):
            calls = itertools.chain([first], calls)  # type: ignore[assignment]
            yield from cluster.outcomes(self._connected(), calls, is_local=self._given is None)

    def _count(self, result: object) -> None:
        if isinstance(result, Attempts):
            self.attempts.add(result)
            if not self.keep_going:
                self.attempts.require_some_success()

    def _connected(self) -> "Client":
        if self._client is None:
            self._client = self.enter_context(
                cluster.local_client(self.num_workers)
                if self._given is None
                else cluster.users_client(self._given)
            )
        return self._client


def _concerns_one_file(error: Exception) -> bool:
    is_widespread = isinstance(error, ConnectionError) or getattr(error, "errno", 0) in _FULL_DISK
    return isinstance(error, OSError) and not is_widespread


def _run_locked(lock: Needed | None, run: Callable[[], object]) -> object:
    """Stops both a worker that sees another disk, and a task whose command is no more."""
    _require_lock(lock)
    return run()


def _require_lock(lock: Needed | None) -> None:
    if lock and not lock.location.exists(lock.name):
        raise JobError(
            f"a worker cannot see {lock.location}, or another command has taken it over. {_RESUME}"
        )
