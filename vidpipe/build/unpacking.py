"""Archives as a source. One pass both lists an archive and stages its videos."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import pyarrow as pa

from vidpipe.build.packing import forget_failed_shards
from vidpipe.build.runner import Runner
from vidpipe.build.staging import Spans, Staging
from vidpipe.datasets.annotations import ANNOTATION_EXTENSIONS, check_size
from vidpipe.datasets.archive_formats import Chunks, Packed
from vidpipe.datasets.archives import Archive, find_archives
from vidpipe.datasets.names import VIDEO_EXTENSIONS, base_name, extension
from vidpipe.datasets.ntu import SKELETON_EXTENSION
from vidpipe.datasets.tree import Tree
from vidpipe.errors import DamagedError
from vidpipe.records import SourceFile
from vidpipe.store.documents import read_table
from vidpipe.store.streams import ARCHIVES, STAGING
from vidpipe.store.writing import digest_of, write_table

_MEDIA_EXTENSIONS = VIDEO_EXTENSIONS | {SKELETON_EXTENSION}
_CONTENTS = pa.schema({"path": pa.string(), "size": pa.int64(), "data": pa.large_binary()})

_ToStage = tuple[SourceFile, Spans, Chunks]
_Listed = tuple[str, int, bytes | None]
"""A member's path and size, and its bytes if it may be an annotation."""


@dataclass(frozen=True)
class Unpacker:
    staging: Staging
    runner: Runner
    claim_store: Callable[[], None] | None
    """Called before the first write. None for a dry run, which writes nothing."""

    def unpacked(
        self, tree: Tree, is_wanted: Callable[[str], bool] | None, *, by_name: bool = True
    ) -> Tree:
        """The tree with the members of its archives. Those that may be wanted are staged too.

        A store remembers what each archive holds, so that a rerun need not read it. Members that
        are already unpacked are left out; with `by_name`, in whatever folder they lie.
        """
        archives = find_archives(tree)
        contents = {archive: self._remembered(archive) for archive in archives}
        unread = [archive for archive, listed in contents.items() if listed is None]
        is_loose = _loose_test(tree, by_name)
        staged = self.staging.entries() if unread and is_wanted else {}

        def to_stage(archive: Archive, members: Iterator[Packed]) -> Iterator[_ToStage]:
            listed: list[_Listed] = []
            annotation_bytes = 0
            for path, size, chunks in members:
                if extension(path) in ANNOTATION_EXTENSIONS:
                    annotation_bytes += size
                    check_size(f"the text in {archive.path}", annotation_bytes)
                    listed.append((path, size, b"".join(chunks)))
                elif extension(path) in _MEDIA_EXTENSIONS:
                    listed.append((path, size, None))
                    file = _member(archive, path, size)
                    is_new = not is_loose(path, size) and (
                        (path, self.staging.identity(file, None)) not in staged
                    )
                    if self.claim_store and is_wanted and is_new and is_wanted(path):
                        self.claim_store()
                        yield file, [None], chunks
            contents[archive] = listed
            self._remember(archive, listed)

        if unread and self.claim_store and is_wanted:
            self.runner.check()
        self._read(unread, to_stage)
        members, annotations = [], dict[str, bytes]()
        for archive, listed in contents.items():
            for path, size, data in listed or ():
                if not is_loose(path, size):
                    members.append(_member(archive, path, size))
                    annotations |= {} if data is None else {path: data}
        return tree.with_members(members, annotations)

    def stage(self, tree: Tree, wanted: Mapping[SourceFile, Spans]) -> None:
        """For members that the first pass could not know to be wanted."""

        def to_stage(archive: Archive, members: Iterator[Packed]) -> Iterator[_ToStage]:
            for path, size, chunks in members:
                if (file := _member(archive, path, size)) in wanted:
                    yield file, wanted[file], chunks

        paths = {file.archive for file in wanted}
        self._read([each for each in find_archives(tree) if each.path in paths], to_stage)

    def _read(
        self,
        archives: Sequence[Archive],
        to_stage: Callable[[Archive, Iterator[Packed]], Iterator[_ToStage]],
    ) -> None:
        if not archives:
            return
        total = sum(archive.size_bytes for archive in archives) or 1
        megabytes = round(total / 1e6) or 1
        with (
            self.runner.bar(megabytes, "archives", "MB") as bar,
            forget_failed_shards(self.staging.store, STAGING),
        ):

            def on_read(size_bytes: int) -> None:
                bar.update(min(size_bytes * megabytes / total, megabytes - bar.n))

            members = (x for each in archives for x in to_stage(each, each.members(on_read)))
            for _ in self.runner.completed(self.staging.member_tasks(members)):
                pass

    def _remembered(self, archive: Archive) -> list[_Listed] | None:
        try:
            table = read_table(self.staging.store, _contents_name(archive))
        except (FileNotFoundError, DamagedError):
            return None
        return list(zip(*(table[name].to_pylist() for name in _CONTENTS.names), strict=True))

    def _remember(self, archive: Archive, listed: list[_Listed]) -> None:
        if self.claim_store and any(data is None for _, _, data in listed):
            self.claim_store()
            table = pa.table(list(zip(*listed, strict=True)), schema=_CONTENTS)
            write_table(self.staging.store, _contents_name(archive), table)


def _loose_test(tree: Tree, by_name: bool) -> Callable[[str, int], bool]:
    loose: dict[tuple[str, int], list[str]] = {}
    for file in tree.files:
        loose.setdefault((base_name(file.path), file.size_bytes), []).append(f"/{file.path}")

    def is_loose(path: str, size: int) -> bool:
        alike = loose.get((base_name(path), size), [])
        return any(by_name or x.endswith(f"/{path}") or path.endswith(x) for x in alike)

    return is_loose


def _member(archive: Archive, path: str, size: int) -> SourceFile:
    return SourceFile(path, size, archive.version, archive.path)


def _contents_name(archive: Archive) -> str:
    return f"{ARCHIVES}/{digest_of(archive.path, archive.version)}.parquet"
