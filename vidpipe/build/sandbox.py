"""Tasks run in child processes, so that a file that crashes or hangs FFmpeg harms no worker.

A Dask worker only supervises. It handles tasks as bytes, and so imports nothing heavy.
"""

import atexit
import contextlib
import itertools
import os
import pickle
import queue
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from vidpipe.errors import JobError

NUMBER_VARIABLE = "VIDPIPE_SANDBOX"
BEAT_SECONDS = 0.5

_MAX_KILLS = 5
_IDLE_SECONDS = 30
_ENVIRONMENT = {
    **dict.fromkeys(["OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"], "1"),
    **dict.fromkeys(["NUMBA_NUM_THREADS", "OPENCV_FOR_THREADS_NUM"], "1"),
    # Else glibc returns every frame's memory, and faults it in again.
    "MALLOC_TRIM_THRESHOLD_": str(64 << 20),
    "MALLOC_MMAP_THRESHOLD_": str(32 << 20),
}
# Ctrl-C reaches the whole process group, and the command stops its children itself.
_PROGRAM = (
    "import signal; signal.signal(signal.SIGINT, signal.SIG_IGN);"
    "from vidpipe.build.sandboxed import serve; serve()"
)


@dataclass
class _Died(Exception):
    source: str | None
    """The file that it was working on."""
    how: str
    """"crashes" or "hangs", or "killed" if that came from outside."""


class _Sandbox:
    def __init__(self, number: int) -> None:
        self.number, self._scratch = number, tempfile.mkdtemp(prefix="vidpipe-")
        own = {NUMBER_VARIABLE: str(number), "PYTHONPATH": os.pathsep.join(map(str, sys.path))}
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-c", _PROGRAM, self._scratch],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | _ENVIRONMENT | own,
        )
        self._messages: queue.SimpleQueue[tuple[str, Any]] = queue.SimpleQueue()
        self.timer: threading.Timer | None = None
        threading.Thread(target=self._listen, daemon=True).start()

    def _listen(self) -> None:
        assert self._process.stdout
        with self._process.stdout as pipe, contextlib.suppress(EOFError, pickle.UnpicklingError):
            while True:
                self._messages.put(pickle.load(pipe))
        self._messages.put(("exit", self._process.wait()))

    def run(self, request: object, hang_seconds: float, is_wanted: Callable[[], bool]) -> bytes:
        assert self._process.stdin
        with contextlib.suppress(BrokenPipeError):  # its exit is reported below
            pickle.dump(request, self._process.stdin)
            self._process.stdin.flush()
        source, silent_seconds = None, 0.0
        while is_wanted():
            try:
                kind, value = self._messages.get(timeout=BEAT_SECONDS)
            except queue.Empty:  # waits are counted, since a clock would run on while suspended
                silent_seconds += BEAT_SECONDS
                if source is not None and silent_seconds > hang_seconds:
                    raise _Died(source, "hangs") from None
                continue
            if kind == "done":
                return value
            if kind == "exit":
                is_outside = value < 0 and -value in (signal.SIGKILL, signal.SIGTERM, signal.SIGHUP)
                raise _Died(source, "killed" if is_outside else "crashes")
            source, silent_seconds = value if kind == "source" else source, 0
        raise JobError("the job was cancelled")

    def close(self) -> None:
        self._process.kill()
        self._process.wait()
        with contextlib.suppress(BrokenPipeError):
            self._process.stdin.close()  # type: ignore[union-attr]
        shutil.rmtree(self._scratch, ignore_errors=True)


class _Pool:
    """One sandbox for each thread that is at work. One that stays idle is closed."""

    def __init__(self) -> None:
        self._lock, self._idle, self._busy = threading.Lock(), list[_Sandbox](), set[_Sandbox]()

    def take(self) -> _Sandbox:
        with self._lock:
            used = {each.number for each in self._busy}
            free = (number for number in itertools.count() if number not in used)
            sandbox = self._idle.pop() if self._idle else _Sandbox(next(free))
            self._busy.add(sandbox)
        if sandbox.timer:
            sandbox.timer.cancel()
        return sandbox

    def give_back(self, sandbox: _Sandbox) -> None:
        with self._lock:
            self._busy.discard(sandbox)
            self._idle.append(sandbox)
            sandbox.timer = threading.Timer(_IDLE_SECONDS, self.close_idle, [sandbox])
            sandbox.timer.daemon = True
            sandbox.timer.start()

    def discard(self, sandbox: _Sandbox) -> None:
        sandbox.close()
        with self._lock:
            self._busy.discard(sandbox)

    def close_idle(self, only: _Sandbox | None = None) -> None:
        with self._lock:
            for sandbox in [each for each in self._idle if only in (None, each)]:
                self._idle.remove(sandbox)
                sandbox.close()


_pool = _Pool()


@atexit.register
def close_idle() -> None:
    _pool.close_idle()


def start_early(count: int) -> None:
    """They import their libraries while the caller does something else."""
    for sandbox in [_pool.take() for _ in range(count)]:
        _pool.give_back(sandbox)


def supervise(task: bytes, hang_seconds: float, is_wanted: Callable[[], bool]) -> bytes:
    """Returns the pickled outcome. A file is blamed once it has taken down two processes."""
    suspects: dict[str, str | None] = {}
    kills = 0
    while True:
        sandbox = _pool.take()
        try:
            outcome = sandbox.run((task, suspects), hang_seconds, is_wanted)
        except _Died as died:
            _pool.discard(sandbox)
            if died.source is not None and died.how != "killed":
                reason = f"it {died.how} the decoder" if died.source in suspects else None
                suspects[died.source] = reason
            elif (kills := kills + 1) == _MAX_KILLS:
                raise JobError(_explain(died)) from None
        except BaseException:
            _pool.discard(sandbox)
            raise
        else:
            _pool.give_back(sandbox)
            return outcome


def _explain(died: _Died) -> str:
    where = f", last while reading {died.source}" if died.source else ""
    if died.how == "killed":
        return (
            f"a worker was killed {_MAX_KILLS} times on one shard{where}. It may be out of memory; "
            "try fewer --workers."
        )
    return f"a worker crashed {_MAX_KILLS} times on one shard, and no source file was to blame."
