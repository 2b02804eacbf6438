"""Stores written by version 0.1.0. Every later version must open them: never rewrite the file."""

import hashlib
import tarfile
from pathlib import Path

import numpy as np
import pytest

import vidpipe
from tests.videos import HERE, read_barcodes


@pytest.fixture
def stores(tmp_path):
    with tarfile.open(Path(__file__).with_name("format1.tar.xz")) as tar:
        tar.extractall(tmp_path, filter="data")
    return tmp_path


@pytest.mark.parametrize("name", ["video", "untrimmed", "skeleton"])
def test_they_are_whole(stores, name):
    report = vidpipe.verify(stores / name, decode=True, **HERE)
    assert report["ok"] and not report["findings"]


def test_video_flow_and_renderings(stores):
    store, moving = vidpipe.open(stores / "video"), "test/go_left/c"
    summary = vidpipe.info(store)
    assert summary["fingerprint"] == "73b488f56f6fee42"
    assert summary["mirrored_pairs"] == [["go_left", "go_right"]]
    assert summary["clips"] == {"listed": 4, "ok": 3, "missing": 0, "failed": 1}
    assert read_barcodes(store.read("train/go_left/a")) == list(range(100, 109))
    assert read_barcodes(store.read("train/go_right/b", frames=[4, 1])) == [204, 201]
    flow = store.read(moving, "flow")[:, 30:-30, 30:-30]
    assert flow.mean(axis=(0, 1, 2)) == pytest.approx((2, -1), abs=0.05)
    digests = {"aff": "27084b67e8af547d", "afd": "90141fe1e19a53e2", "hsv": "be2e5f5a748263e9"}
    for name, digest in digests.items():
        assert hashlib.sha256(store.read(moving, name).tobytes()).hexdigest()[:16] == digest


def test_its_streams_count_as_done_and_new_ones_can_be_added(stores):
    assert not vidpipe.render_aff(stores / "video", dots=20, dry_run=True)["estimate"]["streams"]
    assert vidpipe.render_aff(stores / "video", name="more", **HERE)["streams"]["more"]["ok"] == 3


def test_actions(stores):
    store = vidpipe.open(stores / "untrimmed")
    actions = store.actions.select(["id", "label", "start_frame", "end_frame"]).to_pylist()
    assert [list(x.values()) for x in actions] == [["1", 2, 3, 15], ["2", 3, None, None]]
    assert read_barcodes(store.read("P08_01")) == list(range(30))


def test_skeletons(stores):
    joints = vidpipe.open(stores / "skeleton").read("S001C001P001R001A001")
    assert np.array_equal(joints[:, 0], [np.arange(75).reshape(25, 3) / 8 + t for t in range(3)])
