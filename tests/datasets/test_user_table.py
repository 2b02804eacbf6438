import contextlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

import vidpipe
from tests.stores import (
    as_excel_saves_it,
    dry_run,
    first_codes,
    ingest_folder,
    ingest_into,
    listed,
    rows,
    write_text,
)
from tests.videos import read_barcodes, write_frames
from vidpipe.datasets.annotations import Annotation
from vidpipe.datasets.user_rows import read_rows

TABLE = [
    "path,label,split,group,start,end",
    'a/0.mp4,"run, fast",train,anna,,',
    "a/1.mp4,walk,Validation,bo,0.2,0.4",
    "gone.mp4,Walk,train,anna,,",
]


def test_a_table_with_spans_splits_and_groups(source, tmp_path):
    path = write_text(source / "clips.csv", *TABLE)
    store = ingest_into(tmp_path, "csv", path)
    found = [
        (x["id"], x["label"], x["splits"], x["group"], x["status"]) for x in rows(store).values()
    ]
    assert found == [
        ("a/0", 0, ["train"], "anna", "ok"),
        ("a/1_0.2_0.4", 1, ["val"], "bo", "ok"),
        ("gone", 1, ["train"], "anna", "missing"),
    ]
    assert read_barcodes(store.read("a/1_0.2_0.4")) == [105, 106, 107, 108, 109]
    as_excel_saves_it(path)
    path.write_text(path.read_text().replace("0.2;0.4", "0,2;0,4").replace("a/1", "A\\1"))
    assert ingest_into(tmp_path, "csv", source).manifest == store.manifest


def test_several_labels_become_a_vector_that_flips(source, tmp_path):
    table = ["path,labels", "a/0.mp4,go left;smile", "a/1.mp4,go right", "a/2.mp4,"]
    store = ingest_into(tmp_path, "csv", source, annotations=write_text(tmp_path / "t.csv", *table))
    labels = [x["label"].tolist() for x in vidpipe.ClipDataset(store, train=False, flip=1)]
    assert labels == [[0, 1, 1], [1, 0, 0], [-1, -1, -1]]


def test_path_label_lists_keep_their_numbers_and_wait_for_pairs(source, tmp_path):
    (source / "b/0.mp4").rename(source / "b/two words 7.mp4")
    write_text(source / "train.csv", "a/0.mp4 5", "b/two words 7.mp4 2")
    write_text(source / "k_val_list.txt", f"{source}/a/1.mp4 2")
    store = ingest_into(tmp_path, "csv", source)
    assert first_codes(store) == {"a/1": 100, "a/0": 0, "b/two words 7": 300}
    assert listed(vidpipe.info(store)) == {"train": 2, "val": 1}
    sample = vidpipe.ClipDataset(store, "train", train=False, flip=1)[0]
    assert (sample["label"], sample["flipped"]) == (5, False)
    store = ingest_into(tmp_path, "csv", source, mirror_pairs=[("2", "5")])
    assert vidpipe.ClipDataset(store, "train", train=False, flip=1)[0]["label"] == 2


def test_folders_of_frames(tmp_path):
    source = tmp_path / "source"
    write_frames(source / "a/x.1", 12, 50, "{}.png")
    write_frames(source / "b/y", 5, 70)
    write_frames(tmp_path / "flow", 2, 0, "flow_x_{:05d}.jpg")
    (tmp_path / "flow/flow_x_00001.jpg").rename(source / "b/y/flow_x_00001.jpg")
    (write_frames(source / "b/gap", 5) / "img_00003.jpg").unlink()
    cut = write_frames(source / "b/cut", 5) / "img_00002.jpg"
    cut.write_bytes(cut.read_bytes()[:-300])
    store = ingest_folder(source, fps=12)
    assert read_barcodes(store.read("a/x.1")) == list(range(50, 62))
    assert {i: (row["error"], row["fps"]) for i, row in rows(store).items()} == {
        "a/x.1": (None, 12),
        "b/cut": ("img_00002.jpg is damaged or cut off", None),
        "b/gap": ("frame number 3 is missing, before img_00004.jpg", None),
        "b/y": (None, 12),
    }
    store = ingest_into(source, "csv", write_text(source / "train.txt", "b/y 5 3"))
    assert first_codes(store) == {"b/y": 70} and rows(store)["b/y"]["label"] == 3


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("a/0.mp4,walk,train,anna,,", "a/0 is listed before"),
        ("a/2.mp4,walk,train,anna,3,2", "'3' to '2' is no span"),
        ('a/2.mp4,walk,train,anna,"1,234",', "'1,234' could be thousands"),
        ("a/2.mp4,#NAME?,train,anna,,", "'#NAME.' cannot be a class"),
        ("a/2.mp4,run, fast,train,anna,1,2", "it has 7 cells"),
    ],
)
def test_bad_rows_are_reported_with_file_and_line(source, line, message):
    with pytest.raises(vidpipe.SourceError, match=f"t.csv, line 5: {message}"):
        dry_run("csv", write_text(source / "t.csv", *TABLE, line))


@given(st.lists(st.sampled_from([*'",;\n\r\t 1-.:\0é', "path", "label", "start", "x.mp4"])))
def test_any_text_gives_rows_or_our_error(parts):
    with contextlib.suppress(vidpipe.SourceError):
        assert all(row.path for row in read_rows(Annotation("t.csv", "".join(parts).encode())))


@pytest.mark.parametrize(
    ("table", "labels"),
    [
        (["path,labels", "a/0.mp4,0 2", "a/1.mp4,1"], [[0, 2], [1]]),
        (["path,label", 'a/0.mp4,"[0, 2]"', "a/1.mp4,[1]"], [[0, 2], [1]]),
        (["path,label,class_name", "a/0.mp4,run,x", "a/1.mp4,-1,x"], [0, -1]),
    ],
)
def test_other_ways_to_write_labels(source, tmp_path, table, labels):
    store = ingest_into(tmp_path, "csv", write_text(source / "t.csv", *table))
    assert store.manifest["label"].to_pylist() == labels


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (["path,label_0,label_1", "a/0.mp4,0,1"], "may be one-hot"),
        (["path,label", "a/0.mp4,10", "a/1.mp4,?"], "cannot be a class"),
        (["a/0.mp4,0,1,3"], "could be labels or times"),
        (["path,label,startFrame", "a/0.mp4,x,3"], "not understood"),
    ],
)
def test_ambiguous_tables_are_refused(source, table, message):
    with pytest.raises(vidpipe.SourceError, match=message):
        dry_run("csv", write_text(source / "t.csv", *table))


def test_a_row_that_names_another_file_does_not_keep_the_old_video(source, tmp_path):
    header, other = "id,path,label,startTime,endTime", "y,a/1.mp4,p,,"
    table = write_text(source / "t.csv", header, "x,a/0.mp4,p,0.2,0.4", other)
    assert first_codes(ingest_into(tmp_path, "csv", table))["x"] == 5
    with pytest.raises(vidpipe.StoreError, match="would drop 1"):
        ingest_into(tmp_path, "csv", write_text(table, header, "x,absent.mp4,q,0.2,0.4", other))
