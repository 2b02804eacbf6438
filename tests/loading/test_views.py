import io
import threading

import fsspec
import numpy as np
import pytest

import vidpipe
from tests.loading.test_dataset import warp_error
from tests.stores import ingest_folder
from tests.videos import HERE, barcodes, read_barcodes, write_video
from vidpipe import ClipDataset, Dense, Loader, TenCrop
from vidpipe.locations import Location
from vidpipe.store import members


@pytest.fixture(scope="module")
def long_store(tmp_path_factory):
    source = tmp_path_factory.mktemp("long") / "source"
    for name in "ab":
        write_video(source / name / "x.mp4", barcodes(200, width=64, height=64), fps=30)
    store = ingest_folder(source)
    vidpipe.compute_flow(store, **HERE)
    return store


def test_mirrored_ten_crops_obey_the_flip_rules(motion_store):
    options = {"streams": ["rgb", "flow"], "crop": TenCrop(96, 120)}
    dataset = ClipDataset(motion_store, "test", train=False, **options)
    samples = list(dataset)
    assert [x["view"] for x in samples] == list(range(10)) * 4
    assert [dataset.classes[x["label"]] for x in samples[:2]] == ["swipe_left", "swipe_right"]
    assert np.array_equal(samples[3]["flow"], samples[2]["flow"][:, :, ::-1] * (-1, 1))
    assert warp_error(samples[3]) < 3
    assert not any(x["flipped"] for x in samples if "clockwise" in x["id"])


def test_slowfast_gives_both_pathways(long_store):
    sample = ClipDataset(
        long_store, train=True, protocol="slowfast", flip=0, crop=vidpipe.CenterCrop(64)
    )[0]
    fast = read_barcodes(sample["fast"])
    assert fast == sample["frames_by_stream"]["fast"].tolist() and len(fast) == 32
    assert read_barcodes(sample["slow"]) == [fast[i] for i in (0, 4, 8, 13, 17, 22, 26, 31)]


def test_cg2_streams_share_a_window_and_only_pictures_are_jittered_or_grey(
    long_store, motion_store
):
    protocol = vidpipe.protocol("cg2-x3d", motion="flow")
    dataset = ClipDataset(long_store, train=True, protocol=protocol)
    samples = [dataset.sample(0, epoch) for epoch in range(20)]
    assert samples[0]["rgb"].shape == (16, 224, 224, 3) and samples[0]["flow"].shape == (
        13,
        182,
        182,
        2,
    )
    for rgb, flow in (sample["frames_by_stream"].values() for sample in samples):
        assert set(np.diff(flow)) == {6} and {5} < set(np.diff(rgb)) <= {3, 4, 5, 6, 7}
        assert rgb[0] - 1 <= flow[0] and flow[-1] <= rgb[-1] + 1
    dataset = ClipDataset(motion_store, train=True, protocol=protocol, sampler=Dense(2))
    greys = [np.ptp(dataset.sample(0, epoch)["rgb"], axis=-1).max() == 0 for epoch in range(100)]
    assert 10 < sum(greys) < 32


@pytest.mark.parametrize("read", [list, lambda dataset: list(Loader(dataset, 4))])
def test_all_views_of_a_clip_share_one_decode(long_store, monkeypatch, read):
    fed, decode = [], members.decode_packets
    monkeypatch.setattr(
        members, "decode_packets", lambda e, p: decode(e, (fed.append(1) or x for x in p))
    )
    read(ClipDataset(long_store, train=False, protocol=vidpipe.protocol("x3d", size=56)))
    assert 0 < len(fed) <= 2 * 200


def test_remote_reads_are_one_for_each_stream_and_overlap(motion_store, monkeypatch):
    memory = fsspec.filesystem("memory")
    memory.put(motion_store.location.url, "/remote", recursive=True)
    options = {"train": False, "streams": ["rgb", "flow"]}
    dataset, reads, read = ClipDataset("memory://remote", **options), [], Location.read
    together = threading.Barrier(8, timeout=20)

    def waiting(*arguments):
        reads.append(together.wait())
        return read(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(Location, "read", waiting)
        samples = dataset.__getitems__(range(4))
    memory.rm("/remote", recursive=True)
    assert len(reads) == 8
    assert np.array_equal(samples[3]["flow"], ClipDataset(motion_store, **options)[3]["flow"])


@pytest.mark.parametrize("workers", [0, 2])
def test_webdataset_gives_the_same_samples(motion_store, workers):
    import torch
    import webdataset

    options = {"streams": ["rgb", "flow"], "sampler": Dense(4, views=2), "flip": 1}
    pipeline = vidpipe.webdataset(motion_store, "test", **options)
    assert isinstance(pipeline, webdataset.DataPipeline)
    found = list(torch.utils.data.DataLoader(pipeline, batch_size=None, num_workers=workers))
    expected = {
        (x["id"], x["view"]): x for x in ClipDataset(motion_store, "test", train=False, **options)
    }
    assert sorted((x["id"], x["view"]) for x in found) == sorted(expected)
    for sample in found:
        for key in ("rgb", "flow", "label"):
            assert np.array_equal(sample[key], expected[sample["id"], sample["view"]][key])


def test_webdataset_trains_on_new_views_each_epoch(motion_store):
    pipeline = vidpipe.webdataset(motion_store, "train", crop=vidpipe.RandomResizedCrop(32))
    batches = [rgb for _epoch in range(2) for (rgb,) in pipeline.to_tuple("rgb").batched(4)]
    assert [each.shape for each in batches] == [(4, 16, 32, 32, 3)] * 2
    assert len({clip.tobytes() for each in batches for clip in each}) == 8


def test_decord_reads_a_stored_video_as_a_file_object(long_store):
    decord = pytest.importorskip("decord")
    file = long_store.open("a/x")
    assert isinstance(file, io.IOBase)
    assert read_barcodes(decord.VideoReader(file).get_batch([150, 7]).asnumpy()) == [150, 7]
