"""Looking into stores without vidpipe's readers."""

import json
import tarfile
from pathlib import Path

import vidpipe
from tests.videos import HERE


def ingest_folder(source, **options):
    store = source.with_name("store")
    vidpipe.ingest("folder", source, store, **(HERE | options))
    return vidpipe.open(store)


def stored_files(store, stream="rgb"):
    """The bytes of each clip's main member, by id."""
    files = {}
    for url in store.shard_urls(None, stream):
        with tarfile.open(url) as tar:
            data = [tar.extractfile(member).read() for member in tar]
        files |= {json.loads(data[i + 2])["id"]: data[i] for i in range(0, len(data), 3)}
    return files


def snapshot(folder):
    files = (path for path in Path(folder).rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): path.read_bytes() for path in files}


def write_times(folder):
    return {path: path.stat().st_mtime_ns for path in Path(folder).rglob("*") if path.is_file()}


def rows(store):
    return {row["id"]: row for row in store.manifest.to_pylist()}


def listed(summary):
    return {split: counts["listed"] for split, counts in summary["splits"].items()}


def flip_bit(path, offset):
    data = bytearray(Path(path).read_bytes())
    data[offset] ^= 0x10
    Path(path).write_bytes(data)
