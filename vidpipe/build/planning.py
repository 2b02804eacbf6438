"""What it takes to bring a derived stream up to date. Nothing here writes."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import pyarrow.compute as pc

from vidpipe.build.flow_methods import DisRecipe
from vidpipe.build.packing import is_current, usable_index
from vidpipe.build.recipes import DerivedRecipe, recorded_recipe, stream_for
from vidpipe.errors import DamagedError, StoreError, require
from vidpipe.locations import Location
from vidpipe.store.containment import require_contained
from vidpipe.store.shards import Entry, ShardIndex
from vidpipe.store.store import Store
from vidpipe.store.streams import RECORD, Stream
from vidpipe.store.writing import digest_of


class ToMake(NamedTuple):
    """Of one stream, in one shard."""

    clips: int
    pixels: int
    """Summed over their frames."""
    freed_bytes: int


class Work(NamedTuple):
    step: int
    """The position in the chain of the first stream whose shard needs work, or its length."""
    num_frames: int
    to_make: list[ToMake]
    stored_clips: int


@dataclass(frozen=True)
class Plan:
    store: Location
    root: Stream
    chain: Sequence[Stream]
    """From the root's child down to the wanted stream."""
    shards: Mapping[int, Work]

    @functools.cached_property
    def start(self) -> int:
        return min((work.step for work in self.shards.values()), default=len(self.chain))

    @property
    def pending(self) -> Sequence[Stream]:
        return self.chain[self.start :]

    @property
    def stored_clips(self) -> int:
        return sum(work.stored_clips for work in self.shards.values())

    def to_make(self, stream: Stream) -> ToMake:
        step = self.chain.index(stream)
        return ToMake(*map(sum, zip(*(x.to_make[step] for x in self.shards.values()), strict=True)))


def plan_for(store: Store, name: str, recipe: DerivedRecipe, parent: str, overwrite: bool) -> Plan:
    require(name != store.root, f"{name!r} is the ingested stream; choose another name")
    root, *chain = _lineage(store, stream_for(name, recipe, parent, store.streams, overwrite))
    location = store.location
    require_contained(location, [each.name for each in chain])
    sizes = {each.name: location.sizes(each.name) for each in (root, *chain)}
    shards = sorted(pc.unique(store.manifest["shard"]).drop_null().to_pylist())
    works = location.map(functools.partial(_work, location, root, chain, sizes), shards)
    plan = Plan(location, root, chain, dict(zip(shards, works, strict=True)))
    for each in plan.pending:
        if each.name not in store.streams and plan.to_make(each).freed_bytes and not overwrite:
            raise StoreError(
                f"{each.name!r} has lost its {RECORD}, and was made in another way. Run the "
                "command that made it, or add --overwrite."
            )
    return plan


def parent_index(
    store: Location, name: str, shard: int, sizes: dict[str, int] | None = None
) -> ShardIndex:
    index = usable_index(store, name, shard, sizes)
    if index is None:
        raise DamagedError(
            f"shard {shard} of {store}/{name} is missing or damaged. Run `vidpipe verify --repair`."
        )
    return index


def child_entries(stream: Stream, parent: ShardIndex) -> list[Entry]:
    return [
        Entry(entry.id, digest_of(stream.recipe, entry.digest, entry.error), entry.sample)
        for entry in parent.entries
    ]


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


def _work(
    store: Location,
    root: Stream,
    chain: Sequence[Stream],
    sizes: dict[str, dict[str, int]],
    shard: int,
) -> Work:
    parent: ShardIndex | None = parent_index(store, root.name, shard, sizes[root.name])
    assert parent is not None
    clips = {entry.id: entry.member.encoding for entry in parent.entries if entry.member}
    first, changed, to_make = len(chain), set[str](), []
    for step, stream in enumerate(chain):
        index = usable_index(store, stream.name, shard, sizes[stream.name])
        stored = {entry.id: entry for entry in index.entries} if index else {}
        wanted = child_entries(stream, parent) if parent else []
        if not is_current(index, wanted):
            first = min(first, step)
        same = {x.id for x in wanted if x.id in stored and stored[x.id].input == x.input}
        changed |= clips.keys() - same
        pixels = sum(clips[x].num_frames * clips[x].width * clips[x].height for x in changed)
        freed = sum(x.member.size for x in stored.values() if x.member and x.id in changed)
        to_make.append(ToMake(len(changed), pixels, freed))
        parent = index
    made = sum(bool(stored[clip_id].member) for clip_id in clips.keys() - changed)
    return Work(first, sum(each.num_frames for each in clips.values()), to_make, made)
