import json
import shutil

import av
import cv2
import pytest

import vidpipe
from tests.stores import snapshot
from tests.videos import decode, moving_texture, write_video


def test_commands_need_no_paths_where_the_download_is(cli, source, monkeypatch):
    monkeypatch.chdir(source)
    assert cli("ingest", "folder", "--workers", 0).exit_code == 0
    result = cli("render-aff", "--workers", 0)
    assert result.exit_code == 0 and "left" in result.stderr and "left" not in result.stdout
    assert cli("ingest", "folder", "--workers", 0).exit_code == 0
    streams = json.loads(cli("info", "--json").stdout)["streams"]
    assert [(name, each["state"], each["ok"]) for name, each in streams.items()] == [
        (name, "ready", 6) for name in ("rgb", "flow", "aff")
    ]


def test_the_summary_names_pairs_and_failures(cli, source):
    (source / "a").rename(source / "go_left")
    (source / "b").rename(source / "go_right")
    (source / "go_left/broken\x1b.mp4").touch()
    result = cli("ingest", "folder", source, "--workers", 0)
    assert result.exit_code == 0 and "go_left <-> go_right" in result.stdout
    assert "go_left/broken\\x1b.mp4 (rgb): the file is empty" in result.stdout
    assert cli("ingest", "folder", source, "--strict").exit_code == 1


def test_a_dry_run_writes_nothing(cli, source, tmp_path):
    before = snapshot(tmp_path)
    summary = json.loads(cli("ingest", "folder", source, "--dry-run", "--json").stdout)
    assert summary["clips"]["ok"] == 6 and snapshot(tmp_path) == before


@pytest.mark.parametrize(
    ("command", "status", "message"),
    [
        ("ingest ucf101 source", 1, "should hold UCF-101/<Class>/"),
        ("ingest folder nowhere", 1, "nowhere does not exist"),
        ("ingest folder source source/a", 1, "not empty and is not a vidpipe store"),
        ("ingest folder source source/a/0.mp4", 1, "not empty and is not a vidpipe store"),
        ("ingest ucf source", 2, "choose from ucf101"),
        ("ingest ucf101 source --subset ucf6", 2, "has ucf5"),
        ("ingest folder source --classes c", 2, "the classes are a, b"),
        ("ingest folder source --mirror-pairs a", 2, "expected A:B"),
        ("ingest folder source --fps 0", 2, "fps is 0"),
        ("info", 1, "no store here"),
        ("flow source", 1, "not a vidpipe store"),
        ("render-aff source/a/0.mp4", 2, "add -o"),
        ("render-aff source/a/0.mp4 -o source/a/1.mp4", 2, "exists"),
        ("render-aff source/a/0.mp4 -o x.mp4 --dots 0", 2, "dots is 0"),
        ("render-aff source/a/0.mp4 -o x.mp4 --name x", 2, "--name has no meaning"),
        ("demo source", 1, "not empty"),
    ],
)
def test_mistakes_get_a_message_and_change_nothing(cli, source, tmp_path, command, status, message):
    before = snapshot(tmp_path)
    result = cli(*command.split())
    assert (result.exit_code, result.stdout) == (status, "") and message in result.stderr
    assert snapshot(tmp_path) == before


def test_one_video_renders_to_a_file_that_browsers_play(cli, tmp_path):
    frames = moving_texture([(3, -2)] * 12, 209, 143)
    write_video(tmp_path / "in.mp4", frames, fps=12, pix_fmt="yuv444p")
    assert cli("render-aff", "in.mp4", "-o", "out.mp4").exit_code == 0
    with av.open(str(tmp_path / "out.mp4")) as container:
        stream = container.streams.video[0]
        assert (stream.name, stream.profile, stream.codec_context.pix_fmt) == (
            "h264",
            "High",
            "yuv420p",
        )
        assert (stream.frames, stream.average_rate) == (13, 12)
    dots = decode(tmp_path / "out.mp4")[..., 0].astype("float32")
    assert cv2.phaseCorrelate(dots[5], dots[6])[0] == pytest.approx((3, -2), abs=0.3)


def test_a_failed_rendering_leaves_no_file(cli, source, tmp_path):
    shutil.copy(__file__, tmp_path / "text.mp4")
    before = snapshot(tmp_path)
    result = cli("render-aff", "text.mp4", "-o", "out.mp4")
    assert result.exit_code == 1 and "text.mp4: not a video" in result.stderr
    assert snapshot(tmp_path) == before


def test_the_demo_draws_motion_that_matches_its_labels(cli, tmp_path):
    result = cli("demo", "--workers", 0)
    assert result.exit_code == 0 and "left <-> right" in result.stdout
    assert cv2.imread(str(tmp_path / "vidpipe-demo/demo.png")).std() > 50
    store = vidpipe.open(tmp_path / "vidpipe-demo/shapes.vidpipe")
    assert store.classes == ["grow", "left", "right", "ring", "shrink", "square"]
    drift = [store.read(f"test/{name}/000", "flow")[..., 0].mean() for name in ("left", "right")]
    assert drift[0] < -0.05 and drift[1] > 0.05
