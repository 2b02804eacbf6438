import http.server
import io
import threading

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.stores import ingest_folder, rows, stored_files
from tests.videos import barcodes, decode, moving_texture, read_barcodes, write_video
from vidpipe import BadClipError
from vidpipe.media.pixels import fit_short_side
from vidpipe.media.source import open_video
from vidpipe.packets import packets_needed

FORMATS = {
    "b-frames.mp4": {},
    "short-groups.mp4": {"options": {"g": "8"}},
    "open-groups.mp4": {"options": {"x264-params": "keyint=8:open-gop=1:b-adapt=0:scenecut=0"}},
    "xvid.avi": {"codec": "mpeg4"},
    "xvid-b-frames.avi": {"codec": "mpeg4", "options": {"bf": "2"}},
    "vp9.webm": {"codec": "libvpx-vp9", "options": {"deadline": "realtime"}},
    "ten-bit.mkv": {"pix_fmt": "yuv420p10le"},
    "transport.ts": {"options": {"g": "8"}},
    "rgb.mkv": {"codec": "ffv1", "pix_fmt": "bgr0"},
}


@pytest.fixture(scope="module", params=[False, True], ids=["default", "keep-bitstream"])
def formats(request, tmp_path_factory):
    source = tmp_path_factory.mktemp("formats") / "source"
    for name, options in FORMATS.items():
        write_video(source / "a" / name, barcodes(50), **options)
    store = ingest_folder(source, keep_bitstream=request.param)
    return store, {clip: decode(data) for clip, data in stored_files(store).items()}


@given(frames=st.lists(st.integers(0, 49), min_size=1, max_size=12), clip=st.integers(0, 8))
def test_any_frames_in_any_order_equal_a_sequential_decode(formats, frames, clip):
    store, sequential = formats
    assert len(sequential) == len(FORMATS)
    clip_id = sorted(sequential)[clip]
    read = store.read(clip_id, "rgb", frames=frames)
    assert read_barcodes(read) == frames
    assert np.array_equal(read, sequential[clip_id][frames])


@pytest.mark.parametrize("name", FORMATS)
def test_kept_bitstreams_give_the_sources_pixels(tmp_path, name):
    motion = moving_texture([(1, 2)] * 20, 64, 48)
    path = write_video(tmp_path / "source/a" / name, motion, **FORMATS[name])
    store = ingest_folder(tmp_path / "source", keep_bitstream=True, short_side=32)
    assert np.array_equal(store.read(f"a/{path.stem}"), decode(path))


@pytest.mark.parametrize("keep", [False, True])
@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("quarter_turns", range(4))
def test_rotation_and_mirroring_are_applied(tmp_path, quarter_turns, mirrored, keep):
    frames = np.stack(list(moving_texture([(0, 0)], 96, 64)))
    write_video(tmp_path / "source/a/x.mp4", frames, rotation=(90 * quarter_turns, mirrored))
    expected = np.rot90(frames, quarter_turns, axes=(1, 2))[:, :, :: -1 if mirrored else 1]
    read = ingest_folder(tmp_path / "source", keep_bitstream=keep, crf=18).read("a/x")
    assert read.shape == expected.shape
    assert np.abs(read - expected.astype(int)).mean() < 4


@pytest.mark.parametrize("short_side", [256, 32])
@pytest.mark.parametrize("matrix", ["ITU601", "ITU709", "BT2020"])
@pytest.mark.parametrize("levels", ["MPEG", "JPEG"])
@pytest.mark.parametrize("rotation", [None, (90,)])
def test_colours_survive_re_encoding(tmp_path, matrix, levels, short_side, rotation):
    colours = np.array([(200, 60, 40), (20, 220, 90), (10, 10, 10), (245, 245, 245)], np.uint8)
    frames = np.broadcast_to(colours.repeat(5, 0)[:, None, None], (20, 64, 96, 3))
    write_video(tmp_path / "source/a/x.mp4", frames, colour=(matrix, levels), rotation=rotation)
    store = ingest_folder(tmp_path / "source", short_side=short_side)
    for read in (store.read("a/x"), decode(stored_files(store)["a/x"])):
        assert np.abs(read[:, 16, 16] - frames[:, 0, 0].astype(int)).max() <= 4


@given(st.integers(1, 5000), st.integers(1, 5000), st.integers(16, 512))
def test_scaling_keeps_the_shape_and_never_enlarges(width, height, short_side):
    new_width, new_height = fit_short_side(width, height, short_side)
    assert min(new_width, new_height) == min(width, height, short_side)
    assert new_width <= width and new_height <= height
    scale = min(new_width, new_height) / min(width, height)
    assert max(new_width, new_height) == pytest.approx(max(width, height) * scale, abs=1)


def test_fps_picks_frames_by_time(tmp_path):
    times = [*range(0, 1000, 20), *range(1000, 2000, 100)]
    write_video(tmp_path / "source/a/x.mkv", barcodes(60), fps=10, milliseconds=times)
    store = ingest_folder(tmp_path / "source", fps=10)
    assert read_barcodes(store.read("a/x")) == [*range(0, 50, 5), *range(50, 60)]
    assert rows(store)["a/x"]["fps"] == 10


@pytest.mark.parametrize("share", [0.3, 0.6, 0.9])
@pytest.mark.parametrize("name", ["xvid.avi", "vp9.webm", "b-frames.mp4", "faststart.mp4"])
def test_a_cut_off_file_is_not_taken_for_a_shorter_clip(tmp_path, name, share):
    options = FORMATS.get(name, {"container_options": {"movflags": "faststart"}})
    data = write_video(tmp_path / name, moving_texture([(1, 2)] * 40), **options).read_bytes()
    with (
        pytest.raises(BadClipError, match="cut off"),
        open_video(io.BytesIO(data[: int(len(data) * share)])),
    ):
        pass


def test_metadata_that_is_not_utf_8_does_no_harm(tmp_path):
    path = write_video(tmp_path / "source/a/x.avi", barcodes(5), codec="mpeg4")
    data = path.read_bytes()
    assert b"Lavf" in data[data.index(b"ISFT") :][:12]
    path.write_bytes(data.replace(b"Lavf", "éèàü".encode("latin-1")))
    assert read_barcodes(ingest_folder(tmp_path / "source").read("a/x")) == list(range(5))


def test_concealed_damage_fails_the_clip(tmp_path):
    path = write_video(tmp_path / "x.avi", moving_texture([(1, 2)] * 40), codec="mpeg4")
    data = bytearray(path.read_bytes())
    start = data.index(b"\0\0\1\xb6", len(data) // 2) + 40
    data[start : start + 100] = bytes(100)
    with pytest.raises(BadClipError, match="damaged"), open_video(io.BytesIO(data)) as video:
        list(video.frames)


def test_playlists_reach_no_other_file_or_address(source, monkeypatch):
    requests = []

    class Recorder(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            requests.append(self.path)
            self.send_error(404)

    monkeypatch.chdir(source / "a")
    with http.server.HTTPServer(("127.0.0.1", 0), Recorder) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        segment = f"http://127.0.0.1:{server.server_port}/x.ts"
        playlist = f"#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n{segment}\n#EXT-X-ENDLIST\n"
        (source / "a/playlist.mp4").write_text(playlist)
        (source / "a/concat.mp4").write_text("ffconcat version 1.0\nfile 0.mp4\n")
        found = rows(ingest_folder(source))
        server.shutdown()
    assert requests == []
    for name in ("a/playlist", "a/concat"):
        assert found[name]["error"] == "not a video file in a supported container"


def test_unwanted_b_frames_are_not_decoded(tmp_path):
    write_video(tmp_path / "source/a/x.mp4", barcodes(120))
    table = ingest_folder(tmp_path / "source").reader("a/x", "rgb").copy_to(io.BytesIO()).packets
    assert table["frame"][packets_needed(table, np.array([33]))].tolist() == [24, 28, 32, 36, 33]
