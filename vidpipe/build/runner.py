"""Running tasks on Dask. Nothing else in vidpipe knows the scheduler."""

import contextlib
import functools
import itertools
import logging
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any
from unittest import mock

import cv2
from tqdm.auto import tqdm

from vidpipe.errors import JobError, require

if TYPE_CHECKING:
    from distributed import Client

_TASKS_QUEUED_PER_WORKER = 3
# The command stops its workers itself. Else each would print a traceback.
_IGNORE_CTRL_C = "import signal\nsignal.signal(signal.SIGINT, signal.SIG_IGN)"
_DASK_CONFIG = {
    "distributed.worker.profile.enabled": False,
    "distributed.scheduler.work-stealing": False,
    "distributed.nanny.pre-spawn-environ": {
        **dict.fromkeys(["OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"], 1),
        "NUMBA_NUM_THREADS": 1,
        # Dask's own setting makes glibc return every frame's memory, and fault it in again.
        "MALLOC_TRIM_THRESHOLD_": 64 << 20,
        "MALLOC_MMAP_THRESHOLD_": 32 << 20,
    },
}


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

    def __init__(self, workers: int | None, client: "Client | str | None", progress: bool) -> None:
        require((workers or 0) >= 0, f"workers is {workers}; it cannot be negative")
        require(None in (workers, client), "give either workers or a scheduler, not both")
        super().__init__()
        self._workers, self._client, self._progress = workers, client, progress
        self.default_workers: int | None = None

    def run(self, tasks: Sequence[Task], *, title: str, unit: str) -> list[Any]:
        """Returns what the tasks return, in no fixed order."""
        results = []
        if tasks:
            with self.bar(sum(task.weight for task in tasks), title, unit) as bar:
                # The heaviest go first, so that no worker is left alone with one at the end.
                for task, result in self.completed(
                    sorted(tasks, key=lambda x: -(x.cost or x.weight))
                ):
                    bar.update(task.weight)
                    results.append(result)
        return results

    def completed(self, tasks: Iterable[Task]) -> Iterator[tuple[Task, Any]]:
        """Takes tasks only as workers are ready for them."""
        tasks = iter(tasks)
        for task in tasks:
            if self._workers == 0:
                yield task, task.run()
            else:
                yield from _completed(self._connected(), itertools.chain([task], tasks))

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

    def _connected(self) -> "Client":
        from dask.system import CPU_COUNT  # Dask takes a second to import
        from distributed import Client

        if self._client is None:
            self._client = self.enter_context(
                _local_cluster(self._workers or self.default_workers or CPU_COUNT)
            )
        elif isinstance(self._client, str):
            try:
                client = Client(self._client, timeout=10, set_as_default=False)
            except (OSError, ValueError) as error:
                raise JobError(f"no Dask scheduler answers at {self._client}") from error
            self._client = self.enter_context(client)
        assert isinstance(self._client, Client)
        return self._client


@contextlib.contextmanager
def _local_cluster(workers: int) -> Iterator["Client"]:
    import dask
    from distributed import Client, LocalCluster

    with (
        dask.config.set(_DASK_CONFIG),
        mock.patch.dict(os.environ),  # Dask sets the workers' variables in this process too
        _main_module_hidden(),
        LocalCluster(
            n_workers=workers,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            scheduler_kwargs={"dashboard": False},
            memory_limit=0,
            preload=[_IGNORE_CTRL_C],
            silence_logs=logging.CRITICAL,
        ) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


@contextlib.contextmanager
def _main_module_hidden() -> Iterator[None]:
    """Keeps spawned workers from running the user's script again. They need nothing from it."""
    main = sys.modules["__main__"]
    with (
        mock.patch.object(main, "__spec__", None, create=True),
        mock.patch.object(main, "__file__", None, create=True),
    ):
        yield


def _completed(client: "Client", tasks: Iterable[Task]) -> Iterator[tuple[Task, Any]]:
    from distributed import KilledWorker, as_completed

    waiting = iter(tasks)
    running: dict[object, Task] = {}
    finished = as_completed(loop=client.loop)
    try:
        while True:
            room = _TASKS_QUEUED_PER_WORKER * max(sum(client.nthreads().values()), 1) - len(running)
            for task in itertools.islice(waiting, max(room, 0)):
                future = client.submit(functools.partial(_in_worker, task.run), pure=False)
                running[future] = task
                finished.add(future)
            if not running:
                return
            future = next(finished)
            result = future.result()
            yield running.pop(future), result
    except KilledWorker as error:
        raise JobError("a worker died repeatedly on one shard; finished shards are kept") from error
    finally:
        client.cancel(list(running))


def _in_worker(run: Callable[[], object]) -> object:
    cv2.setNumThreads(1)
    return run()


def worker_number() -> int:
    """Of this process in a local cluster, or else 0."""
    try:
        name = sys.modules["distributed"].get_worker().name
    except (KeyError, ValueError):
        return 0
    return name if isinstance(name, int) else 0
