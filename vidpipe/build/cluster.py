"""Tasks on Dask. Nothing else in vidpipe knows the scheduler."""

import contextlib
import functools
import hashlib
import itertools
import logging
import os
import pickle
import threading
import time
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent import futures
from importlib import metadata
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import cloudpickle

from vidpipe.build import sandbox
from vidpipe.errors import JobError, UsageError, VidpipeError, without_secrets
from vidpipe.locations import Location

if TYPE_CHECKING:
    from distributed import Client

T = TypeVar("T")

HANG_VARIABLE = "VIDPIPE_HANG_SECONDS"
_HANG_SECONDS = 60
_TASKS_QUEUED_PER_THREAD = 3
_MAX_SUBMISSIONS = 10
_LOCAL_CONFIG = {
    "distributed.worker.profile.enabled": False,
    "distributed.scheduler.work-stealing": False,
    "distributed.scheduler.worker-ttl": None,  # a suspended command must find its worker again
}
_log = logging.getLogger("vidpipe")


class Needed(NamedTuple):
    """A file that every worker must be able to see."""

    location: Location
    name: str


@contextlib.contextmanager
def local_client(workers: int) -> Iterator["Client"]:
    """Scheduler and supervisors are threads of this process. The sandboxes are the processes."""
    sandbox.start_early(workers)
    import dask  # takes half a second
    from distributed import Client, LocalCluster

    with (
        dask.config.set(_LOCAL_CONFIG),
        LocalCluster(
            n_workers=1,
            threads_per_worker=workers,
            processes=False,
            protocol="tcp://",  # with "inproc", the HTTP servers ignore the host
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            worker_dashboard_address="127.0.0.1:0",
            scheduler_kwargs={"dashboard": False},
            memory_limit=0,
            silence_logs=logging.CRITICAL,
        ) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


@contextlib.contextmanager
def users_client(given: "Client | str") -> Iterator["Client"]:
    from distributed import Client

    with contextlib.ExitStack() as stack:
        if isinstance(given, str):
            try:
                given = stack.enter_context(Client(given, timeout=10, set_as_default=False))
            except (OSError, ValueError):
                raise JobError(without_secrets(f"no Dask scheduler answers at {given}")) from None
        if not isinstance(given, Client):
            raise UsageError("client must be a distributed.Client, or a scheduler's address")
        try:
            yield given
        finally:
            if given.status == "running":
                with contextlib.suppress(OSError):
                    given.run(sandbox.close_idle, on_error="ignore")


@functools.cache
def version() -> str:
    """With a digest of the code, since two installs from git can share a number."""
    digest = hashlib.sha256()
    for path in sorted(Path(__file__).parents[1].rglob("*.py"), key=Path.as_posix):
        digest.update(path.read_text("utf-8").encode())
    return f"{metadata.version('vidpipe')}+{digest.hexdigest()[:8]}"


def check_workers(client: "Client", needed: Sequence[Needed]) -> None:
    """Waits for a first worker. Asking for it with a task makes an adaptive cluster start one."""
    ours, files = version(), [(each.location.url, each.name) for each in needed]

    def problem() -> str | None:  # nested, so that it reaches a worker without vidpipe too
        try:
            from vidpipe.build.cluster import worker_problem
        except ImportError:
            return f"does not have vidpipe {ours}"
        return worker_problem(ours, files)

    if not client.nthreads():
        _log.warning("vidpipe: waiting for the cluster's first worker")
        client.submit(int, pure=False).result()
    answers: Any = client.run(problem, on_error="return")
    # One that was lost meanwhile answers with an error, and is no reason to stop.
    problems = [f"{worker} {text}" for worker, text in answers.items() if isinstance(text, str)]
    if problems:
        count = f"{len(problems)} of {len(answers)} workers cannot do this job"
        raise JobError(f"{count}, so nothing was started: {problems[0]}")


def worker_problem(expected: str, files: Sequence[tuple[str, str]]) -> str | None:
    if version() != expected:
        return f"has vidpipe {version()}, and this command has {expected}"
    for url, name in files:
        try:
            if Location(url).details(name, patient=False) is None:
                return f"cannot see {Location(url)}. Workers need the same files at the same paths."
        except (OSError, VidpipeError) as error:
            return f"cannot read {Location(url)}: {error}"
    return None


def outcomes(
    client: "Client", tasks: Iterable[tuple[T, Callable[[], object]]], *, is_local: bool
) -> Iterator[tuple[T, Any, Exception | None]]:
    """Each task's tag, result and error. Tasks are taken only as workers are ready for them."""
    from distributed import KilledWorker, as_completed

    waiting, running = iter(tasks), dict[Any, tuple[T, bytes, int]]()
    finished = as_completed(loop=client.loop)
    settings = None if is_local else version(), _hang_seconds()

    def submit(tag: T, task: bytes, attempt: int) -> None:
        future = client.submit(_supervised, task, *settings, key=f"vidpipe-{uuid.uuid4().hex}")
        running[future] = tag, task, attempt
        finished.add(future)

    @functools.lru_cache(maxsize=1)
    def capacity(_second: int) -> int:
        return _TASKS_QUEUED_PER_THREAD * max(sum(client.nthreads().values()), 1)

    try:
        while True:
            room = max(capacity(int(time.monotonic())) - len(running), 0)
            for tag, run in itertools.islice(waiting, room):
                submit(tag, cloudpickle.dumps(run), 1)
            if not running:
                return
            future = next(finished)
            tag, task, attempt = running.pop(future)
            try:
                outcome = future.result()
            except KilledWorker:  # no task kills a worker, so its machines were taken away
                if attempt == _MAX_SUBMISSIONS:
                    raise JobError("the cluster keeps losing its workers") from None
                submit(tag, task, attempt + 1)
            else:
                result, error = pickle.loads(outcome)
                yield tag, result, error
    except futures.CancelledError:
        raise JobError("the Dask scheduler was lost, or has cancelled the job") from None
    finally:
        if running and client.status == "running":
            with contextlib.suppress(OSError):
                client.cancel(list(running))


def unscheduled(
    tasks: Sequence[tuple[T, Callable[[], object]]],
) -> Iterator[tuple[T, Any, Exception | None]]:
    """As `outcomes`, for tasks that can all start at once. Dask would only delay them."""
    stopped, hang_seconds = threading.Event(), _hang_seconds()

    def supervise(run: Callable[[], object]) -> bytes:
        return sandbox.supervise(cloudpickle.dumps(run), hang_seconds, lambda: not stopped.is_set())

    with futures.ThreadPoolExecutor(len(tasks)) as pool:
        tags = {pool.submit(supervise, run): tag for tag, run in tasks}
        try:
            for future in futures.as_completed(tags):
                result, error = pickle.loads(future.result())
                yield tags[future], result, error
        finally:
            stopped.set()


def _supervised(task: bytes, expected: str | None, hang_seconds: float) -> bytes:
    from distributed import Status, get_worker

    worker = get_worker()
    if expected and (problem := worker_problem(expected, ())):  # it joined after the check
        raise JobError(f"worker {worker.address} {problem}")
    state = worker.state.tasks.get(worker.get_current_task())

    def is_wanted() -> bool:
        is_closing = worker.status in (Status.closing, Status.closed)
        return not is_closing and state is not None and state.state != "cancelled"

    return sandbox.supervise(task, hang_seconds, is_wanted)


def _hang_seconds() -> float:
    try:
        return float(os.environ.get(HANG_VARIABLE, _HANG_SECONDS))
    except ValueError:
        raise UsageError(f"{HANG_VARIABLE} must be a number of seconds") from None
