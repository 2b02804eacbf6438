"""Jobs that make streams from other streams."""

import dataclasses
import functools
from collections.abc import Iterable, Sequence

from vidpipe.build.attempts import Attempts
from vidpipe.build.estimating import require_room_for_plan
from vidpipe.build.flow_methods import gpu_workers
from vidpipe.build.packing import forget_failed_shards, update_shard, written
from vidpipe.build.planning import Plan, child_entries, parent_index
from vidpipe.build.recipes import DerivedRecipe, recorded_recipe
from vidpipe.build.runner import Runner, Task
from vidpipe.errors import BadClipError
from vidpipe.locations import Location
from vidpipe.packets import Result
from vidpipe.store.members import MemberReader
from vidpipe.store.shards import Entry
from vidpipe.store.streams import Stream, commit_stream, write_stream


def derive(plan: Plan, runner: Runner) -> None:
    """Brings a stream up to date, and on the way those that it is made from."""
    store, chain = plan.store, list(plan.chain)
    if plan.pending:
        choose_workers(plan, runner)
        runner.check()
        if not runner.keep_going:
            require_room_for_plan(plan, runner)
    chain[plan.start :] = [dataclasses.replace(each, commit=None) for each in plan.pending]
    for each in chain[plan.start :]:
        write_stream(store, each)
    tasks = [
        Task(functools.partial(_derive_shard, store, shard, chain[work.step :]), work.num_frames)
        for shard, work in plan.shards.items()
        if work.step < len(chain)
    ]
    runner.attempts.succeeded += plan.stored_clips
    with forget_failed_shards(store, *(each.name for each in plan.pending)):
        runner.run(tasks, title=", ".join(each.name for each in plan.pending), unit="frames")
    committed = plan.root
    for each in chain:
        committed, _ = commit_stream(store, each, list(plan.shards), committed)


def choose_workers(plan: Plan, runner: Runner) -> None:
    if any(each.recipe["method"] == "raft" for each in plan.pending):
        runner.default_workers = gpu_workers()


def _derive_shard(store: Location, shard: int, chain: Sequence[Stream]) -> Attempts:
    """Each stream reads its parent back from the store, as a later job would."""
    assert chain[0].parent is not None
    index, attempts = parent_index(store, chain[0].parent, shard), [Attempts() for _ in chain]
    for stream, own in zip(chain, attempts, strict=True):
        parents, recipe = {entry.id: entry for entry in index.entries}, recorded_recipe(stream)
        make = functools.partial(_make, store, stream.name, recipe, parents, own)
        index = update_shard(store, stream.name, shard, child_entries(stream, index), make)
    return attempts[0]


def _make(
    store: Location,
    folder: str,
    recipe: DerivedRecipe,
    parents: dict[str, Entry],
    attempts: Attempts,
    entry: Entry,
) -> Iterable[Result]:
    parent = parents[entry.id]
    if parent.member is None:
        return [BadClipError(parent.error)]
    make = functools.partial(recipe.make, entry.id, MemberReader(store, parent.member))
    return attempts.record(entry.id, written(store, folder, make))
