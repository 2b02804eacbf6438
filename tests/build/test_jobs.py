import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import vidpipe
from tests.stores import ingest_folder, rows, snapshot, stored_files, write_times
from tests.videos import HERE, barcodes, read_barcodes, write_audio, write_video
from vidpipe.build.flow_methods import DisRecipe
from vidpipe.build.layout import lay_out
from vidpipe.motion.dots import Dots
from vidpipe.records import Clip, SourceFile, clip_rng


@pytest.fixture
def flows_made(monkeypatch):
    made, make = [], DisRecipe.make

    def counting(self, clip_id, *arguments):
        made.append(clip_id)
        return make(self, clip_id, *arguments)

    monkeypatch.setattr(DisRecipe, "make", counting)
    return made


def test_bytes_depend_neither_on_workers_nor_on_passes(source, tmp_path):
    for workers in (1, 2):
        store = tmp_path / str(workers)
        vidpipe.ingest("folder", source, store, workers=workers, progress=False)
        if workers == 1:
            vidpipe.compute_flow(store, **HERE)
        vidpipe.render_aff(store, workers=workers, progress=False)
    assert snapshot(tmp_path / "1") == snapshot(tmp_path / "2")


def test_a_script_needs_no_main_guard(source, tmp_path):
    script = tmp_path / "script.py"
    script.write_text("import vidpipe\nprint(vidpipe.ingest('folder', 'source')['clips']['ok'])")
    assert subprocess.check_output([sys.executable, script], cwd=tmp_path, text=True) == "6\n"


def test_a_rerun_writes_nothing(source, tmp_path):
    vidpipe.render_aff(ingest_folder(source), **HERE)
    before = write_times(tmp_path / "store")
    vidpipe.render_aff(ingest_folder(source), **HERE)
    assert write_times(tmp_path / "store") == before


def test_a_rerun_makes_only_a_lost_shard(source, tmp_path, flows_made):
    store = ingest_folder(source)
    vidpipe.compute_flow(store, **HERE)
    before = snapshot(tmp_path / "store")
    Path(store.shard_urls(None, "flow")[0]).unlink()
    vidpipe.compute_flow(store, **HERE)
    assert len(flows_made) == 6 + 3 and snapshot(tmp_path / "store") == before


def test_an_interrupted_stream_is_unreadable_until_it_is_finished(source, monkeypatch, flows_made):
    store, make = ingest_folder(source), DisRecipe.make

    def failing(*arguments):
        if len(flows_made) == 4:
            raise OSError("disk trouble")
        return make(*arguments)

    with monkeypatch.context() as patch, pytest.raises(OSError, match="disk trouble"):
        patch.setattr(DisRecipe, "make", failing)
        vidpipe.compute_flow(store, **HERE)
    with pytest.raises(vidpipe.StoreError, match="unfinished"):
        vidpipe.open(store).read(flows_made[0], "flow")
    assert vidpipe.compute_flow(store, **HERE)["streams"]["flow"]["ok"] == 6
    assert len(flows_made) == 4 + 3


def test_new_and_replaced_videos_redo_only_themselves(source, flows_made):
    before = ingest_folder(source)
    vidpipe.render_aff(before, **HERE)
    flows_made.clear()
    write_video(source / "a/1.mp4", barcodes(9, first=700))
    write_video(source / "aa/new.mp4", barcodes(9, first=800))
    store = ingest_folder(source)
    with pytest.raises(vidpipe.StoreError, match="stale"):
        store.read("a/1", "aff")
    vidpipe.render_aff(store, **HERE)
    assert sorted(flows_made) == ["a/1", "aa/new"]
    assert read_barcodes(store.read("a/1", "rgb", [0])) == [700]
    assert len(store.read("a/1", "aff")) == 9 and rows(store)["b/0"]["label"] == 2
    assert all(rows(store)[i]["shard"] == row["shard"] for i, row in rows(before).items())
    on_disk = sorted(map(str, Path(store.location.url).glob("aff/*.tar")))
    assert on_disk == store.shard_urls(None, "aff")
    assert b'"id": "b/0", "label": 2' in b"".join(Path(url).read_bytes() for url in on_disk)


def test_another_recipe_replaces_nothing_unasked(source, tmp_path):
    store = ingest_folder(source)
    vidpipe.render_aff(store, **HERE)
    before, dots = snapshot(tmp_path / "store"), store.read("a/0", "aff")
    with pytest.raises(vidpipe.StoreError, match=r"seed 0 \(now 1\)"):
        vidpipe.render_aff(store, seed=1, **HERE)
    with pytest.raises(vidpipe.StoreError, match="short_side 256"):
        ingest_folder(source, short_side=32)
    assert snapshot(tmp_path / "store") == before
    vidpipe.render_aff(store, seed=1, overwrite=True, **HERE)
    assert not np.array_equal(store.read("a/0", "aff"), dots)


def test_stored_clips_are_not_dropped_unasked(source):
    ingest_folder(source)
    (source / "a/0.mp4").unlink()
    with pytest.raises(vidpipe.StoreError, match="would drop 1 stored clips, such as a/0"):
        ingest_folder(source)
    assert len(stored_files(ingest_folder(source, overwrite=True))) == 5


def test_a_listed_clip_outlives_its_source_file(source, tmp_path):
    for number in (1, 2):
        shutil.copy(source / f"a/{number}.mp4", source / f"v_Swing_g01_c0{number}.mp4")
    (source / "testlist01.txt").write_text("v_Swing_g01_c01.avi\nv_Swing_g01_c02.avi")
    vidpipe.ingest("ucf101", source, tmp_path / "s", **HERE)
    (source / "v_Swing_g01_c01.mp4").unlink()
    assert vidpipe.ingest("ucf101", source, tmp_path / "s", **HERE)["clips"]["ok"] == 2
    assert read_barcodes(vidpipe.open(tmp_path / "s").read("v_Swing_g01_c01", "rgb", [0])) == [100]


def test_a_bad_file_costs_only_its_clip(source):
    (source / "a/empty.mp4").touch()
    (source / "a/cut.mp4").write_bytes((source / "a/0.mp4").read_bytes()[:900])
    write_audio(source / "a/audio.mp4")
    write_video(source / "a/still.mp4", barcodes(1))
    summary = vidpipe.render_aff(ingest_folder(source), **HERE)
    assert summary["clips"] == {"listed": 10, "ok": 7, "missing": 0, "failed": 3}
    assert {(x["id"], x["stream"], x["error"].partition(":")[0]) for x in summary["failures"]} == {
        ("a/empty", "rgb", "the file is empty"),
        ("a/cut", "rgb", "the file is cut off"),
        ("a/audio", "rgb", "it has no video stream"),
        ("a/still", "flow", "flow needs at least two frames"),
    }
    assert summary["streams"]["aff"]["ok"] == 6


@pytest.mark.parametrize("size", [(128, 48), (131, 49)])
def test_stored_dots_are_lossless_and_seeded_by_clip(tmp_path, size):
    for name in "xy":
        write_video(tmp_path / f"source/a/{name}.mp4", barcodes(20, 0, *size), pix_fmt="yuv444p")
    store = ingest_folder(tmp_path / "source")
    vidpipe.render_aff(store, seed=5, **HERE)
    drawn = np.stack(list(Dots().pictures(store.read("a/x", "flow"), clip_rng("a/x", 5))))
    assert np.array_equal(store.read("a/x", "aff"), np.stack([drawn] * 3, axis=-1))
    assert not np.array_equal(store.read("a/x", "aff"), store.read("a/y", "aff"))


@given(st.lists(st.sampled_from([(), ("a",), ("b",), ("a", "b")]), max_size=300), st.data())
def test_shards_hold_one_set_of_splits_and_keep_their_clips(splits, data):
    clips = [Clip(str(i), SourceFile("", 1, ""), (0,), each) for i, each in enumerate(splits)]
    first = lay_out(clips[: data.draw(st.integers(0, len(clips)))], {})
    settled = {clip.id: shard for shard, members in first.items() for clip in members}
    shards = lay_out(clips, settled)
    assert sorted(c.id for each in shards.values() for c in each) == sorted(c.id for c in clips)
    assert all(len({clip.splits for clip in each}) == 1 for each in shards.values())
    assert all(shards[shard] == members for shard, members in first.items())


def test_a_source_that_goes_bad_does_not_cost_the_stored_clip(source):
    ingest_folder(source)
    (source / "b/0.mp4").write_bytes(b"")
    for _run in range(2):
        store = ingest_folder(source)
        assert read_barcodes(store.read("b/0", "rgb", [0])) == [300]
        assert "b/0, whose source files have become unreadable" in vidpipe.info(store)["notes"][0]
    assert rows(ingest_folder(source, overwrite=True))["b/0"]["error"] == "the file is empty"


def test_a_few_large_files_get_a_shard_each():
    clips = [Clip(str(i), SourceFile("", 5_000_000, ""), (0,)) for i in range(3)]
    assert len(lay_out(clips, {})) == 3
