import json
import shutil

import numpy as np

import vidpipe
from tests.datasets.test_kinetics import HEADER
from tests.stores import ingest_folder, ingest_into, write_text
from tests.videos import moving_texture, write_clip, write_video


def problems(report):
    return [(x["check"], x["clips"]) for x in report["findings"] if x["level"] == "problem"]


def test_a_clean_store_has_no_problems(source, cli):
    assert problems(vidpipe.audit(ingest_folder(source))) == []
    assert cli("audit", "store", "--strict").exit_code == 0


def test_leaks_and_odd_clips_are_found(source, tmp_path, cli):
    shutil.copy(source / "a/0.mp4", source / "copy.mp4")
    write_clip(source / "short.mp4", 900, count=3)
    write_video(source / "frozen.mp4", moving_texture(np.zeros((39, 2))))
    write_video(
        source / "twitch.mp4", moving_texture([(0, 0)] * 21 + [(2, 0), (-2, 0)] + [(0, 0)] * 9)
    )
    table = ["a/0.mp4,x,train,anna", "a/1.mp4,x,test,anna", "copy.mp4,x,test,bo"]
    table += [f"{name}.mp4,y,train," for name in ("short", "frozen", "twitch", "gone")]
    write_text(source / "t.csv", "path,label,split,group", *table)
    report = vidpipe.audit(ingest_into(tmp_path, "csv", source))
    assert problems(report) == [
        ("leak", ["copy", "a/0"]),
        ("leak", ["a/1", "a/0"]),
        ("counts", ["gone"]),
        ("short", ["short"]),
        ("frozen", ["frozen"]),
    ]
    assert report["class_counts"] == {"train": [1, 3], "test": [2, 0]}
    result = cli("audit", "store", "--strict")
    assert result.exit_code == 1 and "1 clips of test share group with train" in result.stdout


def test_overlap_with_another_edition(tmp_path):
    stores = []
    for edition, split, start in [("k600", "val", 5), ("k400", "train", 90)]:
        lines = [f"archery,AAAAAAAAAAA,{start},99,", f"archery,{edition}_______,0,9,"]
        write_text(tmp_path / edition / f"d/{split}.csv", HEADER, *lines)
        write_clip(tmp_path / edition / f"d/{edition}_______.mp4", start, count=9)
        stores.append(ingest_into(tmp_path / edition, "kinetics", tmp_path / edition / "d"))
    report = vidpipe.audit(*stores)
    assert problems(report)[0] == ("overlap", ["AAAAAAAAAAA_000005_000099"])
    assert "val lists 2; the published list has 30,000" in [
        x["message"] for x in report["findings"]
    ]


def test_diff_names_what_copies_do_not_share(source, tmp_path, cli):
    ingest_folder(source)
    assert vidpipe.diff(tmp_path / "store", tmp_path / "store")["same"]
    other = shutil.copytree(source, tmp_path / "other/source")
    (other / "a/0.mp4").rename(other / "a/9.mp4")
    (other / "a/1.mp4").write_bytes(b"")
    write_clip(other / "b/0.mp4", 999, count=20)
    ingest_folder(other)
    report = json.loads(cli("diff", "store", "other/store", "--json").stdout)
    assert {name: ids for name, ids in report["differences"].items() if ids} == {
        "listed_only_in_first": ["a/0"],
        "listed_only_in_second": ["a/9"],
        "usable_only_in_first": ["a/1"],
        "other_content": ["b/0"],
    }
    assert "other content (1): b/0" in cli("diff", "store", "other/store").stdout
