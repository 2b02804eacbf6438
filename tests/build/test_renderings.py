import csv
import shutil
from collections import Counter

import av
import numpy as np
import pytest

import vidpipe
from tests.stores import ingest_folder, ingest_into, stored_files, write_text
from tests.videos import HERE, MOTIONS, decode, moving_texture, write_video
from vidpipe.motion.noise import DenseNoise
from vidpipe.records import clip_rng


@pytest.fixture
def store(tmp_path):
    """Training clips move 2 px a frame, and the test clip 6."""
    for name, speed in [("train/a/x", 2), ("train/b/x", 2), ("test/a/x", 6)]:
        motions = [(0.6 * speed, 0.8 * speed)] * 9
        write_video(
            tmp_path / f"source/{name}.mp4", moving_texture(motions, 97, 64), pix_fmt="yuv444p"
        )
    return ingest_folder(tmp_path / "source")


def test_stored_noise_is_lossless(store):
    vidpipe.render_afd(store, seed=3, **HERE)
    drawn = list(DenseNoise().pictures(store.read("test/a/x", "flow"), clip_rng("test/a/x", 3)))
    assert np.array_equal(store.read("test/a/x", "afd", [9, 2]), [drawn[9], drawn[2]])
    assert np.array_equal(decode(stored_files(store, "afd")["test/a/x"]), drawn)


def test_the_scale_is_fitted_on_training_rgb_and_reused(store, cli, monkeypatch):
    vidpipe.render_aff(store, **HERE)
    result = cli("render-hsv", "store", "--from", "aff", "--name", "aff_hsv", "--workers", 0)
    assert result.exit_code == 0 and "fit" in result.stderr
    monkeypatch.setattr("vidpipe.build.fitting._count", None)
    streams = vidpipe.render_hsv(store, **HERE)["streams"]
    assert streams["hsv"]["recipe"] == streams["aff_hsv"]["recipe"]
    assert streams["hsv"]["recipe"]["scale"] == pytest.approx(2, abs=0.25)
    assert streams["hsv"]["recipe"]["fit_split"] == "train"


def test_a_store_without_a_training_split_needs_a_scale(source, cli):
    ingest_folder(source)
    assert "--fit-split" in cli("render-hsv", "store").stderr
    assert cli("render-hsv", "store", "--scale", 2, "--no-gate", "--workers", 0).exit_code == 0


def test_a_flipped_hsv_clip_has_the_colours_of_the_flipped_flow(store):
    vidpipe.render_hsv(store, scale=3, **HERE)
    options = {"streams": ["hsv"], "sampler": vidpipe.Dense(10), "flip": 1}
    sample = vidpipe.ClipDataset(store, "test", train=False, **options)[0]
    flows = vidpipe.optical_flow(store.read("test/a/x"), "farneback")
    expected = vidpipe.flow_colour(flows[:, :, ::-1] * (-1, 1), scale=3)[[*range(9), 8]]
    assert expected.mean() > 50 and np.abs(sample["hsv"] - expected.astype(int)).max() <= 1
    training = vidpipe.ClipDataset(store, "train", train=True, protocol="cg2-x3d")[0]
    assert training["hsv"].shape == (13, 182, 182, 3)


def test_one_video_gives_flow_colour_and_intact_noise(tmp_path, cli):
    write_video(tmp_path / "in.mp4", moving_texture(MOTIONS[:6], 96, 64))
    assert cli("flow", "in.mp4", "-o", "f.npy").exit_code == 0
    flows = np.load(tmp_path / "f.npy")
    assert np.array_equal(flows, vidpipe.optical_flow(decode(tmp_path / "in.mp4")))
    assert cli("render-hsv", "in.mp4", "-o", "hsv.mp4").exit_code == 0
    assert decode(tmp_path / "hsv.mp4").shape == (6, 64, 96, 3)
    assert cli("render-afd", "in.mp4", "-o", "afd.mp4").exit_code == 0
    drawn = np.stack(list(DenseNoise().pictures(flows, clip_rng("in", 0))))
    assert np.abs(decode(tmp_path / "afd.mp4")[:, ::2, ::2] - drawn.astype(int)).mean() < 3


def test_on_real_clips_motion_stays_and_noise_shows_no_shape(data, tmp_path):
    for path in sorted((data / "ucf101").rglob("*.avi"))[10::25]:
        (tmp_path / "source/a").mkdir(parents=True, exist_ok=True)
        shutil.copy(path, tmp_path / "source/a")
    store = ingest_folder(tmp_path / "source")
    vidpipe.render_afd(store, **HERE)
    vidpipe.render_afd(store, name="original", rule="original", **HERE)
    vidpipe.render_aff(store, **HERE)
    found = vidpipe.audit(store)["renderings"]
    assert abs(found["afd"]["neighbour_correlation_moving"]) < 0.02
    assert found["afd"]["single_frame_auc"] < 0.55
    assert min(found[name]["flow_cosine"] for name in ("afd", "aff")) >= 0.75
    assert found["original"]["flow_cosine"] < 0.3 and found["original"]["single_frame_auc"] > 0.6


def test_a_study_is_balanced_and_its_names_tell_nothing(tmp_path, cli):
    lines = []
    for number in range(36):
        write_video(tmp_path / f"d/{number}.mp4", moving_texture([(1, 0)] * 2, 32, 32, number))
        lines.append(
            f"{number}.mp4,{['=wave', 'jump', 'x'][number % 3]},{'train' if number < 6 else 'test'}"
        )
    store = ingest_into(
        tmp_path, "csv", write_text(tmp_path / "d/t.csv", "path,label,split", *lines)
    )
    vidpipe.render_afd(store, **HERE)
    vidpipe.render_aff(store, **HERE)
    command = [
        "export",
        "store",
        "study",
        "--study",
        "--participants",
        2,
        "--classes",
        "=wave,jump",
    ]
    assert "the study needs 4" in cli(*command).stderr
    assert cli(*command, "--train-clips", 2, "--test-clips", 10).exit_code == 0
    blocks = {
        f"{path.parent.name[-1]} {path.stem[6:]}": list(
            csv.DictReader(path.read_text().splitlines())
        )
        for path in sorted((tmp_path / "study").rglob("*.csv"))
    }
    assert list(blocks)[:4] == ["1 0_training", "1 1_rgb", "1 2_afd", "1 3_aff"]
    assert list(blocks)[6:] == ["2 2_aff", "2 3_afd"] and blocks["1 1_rgb"] != blocks["2 1_rgb"]
    tests = [rows for name, rows in blocks.items() if "training" not in name]
    assert len({frozenset(row["clip"] for row in rows) for rows in tests}) == 1
    for rows in tests:
        counts = Counter((row["sub_block"], row["correct_class"]) for row in rows)
        assert counts == {(part, name): 2 for part in "12345" for name in ("'=wave", "jump")}
    row = blocks["1 2_afd"][0]
    with av.open(str(video := tmp_path / "study" / row["video"])) as container:
        assert (container.streams.video[0].profile, len(video.stem)) == ("High", 16)
    assert (
        np.abs(decode(video)[:, ::2, ::2] - store.read(row["clip"], "afd").astype(int)).mean() < 3
    )
