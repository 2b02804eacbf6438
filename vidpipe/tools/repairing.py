"""Mending a store. A damaged shard is marked as out of date, and the usual job does the rest."""

import dataclasses
from collections.abc import Sequence

import pyarrow.compute as pc

from vidpipe.build.derive import derive
from vidpipe.build.layout import lay_out
from vidpipe.build.packing import mark_lost, usable_index
from vidpipe.build.planning import child_entries, parent_index, plan_for
from vidpipe.build.recipes import recorded_recipe, recorded_root_recipe
from vidpipe.build.revising import stored_source, stored_span
from vidpipe.build.root_stream import build_root, check_workers_for, root_entries, stage
from vidpipe.build.runner import Runner
from vidpipe.build.staging import Staging
from vidpipe.build.unpacking import Unpacker
from vidpipe.datasets.names import base_name
from vidpipe.datasets.tree import Tree
from vidpipe.errors import SourceError, StoreError, UsageError
from vidpipe.locations import Location, PathLike
from vidpipe.records import Clip, SourceFile
from vidpipe.store.manifest import Manifest, label_column, label_of, write_manifest
from vidpipe.store.shards import Entry
from vidpipe.store.store import Store
from vidpipe.store.streams import STAGING, Stream, write_stream
from vidpipe.store.writing import remove, remove_folder
from vidpipe.tools.shard_checks import Damage


def mend(
    store: Store,
    runner: Runner,
    damage: Sequence[Damage],
    useless: Sequence[str],
    source: PathLike | None,
) -> list[str]:
    """Returns what stood in the way. What cannot be made again is left as it is."""
    obstacles = []
    for name in sorted(store.streams, key=lambda name: len(store.ancestry(name))):
        own = [each for each in damage if each.stream == name]
        files = [path for path in useless if path.startswith(f"{name}/")]
        try:
            if own or files or store.state(name) != "ready":
                if name == store.root:
                    _mend_root(store, runner, own, files, source)
                else:
                    _mend_derived(store, runner, name, own, files)
                store.refresh()
        except (StoreError, SourceError, UsageError) as error:
            obstacles.append(f"{name} was not repaired: {error}")
    if store.root in store.streams and store.state(store.root) == "ready":
        remove_folder(store.location, STAGING)
    return obstacles


def _mend_derived(
    store: Store, runner: Runner, name: str, damage: Sequence[Damage], files: Sequence[str]
) -> None:
    stream = store.streams[name]
    parent, recipe = store.stream(stream.parent or "").name, recorded_recipe(stream)
    plan_for(store, name, recipe, parent, overwrite=False)  # fails if an ancestor is beyond repair
    is_ready = store.state(name) == "ready"
    store.streams[name] = _reopened(store.location, stream, damage)
    for each in damage:
        wanted = child_entries(stream, parent_index(store.location, parent, each.shard))
        _mark(store.location, each, wanted if is_ready else [])
    for path in files:
        remove(store.location, path)
    derive(plan_for(store, name, recipe, parent, overwrite=False), runner)


def _mend_root(
    store: Store,
    runner: Runner,
    damage: Sequence[Damage],
    files: Sequence[str],
    source: PathLike | None,
) -> None:
    location, stream, shards = store.location, store.streams[store.root], _stored_clips(store)
    if store.state(store.root) != "ready":
        raise StoreError("it is unfinished. Run its `vidpipe ingest` again.")
    around = location.url.rpartition("/")[0] or "/"
    tree = Tree(Location.of(source or around), skip=location)
    unpacker = Unpacker(Staging(location, tree.root, recorded_root_recipe(stream)), runner, None)
    lost = {x for each in damage for x in each.clips}
    lost.update(clip.id for each in damage if not each.index for clip in shards[each.shard])
    for each in damage:  # so that an ingest knows of them too, should the source not turn up
        if each.clips and (index := usable_index(location, stream.name, each.shard)):
            mark_lost(location, stream.name, each.shard, index, each.clips)
    guarded = set(store.manifest.filter(pc.field("status") == "ok")["id"].to_pylist())
    if lost:
        tree = _find_sources(shards, lost, tree, unpacker)
        to_make = [clip for clips in shards.values() for clip in clips if clip.id in lost]
        check_workers_for(unpacker, to_make)
        stage(unpacker, tree, to_make, guarded)
    names, reopened = list(store.label_sets), _reopened(location, stream, damage)
    for each in damage:
        _mark(location, each, root_entries(unpacker.staging, shards[each.shard], names))
    for path in files:
        remove(location, path)
    mended, _, _ = build_root(unpacker, tree, reopened, shards, names, guarded=guarded)
    assert mended.commit and stream.commit
    if mended.commit.ok != stream.commit.ok:
        raise StoreError("a failed clip now decodes. Run the store's `vidpipe ingest` again.")
    revised = dataclasses.replace(store.contents.description, root_revision=mended.commit.revision)
    write_manifest(location, Manifest(store.manifest, revised), store.contents)


def _reopened(store: Location, stream: Stream, damage: Sequence[Damage]) -> Stream:
    """No child may be made from a marked index."""
    if damage:
        write_stream(store, stream := dataclasses.replace(stream, commit=None))
    return stream


def _mark(store: Location, damage: Damage, wanted: Sequence[Entry]) -> None:
    """With no samples, the shard is packed again. `wanted` has the inputs that a catalog lacks."""
    if (index := damage.index) is None:
        return
    inputs = {entry.id: entry.input for entry in wanted}
    entries = [
        dataclasses.replace(x, input=x.input or inputs.get(x.id, ""), sample="")
        for x in index.entries
    ]
    size = store.size(f"{damage.stream}/{index.tar}") if index.tar else 0
    if size is None:  # the whole tar is gone, so only the failures are worth keeping
        entries = [entry for entry in entries if entry.member is None]
    if entries:
        rest = dataclasses.replace(index, entries=entries, tar_size=size or 0)
        mark_lost(store, damage.stream, damage.shard, rest, damage.clips)


def _stored_clips(store: Store) -> dict[int, list[Clip]]:
    """As the ingest laid them out."""
    label_sets, clips = list(store.label_sets.values()), []
    stored = store.manifest.filter(store.manifest["shard"].is_valid())
    settled = dict(zip(stored["id"].to_pylist(), stored["shard"].to_pylist(), strict=True))
    for row in (row for batch in stored.to_batches(4096) for row in batch.to_pylist()):
        labels = tuple(label_of(row[label_column(label_sets, each)]) for each in label_sets)
        clips.append(Clip(row["id"], stored_source(row), labels, span=stored_span(row)))
    return lay_out(clips, settled)


def _find_sources(
    shards: dict[int, list[Clip]], lost: set[str], tree: Tree, unpacker: Unpacker
) -> Tree:
    """Points the lost clips at files under the tree. No path that the store names is opened."""
    wanted = [(x, n) for x in shards.values() for n, clip in enumerate(x) if clip.id in lost]
    for with_archives in (False, True):
        tree = unpacker.unpacked(tree, None, by_name=False) if with_archives else tree
        files: dict[str, list[SourceFile]] = {}
        for file in (*tree.files, *tree.frame_folders):
            files.setdefault(base_name(file.path), []).append(file)
        found = [_same_file(clips[n].source, files) for clips, n in wanted]
        if all(found):
            for (clips, n), match in zip(wanted, found, strict=True):
                clips[n] = dataclasses.replace(clips[n], source=match)
            return tree
    clips, n = wanted[found.index(None)]
    raise SourceError(
        f"{tree} holds no single, unchanged source of {clips[n].id}. Give the download with "
        "--source, or run `vidpipe ingest` again; if the file is gone for good, with --overwrite."
    )


def _same_file(old: SourceFile | None, files: dict[str, list[SourceFile]]) -> SourceFile | None:
    """The tree may start above or below the ingest's SOURCE. Two candidates are one too many."""
    assert old is not None
    alike = [
        dataclasses.replace(file, frame_rate=old.frame_rate)
        for file in files.get(base_name(old.path), [])
        if (file.size_bytes, file.version) == (old.size_bytes, old.version)
        and (f"/{file.path}".endswith(f"/{old.path}") or old.path.endswith(f"/{file.path}"))
    ]
    alike = [file for file in alike if file.path == old.path] or alike
    return alike[0] if len(alike) == 1 else None
