"""What every recipe is, and how it is recorded with its stream."""

import dataclasses
from collections.abc import Mapping
from importlib import metadata
from typing import IO, Any, ClassVar, Protocol

import cv2
import numpy as np

from vidpipe.build.flow_methods import FLOW_RECIPES
from vidpipe.build.preparing import RootRecipe, SkeletonRecipe, VideoRecipe
from vidpipe.build.renderings import AfdRecipe, AffRecipe, HsvRecipe
from vidpipe.errors import StoreError
from vidpipe.packets import Encoded
from vidpipe.store.members import MemberReader
from vidpipe.store.streams import Stream


class Recipe(Protocol):
    """A frozen dataclass, whose fields are recorded with the stream."""

    kind: ClassVar[str]
    method: ClassVar[str]


class DerivedRecipe(Recipe, Protocol):
    parent_kind: ClassVar[str]

    def make(self, clip_id: str, parent: MemberReader, target: IO[bytes]) -> Encoded: ...


_DERIVED: dict[str, Any] = FLOW_RECIPES | {x.method: x for x in (AffRecipe, AfdRecipe, HsvRecipe)}


def recipe_json(recipe: Recipe) -> dict[str, Any]:
    values = dataclasses.asdict(recipe)  # type: ignore[call-overload]
    return {"method": recipe.method} | {name: _plain(value) for name, value in values.items()}


def _plain(value: object) -> object:
    """1, 1.0 and NumPy's 1 are one recipe."""
    value = value.item() if isinstance(value, np.generic) else value
    return int(value) if isinstance(value, float) and value.is_integer() else value


def recorded_recipe(stream: Stream) -> DerivedRecipe:
    return _recorded(stream, _DERIVED)


def recorded_root_recipe(stream: Stream) -> RootRecipe:
    return _recorded(stream, {each.method: each for each in (VideoRecipe, SkeletonRecipe)})


def _recorded(stream: Stream, known: Mapping[str, Any]) -> Any:
    options = dict(stream.recipe)
    try:
        return known[options.pop("method")](**options)
    except (KeyError, TypeError) as error:
        raise StoreError(f"this vidpipe does not know the recipe of {stream.name!r}") from error


def stream_for(
    name: str, recipe: Recipe, parent: str | None, existing: Mapping[str, Stream], overwrite: bool
) -> Stream:
    """The record that a job continues, or a new one. Another recipe is never replaced unasked."""
    libraries = {each: metadata.version(each) for each in ("vidpipe", "av", "numpy", "numba")}
    libraries["opencv"] = cv2.__version__
    new = Stream(name, recipe.kind, recipe_json(recipe), parent, libraries)
    old = existing.get(name)
    if old is None:
        return new
    before, after = (each.recipe | {"from": each.parent} for each in (old, new))
    changed = [key for key in before | after if before.get(key) != after.get(key)]
    if changed and not overwrite:
        keys = ["method"] if "method" in changed else changed
        changes = ", ".join(f"{key} {before.get(key)} (now {after.get(key)})" for key in keys)
        other = "another --name" if parent else "another store"
        raise StoreError(
            f"stream {name!r} was made with {changes}. Give the same options to continue it, "
            f"{other} to keep both, or --overwrite to replace it."
        )
    return new if changed else old
