import itertools
import json
import os
import subprocess
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import vidpipe
from tests.stores import flip_bit, ingest_folder
from tests.videos import write_clip
from vidpipe import ClipDataset, Dense, Loader
from vidpipe.loading.schedule import Dealing


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    """101 clips: 90 of class a, 10 of b and one of c."""
    source = tmp_path_factory.mktemp("many") / "source"
    for number, name in enumerate("a" * 90 + "b" * 10 + "c"):
        write_clip(source / name / f"{number}.mp4", 10 * number, count=10)
    return ingest_folder(source)


def training(store, **options):
    crop = vidpipe.RandomResizedCrop(8)
    return ClipDataset(store, train=True, sampler=Dense(2), crop=crop, **options)


def samples(batches):
    pairs = (zip(batch["id"], batch["rgb"], strict=True) for batch in batches)
    return [(clip_id, rgb.numpy().tobytes()) for clip_id, rgb in itertools.chain(*pairs)]


def in_step(loaders, steps=None):
    """The batches of all ranks, step by step."""
    return [x for step in itertools.islice(zip(*loaders, strict=True), steps) for x in step]


@given(st.integers(1, 60), st.sampled_from([1, 3, 10]), st.integers(1, 12), st.integers(1, 5))
def test_ranks_take_equal_steps_and_each_view_once(clips, views, batch_size, ranks):
    dealing = Dealing(clips * views, views, batch_size, ranks, train=False, drop_last=False)
    dealt = [
        [x for r in dealing.rounds(0) for x in dealing.batches(r, rank)] for rank in range(ranks)
    ]
    assert len(set(map(len, dealt))) == 1
    assert sorted(x for rank in dealt for batch in rank for x in batch) == list(
        range(clips * views)
    )
    sizes = [len(batch) for rank in dealt for batch in rank]
    assert max(sizes) <= batch_size
    assert min(sizes) > 0 or batch_size == 1 or clips < ranks or views > 1


@given(st.integers(5, 60), st.integers(1, 12), st.integers(1, 5), st.booleans())
def test_training_batches_are_never_empty(clips, batch_size, ranks, drop_last):
    dealing = Dealing(clips, 1, batch_size, ranks, train=True, drop_last=drop_last)
    sizes = [len(x) for r in dealing.rounds(0) for k in range(ranks) for x in dealing.batches(r, k)]
    assert set(sizes) <= ({batch_size} if drop_last else set(range(1, batch_size + 1)))
    assert drop_last or sum(sizes) == clips - (clips % ranks if batch_size == 1 else 0)


def test_epochs_are_true_shuffles_that_ignore_workers_and_ranks(store):
    loader = Loader(training(store), 8)
    first, second = samples(loader), samples(loader)
    assert len(first) == 101 and sorted(dict(first)) == sorted(dict(second))
    assert list(dict(first)) != list(dict(second)) and len(set(first) & set(second)) < 20
    shard_of = dict(zip(*(store.manifest[x].to_pylist() for x in ("id", "shard")), strict=True))
    assert len({shard_of[clip_id] for clip_id, _ in first[:8]}) > 5
    parallel = Loader(training(store), 5, num_workers=2)
    assert (samples(parallel), samples(parallel)) == (first, second)
    assert (
        samples(in_step([Loader(training(store), 4, rank=r, world_size=3) for r in range(3)]))
        == first
    )


@pytest.mark.parametrize("steps", [0, 3, 7])
@pytest.mark.parametrize("balanced", [False, True])
def test_a_resume_gives_the_very_same_samples_on_other_ranks(store, steps, balanced):
    def loaders(ranks, batch_size, workers):
        options = {"world_size": ranks, "num_workers": workers, "balanced": balanced}
        return [Loader(training(store), batch_size, rank=rank, **options) for rank in range(ranks)]

    (whole,) = loaders(1, 8, 0)
    expected = samples(whole) + samples(whole) + samples(whole)
    before = loaders(2, 8, 1)
    seen = samples(in_step(before)) + samples(in_step(before, steps))
    after = loaders(3, 5, 0)
    for loader in after:
        loader.load_state_dict(json.loads(json.dumps(before[0].state_dict())))
        loader.set_epoch(loader.epoch)
    while after[0].epoch < 3:
        seen += samples(in_step(after))
    assert seen == expected


def test_a_test_resumes_within_the_views_of_a_clip(store):
    dataset = ClipDataset(store, train=False, sampler=Dense(1, views=5))
    loader, resumed = Loader(dataset, 2), Loader(dataset, 2)
    head = list(itertools.islice(loader, 4))
    resumed.load_state_dict(loader.state_dict())
    assert samples([*head, *resumed]) == samples(loader)


def test_a_state_of_other_data_is_refused(store):
    with pytest.raises(vidpipe.UsageError, match="seed 0, not 1"):
        Loader(training(store, seed=1), 8).load_state_dict(Loader(training(store), 8).state_dict())


def test_an_epoch_that_is_left_early_is_not_repeated(store):
    loader = Loader(training(store), 8)
    assert next(iter(loader))["id"] != next(iter(loader))["id"]


def test_balanced_epochs_repeat_rare_clips_in_new_views(store):
    drawn = samples(Loader(training(store), 8, balanced=True))
    assert sorted(Counter(clip_id[0] for clip_id, _ in drawn).values()) == [33, 34, 34]
    assert len({clip_id for clip_id, _ in drawn if clip_id[0] == "a"}) >= 33
    assert len({each for each in drawn if each[0] == "c/100"}) > 25


def test_batches_stay_uint8_until_they_are_normalised(motion_store):
    dataset = ClipDataset(motion_store, train=False, streams=["rgb", "flow"], sampler=Dense(4))
    batch = next(iter(Loader(dataset, 2)))
    assert (batch["rgb"].shape, batch["rgb"].dtype) == ((2, 3, 4, 144, 208), torch.uint8)
    ready = vidpipe.normalize(batch, "cpu", mean=(0.1, 0.2, 0.3), std=(0.5, 0.25, 0.125))
    expected = (dataset[1]["rgb"] / 255 - (0.1, 0.2, 0.3)) / (0.5, 0.25, 0.125)
    assert np.allclose(ready["rgb"][1].permute(1, 2, 3, 0), expected, atol=1e-5)
    assert np.array_equal(ready["flow"][1].permute(1, 2, 3, 0), dataset[1]["flow"])
    assert ready["rgb"].is_contiguous() and batch["rgb"].dtype == torch.uint8


def test_clips_of_other_sizes_get_a_clear_error(source):
    dataset = ClipDataset(ingest_folder(source), train=False, sampler=vidpipe.WholeClip())
    with pytest.raises(vidpipe.UsageError, match="in one batch"):
        list(Loader(dataset, 2))


def test_damage_in_a_worker_names_clip_and_shard(source):
    store = ingest_folder(source)
    row = store.catalog("rgb").to_pylist()[0]
    flip_bit(Path(store.location.url, "rgb", row["tar"]), row["offset"] + 100)
    with pytest.raises(vidpipe.DamagedError, match=f"{row['id']} in .*{row['tar']}"):
        list(Loader(ClipDataset(store, train=False), 2, num_workers=1))


@pytest.mark.parametrize(
    ("ranks", "workers", "start"),
    [
        (1, 0, "fork"),
        (1, 2, "spawn"),
        (2, 0, "fork"),
        (2, 2, "spawn"),
        (3, 0, "fork"),
        (3, 2, "fork"),
    ],
)
def test_real_ranks_agree_on_the_metric(store, tmp_path, ranks, workers, start):
    command = [sys.executable, Path(__file__).with_name("rank_script.py"), store.location.url]
    command += [(tmp_path / "group").as_uri(), str(ranks), str(workers), start]
    environment = os.environ | {"GLOO_SOCKET_IFNAME": "lo"} if sys.platform == "linux" else None
    processes = [
        subprocess.Popen([*command, str(rank)], stdout=subprocess.PIPE, env=environment)
        for rank in range(ranks)
    ]
    try:
        results = [json.loads(process.communicate(timeout=180)[0]) for process in processes]
    finally:
        for process in processes:
            process.kill()
    # The script predicts each clip's number modulo 3.
    right = sum("abc"[number % 3] == name for number, name in enumerate("a" * 90 + "b" * 10 + "c"))
    assert results == [{"top1": right / 101, "scored": 101, "views": 3, "trained": 202}] * ranks
