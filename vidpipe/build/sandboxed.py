"""The inside of a sandbox: tasks arrive on standard input, and messages leave on its output."""

import faulthandler
import functools
import importlib
import os
import pickle
import queue
import shutil
import sys
import tempfile
import threading
import time
import traceback
from typing import Any

from vidpipe.build.sandbox import BEAT_SECONDS
from vidpipe.errors import JobError
from vidpipe.watch import watch


class _Channel:
    def __init__(self) -> None:
        self._pipe, self._lock = os.fdopen(os.dup(1), "wb"), threading.Lock()
        os.dup2(2, 1)  # what a library prints must not pass for a message

    def send(self, kind: str, value: object = None) -> None:
        try:
            with self._lock:
                pickle.dump((kind, value), self._pipe)
                self._pipe.flush()
        except BrokenPipeError:
            _leave()


def serve() -> None:
    tempfile.tempdir = sys.argv[1]
    channel, requests = _Channel(), queue.SimpleQueue[Any]()
    watch.report = functools.partial(_enter_source, channel)
    threading.Thread(target=_listen, args=[requests], daemon=True).start()
    threading.Thread(target=_beat, args=[channel], daemon=True).start()
    importlib.import_module("vidpipe.build.derive")  # most of what tasks need, before one has come
    watch.report(None)
    while True:
        task, watch.suspects = requests.get()
        channel.send("done", _outcome(task))


def _enter_source(channel: _Channel, path: str | None) -> None:
    """A crash that no file explains is a fault of ours, and its traceback is worth showing."""
    faulthandler.enable() if path is None else faulthandler.disable()
    channel.send("source", path)


def _outcome(task: bytes) -> bytes:
    """Pickles (result, None) or (None, error)."""
    try:
        return pickle.dumps((pickle.loads(task)(), None))
    except Exception as error:
        error.add_note(f"In the worker:\n{traceback.format_exc()}")
        try:
            outcome = pickle.dumps((None, error))
            pickle.loads(outcome)
        except Exception:  # an error may hold anything
            return pickle.dumps((None, JobError(f"{type(error).__name__}: {error}")))
        return outcome


def _listen(requests: "queue.SimpleQueue[Any]") -> None:
    """The input ends when the supervisor does, however it died."""
    try:
        with os.fdopen(os.dup(0), "rb") as pipe:
            while True:
                requests.put(pickle.load(pipe))
    finally:
        _leave()


def _beat(channel: _Channel) -> None:
    """Falls silent while one call into the decoder lasts."""
    while True:
        call = watch.decoder_call
        time.sleep(BEAT_SECONDS)
        if call is None or call is not watch.decoder_call:
            channel.send("beat")


def _leave() -> None:
    shutil.rmtree(sys.argv[1], ignore_errors=True)
    os._exit(0)
