import csv

import numpy as np
import pytest

import vidpipe
from tests.stores import ingest_folder, rows, stored_files
from tests.videos import decode, luma_psnr


@pytest.fixture(scope="module")
def probe(data):
    with (data / "PROBE.tsv").open() as file:
        return {row["path"]: row for row in csv.DictReader(file, delimiter="\t")}


def link_videos(data, probe, folder):
    """The awkward and HMDB51 videos as one class, by clip id."""
    (folder / "a").mkdir(parents=True)
    paths = [p for p, row in probe.items() if p.startswith(("awkward", "hmdb51")) and row["codec"]]
    for number, path in enumerate(paths):
        (folder / f"a/{number}{(data / path).suffix}").symlink_to(data / path)
    return {f"a/{number}": path for number, path in enumerate(paths)}


def assert_seeks_exactly(store, clip_id, sequential):
    frames = np.random.default_rng(0).integers(len(sequential), size=9)
    assert np.array_equal(store.read(clip_id, "rgb", frames), sequential[frames]), clip_id


def test_awkward_videos_are_frame_exact(data, probe, tmp_path):
    paths = link_videos(data, probe, tmp_path / "source")
    store = ingest_folder(tmp_path / "source")
    found, files, psnrs = rows(store), stored_files(store), []
    for clip_id, path in paths.items():
        assert found[clip_id]["num_frames"] == int(probe[path]["decoded_frames"]), path
        sequential = decode(files[clip_id])
        assert np.array_equal(store.read(clip_id), sequential), path
        assert_seeks_exactly(store, clip_id, sequential)
        width, height = map(int, probe[path]["WxH"].split("x"))
        if min(width, height) <= 256:
            psnrs.append(luma_psnr(sequential, decode(data / path)))
        is_turned = int(probe[path]["rotation"]) % 180 != 0
        assert (sequential.shape[1] > sequential.shape[2]) == is_turned, path
    assert np.mean([psnr for psnr in psnrs if psnr < 60]) >= 40


def test_keep_bitstream_gives_exact_pixels(data, probe, tmp_path):
    small = {path: row for path, row in probe.items() if row["WxH"] != "1920x1080"}
    paths = link_videos(data, small, tmp_path / "source")
    store = ingest_folder(tmp_path / "source", keep_bitstream=True)
    for clip_id, path in paths.items():
        assert_seeks_exactly(store, clip_id, decode(data / path))


def test_ucf101_clips_ingest_with_their_decoded_frames(data, probe, tmp_path):
    summary = vidpipe.ingest("ucf101", data / "ucf101", tmp_path / "s", progress=False)
    assert summary["clips"] == {"listed": 13320, "ok": 260, "missing": 13060, "failed": 0}
    store = vidpipe.open(tmp_path / "s")
    files, psnrs = stored_files(store), []
    for number, row in enumerate(row for row in rows(store).values() if row["source"]):
        facts = probe[f"ucf101/{row['source']}"]
        assert row["num_frames"] == int(facts["decoded_frames"])
        if "packed B-frames" in facts["remarks"]:
            psnrs.append(luma_psnr(store.read(row["id"]), decode(data / facts["path"])))
        elif number % 8 == 0 or "header minus" in facts["remarks"]:
            original = decode(data / facts["path"])
            assert np.array_equal(decode(files[row["id"]]), original)
            assert_seeks_exactly(store, row["id"], original)
    assert len(psnrs) == 4 and np.mean(psnrs) >= 40
