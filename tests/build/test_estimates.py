import json
import shutil
import types

import pytest

import vidpipe
from tests.stores import ingest_folder, snapshot, write_times
from tests.videos import HERE, barcodes, write_video


def pretend_free(monkeypatch, size_bytes):
    monkeypatch.setattr(shutil, "disk_usage", lambda _path: types.SimpleNamespace(free=size_bytes))


@pytest.mark.parametrize("command", ["render-aff", "render-afd", "render-hsv"])
def test_a_dry_run_writes_nothing_and_knows_the_size(cli, motion_store, tmp_path, command):
    store = shutil.copytree(motion_store.location.url, tmp_path / "store")
    vidpipe.remove(store, ["flow", "aff"])
    before, words = write_times(store), [command, store, "--workers", 0, "--json"]
    estimate = json.loads(cli(*words, "--dry-run").stdout)["estimate"]
    assert write_times(store) == before and estimate["fits"] and estimate["seconds"] >= 0
    streams = json.loads(cli(*words).stdout)["streams"]
    assert estimate["streams"].keys() == streams.keys() - {"rgb"}
    for name, each in estimate["streams"].items():
        assert each["clips"] == 8
        assert each["size_bytes"] == pytest.approx(streams[name]["size_bytes"], rel=0.3)
    assert "up to date" in cli(*words[:-1], "--dry-run").stdout


def test_a_dry_run_counts_only_what_is_missing(source):
    vidpipe.render_aff(ingest_folder(source), **HERE)
    write_video(source / "a/1.mp4", barcodes(9))
    estimate = vidpipe.render_aff(ingest_folder(source), dry_run=True)["estimate"]
    assert [each["clips"] for each in estimate["streams"].values()] == [1, 1]


def test_a_job_that_will_not_fit_says_so_first(source, tmp_path, monkeypatch):
    pretend_free(monkeypatch, 2000)
    with pytest.raises(vidpipe.JobError, match="needs about"):
        ingest_folder(source)
    store = ingest_folder(source, keep_going=True)
    before = snapshot(tmp_path / "store")
    assert vidpipe.render_afd(store, dry_run=True, **HERE)["estimate"]["fits"] is False
    with pytest.raises(vidpipe.JobError, match="needs about"):
        vidpipe.render_afd(store, **HERE)
    assert snapshot(tmp_path / "store") == before


def test_a_job_that_fits_runs_though_its_worst_case_would_not(source, monkeypatch):
    store = ingest_folder(source)
    pretend_free(monkeypatch, 2_000_000)
    assert vidpipe.compute_flow(store, **HERE)["streams"]["flow"]["ok"] == 6
