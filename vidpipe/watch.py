"""What this process is working on, so that a supervisor can tell a bad file from bad luck."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import TypeVar

from vidpipe.errors import BadClipError

T = TypeVar("T")


class Watch:
    """Without a supervisor it has no effect."""

    def __init__(self) -> None:
        self.report: Callable[[str | None], None] = lambda _path: None
        self.suspects: Mapping[str, str | None] = {}
        """Source files that were open when a process died. Those that did it twice say how."""
        self.decoder_call: object | None = None
        """Another object for each call into FFmpeg, and None between them."""

    @contextmanager
    def source(self, path: str) -> Iterator[None]:
        if reason := self.suspects.get(path):
            raise BadClipError(reason)
        self.report(path)
        try:
            yield
        finally:
            self.report(None)

    def call(self, function: Callable[[], T]) -> T:
        """For a step of decoding, which no sound file makes last a minute."""
        self.decoder_call = object()
        try:
            return function()
        finally:
            self.decoder_call = None

    def steps(self, items: Iterable[T]) -> Iterator[T]:
        iterator = iter(items)
        while (item := self.call(lambda: next(iterator, None))) is not None:
            yield item


watch = Watch()
