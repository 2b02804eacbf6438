"""Building the shards of the stream that is made from the source."""

import dataclasses
import functools
import json
from collections.abc import Collection, Iterable, Mapping, Sequence

import pyarrow as pa

from vidpipe.build.opening import Opener
from vidpipe.build.packing import copied, is_current, new_file, update_shard, usable_index
from vidpipe.build.preparing import prepare
from vidpipe.build.runner import Task
from vidpipe.build.staging import Staging
from vidpipe.build.unpacking import Unpacker
from vidpipe.datasets.tree import Tree
from vidpipe.errors import JobError
from vidpipe.packets import Result
from vidpipe.records import Clip, SourceFile, Span
from vidpipe.store.shards import Entry
from vidpipe.store.streams import Stream, commit_stream, write_stream


def build_root(
    unpacker: Unpacker,
    tree: Tree,
    stream: Stream,
    shards: Mapping[int, Sequence[Clip]],
    label_sets: Sequence[str],
    keep: Collection[str],
) -> tuple[Stream, pa.Table, set[str]]:
    """Returns the committed stream, its catalog, and those of `keep` whose new source failed."""
    staging, runner, store = unpacker.staging, unpacker.runner, unpacker.staging.store
    sizes, pending, to_stage = store.sizes(stream.name), [], []
    for shard, clips in shards.items():
        index = usable_index(store, stream.name, shard, sizes)
        entries = _entries(staging, clips, label_sets)
        if not is_current(index, entries):
            pending.append(shard)
            stored = {(each.id, each.input) for each in index.entries} if index else set()
            new = (x for x, e in zip(clips, entries, strict=True) if (e.id, e.input) not in stored)
            to_stage += [x for x in new if x.span or (x.source and x.source.archive)]
    staged = _stage(unpacker, tree, to_stage)
    if pending:
        stream = dataclasses.replace(stream, commit=None)
        write_stream(store, stream)
    tasks = []
    for shard in pending:
        ready = {clip.id: staged[clip.id] for clip in shards[shard] if clip.id in staged}
        own = {clip.id for clip in shards[shard] if clip.id in keep}
        run = functools.partial(
            _pack, staging, stream.name, shard, shards[shard], label_sets, ready, own
        )
        tasks.append(
            Task(run, len(shards[shard]), sum(_source(x).size_bytes for x in shards[shard]))
        )
    kept = set[str]().union(*runner.run(tasks, title="ingest", unit="clips"))
    return *commit_stream(store, stream, list(shards), None), kept


def _source(clip: Clip) -> SourceFile:
    assert clip.source is not None
    return clip.source


def _entries(staging: Staging, clips: Sequence[Clip], label_sets: Sequence[str]) -> list[Entry]:
    entries = []
    for clip in clips:
        sample: dict[str, object] = {"id": clip.id, "label": clip.labels[0]}
        if len(label_sets) > 1:
            sample["labels"] = dict(zip(label_sets, clip.labels, strict=True))
        entries.append(
            Entry(clip.id, staging.identity(_source(clip), clip.span), json.dumps(sample))
        )
    return entries


def _stage(unpacker: Unpacker, tree: Tree, clips: Sequence[Clip]) -> dict[str, Entry]:
    """Returns each clip's staged entry."""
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
        unpacker.runner.run(tasks, title="cut", unit="clips")
        staged = staging.entries()
    if lost := [clip_id for clip_id, key in keys.items() if key not in staged]:
        raise JobError(f"the source of {lost[0]} changed during the ingest. Run it again.")
    return {clip_id: staged[key] for clip_id, key in keys.items()}


def _pack(
    staging: Staging,
    stream: str,
    shard: int,
    clips: Sequence[Clip],
    label_sets: Sequence[str],
    staged: Mapping[str, Entry],
    keep: Collection[str],
) -> set[str]:
    store, by_id = staging.store, {clip.id: clip for clip in clips}

    def make(entry: Entry) -> Iterable[Result]:
        if entry.id in staged:
            return copied(store, stream, staged[entry.id])
        clip, scratch = by_id[entry.id], functools.partial(new_file, store, stream)
        results = prepare(
            staging.recipe, Opener(staging.source, _source(clip)), [clip.span], scratch
        )
        return (result for _, result in results)

    wanted = _entries(staging, clips, label_sets)
    written = update_shard(store, stream, shard, wanted, make, keep).entries
    return {a.id for a, b in zip(wanted, written, strict=True) if a.input != b.input}
