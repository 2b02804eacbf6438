"""Folders and fsspec URLs, read by literal names."""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, Self

import fsspec

from vidpipe.errors import UsageError

PathLike = str | os.PathLike[str]


@dataclass(frozen=True, repr=False)
class Location:
    """An absolute path or a URL. It holds no handle, so it can cross to any process."""

    url: str

    @classmethod
    def of(cls, path: PathLike) -> Self:
        text = os.fspath(path).removeprefix("file://")
        return cls(text.rstrip("/") if "://" in text else str(Path(text).expanduser().resolve()))

    def __str__(self) -> str:
        return re.sub(r"://[^/]*@", "://", self.url)  # no password reaches a message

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
            return fsspec.core.url_to_fs(self.url)[0]
        except (ImportError, ValueError) as error:
            raise UsageError(f"cannot open {self}: {error}") from error

    def path(self, name: str = "") -> str:
        """As `fs` spells it."""
        if self.is_local and name.startswith("/"):  # a user's table may list absolute paths
            return name
        root = self.url if self.is_local else self.fs._strip_protocol(self.url)
        return f"{root.rstrip('/')}/{name}" if name else root

    def exists(self, name: str = "") -> bool:
        return self.fs.exists(self.path(name))

    def open(self, name: str = "") -> IO[bytes]:
        if self.is_local:
            return Path(self.path(name)).open("rb")
        return self.fs.open(self.path(name), "rb")

    def read(self, name: str, offset: int = 0, size: int | None = None) -> bytes:
        """Returns fewer than `size` bytes if the file ends first."""
        if not self.is_local:
            return self.fs.cat_file(self.path(name), offset, size and offset + size)
        with open(self.path(name), "rb") as file:  # noqa: PTH123 (on the loader's hot path)
            file.seek(offset)
            return file.read(size)

    def sizes(self, folder: str = "") -> dict[str, int]:
        """The names in a folder, with their sizes in bytes. Empty if there is no such folder."""
        try:
            entries = self.fs.ls(self.path(folder), detail=True, refresh=True)
        except FileNotFoundError:
            return {}
        return {entry["name"].rstrip("/").rpartition("/")[2]: entry["size"] for entry in entries}
