"""What an adapter is given."""

from collections.abc import Callable
from dataclasses import dataclass

from vidpipe.datasets.tree import Tree
from vidpipe.records import Listing


@dataclass(frozen=True)
class Request:
    source: Tree
    annotations: Tree
    """The same object as `source`, unless the user named another place."""
    edition: str | None = None
    fps: float | None = None
    """The rate of folders of frames, which do not record one."""


Adapter = Callable[[Request], Listing]
