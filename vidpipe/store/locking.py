"""One writer at a time, on any filesystem whose listings are up to date.

A writer makes an empty file, which works on a full disk too, and holds the store if it then lists
no other. It touches the file now and then. No clocks are compared, since machines disagree.
"""

import contextlib
import functools
import logging
import os
import random
import re
import secrets
import socket
import threading
import time
from collections.abc import Iterator
from pathlib import Path

import psutil

from vidpipe.locations import Location
from vidpipe.store.writing import digest_of, remove, remove_drafts

LOCK_NAME = re.compile(r"\.(\w+)-(\d{1,9})-\w+\.lock")
EXPIRY_SECONDS = 30

_log = logging.getLogger("vidpipe")


@contextlib.contextmanager
def locked(store: Location) -> Iterator[str]:
    """Gives the name of the lock's file. If that disappears, another writer has taken over."""
    name, released = f".{_machine()}-{os.getpid()}-{secrets.token_hex(4)}.lock", threading.Event()
    is_new = store.is_local and not store.exists()
    renewal = threading.Thread(target=_renew, args=[store, name, released], daemon=True)
    try:
        _acquire(store, name)
        renewal.start()
        remove_drafts(store)
        try:
            yield name
        finally:
            released.set()
            renewal.join(5)
            if store.is_local and store.exists(name):
                remove_drafts(store)
    finally:
        released.set()
        with contextlib.suppress(OSError):
            store.ask(name, lambda fs, path: fs.rm_file(path), patient=False)
            if is_new:
                Path(store.url).rmdir()  # only if nothing came of the job


def _acquire(store: Location, name: str) -> None:
    seen: dict[str, tuple[object, float]] = {}
    has_told = False
    while True:
        if not _rivals(store, name, seen):
            _touch(store, name)
            if not _rivals(store, name, seen):
                return
            remove(store, name)
        elif not has_told:
            _log.warning("vidpipe: waiting for another command that is writing to %s", store)
            has_told = True
        time.sleep(random.SystemRandom().uniform(0.1, 0.5))


def _rivals(store: Location, own: str, seen: dict[str, tuple[object, float]]) -> bool:
    """Removes the locks of dead writers. `seen` has when each was first found in its state."""
    alive = False
    for name, entry in store.entries().items():
        if name != own and (match := LOCK_NAME.fullmatch(name)):
            stamp = [entry.get(key) for key in ("mtime", "LastModified", "updated", "created")]
            if name not in seen or seen[name][0] != stamp:
                seen[name] = stamp, time.monotonic()
            has_expired = time.monotonic() - seen[name][1] > EXPIRY_SECONDS
            if has_expired or (match[1] == _machine() and not _is_running(int(match[2]))):
                remove(store, name)
            else:
                alive = True
    return alive


def _is_running(pid: int) -> bool:
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.Error as error:
        return isinstance(error, psutil.AccessDenied)


def _renew(store: Location, name: str, released: threading.Event) -> None:
    while not released.wait(EXPIRY_SECONDS / 10):
        with contextlib.suppress(OSError):
            if not store.exists(name) or released.is_set():
                return
            _touch(store, name)


def _touch(store: Location, name: str) -> None:
    if store.is_local:
        Path(store.url).mkdir(parents=True, exist_ok=True)
    store.ask(name, lambda fs, path: fs.pipe_file(path, b""))


@functools.cache
def _machine() -> str:
    """Where process ids mean the same. Containers may share a host name, but not a namespace."""
    namespace = os.path.realpath("/proc/self/ns/pid").rpartition("/")[2]
    return digest_of(socket.gethostname(), namespace)[:12]
