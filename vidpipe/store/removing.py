"""Taking streams out of a store."""

from collections.abc import Sequence

from vidpipe.errors import StoreError, require
from vidpipe.locations import PathLike
from vidpipe.store import writing
from vidpipe.store.containment import require_contained
from vidpipe.store.locking import locked
from vidpipe.store.store import Store, open_store
from vidpipe.store.streams import OWN_FILE, RECORD, WEIGHTS, check_stream_name
from vidpipe.store.summary import Summary, info


def remove(store: PathLike | Store | None, streams: str | Sequence[str]) -> Summary:
    """Deletes derived streams, and returns the store's `info`. Children must be named too."""
    names = [streams] if isinstance(streams, str) else list(streams)
    opened = store if isinstance(store, Store) else open_store(store)
    with locked(opened.location):
        opened.refresh()
        for name in names:
            _check(opened, name, names)
        for name in sorted(names, key=lambda name: -len(opened.ancestry(name))):
            writing.remove(opened.location, f"{name}/{RECORD}")  # with this, the stream is gone
            writing.remove_folder(opened.location, name, OWN_FILE.fullmatch)
        opened.refresh()
        used = {f"{each.recipe.get('weights')}.pt" for each in opened.streams.values()}
        writing.remove_folder(opened.location, WEIGHTS, lambda name: name not in used)
    return info(opened)


def _check(store: Store, name: str, names: Sequence[str]) -> None:
    check_stream_name(name)
    require(name != store.root, f"{name!r} is the ingested stream; delete the store instead")
    require_contained(store.location, [name])
    if name not in store.streams and not any(map(OWN_FILE.fullmatch, store.location.sizes(name))):
        raise StoreError(
            f"{store.location} has no stream {name!r}, only {', '.join(store.streams)}"
        )
    line = [x for x in store.streams if any(each.name == name for each in store.ancestry(x))]
    if others := [each for each in line if each not in names]:
        raise StoreError(
            f"{', '.join(others)} cannot be read without {name!r}. Name {' '.join(line)} to "
            "remove them all."
        )
