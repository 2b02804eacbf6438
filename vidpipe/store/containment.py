"""A store may come from a stranger, so none of its files may lead out of it."""

import os
from collections.abc import Iterable
from pathlib import Path

from vidpipe.errors import StoreError
from vidpipe.locations import Location


def require_contained(store: Location, names: Iterable[str]) -> None:
    """Of these files or folders, and of what the folders hold. Absent ones pass."""
    if not store.is_local:
        return
    for path in (Path(store.path(name)) for name in names):
        _check(store, path)
        if path.is_dir():
            with os.scandir(path) as entries:
                for entry in entries:
                    if not entry.is_file(follow_symlinks=False):
                        _check(store, Path(entry))


def _check(store: Location, path: Path) -> None:
    if not Path(os.path.realpath(path)).is_relative_to(store.url):
        raise StoreError(
            f"{path} is a link that leads out of the store. If you trust it, copy the store with "
            "`cp -rL`, or mount the folder there."
        )
    if path.is_fifo() or path.is_char_device() or path.is_block_device():  # a read might never end
        raise StoreError(f"{path} is not an ordinary file")
