import io
import json
import struct
import tarfile
import zipfile
import zlib
from pathlib import Path

import pytest

import vidpipe
from tests.datasets.test_kinetics import FIRST, LIST, SECOND
from tests.datasets.test_ntu import ID, NAME, person, skeleton_bytes
from tests.stores import dry_run, first_codes, ingest_into, rows, snapshot, write_text
from tests.videos import write_clip
from vidpipe.build import staging
from vidpipe.datasets.archives import Archive


def tar_of(files, mode="w:gz"):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode=mode) as tar:
        for name, data in files.items():
            header = tarfile.TarInfo(name)
            header.size = len(data)
            tar.addfile(header, io.BytesIO(data))
    return buffer.getvalue()


def zip_of(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return buffer.getvalue()


def rar_of(files):
    """RAR 4 without compression, which needs no RAR program."""

    def block(kind, flags, body):
        header = struct.pack("<BHH", kind, flags, 7 + len(body)) + body
        return struct.pack("<H", zlib.crc32(header) & 0xFFFF) + header

    parts = [b"Rar!\x1a\x07\x00", block(0x73, 0, bytes(6))]
    for name, data in files.items():
        path, size = name.replace("/", "\\").encode(), len(data)
        fields = struct.pack(
            "<IIBIIBBHI", size, size, 2, zlib.crc32(data), 0, 20, 48, len(path), 32
        )
        parts += [block(0x74, 0x8000, fields + path), data]
    return b"".join([*parts, block(0x7B, 0x4000, b"")])


@pytest.fixture
def clip(tmp_path):
    return lambda code, suffix=".mp4": write_clip(tmp_path / f"clip{suffix}", code).read_bytes()


@pytest.fixture
def download(tmp_path):
    (tmp_path / "d").mkdir()
    return tmp_path / "d"


@pytest.fixture
def passes(monkeypatch):
    """The archives whose videos were read."""
    read, members = [], Archive.members

    def counting(self, *arguments, **options):
        read.extend([self.path] * (not options))
        return members(self, *arguments, **options)

    monkeypatch.setattr(Archive, "members", counting)
    return read


def test_ucf101_rar_is_read_once_and_only_when_needed(download, tmp_path, clip, passes):
    names = ["Swing/v_Swing_g01_c01", "Lunges/v_Lunges_g09_c01", "Rowing/v_Rowing_g09_c01"]
    files = {f"UCF-101/{name}.avi": clip(code, ".avi") for code, name in enumerate(names)}
    (download / "UCF101.rar").write_bytes(rar_of(files))
    for _run in range(2):
        store = ingest_into(tmp_path, "ucf101", download / "UCF101.rar", subset="ucf5")
    assert first_codes(store) == {"v_Lunges_g09_c01": 1, "v_Swing_g01_c01": 0}
    assert passes == ["UCF101.rar"] and not (tmp_path / "store/_staging").exists()
    assert first_codes(ingest_into(tmp_path, "ucf101", download))["v_Rowing_g09_c01"] == 2


@pytest.mark.parametrize("workers", [0, 2])
def test_hmdb51_rars_within_a_rar(download, tmp_path, clip, workers):
    name = "x_wave_f_nm_np1_fr_goo_1"
    inner = rar_of({f"wave/{name}.avi": clip(7, ".avi")})
    (download / "hmdb51_org.rar").write_bytes(rar_of({"wave.rar": inner}))
    lists = rar_of({"splits/wave_test_split1.txt": f"{name}.avi 2 \n".encode()})
    (download / "test_train_splits.rar").write_bytes(lists)
    before = snapshot(tmp_path)
    assert dry_run("hmdb51", download)["clips"]["ok"] == 1 and snapshot(tmp_path) == before
    assert first_codes(ingest_into(tmp_path, "hmdb51", download, workers=workers)) == {name: 7}


def test_kinetics_parts_may_arrive_and_leave_one_by_one(download, tmp_path, clip):
    write_text(download / "val.csv", *LIST)
    (download / "part_0.tar.gz").write_bytes(tar_of({f"./{FIRST}.mp4": clip(1), "./._x.mp4": b"x"}))
    ingest_into(tmp_path, "kinetics", download)
    (download / "part_0.tar.gz").unlink()
    (download / "part_1.tar.gz").write_bytes(tar_of({f"{SECOND}.mp4": b"broken"}))
    (download / "replacement_for_corrupted_k400.tgz").write_bytes(
        tar_of({f"{SECOND[:11]}.mp4": clip(2)})
    )
    assert first_codes(ingest_into(tmp_path, "kinetics", download)) == {FIRST: 1, SECOND: 2}


def test_ssv2_pieces_and_zipped_labels(download, tmp_path, clip):
    data = tar_of({f"20bn-something-something-v2/{n}.webm": clip(n, ".webm") for n in (1, 2)})
    for number in range(3):
        piece = data[number * len(data) // 3 : (number + 1) * len(data) // 3]
        (download / f"20bn-something-something-v2-{number:02d}").write_bytes(piece)
    records = json.dumps([{"id": "1"}, {"id": "2"}])
    (download / "labels.zip").write_bytes(zip_of({"labels/test.json": records}))
    assert first_codes(ingest_into(tmp_path, "ssv2", download)) == {"1": 1, "2": 2}
    (download / "20bn-something-something-v2-01").unlink()
    with pytest.raises(vidpipe.SourceError, match=r"piece 01 of .* is missing"):
        dry_run("ssv2", download)


def test_ntu_zip_with_a_cut_off_sample(download, tmp_path):
    text = skeleton_bytes([[(ID, pose)] for pose in person(1)])
    files = {f"s/{NAME}.skeleton": text, "s/S001C001P001R001A001.skeleton": text[:200]}
    (download / "nturgbd_skeletons_s001_to_s017.zip").write_bytes(zip_of(files))
    store = ingest_into(tmp_path, "ntu", download)
    assert store.read(NAME).shape == (30, 2, 25, 3)
    (failure,) = vidpipe.info(store)["failures"]
    assert (
        failure["source"].endswith("A001.skeleton")
        and "line 7: the file is cut" in failure["error"]
    )


def test_member_names_write_nothing_outside(download, tmp_path, clip):
    files = {"../../a/x.mp4": clip(1), f"{tmp_path}/b/y.mp4": clip(2)}
    (download / "evil.tar").write_bytes(tar_of(files, "w"))
    before = snapshot(tmp_path)
    assert sorted(first_codes(ingest_into(tmp_path, "folder", download)).values()) == [1, 2]
    assert {name for name in snapshot(tmp_path) if not name.startswith("store/")} == set(before)


def test_raw_members_do_not_pile_up(download, tmp_path, clip, monkeypatch):
    monkeypatch.setattr(staging, "_BATCH_FILES", 2)
    waiting, prepare = [], staging.prepare

    def watching(*arguments):
        waiting.append(len(list(Path(tmp_path / "store/_staging").glob("*.raw"))))
        return prepare(*arguments)

    monkeypatch.setattr(staging, "prepare", watching)
    (download / "x.zip").write_bytes(zip_of({f"top/{n % 2}/{n}.mp4": clip(n) for n in range(10)}))
    store = ingest_into(tmp_path, "folder", download / "x.zip")
    assert waiting == [1] * 10 and rows(store)["1/7"]["label"] == 1


@pytest.mark.parametrize("name", ["x.tar", "x.tgz", "x.zip", "x.rar"])
def test_a_cut_off_archive_is_named(download, tmp_path, clip, name):
    files = {"a/x.mp4": clip(1), "b/y.mp4": clip(2)}
    data = {"x.tgz": tar_of(files), "x.zip": zip_of(files), "x.rar": rar_of(files)}.get(name)
    between_members = tar_of(files, "w")[: 512 + -(-len(files["a/x.mp4"]) // 512) * 512]
    (download / name).write_bytes(data[:-200] if data else between_members)
    with pytest.raises(vidpipe.SourceError, match=f"{name} cannot be read to its end"):
        ingest_into(tmp_path, "folder", download)


def test_bombs_are_refused(download, monkeypatch):
    monkeypatch.setattr("vidpipe.datasets.archives._FREE_EXPANSION_BYTES", 0)
    (download / "x.zip").write_bytes(zip_of({"a/x.mp4": bytes(10_000_000)}))
    with pytest.raises(vidpipe.SourceError, match="expands beyond"):
        dry_run("folder", download)
    data = b""
    for _ in range(4):
        data = zip_of({"x.zip": data})
    (download / "x.zip").write_bytes(data)
    with pytest.raises(vidpipe.SourceError, match="more than 3 deep"):
        dry_run("folder", download)


def test_archives_join_loose_files_but_may_not_hide_each_other(download, tmp_path, clip):
    write_clip(download / "train/a/1.mp4", 1)
    (download / "val.tgz").write_bytes(tar_of({"val/a/1.mp4": clip(1)}))
    assert first_codes(ingest_into(tmp_path, "folder", download)) == {"train/a/1": 1, "val/a/1": 1}
    (download / "more.tgz").write_bytes(tar_of({"val/a/1.mp4": clip(2)}))
    with pytest.raises(vidpipe.SourceError, match=r"more\.tgz and val\.tgz both hold val/a/1"):
        dry_run("folder", download)
