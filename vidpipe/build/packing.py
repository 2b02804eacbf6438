"""Bringing one shard of one stream up to date."""

import dataclasses
import tempfile
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from typing import IO

from vidpipe.errors import BadClipError, DamagedError
from vidpipe.locations import Location
from vidpipe.packets import Encoded, Result
from vidpipe.store.members import MemberReader
from vidpipe.store.shards import Entry, ShardIndex, read_index
from vidpipe.store.tars import ShardWriter
from vidpipe.store.writing import draft, remove, scratch_folder

_IN_MEMORY_BYTES = 24 << 20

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
            sizes = {index.tar: store.fs.size(store.path(f"{stream}/{index.tar}"))}
    except (DamagedError, FileNotFoundError):
        return None
    return index if sizes.get(index.tar) == index.tar_size else None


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
        new = writer.commit()
    if old and old.tar and old.tar != new.tar:
        remove(store, f"{stream}/{old.tar}")
    return new
