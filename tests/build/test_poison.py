"""What is a clip's fault, and what is not."""

import errno
import io
import shutil
import tarfile

import pytest

import vidpipe
from tests.processes import run, with_startup_code
from tests.stores import first_codes, ingest_folder, rows
from tests.videos import HERE, barcodes, write_clip, write_video
from vidpipe.locations import Location

# Files are told by their size, which a copy keeps.
POISON = """
import ctypes, os, sys, time
if "-P" in sys.orig_argv:
    import av
    real = av.open
    def poisoned(file, mode, **options):
        size = file.seek(0, 2) if mode == "r" else None
        file.seek(0)
        {}
        return real(file, mode, **options)
    av.open = poisoned
"""


def ingest_with(tmp_path, source, line):
    env = with_startup_code(tmp_path / "startup", POISON.format(line))
    return run(
        "ingest", "folder", source, tmp_path / "store", env=env | {"VIDPIPE_HANG_SECONDS": "2"}
    )


@pytest.mark.parametrize("packed", [False, True])
def test_a_crash_or_a_hang_costs_only_its_clip(source, tmp_path, packed):
    crash = write_video(source / "a/crash.mp4", barcodes(150)).stat().st_size
    hang = write_video(source / "b/hang.mp4", barcodes(190)).stat().st_size
    if packed:
        with tarfile.open(tmp_path / "all.tar", "w") as tar:
            tar.add(source, "")
    line = f"size == {crash} and ctypes.string_at(0); size == {hang} and time.sleep(999)"
    assert ingest_with(tmp_path, tmp_path / "all.tar" if packed else source, line)[0] == 0
    store = vidpipe.open(tmp_path / "store")
    errors = {clip_id: row["error"] for clip_id, row in rows(store).items() if row["error"]}
    assert errors == {"a/crash": "it crashes the decoder", "b/hang": "it hangs the decoder"}
    assert sorted(first_codes(store).values()) == [0, 100, 200, 300, 400, 500]


def test_one_crash_is_bad_luck(source, tmp_path):
    once = f"os.path.exists(x := {str(tmp_path / 'once')!r}) or (os.mkdir(x), os.abort())"
    assert ingest_with(tmp_path, source, once)[0] == 0
    assert (tmp_path / "once").exists() and vidpipe.info(tmp_path / "store")["clips"]["ok"] == 6


def test_being_killed_again_and_again_is_no_fault_of_the_clip(source, tmp_path):
    status, errors = ingest_with(tmp_path, source, "os.kill(os.getpid(), 9)")
    assert status == 1 and "may be out of memory" in errors
    assert vidpipe.info(ingest_folder(source))["clips"]["ok"] == 6


@pytest.mark.parametrize("error", [OSError(errno.EIO, "Input/output error"), KeyError("a bug")])
@pytest.mark.parametrize("reads", [3, 5, 8, 12, 20])
def test_a_fault_under_the_decoder_is_no_fault_of_the_clip(source, monkeypatch, error, reads):
    allowed = iter(range(reads))

    class Failing(io.BytesIO):
        def read(self, size=-1):
            if next(allowed, None) is None:
                raise error
            return super().read(size)

    with monkeypatch.context() as patch, pytest.raises(type(error)):
        patch.setattr(Location, "open", lambda self, name: Failing(self.read(name)))
        ingest_folder(source)
    assert vidpipe.info(ingest_folder(source))["clips"]["ok"] == 6


def test_one_unreadable_file_waits_until_the_other_shards_are_done(many, tmp_path):
    line = f"size == {(many / 'source/a/4.mp4').stat().st_size} and open('/no/such/file')"
    status, errors = ingest_with(tmp_path, many / "source", line)
    sizes = [path.stat().st_size for path in many.glob("source/*/*")]
    assert status == 1 and "/no/such/file" in errors
    hit = sizes.count((many / "source/a/4.mp4").stat().st_size)
    assert len(list(tmp_path.glob("store/rgb/*.tar"))) >= 24 - hit


def test_a_job_in_which_nearly_all_fails_stops_early(cli, tmp_path):
    write_clip(tmp_path / "source/a/good.mp4", 7)
    for number in range(400):
        (tmp_path / f"source/a/{number}.mp4").write_text("<html>Too many requests</html>")
    for _run in range(2):
        result = cli("ingest", "folder", "source", "store", "--workers", 0)
        assert result.exit_code == 1 and "not a video file" in result.stderr
        assert "stopped because 3" in result.stderr and "--keep-going" in result.stderr
    summary = vidpipe.ingest("folder", "source", "store", keep_going=True, **HERE)
    assert summary["clips"] == {"listed": 401, "ok": 1, "missing": 0, "failed": 400}


def test_a_bad_batch_does_not_stop_a_good_store(many, tmp_path):
    source = shutil.copytree(many / "source", tmp_path / "source")
    shutil.copytree(many / "ingested", tmp_path / "store")
    for number in range(40):
        (source / f"a/bad{number}.mp4").touch()
    assert vidpipe.info(ingest_folder(source))["clips"]["failed"] == 40
