"""The experiments, cut short. Their full runs are in the manual."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

import vidpipe
from tests.videos import HERE, moving_texture, write_video

FOLDER = Path(__file__).parents[1] / "scripts/experiments"


def experiment(name, *words):
    command = [sys.executable, FOLDER / f"{name}.py", *map(str, words), "--json"]
    return json.loads(subprocess.check_output(command, timeout=900))


def test_they_use_only_public_names():
    for path in FOLDER.glob("*.py"):
        names = re.findall(r"\bvidpipe(?:\.| import )(\w+)", path.read_text())
        assert set(names) <= set(vidpipe.__all__), path


def test_flips():
    result = experiment("flips", "--seeds", 1, "--epochs", 2, "--videos", 10, 2)
    assert 0 <= result["flip_keep"] <= 1 and 0 <= result["flip_swap"] <= 1
    assert result["top1_by_views_and_seed"]["flip_swap"]["5"] == [result["flip_swap"]]


def test_online():
    result = experiment("online", "--steps", 150, "--actions", 8)
    assert (result["scored"], result["unavailable"]) == (48, 0)
    assert result["true"]["seen"] > result["no_clearing"]["seen"]
    assert {"static", "dynamic", "two_fold", "offline", "streaming"} <= result.keys()


def test_motion_transfers_to_the_renderings(tmp_path):
    for name, motion in {"Lunges": (0, 2), "Swing": (2, 0), "Archery": (1, 1)}.items():
        for group in (1, 2, 8, 9, 10, 11):
            frames = moving_texture([motion] * 9, 96, 72, seed=group)
            write_video(tmp_path / f"v/v_{name}_g{group:02d}_c01.avi", frames, codec="mpeg4")
    vidpipe.ingest("ucf101", tmp_path / "v", tmp_path / "s", **HERE)
    options = ["--small", "--seeds", 1, "--model", "flow_only", "--work", tmp_path / "work"]
    result = experiment("transfer", tmp_path / "s", *options)
    assert result["clips"] == {"train": 8, "test": 4} and result["flow_only"]["transfer"] == 1


def test_the_full_size_model_takes_a_step_on_real_batches(data, tmp_path, monkeypatch):
    pytest.importorskip("pytorchvideo")
    for name in ("Lunges", "PushUps"):
        (path,) = (data / "ucf101").rglob(f"v_{name}_g08_c01.avi")
        (tmp_path / path.name).symlink_to(path)
    vidpipe.ingest("ucf101", tmp_path, tmp_path / "s", **HERE)
    vidpipe.render_hsv(store := vidpipe.open(tmp_path / "s"), **HERE)
    monkeypatch.syspath_prepend(FOLDER)
    import torch
    import transfer

    labels = {"train": transfer.labels_of(store)}
    setting = transfer.Paper({"train": store}, labels, batch_size=2, pretrained=False)
    batch = next(setting.batches("train", transfer.streams_of("cg2", "rgb"), 0, 1))
    assert batch["pixels"].shape == (2, 3, 16, 224, 224)
    assert batch["motion"].shape == (2, 3, 13, 182, 182)
    model = transfer.train(setting, "cg2", seed=42, epochs=1)
    for stream in model.streams.values():
        assert sum(each.numel() for each in stream[0].parameters()) == pytest.approx(2.97e6, 0.01)
        gradient = next(stream.parameters()).grad
        assert torch.isfinite(gradient).all() and gradient.abs().sum() > 0
