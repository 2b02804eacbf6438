"""Against `dask scheduler` and `dask worker` processes on loopback."""

import contextlib
import os
import shutil
import subprocess
import sys

import psutil
import pytest
from distributed import Client

import vidpipe
from tests.processes import VIDPIPE, Family, free_ports, run, wait_until, with_startup_code
from tests.stores import flip_bit, ingest_folder, snapshot
from vidpipe.build import cluster
from vidpipe.build.runner import Runner, Task

DASK = [sys.executable, "-m", "dask"]
LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
QUIET = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}


@pytest.fixture(scope="module")
def client():
    (port,) = free_ports(1)
    with (
        Family(*DASK, "scheduler", "--port", port, *LOOPBACK, **QUIET),
        Client(f"127.0.0.1:{port}", timeout=60, set_as_default=False) as client,
    ):
        yield client


@contextlib.contextmanager
def worker(client, **options):
    before = set(client.nthreads())
    command = ["worker", client.scheduler.address, "--no-nanny", "--nthreads", 2, *LOOPBACK]
    with Family(*DASK, *command, **QUIET, **options) as family:
        (address,) = wait_until(lambda: set(client.nthreads()) - before)
        yield family
    wait_until(lambda: address not in client.nthreads())


def test_a_cluster_that_loses_a_worker_writes_the_same_bytes(client, many, tmp_path):
    store, address = tmp_path / "store", client.scheduler.address
    with worker(client) as lasting, worker(client) as doomed:
        vidpipe.ingest("folder", many / "source", store, client=client, progress=False)
        with Family(*VIDPIPE, "render-aff", store, "--scheduler", address) as job:
            wait_until(lambda: list(store.glob("flow/*.tar")))
            doomed.process.kill()
            assert job.finish()[0] == 0
        assert snapshot(store) == snapshot(many / "store")
        assert not lasting.sandboxes() and not doomed.members() and client.status == "running"


def test_the_tasks_of_a_killed_command_stop(client, tmp_path):
    script = (
        "import sys, time, functools; from vidpipe.build.runner import Runner, Task\n"
        "Runner(None, sys.argv[1], False).run([Task(functools.partial(time.sleep, 999), 1)], "
        "title='', unit='')"
    )
    with (
        worker(client) as family,
        Family(sys.executable, "-c", script, client.scheduler.address) as job,
    ):
        wait_until(family.sandboxes)
        job.process.kill()
        wait_until(lambda: not family.sandboxes())


OTHER_VERSION = """
from importlib import metadata
real = metadata.version
metadata.version = lambda name: "0.0.1" if name == "vidpipe" else real(name)
"""
NO_VIDPIPE = "import sys; sys.modules['vidpipe'] = None"
NO_SOURCE = """
import os
real = os.stat
os.stat = lambda path, **options: real(str(path).replace("/source/", "/absent/"), **options)
"""


@pytest.mark.parametrize(
    ("code", "message"),
    [
        (OTHER_VERSION, "has vidpipe 0.0.1"),
        (NO_VIDPIPE, "does not have vidpipe"),
        (NO_SOURCE, "cannot see"),
    ],
    ids=["version", "package", "source"],
)
def test_an_unfit_worker_is_reported_before_the_store_changes(
    client, many, tmp_path, code, message
):
    source = shutil.copytree(many / "source", tmp_path / "source")
    store = shutil.copytree(many / "ingested", tmp_path / "store")
    os.utime(source / "a/0.mp4")
    with worker(client, env=with_startup_code(tmp_path / "startup", code)):
        status, errors = run(
            "ingest", "folder", source, store, "--scheduler", client.scheduler.address
        )
    assert status == 1 and "1 of 1 workers" in errors and message in errors
    assert snapshot(store) == snapshot(many / "ingested")


def test_a_repair_reports_a_worker_that_cannot_see_the_source(client, source, tmp_path):
    flip_bit(ingest_folder(source).shard_urls(None)[0], 1400)
    with worker(client, env=with_startup_code(tmp_path / "startup", NO_SOURCE)):
        status, errors = run(
            "verify",
            tmp_path / "store",
            "--repair",
            "--source",
            source,
            "--scheduler",
            client.scheduler.address,
        )
    assert status == 1 and "1 of 1 workers" in errors and "cannot see" in errors
    assert vidpipe.open(tmp_path / "store").state("rgb") == "ready"


def test_tasks_are_small_and_few_are_waiting(many, tmp_path, monkeypatch):
    submit, futures, sizes, waiting = Client.submit, [], [], []

    def counting(self, function, task, *rest, **options):
        futures.append(submit(self, function, task, *rest, **options))
        sizes.append(len(task))
        waiting.append(sum(not each.done() for each in futures))
        return futures[-1]

    monkeypatch.setattr(Client, "submit", counting)
    vidpipe.ingest("folder", many / "source", tmp_path / "store", workers=1, progress=False)
    assert len(sizes) == 24 and max(sizes) < 5000
    assert max(waiting) <= cluster._TASKS_QUEUED_PER_THREAD


def test_a_default_run_listens_on_loopback_and_works_with_one_thread():
    def report():
        import cv2

        parent = psutil.Process().parent()
        sockets = [s for each in (parent, psutil.Process()) for s in each.net_connections()]
        hosts = {each.laddr.ip for each in sockets if each.status == "LISTEN"}
        return hosts, cv2.getNumThreads(), os.environ["OPENBLAS_NUM_THREADS"]

    with Runner(None, None, progress=False) as runner:
        reports = runner.run([Task(report, 1)] * (runner.num_workers + 1), title="", unit="")
    assert reports[0] == ({"127.0.0.1"}, 1, "1")
