"""The recipes of flow streams."""

import dataclasses
import functools
import io
import os
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import IO, Any, ClassVar

from vidpipe.build.sandbox import NUMBER_VARIABLE
from vidpipe.errors import DamagedError, SourceError, require
from vidpipe.fields import Field
from vidpipe.locations import Location, PathLike
from vidpipe.media.pixels import Picture
from vidpipe.motion.dis import Dis
from vidpipe.motion.farneback import Farneback
from vidpipe.packets import Encoded
from vidpipe.store.flow_codec import write_flow
from vidpipe.store.members import MemberReader
from vidpipe.store.streams import WEIGHTS
from vidpipe.store.tars import sample_key
from vidpipe.store.writing import file_digest, write_bytes

_MAX_WEIGHTS_BYTES = 1 << 30

FlowFunction = Callable[[Iterable[Picture]], Iterator[Field]]


class _ClassicalRecipe:
    kind: ClassVar[str] = "flow"
    parent_kind: ClassVar[str] = "picture"
    fields: ClassVar[Any]

    def make(self, clip_id: str, parent: MemberReader, target: IO[bytes]) -> Encoded:
        return write_flow(self.fields(parent.pictures()), target, parent.encoding.fps)


@dataclass(frozen=True, kw_only=True)
class DisRecipe(Dis, _ClassicalRecipe):
    method: ClassVar[str] = "dis"


@dataclass(frozen=True, kw_only=True)
class FarnebackRecipe(Farneback, _ClassicalRecipe):
    method: ClassVar[str] = "farneback"


@dataclass(frozen=True, kw_only=True)
class RaftRecipe:
    """`weights` is the digest of a checkpoint in the store, where every worker can reach it."""

    kind: ClassVar[str] = "flow"
    method: ClassVar[str] = "raft"
    parent_kind: ClassVar[str] = "picture"

    model: str
    weights: str
    iterations: int = 12

    def __post_init__(self) -> None:
        require(bool(re.fullmatch(r"[0-9a-f]{32}", self.weights)), "weights must be a digest")
        require(1 <= self.iterations <= 100, f"iterations is {self.iterations}; use 1 to 100")

    def make(self, clip_id: str, parent: MemberReader, target: IO[bytes]) -> Encoded:
        fields = _stored_model(parent.store, self.weights).fields(
            parent.pictures(), self.iterations
        )
        return write_flow(fields, target, parent.encoding.fps)


FLOW_RECIPES: dict[str, Any] = {x.method: x for x in (DisRecipe, FarnebackRecipe, RaftRecipe)}


def flow_recipe(store: Location, method: str, options: dict[str, Any]) -> Any:
    _check_options(method, options)
    if method != "raft":
        return FLOW_RECIPES[method](**options)
    recipe, checkpoint = _raft(**options)
    try:
        read_weights(store, recipe.weights)
    except DamagedError:
        write_bytes(store, weights_path(recipe.weights), checkpoint)
    return recipe


def flow_function(method: str, options: dict[str, Any]) -> FlowFunction:
    """For use without a store."""
    _check_options(method, options)
    if method != "raft":
        return FLOW_RECIPES[method](**options).fields
    recipe, checkpoint = _raft(**options)
    return functools.partial(_on_best_device(checkpoint).fields, iterations=recipe.iterations)


def gpu_workers() -> int | None:
    """One for each GPU, or None if there is none."""
    from vidpipe.motion.raft import gpu_count

    return gpu_count() or None


def _check_options(method: str, options: dict[str, Any]) -> None:
    require(method in FLOW_RECIPES, f"no method {method!r}; choose from {', '.join(FLOW_RECIPES)}")
    known = [field.name for field in dataclasses.fields(FLOW_RECIPES[method])]
    for name in options:
        require(name in known, f"{method} has no option {name}, only {', '.join(known)}")


def _raft(
    model: str | None = None, weights: PathLike | None = None, iterations: int = 12
) -> tuple[RaftRecipe, bytes]:
    from vidpipe.motion.raft import RaftModel  # torch takes seconds to import
    from vidpipe.motion.raft_weights import official_weights

    require(model in (None, "large", "small"), f"model is {model!r}; use large or small")
    if weights is None:
        checkpoint = official_weights(model or "large")
    else:
        file = Location.of(weights)
        if not 0 < (file.size() or 0) <= _MAX_WEIGHTS_BYTES:
            raise SourceError(f"{file} is not a file of weights, of at most 1 GiB")
        checkpoint = file.read("")
    size = RaftModel(checkpoint, "cpu").size
    require(model in (None, size), f"those are weights of the {size} model, not the {model} one")
    digest = file_digest(io.BytesIO(checkpoint))
    return RaftRecipe(model=size, weights=digest, iterations=iterations), checkpoint


def weights_path(digest: str) -> str:
    return f"{WEIGHTS}/{sample_key(str(digest))}.pt"


def read_weights(store: Location, digest: str) -> bytes:
    name = weights_path(digest)
    checkpoint = store.read(name) if 0 < (store.size(name) or 0) <= _MAX_WEIGHTS_BYTES else b""
    if file_digest(io.BytesIO(checkpoint)) != digest:
        raise DamagedError(f"{store}/{name} is missing or damaged. Run its `vidpipe flow` again.")
    return checkpoint


@functools.lru_cache(maxsize=1)
def _stored_model(store: Location, digest: str) -> Any:
    return _on_best_device(read_weights(store, digest))


def _on_best_device(checkpoint: bytes) -> Any:
    from vidpipe.motion.raft import RaftModel

    gpus, number = gpu_workers(), int(os.environ.get(NUMBER_VARIABLE, 0))
    return RaftModel(checkpoint, f"cuda:{number % gpus}" if gpus else "cpu")
