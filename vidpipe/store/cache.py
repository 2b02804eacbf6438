"""A folder of members that were read from slow storage, bounded in size and shared by processes."""

import contextlib
import os
import re
import zlib
from dataclasses import dataclass
from pathlib import Path

from vidpipe.errors import require
from vidpipe.locations import Location
from vidpipe.store.writing import digest_of, draft

DEFAULT_BYTES = 50 * 10**9

_BUCKET_BYTES = 128 << 20
_BUCKET = re.compile(r"members-(\d+)")


@dataclass(frozen=True)
class Cache:
    """Members are spread over buckets, each with its share, so making room lists only one."""

    folder: Path
    size_bytes: int

    def __post_init__(self) -> None:
        require(self.size_bytes > 0, f"cache_bytes is {self.size_bytes}; it must be above 0")
        self.folder.mkdir(parents=True, exist_ok=True)
        for path in self.folder.iterdir():  # it may have been larger before
            if match := _BUCKET.fullmatch(path.name):
                _trim(path, self._bucket_bytes if int(match[1]) < self._buckets else 0)

    @property
    def max_member_bytes(self) -> int:
        return min(self._bucket_bytes, _BUCKET_BYTES // 4)

    @property
    def _buckets(self) -> int:
        return max(int(self.size_bytes) // _BUCKET_BYTES, 1)

    @property
    def _bucket_bytes(self) -> int:
        return int(self.size_bytes) // self._buckets

    def get(self, key: str) -> bytes | None:
        try:
            return self._path(key).read_bytes()
        except FileNotFoundError:
            return None

    def put(self, key: str, data: bytes) -> None:
        """A cache that cannot be written, as on a full disk, only costs speed."""
        path = self._path(key)
        with contextlib.suppress(OSError):
            with draft(Location(str(path.parent)), "") as file:
                _trim(path.parent, self._bucket_bytes - len(data))
                file.write(data)
                file.close()
                Path(file.name).replace(path)
            _trim(path.parent, self._bucket_bytes)  # others may have written meanwhile

    def _path(self, key: str) -> Path:
        return self.folder / f"members-{zlib.crc32(key.encode()) % self._buckets}" / digest_of(key)


def _trim(bucket: Path, size_bytes: int) -> None:
    """The oldest go first."""
    files = []
    with os.scandir(bucket) as entries:
        for entry in entries:
            with contextlib.suppress(FileNotFoundError):
                files.append((entry.stat().st_mtime_ns, entry.stat().st_size, entry.path))
    excess = sum(size for _, size, _ in files) - size_bytes
    for _, size, path in sorted(files):
        if excess > 0:
            Path(path).unlink(missing_ok=True)
            excess -= size
