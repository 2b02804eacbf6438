"""From a download to a store."""

import dataclasses
import functools
import json
from collections.abc import Sequence
from typing import IO, TYPE_CHECKING

import pyarrow as pa
import pyarrow.compute as pc

from vidpipe.build.layout import lay_out
from vidpipe.build.packing import is_current, update_shard, usable_index
from vidpipe.build.preparing import VideoRecipe
from vidpipe.build.recipes import recipe_json, stream_for
from vidpipe.build.revising import carry_over
from vidpipe.build.runner import Runner, Task
from vidpipe.datasets.cards import not_found
from vidpipe.datasets.catalogue import find_adapter, list_dataset
from vidpipe.datasets.request import Request
from vidpipe.datasets.tree import Tree, extension
from vidpipe.locations import Location, PathLike
from vidpipe.packets import Encoded
from vidpipe.records import Clip, LabelSet
from vidpipe.store.manifest import (
    OUTCOME,
    Description,
    check_available,
    make_manifest,
    read_manifest,
    write_manifest,
    write_marker,
)
from vidpipe.store.shards import Entry
from vidpipe.store.streams import Stream, commit_stream, read_streams, write_stream
from vidpipe.store.summary import Summary, info, summarise_manifest
from vidpipe.store.writing import digest_of

if TYPE_CHECKING:
    from distributed import Client


def ingest(
    dataset: str,
    source: PathLike = ".",
    store: PathLike | None = None,
    *,
    annotations: PathLike | None = None,
    subset: str | None = None,
    classes: Sequence[str] | None = None,
    mirror_pairs: Sequence[Sequence[str]] | None = None,
    short_side: int | None = 256,
    fps: float | None = None,
    crf: float = VideoRecipe.crf,
    keep_bitstream: bool = False,
    overwrite: bool = False,
    dry_run: bool = False,
    workers: int | None = None,
    client: "Client | str | None" = None,
    progress: bool = True,
) -> Summary:
    """Makes or updates a store, by default `./<dataset>.vidpipe`, and returns its `info`.

    A dry run decodes and writes nothing, and counts every file that is there as ok.
    """
    find_adapter(dataset)
    runner = Runner(workers=workers, client=client, progress=progress)
    short_side = None if keep_bitstream else short_side
    recipe = VideoRecipe(short_side=short_side, fps=fps, crf=crf, keep_bitstream=keep_bitstream)
    target = Location.of(store or f"{dataset}.vidpipe")
    check_available(target, dataset)
    previous, streams = read_manifest(target), read_streams(target)
    stream = stream_for("rgb", recipe, None, streams, overwrite)
    if mirror_pairs is None and previous:
        mirror_pairs = previous.description.stated_pairs

    tree = Tree(Location.of(source), skip=target)
    request = Request(tree, tree if annotations is None else Tree(Location.of(annotations)))
    listing = list_dataset(
        dataset, request, subset=subset, classes=classes, mirror_pairs=mirror_pairs
    )
    if not dry_run and not any(clip.source for clip in listing.clips):
        raise not_found(dataset, f"file for any of the {len(listing.clips):,} listed clips", tree)
    same_recipe = stream is streams.get(stream.name)
    listing, settled = carry_over(listing, previous, same_recipe=same_recipe, overwrite=overwrite)
    description = Description(
        dataset, listing.label_sets, stream.name, "", mirror_pairs, listing.notes
    )
    if dry_run:
        found = pa.table({"id": pa.array([x.id for x in listing.clips if x.source], pa.string())})
        outcomes = _outcomes(listing.clips, found)
        return summarise_manifest(make_manifest(listing.clips, outcomes, description))

    if previous is None:
        write_marker(target, dataset)
    shards = lay_out([clip for clip in listing.clips if clip.source], settled)
    tasks = _pending_tasks(target, stream, tree.root, recipe, shards, listing.label_sets)
    if tasks:
        stream = dataclasses.replace(stream, commit=None)
        write_stream(target, stream)
    runner.run(tasks, title="ingest", unit="clips")
    stream, catalog = commit_stream(target, stream, list(shards), None)
    assert stream.commit is not None
    description = dataclasses.replace(description, root_revision=stream.commit.revision)
    manifest = make_manifest(listing.clips, _outcomes(listing.clips, catalog), description)
    if manifest != previous:
        write_manifest(target, manifest)
    return info(target.url)


def _pending_tasks(
    store: Location,
    stream: Stream,
    source: Location,
    recipe: VideoRecipe,
    shards: dict[int, list[Clip]],
    label_sets: Sequence[LabelSet],
) -> list[Task]:
    names, sizes = [each.name for each in label_sets], store.sizes(stream.name)
    tasks = []
    for shard, clips in shards.items():
        index = usable_index(store, stream.name, shard, sizes)
        if index is None or not is_current(index, _entries(clips, recipe, names)):
            run = functools.partial(
                _ingest_shard, store, stream.name, shard, source, recipe, clips, names
            )
            tasks.append(Task(run, len(clips)))
    return tasks


def _entries(clips: Sequence[Clip], recipe: VideoRecipe, label_sets: Sequence[str]) -> list[Entry]:
    options, entries = recipe_json(recipe), []
    for clip in clips:
        assert clip.source is not None
        sample: dict[str, object] = {"id": clip.id, "label": clip.labels[0]}
        if len(label_sets) > 1:
            sample["labels"] = dict(zip(label_sets, clip.labels, strict=True))
        identity = digest_of(options, clip.source.size_bytes, clip.source.version)
        entries.append(Entry(clip.id, identity, json.dumps(sample)))
    return entries


def _ingest_shard(
    store: Location,
    stream: str,
    shard: int,
    source: Location,
    recipe: VideoRecipe,
    clips: Sequence[Clip],
    label_sets: Sequence[str],
) -> None:
    paths = {clip.id: clip.source.path for clip in clips if clip.source}

    def make(clip_id: str, target: IO[bytes]) -> Encoded:
        with source.open(paths[clip_id]) as file:
            return recipe.make(file, extension(paths[clip_id])[1:], target)

    update_shard(store, stream, shard, _entries(clips, recipe, label_sets), make)


def _outcomes(clips: Sequence[Clip], catalog: pa.Table) -> pa.Table:
    """A clip that is not in the catalog is missing."""
    ids = pa.array([clip.id for clip in clips], pa.string())
    rows = catalog.take(pc.index_in(ids, catalog["id"].combine_chunks()))
    columns = {
        field.name: rows[field.name]
        if field.name in rows.column_names
        else pa.nulls(len(rows), field.type)
        for field in OUTCOME
    }
    outcome = pc.if_else(columns["error"].is_valid(), "failed", "ok")
    return pa.table(columns | {"status": pc.if_else(rows["id"].is_valid(), outcome, "missing")})
