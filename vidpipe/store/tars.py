"""Writing one shard: a WebDataset tar, then the index that commits it."""

import dataclasses
import io
import os
import re
import tarfile
import zlib
from typing import IO

from vidpipe.errors import BadClipError
from vidpipe.locations import Location
from vidpipe.packets import Result
from vidpipe.store.shards import Entry, Member, ShardIndex, write_index
from vidpipe.store.writing import digest_of, file_digest, publish

_MAX_KEY_LENGTH = 200


def sample_key(clip_id: str) -> str:
    """WebDataset ends a key at its first dot, so that and all else unusual is percent-encoded."""
    key = re.sub(rb"[^\w-]", lambda match: b"%%%02X" % match[0][0], clip_id.encode()).decode()
    if len(key) > _MAX_KEY_LENGTH or key.startswith("__"):  # WebDataset skips __names__
        key = f"{key.lstrip('_')[: _MAX_KEY_LENGTH - 33]}~{digest_of(clip_id)}"
    return key


def add_to_tar(tar: tarfile.TarFile, name: str, file: IO[bytes]) -> tuple[int, int]:
    """Returns the offset and size of the data."""
    header = tarfile.TarInfo(name)
    header.size = file.seek(0, os.SEEK_END)
    file.seek(0)
    tar.addfile(header, file)
    return tar.offset - header.size - -header.size % tarfile.BLOCKSIZE, header.size


class ShardWriter:
    def __init__(self, store: Location, stream: str, shard: int, draft: IO[bytes]) -> None:
        self._store, self._stream, self._shard, self._draft = store, stream, shard, draft
        self._tar = tarfile.TarFile(fileobj=draft, mode="w", copybufsize=1 << 20)
        self._entries: list[Entry] = []

    def add(self, entry: Entry, result: Result) -> None:
        if isinstance(result, BadClipError):
            self._entries.append(dataclasses.replace(entry, error=str(result)))
            return
        file, encoded = result
        key, table = sample_key(entry.id), encoded.packets.tobytes()
        member = Member(
            entry.id,
            self._stream,
            encoded.encoding,
            "",  # the tar is named after its content, once that is known
            *add_to_tar(self._tar, f"{key}.{encoded.encoding.extension}", file),
            *add_to_tar(self._tar, f"{key}.packets", io.BytesIO(table)),
            zlib.crc32(table),
        )
        add_to_tar(self._tar, f"{key}.json", io.BytesIO(entry.sample.encode()))
        self._entries.append(dataclasses.replace(entry, member=member, digest=file_digest(file)))

    def commit(self) -> ShardIndex:
        self._tar.close()
        tar, size = None, 0
        if any(entry.member for entry in self._entries):
            size = self._draft.tell()
            tar = f"{self._shard:06d}-{file_digest(self._draft)}.tar"
            publish(self._store, self._draft, f"{self._stream}/{tar}")
        entries = [
            dataclasses.replace(entry, member=dataclasses.replace(entry.member, tar=tar))
            if entry.member and tar
            else entry
            for entry in self._entries
        ]
        index = ShardIndex(entries, tar, size)
        write_index(self._store, self._stream, self._shard, index)
        return index
