"""The published facts about each dataset, from `manifests/`."""

import functools
import tomllib
from importlib import resources
from typing import Any

from vidpipe.errors import SourceError


@functools.cache
def card(dataset: str) -> dict[str, Any]:
    path = resources.files("vidpipe.manifests") / f"{dataset}.toml"
    return tomllib.loads(path.read_text("utf-8"))


def not_found(dataset: str, what: str, where: object) -> SourceError:
    facts = card(dataset)
    download = f" Download it from {facts['download']}" if "download" in facts else ""
    return SourceError(
        f"found no {what} in {where}. For {facts['title']} it should hold {facts['layout']}."
        + download
    )
