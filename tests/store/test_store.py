import io
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import webdataset
from hypothesis import given
from hypothesis import strategies as st

import vidpipe
from tests.stores import flip_bit, ingest_folder, rows, stored_files
from tests.videos import HERE, MOTIONS, decode, read_barcodes
from vidpipe.store.tars import sample_key


@pytest.mark.parametrize("split", ["train", "test"])
@pytest.mark.parametrize("stream", ["rgb", "flow", "aff"])
def test_stock_webdataset_streams_exactly_the_split(motion_store, stream, split):
    pipeline = webdataset.WebDataset(motion_store.shard_urls(split, stream), shardshuffle=False)
    samples = list(pipeline.decode())
    expected = {i: row["label"] for i, row in rows(motion_store).items() if split in row["splits"]}
    assert len(samples) == len(expected) == 4
    assert {each["json"]["id"]: each["json"]["label"] for each in samples} == expected
    for each in samples:
        read = vidpipe.decode_flow(each["flow"]) if stream == "flow" else decode(each["mp4"])
        assert np.array_equal(read, motion_store.read(each["json"]["id"], stream))


@pytest.mark.parametrize("stream", ["rgb", "aff"])
def test_decord_opens_stored_videos(motion_store, stream):
    decord = pytest.importorskip("decord")
    clip_id, data = stored_files(motion_store, stream).popitem()
    reader, frames = decord.VideoReader(io.BytesIO(data)), [20, 3, 17]
    assert len(reader) == len(MOTIONS) + 1
    ours = motion_store.read(clip_id, stream, frames)
    assert np.abs(reader.get_batch(frames).asnumpy() - ours.astype(int)).mean() < 1


@given(st.text(min_size=1, max_size=300), st.text("._/%2Ea", min_size=1, max_size=5))
def test_sample_keys_are_distinct_and_plain(first, second):
    keys = sample_key(first), sample_key(second)
    assert (keys[0] == keys[1]) == (first == second)
    for key in keys:
        assert key.isascii() and len(key) <= 200 and not {".", "/"} & set(key)
        assert not key.startswith("__")


@pytest.mark.parametrize("frames", [[-1], [24], [1.5], [[1]]])
def test_frames_outside_the_clip_are_refused(motion_store, frames):
    with pytest.raises(vidpipe.UsageError):
        motion_store.read("train/wave/clip.v1", "rgb", frames)


def test_unknown_names_are_named(motion_store):
    with pytest.raises(vidpipe.UsageError, match="no clip 'x'"):
        motion_store.read("x")
    with pytest.raises(vidpipe.StoreError, match="no stream 'depth'"):
        motion_store.read("train/wave/clip.v1", "depth")
    with pytest.raises(vidpipe.UsageError, match="'train', 'test'"):
        motion_store.shard_urls("val")


@pytest.mark.parametrize("stream", ["rgb", "flow"])
def test_a_flipped_bit_names_clip_and_shard(source, stream):
    store = ingest_folder(source)
    vidpipe.compute_flow(store, **HERE)
    row = store.catalog(stream).to_pylist()[0]
    tar = Path(store.location.url, stream, row["tar"])
    flip_bit(tar, row["offset"] + 100)
    with pytest.raises(vidpipe.DamagedError, match=f"{row['id']} in .*{row['tar']}"):
        store.read(row["id"], stream)


def test_a_newer_format_is_refused(source):
    marker = Path(ingest_folder(source).location.url, "dataset.json")
    marker.write_text(json.dumps(json.loads(marker.read_text()) | {"format_version": 99}))
    with pytest.raises(vidpipe.StoreError, match="version 99"):
        vidpipe.open(marker.parent)


def test_source_and_store_may_be_fsspec_urls(source):
    import fsspec

    memory = fsspec.filesystem("memory")
    memory.put(str(source), "/bucket/source", recursive=True)
    vidpipe.ingest("folder", "memory://bucket/source", "memory://bucket/store", **HERE)
    assert vidpipe.render_aff("memory://bucket/store", **HERE)["streams"]["aff"]["ok"] == 6
    assert read_barcodes(vidpipe.open("memory://bucket/store").read("b/1", "rgb", [7])) == [407]
    memory.rm("/bucket", recursive=True)


def test_paths_are_taken_literally(source):
    (source / "a/0.mp4").rename(source / "a/v[1] #2::x.mp4")
    store = source.with_name("odd [1]::{a,b}")
    vidpipe.ingest("folder", source, store, **HERE)
    assert read_barcodes(vidpipe.open(store).read("a/v[1] #2::x", "rgb", [3])) == [3]


def test_reading_imports_neither_dask_nor_torch(motion_store):
    script = f"""
import sys, vidpipe
vidpipe.ClipDataset({motion_store.location.url!r}, train=True, streams=["rgb", "flow"])[0]
print(*sorted({{"dask", "distributed", "torch", "av"}} & set(sys.modules)))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "av\n"
