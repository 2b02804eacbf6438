"""Building the shards of the stream that is made from the source."""

import dataclasses
import functools
import json
from collections.abc import Collection, Iterable, Mapping, Sequence

import pyarrow as pa

from vidpipe.build.attempts import Attempts
from vidpipe.build.cluster import Needed
from vidpipe.build.estimating import require_room, require_room_for_clips
from vidpipe.build.opening import Opener
from vidpipe.build.packing import (
    copied,
    forget_failed_shards,
    forget_shards,
    is_current,
    new_file,
    update_shard,
    usable_index,
)
from vidpipe.build.preparing import prepare
from vidpipe.build.runner import Task
from vidpipe.build.staging import Staging
from vidpipe.build.unpacking import Unpacker
from vidpipe.datasets.tree import Tree
from vidpipe.errors import JobError, StoreError
from vidpipe.packets import Result
from vidpipe.records import Clip, SourceFile, Span
from vidpipe.store.shards import Entry
from vidpipe.store.streams import STAGING, Stream, commit_stream, write_stream


def build_root(
    unpacker: Unpacker,
    tree: Tree,
    stream: Stream,
    shards: Mapping[int, Sequence[Clip]],
    label_sets: Sequence[str],
    *,
    keep: Collection[str] = (),
    guarded: Collection[str],
) -> tuple[Stream, pa.Table, set[str]]:
    """Returns the committed stream, its catalog, and those of `keep` whose new source failed.

    Clips in `guarded` are staged, so that their failure shows before the stream is touched.
    """
    staging, runner, store = unpacker.staging, unpacker.runner, unpacker.staging.store
    pending, new, num_stored = _survey(staging, shards, label_sets)
    runner.attempts.succeeded += num_stored
    if pending:
        check_workers_for(unpacker, new)
    if not runner.keep_going:
        require_room_for_clips(staging, runner, [x for x in new if not _source(x).archive])
    early = [x for x in new if x.span or _source(x).archive or x.id in guarded]
    staged = stage(unpacker, tree, early, guarded)
    if not runner.keep_going:
        require_room(store, sum(entry.member.size for entry in staged.values() if entry.member))
    if pending:
        stream = dataclasses.replace(stream, commit=None)
        write_stream(store, stream)
    tasks = []
    for shard in pending:
        clips = list(shards[shard])
        ready = {clip.id: staged[clip.id] for clip in clips if clip.id in staged}
        own = {clip.id for clip in clips if clip.id in keep}
        run = functools.partial(_pack, staging, stream.name, shard, clips, label_sets, ready, own)
        tasks.append(Task(run, len(clips), sum(_source(x).size_bytes for x in clips)))
    with forget_failed_shards(store, stream.name):
        runner.run(tasks, title="ingest", unit="clips")
    return *commit_stream(store, stream, list(shards), None), runner.attempts.kept


def check_workers_for(unpacker: Unpacker, clips: Sequence[Clip]) -> None:
    """They must see loose source files. Archives are read by the command itself."""
    loose = [_source(clip).path for clip in clips if not _source(clip).archive]
    unpacker.runner.check(*(Needed(unpacker.staging.source, path) for path in loose[:1]))


def _survey(
    staging: Staging, shards: Mapping[int, Sequence[Clip]], label_sets: Sequence[str]
) -> tuple[list[int], list[Clip], int]:
    """The shards that need work, the clips to make, and how many usable ones are stored."""
    store, stream = staging.store, staging.recipe.stream
    sizes, pending, new, num_stored = store.sizes(stream), [], [], 0

    def compare(shard: int) -> tuple[bool, list[Clip], int]:
        index = usable_index(store, stream, shard, sizes)
        entries = root_entries(staging, shards[shard], label_sets)
        stored = {(each.id, each.input): each.member for each in index.entries} if index else {}
        pairs = zip(shards[shard], entries, strict=True)
        clips = [clip for clip, entry in pairs if (entry.id, entry.input) not in stored]
        return is_current(index, entries), clips, sum(map(bool, stored.values()))

    for shard, (is_done, clips, count) in zip(shards, store.map(compare, shards), strict=True):
        pending += [] if is_done else [shard]
        new += clips
        num_stored += count
    return pending, new, num_stored


def _source(clip: Clip) -> SourceFile:
    assert clip.source is not None
    return clip.source


def root_entries(staging: Staging, clips: Sequence[Clip], label_sets: Sequence[str]) -> list[Entry]:
    entries = []
    for clip in clips:
        sample: dict[str, object] = {"id": clip.id, "label": clip.labels[0]}
        if len(label_sets) > 1:
            sample["labels"] = dict(zip(label_sets, clip.labels, strict=True))
        entries.append(
            Entry(clip.id, staging.identity(_source(clip), clip.span), json.dumps(sample))
        )
    return entries


def stage(
    unpacker: Unpacker, tree: Tree, clips: Sequence[Clip], guarded: Collection[str]
) -> dict[str, Entry]:
    """Returns each clip's staged entry, and refuses if one in `guarded` has failed."""
    staging = unpacker.staging
    keys = {x.id: (_source(x).path, staging.identity(_source(x), x.span)) for x in clips}
    staged = staging.entries() if clips else {}
    wanted: dict[SourceFile, dict[Span | None, None]] = {}
    for clip in clips:
        if keys[clip.id] not in staged:
            wanted.setdefault(_source(clip), {})[clip.span] = None
    if wanted:
        unpacker.stage(tree, {file: list(spans) for file, spans in wanted.items() if file.archive})
        tasks = [staging.file_task(file, list(x)) for file, x in wanted.items() if not file.archive]
        with forget_failed_shards(staging.store, STAGING):
            unpacker.runner.run(tasks, title="prepare", unit="clips")
        staged = staging.entries()
    if lost := [clip_id for clip_id, key in keys.items() if key not in staged]:
        raise JobError(f"the source of {lost[0]} changed during the ingest. Run it again.")
    entries = {clip_id: staged[key] for clip_id, key in keys.items()}
    _refuse_failures(staging, {x: each for x, each in entries.items() if x in guarded})
    return entries


def _refuse_failures(staging: Staging, entries: Mapping[str, Entry]) -> None:
    if failed := [clip_id for clip_id, entry in entries.items() if entry.error]:
        # They must be tried again, since a backup may restore a file with its size and time.
        stale = {entries[clip_id] for clip_id in failed}
        forget_shards(staging.store, STAGING, lambda index: not stale.isdisjoint(index.entries))
        raise StoreError(
            f"{len(failed):,} stored clips must be made anew and cannot be, such as {min(failed)}: "
            f"{entries[min(failed)].error}. Restore their files, or run `vidpipe ingest` with "
            "--overwrite to record them as failed."
        )


def _pack(
    staging: Staging,
    stream: str,
    shard: int,
    clips: Sequence[Clip],
    label_sets: Sequence[str],
    staged: Mapping[str, Entry],
    keep: Collection[str],
) -> Attempts:
    store, by_id, attempts = staging.store, {clip.id: clip for clip in clips}, Attempts()

    def make(entry: Entry) -> Iterable[Result]:
        if entry.id in staged:
            return copied(store, stream, staged[entry.id])
        clip, scratch = by_id[entry.id], functools.partial(new_file, store, stream)
        results = prepare(
            staging.recipe, Opener(staging.source, _source(clip)), [clip.span], scratch
        )
        return (result for _, result in attempts.record(_source(clip).path, results))

    wanted = root_entries(staging, clips, label_sets)
    written = update_shard(store, stream, shard, wanted, make, keep).entries
    attempts.kept = {a.id for a, b in zip(wanted, written, strict=True) if a.input != b.input}
    return attempts
