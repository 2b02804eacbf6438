"""Every write to a store. A file appears whole under its name, or not at all."""

import contextlib
import hashlib
import json
import os
import re
import tempfile
import uuid
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import IO

import pyarrow as pa
import pyarrow.parquet as pq

from vidpipe.errors import StoreError, require
from vidpipe.locations import Location, PathLike

DRAFT_NAME = re.compile(r"\.[0-9a-f]{32}\.draft")


def digest_of(*parts: object) -> str:
    """Names JSON-like values by their content."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:32]


def file_digest(file: IO[bytes]) -> str:
    file.seek(0)
    return hashlib.file_digest(file, "sha256").hexdigest()[:32]  # type: ignore[call-overload]


def require_empty(folder: Location) -> None:
    if folder.sizes():
        raise StoreError(f"{folder} is not empty. Name a new folder.")


def scratch_folder(store: Location, folder: str) -> Path:
    """Beside the target if that is local: a rename is atomic only within one filesystem."""
    path = Path(store.path(folder) if store.is_local else tempfile.gettempdir())
    path.mkdir(parents=True, exist_ok=True)
    return path


@contextlib.contextmanager
def draft(store: Location, folder: str) -> Iterator[IO[bytes]]:
    """A local file that is deleted afterwards, unless it was published."""
    path = scratch_folder(store, folder) / f".{uuid.uuid4().hex}.draft"
    try:
        with path.open("w+b") as file:
            yield file
    finally:
        path.unlink(missing_ok=True)


def publish(store: Location, file: IO[bytes], name: str) -> None:
    file.flush()
    if store.is_local:
        os.fsync(file.fileno())
        file.close()
        Path(file.name).replace(store.path(name))
    else:
        store.ask(name, lambda fs, path: fs.put_file(file.name, path))


def output_file(
    path: PathLike, endings: Sequence[str], overwrite: bool
) -> contextlib.AbstractContextManager[IO[bytes]]:
    """For a file that the user names. It is checked now, and appears when the block ends."""
    target = Location.of(path)
    require(
        target.url.lower().endswith(tuple(endings)), f"{target} must end in {' or '.join(endings)}"
    )
    require(overwrite or not target.exists(), f"{target} exists; add --overwrite to replace it")
    folder, _, name = target.url.rpartition("/")
    return _published(Location(folder or "/"), name)


@contextlib.contextmanager
def _published(store: Location, name: str) -> Iterator[IO[bytes]]:
    with draft(store, name.rpartition("/")[0]) as file:
        yield file
        publish(store, file, name)


def write_bytes(store: Location, name: str, data: bytes) -> None:
    with _published(store, name) as file:
        file.write(data)


def write_text(store: Location, name: str, text: str) -> None:
    write_bytes(store, name, text.encode())


def write_json(store: Location, name: str, data: object) -> None:
    write_text(store, name, json.dumps(data, indent=2, ensure_ascii=False) + "\n")


def write_table(store: Location, name: str, table: pa.Table) -> None:
    with _published(store, name) as file:
        pq.write_table(table, file, compression="zstd", write_page_checksum=True)


def remove(store: Location, name: str) -> None:
    with contextlib.suppress(FileNotFoundError):
        store.ask(name, lambda fs, path: fs.rm_file(path))


def remove_folder(store: Location, folder: str, is_ours: Callable[[str], object] = bool) -> None:
    """Of a folder without subfolders. fsspec's recursive removal would take names as patterns."""
    names = [f"{folder}/{name}" for name in store.sizes(folder) if is_ours(name)]
    list(store.map(lambda name: remove(store, name), names))
    if store.is_local:
        with contextlib.suppress(OSError):
            Path(store.path(folder)).rmdir()


def remove_drafts(store: Location) -> None:
    """Those that killed writers left. Only the holder of the store's lock may call this."""
    if store.is_local:
        root = Path(store.url)
        for folder in (root, *(x for x in root.iterdir() if x.is_dir() and not x.is_symlink())):
            for path in folder.glob(".*.draft"):
                if DRAFT_NAME.fullmatch(path.name):
                    path.unlink(missing_ok=True)
