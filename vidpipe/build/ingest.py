"""From a download to a store."""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from vidpipe.build.layout import lay_out
from vidpipe.build.packing import mark_lost, usable_index, usable_indexes
from vidpipe.build.preparing import RootRecipe, SkeletonRecipe, VideoRecipe
from vidpipe.build.recipes import stream_for
from vidpipe.build.revising import Revision, carry_over, with_fallbacks, without_manifest
from vidpipe.build.root_stream import build_root
from vidpipe.build.runner import Runner
from vidpipe.build.staging import Staging
from vidpipe.build.unpacking import Unpacker
from vidpipe.datasets.archives import find_archives
from vidpipe.datasets.cards import card, not_found
from vidpipe.datasets.catalogue import Selection, choose, find_adapter, subset_classes
from vidpipe.datasets.request import Adapter, Request
from vidpipe.datasets.tree import Tree
from vidpipe.errors import NothingFoundError, require
from vidpipe.locations import Location, PathLike
from vidpipe.records import Clip, Listing
from vidpipe.store.columns import make_manifest
from vidpipe.store.containment import require_contained
from vidpipe.store.manifest import (
    Description,
    Manifest,
    check_available,
    read_manifest,
    read_marker,
    write_manifest,
    write_marker,
)
from vidpipe.store.streams import Stream, read_streams
from vidpipe.store.summary import Summary, info, summarise_manifest

if TYPE_CHECKING:
    from distributed import Client


def ingest(
    dataset: str | Adapter,
    source: PathLike = ".",
    store: PathLike | None = None,
    *,
    annotations: PathLike | None = None,
    edition: str | None = None,
    subset: str | None = None,
    classes: Sequence[str] | None = None,
    mirror_pairs: Sequence[Sequence[str]] | None = None,
    untrimmed: bool = False,
    short_side: int | None = 256,
    fps: float | None = None,
    crf: float = VideoRecipe.crf,
    keep_bitstream: bool = False,
    intra: bool = False,
    overwrite: bool = False,
    keep_going: bool = False,
    dry_run: bool = False,
    workers: int | None = None,
    client: "Client | str | None" = None,
    progress: bool = True,
) -> Summary:
    """Makes or updates a store, by default `./<dataset>.vidpipe`, and returns its `info`.

    A dry run decodes and writes nothing, and counts every file that is there as ok.
    """
    name, adapter = find_adapter(dataset)
    require(subset is None or classes is None, "give either a subset or classes, not both")
    edition = edition and choose(name, "edition", str(edition), card(name).get("editions", []))
    recipe = _recipe(
        card(name),
        short_side=None if keep_bitstream else short_side,
        fps=card(name).get("fps") if fps is None else fps,
        crf=crf,
        keep_bitstream=keep_bitstream,
        intra=intra,
        untrimmed=untrimmed,
    )
    target = Location.of(store or f"{name}.vidpipe")
    check_available(target, name)
    selection = Selection(
        dataset=name,
        adapter=adapter,
        classes=classes if subset is None else subset_classes(name, subset),
        mirror_pairs=mirror_pairs,
        untrimmed=untrimmed,
    )
    tree = Tree(Location.of(source), skip=target)
    claim = functools.cache(lambda: None if read_marker(target) else write_marker(target, name))
    with Runner(workers, client, progress, keep_going) as runner:
        if not dry_run:
            runner.hold(target)
            check_available(target, name)  # another command may have come first
        previous = read_manifest(target)
        if mirror_pairs is None and previous:
            stated = previous.description.stated_pairs
            selection = dataclasses.replace(selection, mirror_pairs=stated)
        require_contained(target, [recipe.stream])
        stream = stream_for(recipe.stream, recipe, None, read_streams(target), overwrite)
        unpacker = Unpacker(Staging(target, tree.root, recipe), runner, None if dry_run else claim)
        lists = tree if annotations is None else _annotations(annotations, unpacker)
        listing = _list(selection, Request(tree, lists, edition, fps), unpacker)
        if not dry_run and not any(clip.source for clip in listing.clips):
            raise not_found(name, f"file for any of the {len(listing.clips):,} listed clips", tree)
        if keep_bitstream:
            _require_bitstreams(listing)
        revision = _revise(listing, previous, unpacker.staging, overwrite)
        if overwrite and not dry_run:
            _retry_failed(target, stream.name)
        manifest = _build(unpacker, tree, selection, stream, revision)
        if dry_run:
            return summarise_manifest(manifest)
        write_manifest(target, manifest, previous)
        unpacker.staging.clear()
        return info(target.url)


def _build(
    unpacker: Unpacker, tree: Tree, selection: Selection, stream: Stream, revision: Revision
) -> Manifest:
    present, kept = [clip for clip in revision.listing.clips if clip.source], set[str]()
    if unpacker.claim_store is None:
        catalog = pa.table({"id": pa.array([clip.id for clip in present], pa.string())})
    else:
        unpacker.claim_store()
        names = [label_set.name for label_set in revision.listing.label_sets]
        shards = lay_out(present, revision.shards)
        stream, catalog, kept = build_root(
            unpacker, tree, stream, shards, names, keep=revision.fallbacks, guarded=revision.guarded
        )
    listing = with_fallbacks(revision, kept)
    description = Description(
        selection.dataset,
        listing.label_sets,
        stream.name,
        stream.commit.revision if stream.commit else "",
        selection.mirror_pairs,
        listing.notes,
        listing.published,
        listing.edition,
    )
    return make_manifest(listing.clips, catalog, description)


def _revise(
    listing: Listing, previous: Manifest | None, staging: Staging, overwrite: bool
) -> Revision:
    store, stream = staging.store, staging.recipe.stream
    if previous is None and "fingerprint" in (marker := read_marker(store) or {}):
        return without_manifest(listing, usable_indexes(store, stream), marker, overwrite)

    @functools.cache
    def inputs(shard: int) -> dict[str, str]:
        index = usable_index(store, stream, shard)
        return {entry.id: entry.input for entry in index.entries} if index else {}

    def holds(shard: int, clip: Clip) -> bool:
        assert clip.source is not None
        return inputs(shard).get(clip.id) == staging.identity(clip.source, clip.span)

    return carry_over(listing, previous, holds, overwrite=overwrite)


def _retry_failed(store: Location, stream: str) -> None:
    for shard, index in usable_indexes(store, stream).items():
        if failed := {entry.id for entry in index.entries if entry.error}:
            mark_lost(store, stream, shard, index, failed)


def _require_bitstreams(listing: Listing) -> None:
    require(
        not any(clip.span or (clip.source and clip.source.frame_rate) for clip in listing.clips),
        "segments and folders of frames have no bitstream to keep; try a low --crf",
    )


def _recipe(facts: dict[str, Any], **options: Any) -> RootRecipe:
    video = VideoRecipe(**options)
    require(facts.get("long_videos") or not video.untrimmed, "only EPIC can be untrimmed")
    if "skeleton" not in facts:
        return video
    require(video == VideoRecipe(), "options for video have no meaning for skeletons")
    return SkeletonRecipe(**facts["skeleton"])


def _annotations(path: PathLike, unpacker: Unpacker) -> Tree:
    tree = Tree(Location.of(path))
    return (
        dataclasses.replace(unpacker, claim_store=None).unpacked(tree, None)
        if tree.is_file
        else tree
    )


def _list(selection: Selection, request: Request, unpacker: Unpacker) -> Listing:
    """Archives are opened only if the loose files leave something out."""
    tree = request.source
    has_archives = not card(selection.dataset).get("long_videos") and find_archives(tree)
    has_lists = card(selection.dataset).get("lists", True)
    is_wanted: Callable[[str], bool] | None = _class_filter(selection)
    try:
        listing = selection.list(request)
    except NothingFoundError:
        if not has_archives:
            raise
    else:
        if not has_archives or (has_lists and all(clip.source for clip in listing.clips)):
            return listing
        if any(clip.span for clip in listing.clips):
            is_wanted = None  # whole videos would be of no use
    unpacked = unpacker.unpacked(tree, is_wanted, by_name=has_lists)
    lists = unpacked if request.annotations is tree else request.annotations
    return selection.list(dataclasses.replace(request, source=unpacked, annotations=lists))


def _class_filter(selection: Selection) -> Callable[[str], bool]:
    """Spares the members in the folder of a class that was not asked for."""
    unwanted = set()
    if selection.classes is not None:
        known = card(selection.dataset).get("classes", ())
        unwanted = {x.lower() for x in known} - {x.lower() for x in selection.classes}
    return lambda path: unwanted.isdisjoint(path.lower().split("/")[-2:-1])
