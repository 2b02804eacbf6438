"""Bringing one shard of one stream up to date."""

import contextlib
import dataclasses
import tempfile
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from typing import IO

from vidpipe.build.attempts import TooManyFailuresError
from vidpipe.errors import BadClipError, DamagedError, StoreError
from vidpipe.locations import Location
from vidpipe.packets import Encoded, Result
from vidpipe.store.members import MemberReader
from vidpipe.store.shards import Entry, ShardIndex, index_name, read_index, write_index
from vidpipe.store.tars import ShardWriter
from vidpipe.store.writing import draft, remove, scratch_folder

_IN_MEMORY_BYTES = 16 << 20

Make = Callable[[Entry], Iterable[Result]]
"""Gives the one result for an entry. Its file stays open until the iteration ends."""


def new_file(store: Location, folder: str) -> IO[bytes]:
    return tempfile.SpooledTemporaryFile(_IN_MEMORY_BYTES, dir=str(scratch_folder(store, folder)))


def written(
    store: Location, folder: str, write: Callable[[IO[bytes]], Encoded]
) -> Iterator[Result]:
    with new_file(store, folder) as file:
        try:
            encoded = write(file)
        except BadClipError as error:
            yield error
        else:
            yield file, encoded


def copied(store: Location, folder: str, entry: Entry) -> Iterable[Result]:
    if entry.member is None:
        return [BadClipError(entry.error)]
    reader = MemberReader(store, entry.member)
    return written(store, folder, lambda file: reader.copy_to(file, entry.digest))


def usable_index(
    store: Location, stream: str, shard: int, sizes: Mapping[str, int] | None = None
) -> ShardIndex | None:
    """The shard's index, if it and its tar are there. `sizes` lists the stream's folder."""
    try:
        index = read_index(store, stream, shard)
        if index is None or index.tar is None:
            return index
        if sizes is None:
            sizes = {index.tar: store.size(f"{stream}/{index.tar}") or -1}
    except DamagedError:
        return None
    return index if sizes.get(index.tar) == index.tar_size else None


def usable_indexes(store: Location, stream: str) -> dict[int, ShardIndex]:
    sizes = store.sizes(stream)
    shards = [int(name[:-8]) for name in sizes if name.endswith(".parquet") and name[0].isdigit()]
    indexes = store.map(lambda shard: usable_index(store, stream, shard, sizes), shards)
    return {shard: index for shard, index in zip(shards, indexes, strict=True) if index}


def forget_shards(store: Location, stream: str, is_unwanted: Callable[[ShardIndex], bool]) -> None:
    """Without its index, a shard is made again."""
    for shard, index in usable_indexes(store, stream).items():
        if is_unwanted(index):
            remove(store, f"{stream}/{index_name(shard)}")


@contextlib.contextmanager
def forget_failed_shards(store: Location, *streams: str) -> Iterator[None]:
    """When a job gives up, the fault may lie with the machine, so a rerun must try them again."""
    try:
        yield
    except TooManyFailuresError:
        for stream in streams:
            forget_shards(store, stream, lambda index: index.tar is None)
        raise


def lost_clips(store: Location, index: ShardIndex, decode: bool = False) -> Iterator[str]:
    for entry in index.entries:
        try:
            if entry.member:
                reader = MemberReader(store, entry.member)
                with tempfile.SpooledTemporaryFile(_IN_MEMORY_BYTES) as copy:
                    reader.copy_to(copy, entry.digest)
                if decode:
                    reader.decode_all()
        except StoreError:
            yield entry.id


def mark_lost(
    store: Location, stream: str, shard: int, index: ShardIndex, lost: Collection[str]
) -> None:
    """With no input, the next job makes them again."""
    entries = [dataclasses.replace(x, input="") if x.id in lost else x for x in index.entries]
    write_index(store, stream, shard, dataclasses.replace(index, entries=entries))


def is_current(index: ShardIndex | None, wanted: Sequence[Entry]) -> bool:
    stored = [Entry(each.id, each.input, each.sample) for each in index.entries] if index else None
    return stored == list(wanted)


def update_shard(
    store: Location,
    stream: str,
    shard: int,
    wanted: Sequence[Entry],
    make: Make,
    keep: Collection[str] = (),
) -> ShardIndex:
    """Copies the members whose input is unchanged, and makes the rest.

    Clips in `keep` hold on to their stored member, and its input, if making a new one fails.
    """
    old = usable_index(store, stream, shard)
    if old and is_current(old, wanted):
        return old
    try:
        new = _pack(store, stream, shard, wanted, make, keep, old)
    except StoreError as error:
        now = usable_index(store, stream, shard)
        if now and is_current(now, wanted):  # this task ran twice, and the old tar is gone
            return now
        if now and (lost := {x.id for x in now.entries if x.input} & {*lost_clips(store, now)}):
            mark_lost(store, stream, shard, now, lost)
            raise DamagedError(
                f"{len(lost):,} clips of {store}/{stream}/{now.tar} are damaged. Run this command "
                "again, and it makes them anew."
            ) from error
        raise
    if old and old.tar and old.tar != new.tar:
        remove(store, f"{stream}/{old.tar}")
    return new


def _pack(
    store: Location,
    stream: str,
    shard: int,
    wanted: Sequence[Entry],
    make: Make,
    keep: Collection[str],
    old: ShardIndex | None,
) -> ShardIndex:
    before = {entry.id: entry for entry in old.entries} if old else {}
    with draft(store, stream) as tar:
        writer = ShardWriter(store, stream, shard, tar)
        for entry in wanted:
            stored = before.get(entry.id)
            is_same = stored is not None and stored.input == entry.input
            for result in copied(store, stream, stored) if stored and is_same else make(entry):
                if isinstance(result, BadClipError) and entry.id in keep and stored:
                    for kept in copied(store, stream, stored):
                        writer.add(dataclasses.replace(entry, input=stored.input), kept)
                else:
                    writer.add(entry, result)
        return writer.commit()
