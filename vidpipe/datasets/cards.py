"""The published facts about each dataset, from `manifests/`."""

import functools
import tomllib
from importlib import resources
from typing import Any

from vidpipe.errors import NothingFoundError


@functools.cache
def card(dataset: str) -> dict[str, Any]:
    """Empty for a dataset that vidpipe does not ship."""
    path = resources.files("vidpipe.manifests") / f"{dataset}.toml"
    return (
        tomllib.loads(path.read_text("utf-8"))
        if dataset.replace("-", "").isalnum() and path.is_file()
        else {}
    )


def not_found(dataset: str, what: str, where: object) -> NothingFoundError:
    facts, message = card(dataset), f"found no {what} in {where}."
    if "layout" in facts:
        message += f" For {facts['title']} it should hold {facts['layout']}."
    if "download" in facts:
        message += f" Download it from {facts['download']}"
    return NothingFoundError(message)
