"""Whatever stops a job, the store is never wrong, and a rerun ends as if nothing had happened."""

import contextlib
import functools
import random
import resource
import shutil
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

import vidpipe
from tests.processes import VIDPIPE, Family, run, wait_until
from tests.stores import ingest_folder, snapshot, stored_files
from tests.videos import HERE, barcodes, write_video
from vidpipe.build import packing
from vidpipe.build.runner import Runner
from vidpipe.locations import Location
from vidpipe.store import locking, writing

BOTH = "import sys, vidpipe; vidpipe.ingest('folder', *sys.argv[1:], workers=2); " + (
    "vidpipe.render_aff(sys.argv[2], workers=2)"
)


def indexes(store):
    return len(list(store.glob("*/0*.parquet")))


def assert_right_or_unreadable(store, *truths):
    for name in ("rgb", "flow", "aff"):
        with contextlib.suppress(vidpipe.StoreError):
            urls = vidpipe.open(store).shard_urls(None, name)
            assert urls and stored_files(vidpipe.open(store), name) in [
                stored_files(vidpipe.open(each), name) for each in truths
            ]


def finish_and_compare(source, store, truth):
    vidpipe.ingest("folder", source, store, **HERE)
    vidpipe.render_aff(store, **HERE)
    assert snapshot(store) == snapshot(truth)


def test_killing_the_command_at_twenty_moments(many, tmp_path):
    store, rng = tmp_path / "store", random.Random(0)
    for moment in sorted(rng.sample(range(1, 72), 20)):
        with Family(sys.executable, "-c", BOTH, many / "source", store) as job:
            wait_until(lambda: job.sandboxes() or job.process.poll() is not None)
            wait_until(lambda moment=moment: indexes(store) >= moment)
            time.sleep(rng.uniform(0, 0.01))
            job.process.kill()
            job.finish()
        assert_right_or_unreadable(store, many / "store")
    finish_and_compare(many / "source", store, many / "store")


def test_killing_a_worker_at_twenty_moments(many, tmp_path):
    store, rng, kills = tmp_path / "store", random.Random(0), 0
    with Family(sys.executable, "-c", BOTH, many / "source", store) as job:
        main = psutil.Process(job.process.pid)
        for moment in range(1, 61, 3):
            wait_until(lambda moment=moment: indexes(store) >= moment)
            time.sleep(rng.uniform(0, 0.01))
            with contextlib.suppress(psutil.Error, IndexError):
                min(main.children(), key=psutil.Process.create_time).kill()
                kills += 1
        assert job.finish()[0] == 0
    assert kills >= 15 and snapshot(store) == snapshot(many / "store")


def test_stopping_an_update_before_each_of_its_writes(source, tmp_path, monkeypatch):
    """Random kills seldom fall between the last few writes, so this visits every gap."""
    vidpipe.render_aff(ingest_folder(source), **HERE)
    old, new = tmp_path / "store", shutil.copytree(tmp_path / "store", tmp_path / "new")
    write_video(source / "a/1.mp4", barcodes(9, first=700))
    write_video(source / "aa/new.mp4", barcodes(9, first=800))
    finish_and_compare(source, new, new)
    replace = type(new).replace
    for allowed in range(1000):
        store, budget = shutil.copytree(old, tmp_path / str(allowed)), iter(range(allowed))
        with monkeypatch.context() as patch, contextlib.suppress(SystemExit):
            patch.setattr(
                type(new),
                "replace",
                lambda *paths, budget=budget: (
                    sys.exit() if next(budget, None) is None else replace(*paths)
                ),
            )
            finish_and_compare(source, store, new)
            break
        assert_right_or_unreadable(store, old, new)
        finish_and_compare(source, store, new)
    assert 20 < allowed < 999


def test_ctrl_c(many, tmp_path):
    store = shutil.copytree(many / "ingested", tmp_path / "store")
    with Family(*VIDPIPE, "render-aff", store) as job:
        wait_until(lambda: indexes(store) > 26)
        job.ctrl_c()
        assert job.finish()[0] == 1
    assert not list(store.rglob(".*"))
    finish_and_compare(many / "source", store, many / "store")


@pytest.mark.parametrize("command", ["ingest", "render-aff"])
def test_a_disk_that_fills_blames_no_clip(many, tmp_path, command):
    store = tmp_path / "store"
    if command == "render-aff":
        shutil.copytree(many / "ingested", store)
    words = ["ingest", "folder", many / "source"] if command == "ingest" else [command]
    limit = functools.partial(resource.setrlimit, resource.RLIMIT_FSIZE, (12_000, 12_000))
    status, errors = run(*words, store, preexec_fn=limit)
    assert status == 1 and "the disk is full" in errors and not list(store.rglob(".*"))
    finish_and_compare(many / "source", store, many / "store")


def test_two_identical_commands_at_once(many, tmp_path):
    command = [sys.executable, "-c", BOTH, many / "source", tmp_path / "store"]
    with Family(*command) as first, Family(*command) as second:
        (a, said), (b, also_said) = first.finish(), second.finish()
    assert a == b == 0 and "waiting for another command" in said + also_said
    assert snapshot(tmp_path / "store") == snapshot(many / "store")


def test_every_task_run_twice_at_once(source, tmp_path, monkeypatch):
    vidpipe.render_aff(ingest_folder(source), **HERE)
    truth = shutil.copytree(tmp_path / "store", tmp_path / "truth")
    write_video(source / "a/1.mp4", barcodes(9, first=700))
    finish_and_compare(source, truth, truth)

    def twice(_runner, tasks):
        with ThreadPoolExecutor(2) as pool:
            for task in tasks:
                runs = [pool.submit(task.run) for _ in range(2)]
                yield task, [each.result() for each in runs][-1], None

    monkeypatch.setattr(Runner, "_outcomes", twice)
    finish_and_compare(source, tmp_path / "store", truth)
    vidpipe.ingest("folder", source, tmp_path / "fresh", **HERE)
    assert stored_files(vidpipe.open(tmp_path / "fresh")) == stored_files(vidpipe.open(truth))


def test_a_run_that_is_overtaken_by_its_twin_succeeds(source, monkeypatch):
    ingest_folder(source)
    write_video(source / "a/1.mp4", barcodes(9, first=700))
    pack = packing._pack

    def after_its_twin(store, stream, shard, *rest):
        pack(store, stream, shard, *rest)
        writing.remove(store, f"{stream}/{rest[-1].tar}")
        return pack(store, stream, shard, *rest)

    monkeypatch.setattr(packing, "_pack", after_its_twin)
    assert len(ingest_folder(source).read("a/1")) == 9


def test_the_lock_admits_one_at_a_time(tmp_path):
    inside, most = [], []

    def enter(_number):
        with locking.locked(Location.of(tmp_path)):
            inside.append(1)
            time.sleep(0.02)
            most.append(len(inside))
            inside.pop()

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(enter, range(6)))
    assert most == [1] * 6 and not list(tmp_path.iterdir())


def test_another_machines_lock_counts_only_while_it_is_renewed(tmp_path, monkeypatch):
    monkeypatch.setattr(locking, "EXPIRY_SECONDS", 1)
    theirs, entered = tmp_path / ".elsewhere-1-abc.lock", threading.Event()
    theirs.touch()

    def enter():
        with locking.locked(Location.of(tmp_path)):
            entered.set()

    threading.Thread(target=enter).start()
    for _ in range(40):
        theirs.touch()
        assert not entered.wait(0.05)
    assert entered.wait(30) and not theirs.exists()


def test_a_job_that_has_lost_its_lock_commits_nothing(source, tmp_path, monkeypatch):
    store, update = ingest_folder(source), packing._pack

    def robbed(*arguments):
        for lock in (tmp_path / "store").glob(".*.lock"):
            lock.unlink()
        return update(*arguments)

    monkeypatch.setattr(packing, "_pack", robbed)
    with pytest.raises(vidpipe.JobError, match="taken it over"):
        vidpipe.compute_flow(store, **HERE)
    assert vidpipe.info(store)["streams"]["flow"]["state"] == "unfinished"
