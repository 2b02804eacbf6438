"""Folders and fsspec URLs, read by literal names."""

import functools
import io
import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, Self, TypeVar

import fsspec

from vidpipe.errors import UsageError, require, without_secrets
from vidpipe.retries import request

PathLike = str | os.PathLike[str]
T = TypeVar("T")

_S3 = ("s3://", "s3a://")
_BLOCK_BYTES = 8 << 20
_CONCURRENT_REQUESTS = 16


@dataclass(frozen=True, repr=False)
class Location:
    """An absolute path or a URL. It holds no handle, so it can cross to any process."""

    url: str

    @classmethod
    def of(cls, path: PathLike) -> Self:
        """Asks remote storage once, so that a wrong address fails now and not after retries."""
        text = os.fspath(path).removeprefix("file://")
        if "://" not in text:
            return cls(str(Path(text).expanduser().resolve()))
        require(
            not text.startswith(_S3) or {":", "@"}.isdisjoint(text.split("/")[2]),
            "an S3 address cannot hold keys: set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY",
        )
        location = cls(text.rstrip("/"))
        _require_answer(location)
        return location

    def __str__(self) -> str:
        return without_secrets(self.url)

    __repr__ = __str__

    @property
    def is_local(self) -> bool:
        return "://" not in self.url

    @property
    def fs(self) -> Any:
        """fsspec keeps one instance per process, so a forked child gets its own."""
        if self.is_local:
            return fsspec.filesystem("file")
        try:
            return fsspec.core.url_to_fs(self.url, use_listings_cache=False)[0]
        except (ImportError, ValueError) as error:
            problem = "S3 needs `pip install s3fs`" if self.url.startswith(_S3) else error
            raise UsageError(without_secrets(f"cannot open {self}: {problem}")) from None

    def path(self, name: str = "") -> str:
        """As `fs` spells it."""
        if self.is_local and name.startswith("/"):  # a user's table may list absolute paths
            return name
        root = self.url if self.is_local else self.fs._strip_protocol(self.url)
        return f"{root.rstrip('/')}/{name}" if name else root

    def ask(self, name: str, call: Callable[[Any, str], T], *, patient: bool = True) -> T:
        """Calls with the filesystem and the name's path. Remotely, it outlasts passing errors."""
        bound = functools.partial(call, self.fs, self.path(name))
        return bound() if self.is_local else request(str(self), bound, patient=patient)

    def map(self, function: Callable[[Any], T], items: Iterable[Any]) -> Iterable[T]:
        """For a function that reads from here: remote requests overlap."""
        if self.is_local:
            return map(function, items)
        with ThreadPoolExecutor(_CONCURRENT_REQUESTS) as pool:
            return list(pool.map(function, items))

    def details(self, name: str = "", *, patient: bool = True) -> dict[str, Any] | None:
        """fsspec's `info`, or None if nothing has that name."""
        try:
            return self.ask(name, lambda fs, path: fs.info(path), patient=patient)
        except (FileNotFoundError, NotADirectoryError):
            return None

    def exists(self, name: str = "") -> bool:
        return self.details(name) is not None

    def size(self, name: str = "") -> int | None:
        """None unless it is a file."""
        details = self.details(name)
        return details["size"] if details and details["type"] == "file" else None

    def open(self, name: str = "") -> IO[bytes]:
        if self.is_local:
            return Path(self.path(name)).open("rb")
        if (size := self.size(name)) is None:
            raise FileNotFoundError(f"{self} has no file {name}")
        return io.BufferedReader(_Ranges(self, name, size), _BLOCK_BYTES)

    def read(self, name: str, offset: int = 0, size: int | None = None) -> bytes:
        """Returns fewer than `size` bytes if the file ends first."""
        if self.is_local:
            with open(self.path(name), "rb") as file:  # noqa: PTH123 (on the loader's hot path)
                file.seek(offset)
                return file.read(size)
        if size is None:
            return self.ask(name, lambda fs, path: fs.cat_file(path))[offset:]
        try:
            return self.ask(
                name, lambda fs, path: fs.cat_file(path, start=offset, end=offset + size)
            )
        except ConnectionError as error:
            if "range" in str(error).lower() and offset >= (self.size(name) or 0):
                return b""  # S3 refuses a range that starts past the end
            raise

    def sizes(self, folder: str = "") -> dict[str, int]:
        """The names in a folder, with their sizes in bytes. Empty if there is no such folder."""
        return {name: entry["size"] for name, entry in self.entries(folder).items()}

    def entries(self, folder: str = "") -> dict[str, dict[str, Any]]:
        try:
            found = self.ask(folder, lambda fs, path: fs.ls(path, detail=True))
        except FileNotFoundError:
            return {}
        return {x["name"].rpartition("/")[2]: x for x in found if not x["name"].endswith("/")}


@functools.cache
def _require_answer(location: Location) -> None:
    location.details(patient=False)


class _Ranges(io.RawIOBase):
    """A remote file whose every read is retried, which fsspec's own files do not do."""

    def __init__(self, location: Location, name: str, size: int) -> None:
        self._read, self._size, self._position = functools.partial(location.read, name), size, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._size)[whence]
        return self._position

    def readinto(self, buffer: Any) -> int:
        size = max(min(len(buffer), self._size - self._position), 0)
        data = self._read(self._position, size) if size else b""
        if len(data) != size:
            raise ConnectionError("a remote file changed while it was being read")
        buffer[:size] = data
        self._position += size
        return size
