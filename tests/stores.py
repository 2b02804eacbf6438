"""Looking into stores without vidpipe's readers."""

import csv
import json
import tarfile
from pathlib import Path

import vidpipe
from tests.videos import HERE, read_barcodes


def ingest_folder(source, **options):
    return ingest_into(source.parent, "folder", source, **options)


def ingest_into(folder, dataset, source, **options):
    vidpipe.ingest(dataset, source, folder / "store", **(HERE | options))
    return vidpipe.open(folder / "store")


def dry_run(dataset, source, **options):
    return vidpipe.ingest(dataset, source, "memory://unused", dry_run=True, **(HERE | options))


def first_codes(store):
    """The barcode of each usable clip's first frame, by id."""
    usable = [clip_id for clip_id, row in rows(store).items() if row["status"] == "ok"]
    return {clip_id: read_barcodes(store.read(clip_id, "rgb", [0]))[0] for clip_id in usable}


def write_text(path, *lines):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(f"{line}\n" for line in lines))
    return path


def as_excel_saves_it(path):
    """With a byte-order mark, CRLF, semicolons, a title, a header in capitals and blank rows."""
    header, *body = csv.reader(path.read_text().splitlines())
    blank = [""] * len(header)
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        title = ["My list, version 2", *blank[1:]]
        table = [title, blank, [name.upper() for name in header], *body[:1], blank, *body[1:], []]
        csv.writer(file, delimiter=";").writerows(table)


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
