import cv2
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import vidpipe
from tests.stores import ingest_folder, rows
from tests.videos import MOTIONS, read_barcodes
from vidpipe import CenterCrop, ClipDataset, Dense, RandomResizedCrop

CROPS = [None, CenterCrop(96), CenterCrop(200, short_side=230), RandomResizedCrop(112, (0.3, 1))]


def warp_error(sample, factor=(1, 1)):
    """How far the next frame, read where the flow points, is from this one."""
    frames, errors = sample["rgb"].astype(np.float32), []
    grid = np.dstack(np.mgrid[: frames.shape[1], : frames.shape[2]][::-1])
    for before, after, flow in zip(frames, frames[1:], sample["flow"], strict=False):
        where = (grid + flow * factor).astype(np.float32)
        warped = cv2.remap(after, where, None, cv2.INTER_CUBIC)
        errors.append(np.abs(warped - before)[12:-12, 12:-12].mean())
    return np.mean(errors)


@given(crop=st.sampled_from(CROPS), seed=st.integers(0, 999), flip=st.booleans())
def test_flow_carries_each_frame_onto_the_next(motion_store, crop, seed, flip):
    options = {"sampler": Dense(10), "crop": crop, "flip": flip, "seed": seed}
    sample = ClipDataset(motion_store, train=True, streams=["rgb", "flow"], **options).sample(0)
    assert sample["flipped"] == flip
    error = warp_error(sample)
    assert error < 3
    for wrong in [(-1, 1), (1.25, 1), (0.8, 1), (1, 1.25), (1, 0.8)]:
        assert warp_error(sample, wrong) > error


def test_a_flip_mirrors_every_stream_and_negates_dx(motion_store):
    plain, flipped = (
        ClipDataset(motion_store, train=False, streams=["rgb", "flow", "aff"], flip=flip)[0]
        for flip in (0, 1)
    )
    assert np.array_equal(flipped["rgb"], plain["rgb"][:, :, ::-1])
    assert np.array_equal(flipped["aff"], plain["aff"][:, :, ::-1])
    assert np.array_equal(flipped["flow"], plain["flow"][:, :, ::-1] * (-1, 1))
    assert np.median(plain["flow"], (1, 2)) == pytest.approx(MOTIONS[plain["frames"]], abs=0.2)


def test_stored_dots_follow_the_stored_flow(motion_store):
    dots = motion_store.read("train/wave/clip.v1", "aff")[..., 0].astype(np.float32)
    motions = np.median(motion_store.read("train/wave/clip.v1", "flow"), axis=(1, 2))
    for before, after, motion in zip(dots[:-1], dots[1:], motions, strict=True):
        errors = []
        for x, y in motion + np.array([(0, 0), (0.2, 0), (-0.2, 0), (0, 0.2), (0, -0.2)]):
            shift = np.array([[1, 0, x], [0, 1, y]])
            moved = cv2.warpAffine(before, shift, before.shape[::-1], flags=cv2.INTER_LANCZOS4)
            errors.append(np.mean((moved - after) ** 2))
        assert np.argmin(errors) == 0


def test_a_flip_swaps_mirrored_labels_and_spares_lone_directions(motion_store):
    dataset = ClipDataset(motion_store, "test", train=False, flip=1)
    found = {x["id"].split("/")[1]: (dataset.classes[x["label"]], x["flipped"]) for x in dataset}
    assert found == {
        "swipe_left": ("swipe_right", True),
        "swipe_right": ("swipe_left", True),
        "turn_clockwise": ("turn_clockwise", False),
        "wave": ("wave", True),
    }


def test_training_flips_half_the_time_and_reaches_every_start(motion_store):
    dataset = ClipDataset(motion_store, train=True, sampler=Dense(2, stride=20), crop=CenterCrop(8))
    samples = [dataset[0] for _ in range(200)]
    assert 70 < sum(each["flipped"] for each in samples) < 130
    assert {tuple(each["frames"]) for each in samples} == {(t, t + 20) for t in range(4)}


def test_evaluation_is_centred_and_holds_the_last_frame(source):
    store = ingest_folder(source)
    sample = ClipDataset(store, train=False, sampler=Dense(4, stride=3))[1]
    assert read_barcodes(sample["rgb"]) == [105, 108, 111, 114] and not sample["flipped"]
    sample = ClipDataset(store, train=False, sampler=Dense(4, stride=9))[0]
    assert read_barcodes(sample["rgb"]) == sample["frames"].tolist() == [0, 9, 18, 19]


def test_the_last_frame_gets_the_last_field(motion_store):
    sample = ClipDataset(motion_store, train=False, streams=["rgb", "flow"], sampler=Dense(24))[0]
    assert np.array_equal(sample["flow"], motion_store.read(sample["id"], "flow")[[*range(23), 22]])


def test_a_sample_depends_only_on_seed_epoch_and_clip(motion_store):
    def pixels(split, epoch, seed):
        dataset = ClipDataset(motion_store, split, train=True, crop=CROPS[3], seed=seed)
        dataset[0]
        return dataset.sample(dataset.ids.index("train/wave/clip.v1"), epoch)["rgb"].tobytes()

    assert pixels(None, 3, 1) == pixels("train", 3, 1)
    assert len({pixels(None, 3, 1), pixels(None, 4, 1), pixels(None, 3, 2)}) == 3


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"num_workers": 2},
        {"num_workers": 2, "persistent_workers": True},
        {"num_workers": 2, "persistent_workers": True, "multiprocessing_context": "spawn"},
    ],
)
def test_views_differ_between_workers_and_epochs(motion_store, options):
    streams = ["rgb", "flow", "aff"]
    dataset = ClipDataset(motion_store, train=True, streams=streams, crop=CROPS[3])
    torch.manual_seed(0)
    loader = torch.utils.data.DataLoader(dataset, sampler=[0] * 4, batch_size=2, **options)
    batches = [batch for _epoch in range(3) for batch in loader]
    assert batches[0]["flow"].shape == (2, 16, 112, 112, 2)
    assert len({clip.numpy().tobytes() for batch in batches for clip in batch["rgb"]}) == 12


def test_unavailable_clips_are_left_out_and_reported(source, caplog):
    (source / "a/1.mp4").write_bytes(b"")
    store = ingest_folder(source)
    dataset = ClipDataset(store, train=False)
    assert dataset.unavailable == ["a/1"] and "1 of the 6 clips" in caplog.text
    assert [each["id"] for each in dataset] == [i for i in rows(store) if i != "a/1"]
    with pytest.raises(vidpipe.BadClipError, match="empty"):
        store.read("a/1")
