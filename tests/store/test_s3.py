"""Against SeaweedFS, an S3 server that keeps its data when it is restarted."""

import json
import os
import shutil
import subprocess
import sys
import time

import numpy as np
import pytest

import vidpipe
from tests.processes import VIDPIPE, Family, free_ports, run, wait_until
from tests.stores import flip_bit, snapshot
from tests.videos import HERE, read_barcodes
from vidpipe.errors import without_secrets
from vidpipe.locations import Location
from vidpipe.store.writing import write_bytes

KEY, SECRET = "test-access-key", "test/secret+key-0123456789"


class Server:
    def __init__(self, folder):
        identity = {"name": "test", "credentials": [{"accessKey": KEY, "secretKey": SECRET}]}
        actions = {"actions": ["Admin", "Read", "Write", "List"]}
        (folder / "s3.json").write_text(json.dumps({"identities": [identity | actions]}))
        parts = [f"{x}.port{y}" for x in ("s3", "master", "volume", "filer") for y in ("", ".grpc")]
        ports = dict(zip(parts, free_ports(8), strict=True))
        self.url, self.folder = f"http://127.0.0.1:{ports['s3.port']}", folder
        self.command = [
            *("weed", "server", "-s3", "-dir=.", "-ip=127.0.0.1", "-ip.bind=127.0.0.1"),
            *("-s3.config=s3.json", "-s3.port.iceberg=0", "-master.telemetry=false"),
            *("-master.volumeSizeLimitMB=64", "-volume.max=32", "-volume.preStopSeconds=0"),
            *("-master.raftHashicorp", "-master.electionTimeout=1s"),
            *("-filer.localSocket=filer.sock", "-s3.localSocket=s3.sock"),
            *(f"-{name}={port}" for name, port in ports.items()),
        ]

    def start(self):
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        self.family = Family(*self.command, cwd=self.folder, **quiet)

    def kill(self):
        self.family.__exit__()


@pytest.fixture(scope="module")
def server(tmp_path_factory, many):
    pytest.importorskip("s3fs")
    if not shutil.which("weed"):
        pytest.skip("SeaweedFS's `weed` is not on the path")
    server = Server(tmp_path_factory.mktemp("s3"))
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("AWS_")]:
            patch.delenv(name)
        settings = {"ENDPOINT_URL": server.url, "ACCESS_KEY_ID": KEY, "SECRET_ACCESS_KEY": SECRET}
        for name, value in (settings | {"EC2_METADATA_DISABLED": "true"}).items():
            patch.setenv(f"AWS_{name}", value)
        patch.setenv("no_proxy", "127.0.0.1")
        server.start()
        try:
            bucket = Location("s3://bucket")
            bucket.ask("", lambda fs, path: fs.mkdir(path))
            for name, data in snapshot(many / "source").items():
                write_bytes(bucket, f"source/{name}", data)
            yield server
        finally:
            server.kill()


def download(url):
    store = Location(url)
    names = store.ask("", lambda fs, path: fs.find(path))
    return {(x := name.removeprefix(store.path() + "/")): store.read(x) for name in names}


@pytest.fixture(scope="module")
def remote(server):
    """Built from a source on S3, while the server is killed and started again."""
    url = "s3://bucket/store"
    status, errors = run("ingest", "folder", "s3://bucket/source", url)
    assert status == 0, errors
    with Family(*VIDPIPE, "render-aff", url) as job:
        wait_until(lambda: len(Location(url).sizes("aff")) > 4)
        server.kill()
        time.sleep(2)
        assert job.process.poll() is None
        server.start()
        status, errors = job.finish()
    assert status == 0, errors
    return url


def test_a_restart_of_the_server_changes_nothing(remote, many):
    files, local = download(remote), snapshot(many / "store")
    assert files.keys() == local.keys()
    # The root's indexes differ, since they name each source file's version.
    assert all(files[x] == local[x] for x in local if not x.startswith(("rgb/0", "manifest")))
    assert all(files[x] == local[x] for x in local if x.endswith(".tar"))
    assert not any(word.encode() in data for data in files.values() for word in (KEY, SECRET))
    assert vidpipe.verify(remote, **HERE)["ok"]


def test_forked_loaders_read_it(remote):
    dataset = vidpipe.ClipDataset(remote, train=False, streams=["rgb", "flow"])
    for batch in vidpipe.Loader(dataset, batch_size=48, num_workers=2):
        firsts = read_barcodes(batch["rgb"][:, :, 0].permute(0, 2, 3, 1))
        assert firsts == [100 * int(name[2:]) + 7 for name in batch["id"]]


def test_a_cut_tar_is_repaired(remote):
    store, before = Location(remote), download(remote)
    name = min(name for name in before if name.endswith(".tar") and name.startswith("rgb"))
    store.ask(name, lambda fs, path: fs.pipe_file(path, before[name][:1024]))
    assert len(vidpipe.verify(remote, **HERE)["findings"][0]["clips"]) == 4
    assert vidpipe.verify(remote, repair=True, source="s3://bucket/source", **HERE)["ok"]
    assert download(remote) == before


def test_the_cache_is_bounded_and_trusted_only_when_sound(remote, tmp_path, monkeypatch):
    def load(size_bytes):
        store = vidpipe.open(remote, cache=tmp_path, cache_bytes=size_bytes)
        dataset, reads, read = vidpipe.ClipDataset(store, train=False), [], Location.read
        with monkeypatch.context() as patch:
            patch.setattr(Location, "read", lambda *x: reads.append(x) or read(*x))
            return np.stack([x["rgb"] for x in dataset.__getitems__(range(96))]), len(reads)

    truth, reads = load(10**9)
    assert reads == 96 and load(10**9)[1] == 0
    victim = next(path for path in tmp_path.rglob("*") if path.is_file())
    flip_bit(victim, 100)
    clips, reads = load(10**9)
    assert reads == 1 and np.array_equal(clips, truth)
    assert np.array_equal(load(40_000)[0], truth)
    assert 0 < sum(map(len, snapshot(tmp_path).values())) <= 40_000


def test_mistakes_get_a_message_without_secrets(server):
    (closed,) = free_ports(1)
    for url, env in [
        ("s3://bucket/store", {"AWS_SECRET_ACCESS_KEY": SECRET + "x"}),
        ("s3://bucket/store", {"AWS_ENDPOINT_URL": f"http://127.0.0.1:{closed}"}),
        ("s3://no-such-bucket/store", {}),
        (f"s3://{KEY}:{SECRET}@bucket/store", {}),
    ]:
        status, errors = run("info", url, env=env | {"AWS_MAX_ATTEMPTS": "1"})
        assert status in (1, 2) and "Error: " in errors and "secret+key" not in errors


def test_a_missing_extra_names_its_command():
    code = "import sys; sys.modules['s3fs'] = None; from vidpipe.cli.main import main; main()"
    with Family(sys.executable, "-c", code, "info", "s3://bucket/store") as family:
        assert "pip install s3fs" in family.finish()[1]


@pytest.mark.parametrize(
    ("text", "safe"),
    [
        ("at sftp://me:p/a@ss@host/x y", "at sftp://host/x y"),
        ("https://token@host/x", "https://host/x"),
        ("url='https://host/x?Signature=abc&b=c' failed", "url='https://host/x' failed"),
        ("s3://bucket/me@work/what?.mp4", "s3://bucket/me@work/what?.mp4"),
    ],
)
def test_secrets_are_taken_out_of_addresses(text, safe):
    assert without_secrets(text) == safe
