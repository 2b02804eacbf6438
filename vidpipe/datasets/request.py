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


Adapter = Callable[[Request], Listing]
