"""The staging area, for sources that are best read in their own order: archives and long videos.

Stored clips that are made anew pass through it too, so that a failure shows before any is lost.
It holds shards like any stream's. Their entries are named by source path, and packing copies them.
"""

import functools
import itertools
import secrets
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from vidpipe.build.attempts import Attempts
from vidpipe.build.opening import Opener
from vidpipe.build.packing import new_file, usable_index, usable_indexes
from vidpipe.build.preparing import RootRecipe, prepare
from vidpipe.build.recipes import recipe_json
from vidpipe.build.runner import Task
from vidpipe.datasets.archive_formats import Chunks
from vidpipe.locations import Location
from vidpipe.records import SourceFile, Span
from vidpipe.store.shards import Entry
from vidpipe.store.streams import STAGING
from vidpipe.store.tars import ShardWriter
from vidpipe.store.writing import digest_of, draft, publish, remove, remove_folder

_BATCH_BYTES = 16 << 20
_BATCH_FILES = 32

Spans = Sequence[Span | None]


@dataclass(frozen=True)
class Staging:
    store: Location
    source: Location
    recipe: RootRecipe

    @functools.cached_property
    def _recipe_digest(self) -> str:
        return digest_of(recipe_json(self.recipe))

    def identity(self, file: SourceFile, span: Span | None) -> str:
        """An entry's `input`. It leaves out the path, so that a moved download is the same."""
        times = span and [float(span.start_seconds), float(span.end_seconds)]
        rate = float(file.frame_rate or 0)
        return digest_of(self._recipe_digest, file.size_bytes, file.version, rate, times)

    def entries(self) -> dict[tuple[str, str], Entry]:
        """What is staged, by source path and identity."""
        indexes = usable_indexes(self.store, STAGING).values()
        return {(entry.id, entry.input): entry for index in indexes for entry in index.entries}

    def clear(self) -> None:
        remove_folder(self.store, STAGING)

    def file_task(self, file: SourceFile, spans: Spans) -> Task:
        sources = [(Opener(self.source, file), spans)]
        return Task(functools.partial(self._stage, next(_shard_numbers), sources), len(spans))

    def member_tasks(self, members: Iterable[tuple[SourceFile, Spans, Chunks]]) -> Iterator[Task]:
        """Copies members into small batches that workers can read, each when its task is taken."""
        members = iter(members)
        for first in members:
            shard, batch = next(_shard_numbers), []
            with draft(self.store, STAGING) as raw:
                for file, spans, chunks in itertools.chain([first], members):
                    start = raw.tell()
                    raw.writelines(chunks)
                    batch.append((file, spans, raw.tell() - start))
                    if raw.tell() >= _BATCH_BYTES or len(batch) == _BATCH_FILES:
                        break
                publish(self.store, raw, f"{STAGING}/{shard}.raw")
            yield Task(functools.partial(self._stage_batch, shard, batch), len(batch))

    def _stage(self, shard: int, sources: Iterable[tuple[Opener, Spans]]) -> Attempts:
        scratch, attempts = functools.partial(new_file, self.store, STAGING), Attempts()
        with draft(self.store, STAGING) as tar:
            writer = ShardWriter(self.store, STAGING, shard, tar)
            for opener, spans in sources:
                file, results = opener.file, prepare(self.recipe, opener, spans, scratch)
                for index, result in attempts.record(file.path, results):
                    writer.add(Entry(file.path, self.identity(file, spans[index]), "{}"), result)
            writer.commit()
        return attempts

    def _stage_batch(self, shard: int, batch: Sequence[tuple[SourceFile, Spans, int]]) -> Attempts:
        name = f"{STAGING}/{shard}.raw"

        def copies() -> Iterator[tuple[Opener, Spans]]:
            with self.store.open(name) as raw:
                for file, spans, size in batch:
                    with tempfile.SpooledTemporaryFile(_BATCH_BYTES) as copy:
                        for start in range(0, size, _BATCH_BYTES):
                            copy.write(raw.read(min(_BATCH_BYTES, size - start)))
                        yield Opener(self.source, file, copy), spans

        attempts = Attempts()
        try:
            attempts = self._stage(shard, copies())
        except FileNotFoundError:  # this task ran twice, and the other run has finished
            if usable_index(self.store, STAGING, shard) is None:
                raise
        remove(self.store, name)
        return attempts


# Starting at random keeps a rerun's shards apart from those that it finds.
_shard_numbers = itertools.count(secrets.randbelow(1 << 30))
