"""Checking that a store's files are the ones that were written."""

import dataclasses
import functools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from vidpipe.build.cluster import Needed
from vidpipe.build.flow_methods import read_weights
from vidpipe.build.runner import Runner, Task
from vidpipe.errors import DamagedError
from vidpipe.locations import PathLike
from vidpipe.store.documents import read_table
from vidpipe.store.manifest import MARKER, marker_of, read_marker
from vidpipe.store.shards import CATALOG_COLUMNS, index_name
from vidpipe.store.store import Store, open_store
from vidpipe.store.streams import (
    OWN_FILE,
    RECORD,
    STAGING,
    Stream,
    read_catalog,
    revision_of,
    stream_folders,
)
from vidpipe.store.writing import DRAFT_NAME
from vidpipe.tools.repairing import mend
from vidpipe.tools.shard_checks import Damage, check_shard

if TYPE_CHECKING:
    from distributed import Client

_WORTH_A_CLUSTER_BYTES = 2 << 30


@dataclass(frozen=True)
class Finding:
    check: Literal["shard", "catalog", "state", "record", "weights", "leftover"]
    path: str
    message: str
    clips: tuple[str, ...] = ()


def verify(
    store: PathLike | Store | None = None,
    *,
    decode: bool = False,
    repair: bool = False,
    source: PathLike | None = None,
    workers: int | None = None,
    client: "Client | str | None" = None,
    progress: bool = True,
) -> dict[str, Any]:
    """Reads every byte, and with `decode` every frame. Leftovers are findings, but no problem.

    `repair` makes damaged clips again, from their parent stream or from under `source`, which
    defaults to the folder that holds the store.
    """
    opened = open_store(store)
    size_bytes = sum(x.commit.size_bytes for x in opened.streams.values() if x.commit)
    if workers is None and client is None and not decode and not repair:
        workers = 0 if size_bytes < _WORTH_A_CLUSTER_BYTES else None
    with Runner(workers, client, progress) as runner:
        if repair:
            runner.hold(opened.location)
            opened.refresh()
        runner.check(Needed(opened.location, MARKER))
        findings, damage = _examine(opened, runner, decode)
        repaired, obstacles = [], []
        if repair and findings:
            catalogs = [each.path for each in findings if each.check == "catalog"]
            leftovers = [each.path for each in findings if each.check == "leftover"]
            obstacles = mend(opened, runner, damage, catalogs + leftovers, source)
            opened.refresh()
            before, (findings, _) = findings, _examine(opened, runner, decode)
            repaired = [x for x in before if all(x.path != each.path for each in findings)]
    if isinstance(store, Store) and repair:
        store.refresh()
    problems = sum(finding.check != "leftover" for finding in findings)
    return {
        "store": str(opened.location),
        "ok": not problems,
        "problems": problems,
        "streams": {name: opened.state(name) for name in opened.streams},
        "size_bytes": size_bytes,
        "findings": list(map(dataclasses.asdict, findings)),
        "repaired": list(map(dataclasses.asdict, repaired)),
        "notes": obstacles,
    }


def _examine(store: Store, runner: Runner, decode: bool) -> tuple[list[Finding], list[Damage]]:
    findings, tasks = list(_records(store)), []
    shards = sorted(pc.unique(store.manifest["shard"]).drop_null().to_pylist())
    for name, stream in store.streams.items():
        if (state := store.state(name)) != "ready":
            findings.append(Finding("state", name, f"the stream is {state}"))
        if stream.commit is None:
            continue
        try:
            rows = _by_shard(_catalog(store, stream, state))
        except DamagedError as error:
            findings.append(Finding("catalog", stream.catalog_path, str(error)))
            rows = {}
        else:
            findings += _superseded(store, stream, rows)
        for shard in rows or shards:
            check = functools.partial(
                check_shard, store.location, stream, shard, rows.get(shard), state, decode
            )
            tasks.append(Task(check, 1))
    found = filter(None, runner.run(tasks, title="verify", unit="shards"))
    damage = sorted(found, key=lambda each: each.path)
    return findings + [Finding("shard", x.path, x.message, x.clips) for x in damage], damage


def _records(store: Store) -> Iterator[Finding]:
    location = store.location
    if read_marker(location) != marker_of(store.contents):
        problem = "it disagrees with the manifest. Run the store's `vidpipe ingest` again."
        yield Finding("record", MARKER, problem)
    for name in (each for each in stream_folders(location) if each not in store.streams):
        if name == store.root or any(map(OWN_FILE.fullmatch, location.sizes(name))):
            problem = "it is missing. Run the command that made the stream again."
            yield Finding("record", f"{name}/{RECORD}", problem)
    if not location.exists(store.root):
        yield Finding("record", store.root, "it is missing. Run `vidpipe ingest` again.")
    for name, stream in store.streams.items():
        try:
            if digest := stream.recipe.get("weights"):
                read_weights(location, digest)
        except DamagedError as error:
            yield Finding("weights", name, str(error))
    if store.root in store.streams and store.state(store.root) == "ready":
        names = [f"{STAGING}/{name}" for name in location.sizes(STAGING)]
        names += filter(DRAFT_NAME.fullmatch, location.sizes())
        yield from (Finding("leftover", name, "an interrupted job left it") for name in names)


def _catalog(store: Store, stream: Stream, state: str) -> pa.Table:
    assert stream.commit is not None
    try:
        read_table(store.location, stream.catalog_path)  # every column has its checksums
        catalog = read_catalog(store.location, stream, CATALOG_COLUMNS)
    except FileNotFoundError:
        raise DamagedError("it is missing") from None
    if revision_of(catalog) != stream.commit.revision:
        raise DamagedError("it is not the one that was committed")
    listed = store.manifest.select(["id", "shard"]).filter(store.manifest["shard"].is_valid())
    if state == "ready" and listed.sort_by("id") != catalog.select(["id", "shard"]).sort_by("id"):
        raise DamagedError("its clips are not those of the manifest")
    return catalog


def _by_shard(catalog: pa.Table) -> dict[int, pa.Table]:
    """Copies, since a pickled slice would carry the whole catalog."""
    shards, starts, counts = np.unique(catalog["shard"], return_index=True, return_counts=True)
    return {
        int(shard): catalog.take(np.arange(start, start + count))
        for shard, start, count in zip(shards, starts, counts, strict=True)
    }


def _superseded(store: Store, stream: Stream, rows: dict[int, pa.Table]) -> Iterator[Finding]:
    current = {*map(index_name, rows), stream.catalog_path.partition("/")[2]}
    current.update(tar for each in rows.values() for tar in pc.unique(each["tar"]).to_pylist())
    for name in sorted(store.location.sizes(stream.name).keys() - current):
        if OWN_FILE.fullmatch(name):
            yield Finding("leftover", f"{stream.name}/{name}", "nothing refers to it")
