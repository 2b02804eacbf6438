"""Opening a source: a file, a member of an archive, or a folder or tar of frames."""

import dataclasses
import functools
import shutil
import tarfile
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from typing import IO

from vidpipe.datasets.names import extension, frames_in_order
from vidpipe.errors import BadClipError
from vidpipe.locations import Location
from vidpipe.media.cutting import OpenVideo
from vidpipe.media.images import image_video
from vidpipe.media.source import open_video
from vidpipe.records import SourceFile
from vidpipe.watch import watch

_Frames = tuple[list[str], Callable[[str], bytes]]
"""The names of the frames in order, and how to read one."""


@dataclass(frozen=True)
class Opener:
    """A source file and where to read it: under `root`, or in `copy` if it came from an archive."""

    root: Location
    file: SourceFile
    copy: IO[bytes] | None = None

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        with nullcontext(self.copy) if self.copy else self.root.open(self.file.path) as file:
            file.seek(0)
            yield file

    @contextmanager
    def at_hand(self) -> Iterator["Opener"]:
        """With a local copy where the storage may stall or fail, so that no file is blamed."""
        is_folder = self.file.frame_rate is not None and extension(self.file.path) != ".tar"
        if self.copy or is_folder or (self.root.is_local and self.file.path not in watch.suspects):
            yield self
            return
        with tempfile.TemporaryFile() as copy:
            with self.open() as file:
                shutil.copyfileobj(file, copy)
            yield dataclasses.replace(self, copy=copy)

    @contextmanager
    def video(self) -> Iterator[OpenVideo]:
        rate, path = self.file.frame_rate, self.file.path
        if rate is None:
            with self.open() as file:
                yield functools.partial(open_video, file)
            return
        with self._frames_in_tar() if extension(path) == ".tar" else self._frames() as frames:
            yield lambda seconds: nullcontext(image_video(*frames, rate, seconds))

    @contextmanager
    def _frames(self) -> Iterator[_Frames]:
        path = self.file.path
        yield frames_in_order(self.root.sizes(path)), lambda name: self.root.read(f"{path}/{name}")

    @contextmanager
    def _frames_in_tar(self) -> Iterator[_Frames]:
        with self.open() as file:
            places = {}
            try:
                with tarfile.TarFile(fileobj=file) as tar:
                    while member := tar.next():
                        tar.members.clear()  # type: ignore[attr-defined]
                        places[member.name] = member.offset_data, member.size
            except tarfile.TarError as error:
                raise BadClipError(f"its tar of frames cannot be read: {error}") from error

            def read(name: str) -> bytes:
                file.seek(places[name][0])
                return file.read(places[name][1])

            yield frames_in_order(places), read
