import json

import numpy as np
import webdataset

import vidpipe
from tests.stores import ingest_into, listed, rows
from tests.videos import decode


def test_merged_tars_hold_every_stream(motion_store, tmp_path, cli):
    assert cli("export", motion_store.location.url, "out").exit_code == 0
    urls = [
        str(tmp_path / "out" / name) for name in (tmp_path / "out/test.txt").read_text().split()
    ]
    samples = list(webdataset.WebDataset(urls, shardshuffle=False).decode())
    assert len(samples) == 4
    for sample in samples:
        clip_id = sample["json"]["id"]
        assert sample["json"]["label"] == rows(motion_store)[clip_id]["label"]
        assert np.array_equal(decode(sample["aff.mp4"]), motion_store.read(clip_id, "aff"))
        flow = vidpipe.decode_flow(sample["flow.flow"])
        assert np.array_equal(flow, motion_store.read(clip_id, "flow"))
    assert "not empty" in cli("export", motion_store.location.url, "out").stderr


def test_plain_videos_come_with_path_label_lists(motion_store, tmp_path):
    vidpipe.export(motion_store, tmp_path / "out", format="videos", streams=["aff"], progress=False)
    again = ingest_into(tmp_path, "csv", tmp_path / "out", keep_bitstream=True)
    assert listed(vidpipe.info(again)) == {"train": 4, "test": 4}
    label = json.loads((tmp_path / "out/classes.json").read_text())["classes"].index("wave")
    (copy,) = (i for i, x in rows(again).items() if (x["label"], x["splits"]) == (label, ["test"]))
    assert np.array_equal(again.read(copy), motion_store.read("test/wave/clip.v1", "aff"))
