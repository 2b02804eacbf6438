"""A store that has lost one of its records loses no clip to the rerun that mends it."""

import os
import shutil
from pathlib import Path

import pytest

import vidpipe
from tests.stores import first_codes, flip_bit, ingest_into, snapshot, stored_files, write_text
from tests.videos import HERE, read_barcodes, write_clip


@pytest.fixture
def ingest(source, tmp_path):
    """The store has grown once, so a fresh layout would differ from its own."""
    lines = [f"{path.relative_to(source)},{path.parent.name}" for path in source.glob("*/*")]

    def run(**options):
        return ingest_into(tmp_path, "csv", source, **options)

    write_text(source / "train.csv", "path,label", *sorted(lines)[:5])
    run(mirror_pairs=[("a", "b")])
    write_text(source / "train.csv", "path,label", *sorted(lines))
    run()
    return run


@pytest.mark.parametrize("name", ["dataset.json", "manifest.parquet", "rgb/stream.json"])
def test_following_the_message_restores_the_store(ingest, tmp_path, name):
    before, path = snapshot(tmp_path / "store"), tmp_path / "store" / name
    path.write_text("{")
    with pytest.raises(vidpipe.DamagedError, match="Delete it, and run the command"):
        vidpipe.verify(tmp_path / "store")
    path.unlink()
    ingest(mirror_pairs=[("a", "b")])
    assert snapshot(tmp_path / "store") == before


def test_without_a_manifest_neither_clips_nor_pairs_are_dropped(ingest, source, tmp_path):
    (source / "a/0.mp4").unlink()
    (tmp_path / "store/manifest.parquet").unlink()
    before = snapshot(tmp_path / "store")
    with pytest.raises(vidpipe.StoreError, match="had mirrored pairs"):
        ingest()
    with pytest.raises(vidpipe.StoreError, match="would drop 1"):
        ingest(mirror_pairs=[("a", "b")])
    assert snapshot(tmp_path / "store") == before


def test_without_its_record_a_stream_keeps_its_clips_and_its_recipe(ingest, source, tmp_path):
    vidpipe.compute_flow(tmp_path / "store", method="farneback", **HERE)
    (source / "a/0.mp4").unlink()
    for name in ("rgb", "flow"):
        (tmp_path / f"store/{name}/stream.json").unlink()
    assert len(first_codes(ingest())) == 6
    with pytest.raises(vidpipe.StoreError, match="made in another way"):
        vidpipe.render_aff(tmp_path / "store", **HERE)


def test_a_damaged_clip_whose_source_is_gone_can_be_let_go(ingest, source):
    flip_bit(ingest().shard_urls(None)[0], 1400)
    (lost,) = vidpipe.verify(store := ingest(), **HERE)["findings"][0]["clips"]
    (source / f"{lost}.mp4").unlink()
    assert "--overwrite" in vidpipe.verify(store, repair=True, **HERE)["notes"][0]
    with pytest.raises(vidpipe.StoreError, match="would drop 1"):
        ingest()
    assert len(first_codes(ingest(overwrite=True))) == 5 and vidpipe.verify(store, **HERE)["ok"]


def rot(path):
    """Spoils a file, and leaves its size and time. Returns a backup."""
    backup = shutil.copy2(path, path.parents[2] / "backup")
    path.write_bytes(bytes(path.stat().st_size))
    shutil.copystat(backup, path)
    return backup


@pytest.mark.parametrize("change", ["split", "extension", "index", "manifest"])
def test_a_clip_that_cannot_be_made_anew_is_not_lost_unasked(source, tmp_path, change):
    rows = [f"{path.relative_to(source)},{path.parent.name}" for path in sorted(source.glob("*/*"))]
    write_text(source / "train.csv", "path,label", *rows)
    dataset = "folder" if change == "extension" else "csv"
    store = ingest_into(tmp_path, dataset, source)
    codes, tars = first_codes(store), {path: path.read_bytes() for path in tmp_path.rglob("*.tar")}
    backup = rot(path := source / "a/0.mp4")
    if change == "split":
        write_text(source / "train.csv", "path,label", *rows[1:])
        write_text(source / "test.csv", "path,label", rows[0])
    elif change == "extension":
        path.unlink()
        (path := path.with_suffix(".mov")).write_bytes(b"junk")
    elif change == "index":
        for index in tmp_path.glob("store/rgb/0*.parquet"):
            index.unlink()
    else:
        (tmp_path / "store/manifest.parquet").unlink()
        path.write_bytes(b"junk")
    with pytest.raises(vidpipe.StoreError, match=r"made anew and cannot be, such as a/0.*: not a"):
        ingest_into(tmp_path, dataset, source)
    assert all(tar.read_bytes() == data for tar, data in tars.items())
    shutil.copy2(backup, path)
    assert first_codes(ingest_into(tmp_path, dataset, source)) == codes


def test_a_repair_from_a_rotten_source_leaves_the_other_clips_readable(ingest, source):
    codes = first_codes(store := ingest())
    flip_bit(store.shard_urls(None)[0], 1400)
    (lost,) = vidpipe.verify(store, **HERE)["findings"][0]["clips"]
    rot(source / f"{lost}.mp4")
    assert "--overwrite" in vidpipe.verify(store, repair=True, **HERE)["notes"][0]
    del codes[lost]
    reopened = vidpipe.open(store.location.url)
    assert {x: read_barcodes(reopened.read(x, "rgb", [0]))[0] for x in codes} == codes
    assert first_codes(ingest(overwrite=True)) == codes and vidpipe.verify(store, **HERE)["ok"]


def test_overwrite_tries_failed_clips_again(tmp_path):
    path = write_clip(tmp_path / "source/a/0.mp4", 7)
    sound, times = path.read_bytes(), (1, 1)
    for data, options, ok in [
        (bytes(len(sound)), {}, 0),
        (sound, {}, 0),
        (sound, {"overwrite": True}, 1),
    ]:
        path.write_bytes(data)
        os.utime(path, times)
        assert (
            len(first_codes(ingest_into(tmp_path, "folder", tmp_path / "source", **options))) == ok
        )


def test_re_encoding_real_video_always_gives_the_same_bytes(data, tmp_path):
    for number in range(6):
        (tmp_path / "source/a").mkdir(parents=True, exist_ok=True)
        shutil.copy(min(Path(data).glob("ucf101/**/*.avi")), tmp_path / f"source/a/{number}.avi")
    store = ingest_into(tmp_path, "folder", tmp_path / "source", short_side=112)
    assert len(set(stored_files(store).values())) == 1
