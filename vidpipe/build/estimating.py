"""The time and disk that a job will take, from excerpts of a few clips."""

import functools
import os
import shutil
import tempfile
import time
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from vidpipe.build.flow_methods import weights_path
from vidpipe.build.opening import Opener
from vidpipe.build.packing import written
from vidpipe.build.planning import Plan, parent_index
from vidpipe.build.preparing import prepare
from vidpipe.build.recipes import recorded_recipe
from vidpipe.build.runner import Runner
from vidpipe.build.staging import Staging
from vidpipe.errors import JobError
from vidpipe.fields import Field
from vidpipe.locations import Location
from vidpipe.media.pixels import Picture
from vidpipe.records import Clip, SourceFile
from vidpipe.store.members import MemberReader
from vidpipe.store.shards import Entry, Member
from vidpipe.store.streams import Stream
from vidpipe.store.tars import ShardWriter
from vidpipe.store.writing import draft

Estimate = dict[str, Any]

_CLIPS = 12
_LENGTHS = (3, 9, *[49] * _CLIPS)  # the first only warms up, and the second suits slow methods
_MAX_SECONDS = 10
_SAMPLED_FILES = 8
_MAX_GROWTH = 10  # of a source file, when it is encoded for seeking
_MAX_BYTES_PER_PIXEL = 5
_TAR_BYTES_PER_CLIP = 4096  # headers, padding, label and packet table


def free_bytes(store: Location) -> int | None:
    """None for remote storage."""
    return shutil.disk_usage(store.url).free if store.is_local else None


def require_room(store: Location, size_bytes: float) -> None:
    if (free := free_bytes(store)) is not None and size_bytes > free:
        raise JobError(
            f"this needs about {size_bytes / 1e6:,.1f} MB, and the disk of {store} has "
            f"{free / 1e6:,.1f} MB free. Make room, or add --keep-going to try anyway."
        )


def require_room_for_plan(plan: Plan, runner: Runner) -> None:
    """Samples only if the worst case would not fit."""
    worst = _MAX_BYTES_PER_PIXEL * sum(plan.to_make(stream).pixels for stream in plan.pending)
    if (free := free_bytes(plan.store)) is not None and worst > free:
        require_room(plan.store, estimate(plan, runner, plan.store)["size_bytes"])


def require_room_for_clips(staging: Staging, runner: Runner, clips: Sequence[Clip]) -> None:
    """If in doubt, prepares a few whole files to learn how much smaller or larger they get."""
    whole = [clip.source for clip in clips if clip.source and not clip.span]
    total, free = sum(file.size_bytes for file in whole), free_bytes(staging.store)
    if free is not None and _MAX_GROWTH * total > free:
        files = whole[:: -(-len(whole) // _SAMPLED_FILES)]
        stored = runner.run_here(functools.partial(_stored_bytes, staging, files))
        require_room(staging.store, total * stored / (sum(x.size_bytes for x in files) or 1))


def _stored_bytes(staging: Staging, files: Sequence[SourceFile]) -> int:
    prepared = (
        prepare(staging.recipe, Opener(staging.source, file), [None], tempfile.TemporaryFile)
        for file in files
    )
    results = (result for each in prepared for _, result in each)
    return sum(result[0].seek(0, os.SEEK_END) for result in results if isinstance(result, tuple))


def estimate(plan: Plan, runner: Runner, weights: Location) -> Estimate:
    """`weights` holds any checkpoint that the store does not have yet."""
    members = _some_parents(plan)
    measure = functools.partial(_rates, plan.store, weights, plan.pending, members)
    rates = runner.run_here(measure) if members else np.zeros((len(plan.pending), 2))
    shards = sum(work.step < len(plan.chain) for work in plan.shards.values())
    workers, streams = min(runner.num_workers, shards) or 1, {}
    for stream, (seconds, size_bytes) in zip(plan.pending, rates, strict=True):
        clips, pixels, freed_bytes = plan.to_make(stream)
        streams[stream.name] = {
            "clips": clips,
            "seconds": round(float(seconds * pixels / workers), 1),
            "size_bytes": max(
                int(size_bytes * pixels) + _TAR_BYTES_PER_CLIP * clips - freed_bytes, 0
            ),
        }
    totals = {x: sum(each[x] for each in streams.values()) for x in ("seconds", "size_bytes")}
    free = free_bytes(plan.store)
    room = {"free_bytes": free, "fits": None if free is None else totals["size_bytes"] <= free}
    return {**totals, "workers": workers, **room, "streams": streams}


def _some_parents(plan: Plan) -> list[Member]:
    if not plan.pending:
        return []
    shards = [shard for shard, work in plan.shards.items() if work.step < len(plan.chain)]
    chosen = np.unique(np.linspace(0, len(shards) - 1, _CLIPS).astype(int))
    parent, members = plan.pending[0].parent or "", []
    for position in chosen:
        entries = parent_index(plan.store, parent, shards[position]).entries
        members += [entry.member for entry in entries if entry.member][: _CLIPS // len(chosen)]
    return members


def _rates(
    store: Location, weights: Location, chain: Sequence[Stream], members: Sequence[Member]
) -> Any:
    """For each stream, seconds and bytes per pixel."""
    sums = np.zeros((len(chain), 3))
    with tempfile.TemporaryDirectory() as folder:
        scratch = Location(folder)
        for number, (length, member) in enumerate(
            zip(_LENGTHS, [members[0], members[0], *members], strict=False)
        ):
            reader = MemberReader(store, member)
            for stream, row in zip(chain, sums, strict=True):
                has_weights = weights.exists(weights_path(stream.recipe.get("weights", "")))
                excerpt = _Excerpt(reader, weights if has_weights else store, length)
                start = time.perf_counter()
                if (made := _make(scratch, stream, excerpt)) is None:
                    break
                pixels = made.encoding.num_frames * made.encoding.width * made.encoding.height
                row += (time.perf_counter() - start, made.size, pixels) if number else 0
                reader = MemberReader(scratch, made)
            if sums[:, 0].sum() > _MAX_SECONDS:
                break
    return sums[:, :2] / np.maximum(sums[:, 2:], 1)


def _make(scratch: Location, stream: Stream, parent: Any) -> Member | None:
    make = functools.partial(recorded_recipe(stream).make, "", parent)
    with draft(scratch, stream.name) as tar:
        writer = ShardWriter(scratch, stream.name, 0, tar)
        for result in written(scratch, stream.name, make):
            writer.add(Entry("excerpt", "", "{}"), result)
        return writer.commit().entries[0].member


class _Excerpt:
    """The middle of a clip, with what recipes use of a MemberReader."""

    def __init__(self, reader: MemberReader, store: Location, length: int) -> None:
        self._reader, self.store, self.encoding = reader, store, reader.encoding
        start = max((self.encoding.num_frames - length) // 2, 0)
        self._frames = np.arange(start, min(start + length, self.encoding.num_frames))

    def pictures(self) -> Iterator[Picture]:
        return self._reader.pictures(self._frames)

    def fields(self) -> Iterator[Field]:
        return self._reader.fields(self._frames)
