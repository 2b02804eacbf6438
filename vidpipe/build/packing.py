"""Bringing one shard of one stream up to date."""

import tempfile
from collections.abc import Callable, Mapping, Sequence
from typing import IO

from vidpipe.errors import BadClipError, DamagedError
from vidpipe.locations import Location
from vidpipe.packets import Encoded
from vidpipe.store.members import MemberReader
from vidpipe.store.shards import Entry, ShardIndex, read_index
from vidpipe.store.tars import ShardWriter
from vidpipe.store.writing import draft, remove, scratch_folder

Make = Callable[[str, IO[bytes]], Encoded]
"""Writes the member of the clip with this id to a file."""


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
    store: Location, stream: str, shard: int, wanted: Sequence[Entry], make: Make
) -> ShardIndex:
    """Copies the members whose input is unchanged, and makes the rest."""
    old = usable_index(store, stream, shard)
    if old and is_current(old, wanted):
        return old
    reusable = {(entry.id, entry.input): entry for entry in old.entries} if old else {}
    with draft(store, stream) as tar:
        writer = ShardWriter(store, stream, shard, tar)
        for entry in wanted:
            with tempfile.TemporaryFile(dir=scratch_folder(store, stream)) as file:
                stored = reusable.get((entry.id, entry.input))
                try:
                    encoded = _copy(store, stored, file) if stored else make(entry.id, file)
                except BadClipError as error:
                    writer.add_failure(entry, str(error))
                else:
                    writer.add(entry, file, encoded)
        new = writer.commit()
    if old and old.tar and old.tar != new.tar:
        remove(store, f"{stream}/{old.tar}")
    return new


def _copy(store: Location, entry: Entry, file: IO[bytes]) -> Encoded:
    if entry.member is None:
        raise BadClipError(entry.error)
    return MemberReader(store, entry.member).copy_to(file, entry.digest)
