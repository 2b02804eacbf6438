import functools
import shutil
import zipfile

import pytest

import vidpipe
from tests import stores
from tests.stores import listed, rows
from tests.videos import HERE, barcodes, write_video

TRAIN = ["Swing/v_Swing_g08_c01.avi 89", "HandstandPushups/v_HandStandPushups_g09_c02.avi 37"]
TEST = ["Swing/v_Swing_g01_c01.avi", "JumpRope/v_JumpRope_g02_c01.avi"]


@pytest.fixture
def download(tmp_path):
    for line in TRAIN + TEST[:1]:
        write_video(tmp_path / "d/UCF-101" / line.split()[0], barcodes(5), codec="mpeg4")
    (tmp_path / "d/lists").mkdir()
    (tmp_path / "d/lists/trainlist01.txt").write_text("\r\n".join(TRAIN) + "\r\n")
    (tmp_path / "d/lists/testlist01.txt").write_text("\r\n".join(TEST) + "\r\n")
    return tmp_path / "d"


dry_run = functools.partial(stores.dry_run, "ucf101")


def test_official_counts(data):
    assert list(listed(dry_run(data / "ucf101")).values()) == [9537, 3783, 9586, 3734, 9624, 3696]
    ucf5 = dry_run(data / "ucf101", subset="ucf5")
    assert list(listed(ucf5).values()) == [409, 174, 418, 165, 427, 156]
    assert ucf5["classes"] == ["JumpingJack", "Lunges", "PullUps", "PushUps", "Swing"]


def test_classes_are_in_the_official_order(data):
    official = (data / "ucf101/ucfTrainTestlist/classInd.txt").read_text().split()[1::2]
    assert dry_run(data / "ucf101")["classes"] == official


def test_group_numbers_give_the_official_splits(data):
    with_lists, without = dry_run(data / "ucf101"), dry_run(data / "ucf101/UCF-101")
    assert listed(without) == {name: each["ok"] for name, each in with_lists["splits"].items()}


def test_labels_groups_and_statuses(download, tmp_path):
    vidpipe.ingest("ucf101", download, tmp_path / "s", **HERE)
    found = rows(vidpipe.open(tmp_path / "s"))
    assert {k: (v["label"], v["group"], v["splits"], v["status"]) for k, v in found.items()} == {
        "v_HandStandPushups_g09_c02": (36, "HandstandPushups_g09", ["split1/train"], "ok"),
        "v_JumpRope_g02_c01": (47, "JumpRope_g02", ["split1/test"], "missing"),
        "v_Swing_g01_c01": (88, "Swing_g01", ["split1/test"], "ok"),
        "v_Swing_g08_c01": (88, "Swing_g08", ["split1/train"], "ok"),
    }


def test_classes_are_renumbered_in_the_datasets_order(download, tmp_path):
    vidpipe.ingest("ucf101", download, tmp_path / "s", classes=["swing", "JumpRope"], **HERE)
    store = vidpipe.open(tmp_path / "s")
    assert store.classes == ["JumpRope", "Swing"]
    assert store.manifest["label"].to_pylist() == [0, 1, 1]


def test_lists_are_read_from_the_zip(download, tmp_path):
    expected = dry_run(download)
    with zipfile.ZipFile(download / "splits.zip", "w") as archive:
        for path in (download / "lists").iterdir():
            archive.write(path, f"ucfTrainTestlist/{path.name}")
    shutil.rmtree(download / "lists")
    assert dry_run(download) == expected
    moved = (download / "splits.zip").rename(tmp_path / "elsewhere.zip")
    assert dry_run(download, annotations=moved) == expected


@pytest.mark.parametrize(
    "change",
    [
        lambda text: "\ufeff" + text,
        lambda text: text.replace("\n", "\r"),
        lambda text: text.replace("/", "\\").replace(" ", ";"),
        lambda text: text.upper(),
        lambda text: "Training clips\npath\tlabel\n\n" + text.replace("\n", " \n;;\n"),
    ],
)
def test_lists_as_people_save_them(download, change):
    expected, path = dry_run(download), download / "lists/trainlist01.txt"
    path.write_text(change(path.read_text()), newline="")
    assert dry_run(download) == expected


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("Swing/v_Swing_g08_c02.avi", "group Swing_g08 is on both sides"),
        ("Swing/v_Swing_g08_c01.avi", "group Swing_g08 is on both sides"),
        ("Swung/v_Swung_g01_c01.avi", r"testlist01.txt, line 3: 'Swung' is not a class"),
        ("Lunges/v_Swing_g03_c01.avi", "line 3: a clip of Swing is listed under Lunges"),
        ("Swing/v_Swing_g0", "line 3: expected one path"),
    ],
)
def test_bad_lists_are_refused(download, line, message):
    (download / "lists/testlist01.txt").write_text("\n".join([*TEST, line]))
    with pytest.raises(vidpipe.SourceError, match=message):
        dry_run(download)
