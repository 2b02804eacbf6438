"""Jobs that make streams from other streams."""

import dataclasses
import functools
from collections.abc import Iterable, Sequence

import numpy as np
import pyarrow.compute as pc

from vidpipe.build.flow_methods import DisRecipe, gpu_workers
from vidpipe.build.packing import is_current, update_shard, usable_index, written
from vidpipe.build.recipes import DerivedRecipe, recorded_recipe, stream_for
from vidpipe.build.runner import Runner, Task
from vidpipe.errors import BadClipError, DamagedError, require
from vidpipe.locations import Location
from vidpipe.packets import Result
from vidpipe.store.members import MemberReader
from vidpipe.store.shards import Entry, ShardIndex
from vidpipe.store.store import Store
from vidpipe.store.streams import Stream, commit_stream, write_stream
from vidpipe.store.writing import digest_of


def derive(
    store: Store, name: str, recipe: DerivedRecipe, parent: str, runner: Runner, overwrite: bool
) -> None:
    """Brings a stream up to date, and on the way those that it is made from."""
    require(name != store.root, f"{name!r} is the ingested stream; choose another name")
    stream = stream_for(name, recipe, parent, store.streams, overwrite)
    root, *chain = _lineage(store, stream)
    location, weights = store.location, _frames_per_shard(store)
    sizes = {each.name: location.sizes(each.name) for each in (root, *chain)}
    first_step = {shard: _first_step(location, shard, root, chain, sizes) for shard in weights}
    start = min(first_step.values(), default=len(chain))
    chain[start:] = [dataclasses.replace(each, commit=None) for each in chain[start:]]
    for each in chain[start:]:
        write_stream(location, each)
    tasks = [
        Task(functools.partial(_derive_shard, location, shard, chain[step:]), weights[shard])
        for shard, step in first_step.items()
        if step < len(chain)
    ]
    if any(each.recipe["method"] == "raft" for each in chain[start:]):
        runner.default_workers = gpu_workers()
    runner.run(tasks, title=", ".join(each.name for each in chain[start:]), unit="frames")
    committed = root
    for each in chain:
        committed, _ = commit_stream(location, each, list(weights), committed)


def _lineage(store: Store, stream: Stream) -> list[Stream]:
    """From the root down to `stream`. An absent `flow` gets the default recipe."""
    lineage = [stream]
    while (name := lineage[0].parent) is not None:
        require(all(each.name != name for each in lineage), f"{name!r} cannot be made from itself")
        if name == "flow" and name not in store.streams:
            parent = stream_for(name, DisRecipe(), store.root, {}, overwrite=False)
        else:
            is_derived = name in store.streams and name != store.root
            parent = store.streams[name] if is_derived else store.stream(name)
        needed = recorded_recipe(lineage[0]).parent_kind
        require(
            parent.kind == needed,
            f"{lineage[0].name!r} needs a {needed} stream, and {name!r} is a {parent.kind} stream",
        )
        lineage.insert(0, parent)
    return lineage


def _frames_per_shard(store: Store) -> dict[int, int]:
    rows = store.manifest.select(["shard", "num_frames"])
    rows = rows.filter(rows["shard"].is_valid())
    shards = rows["shard"].to_numpy()
    frames = np.bincount(shards, pc.fill_null(rows["num_frames"], 0).to_numpy())
    return {shard: int(frames[shard]) for shard in np.unique(shards).tolist()}


def _first_step(
    store: Location,
    shard: int,
    root: Stream,
    chain: Sequence[Stream],
    sizes: dict[str, dict[str, int]],
) -> int:
    """The position of the first stream whose shard needs work; `len(chain)` if none does."""
    parent = _parent_index(store, root.name, shard, sizes[root.name])
    for step, stream in enumerate(chain):
        index = usable_index(store, stream.name, shard, sizes[stream.name])
        if index is None or not is_current(index, _entries(stream, parent)):
            return step
        parent = index
    return len(chain)


def _parent_index(
    store: Location, name: str, shard: int, sizes: dict[str, int] | None = None
) -> ShardIndex:
    index = usable_index(store, name, shard, sizes)
    if index is None:
        raise DamagedError(
            f"shard {shard} of {store}/{name} is missing or damaged. "
            f"Run the command that made {name!r} again."
        )
    return index


def _entries(stream: Stream, parent: ShardIndex) -> list[Entry]:
    return [
        Entry(entry.id, digest_of(stream.recipe, entry.digest, entry.error), entry.sample)
        for entry in parent.entries
    ]


def _derive_shard(store: Location, shard: int, chain: Sequence[Stream]) -> None:
    """Each stream reads its parent back from the store, as a later job would."""
    assert chain[0].parent is not None
    index = _parent_index(store, chain[0].parent, shard)
    for stream in chain:
        parents = {entry.id: entry for entry in index.entries}
        make = functools.partial(_make, store, stream.name, recorded_recipe(stream), parents)
        index = update_shard(store, stream.name, shard, _entries(stream, index), make)


def _make(
    store: Location, folder: str, recipe: DerivedRecipe, parents: dict[str, Entry], entry: Entry
) -> Iterable[Result]:
    parent = parents[entry.id]
    if parent.member is None:
        return [BadClipError(parent.error)]
    reader = MemberReader(store, parent.member)
    return written(store, folder, functools.partial(recipe.make, entry.id, reader))
