import pytest
from hypothesis import given
from hypothesis import strategies as st

import vidpipe
from tests.stores import ingest_folder, listed, rows
from vidpipe.datasets.mirror import named_classes


def dry_run(folder, paths, **options):
    for path in paths:
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).touch()
    return vidpipe.ingest("folder", folder, "memory://unused", dry_run=True, **options)


@pytest.mark.parametrize(
    "pair",
    [
        ["left", "right"],
        ["SwipeLeft", "SwipeRight"],
        ["swipeleft", "swiperight"],
        ["Pull left to right", "pull_right_to_left"],
        ["spin_clockwise", "spin_counterclockwise"],
        ["spin Anti-Clockwise", "spin clockwise"],
        ["turn_ccw", "turn_cw"],
        ["LEFT_HAND", "RIGHT_HAND"],
    ],
)
def test_names_that_differ_by_direction_are_paired(pair):
    assert named_classes([*pair, "other"]).mirror == (1, 0, 2)
    assert named_classes([pair[0], "other"]).never_flipped == [pair[0]]


def test_words_that_merely_contain_a_direction_are_ordinary():
    assert named_classes(["stand upright", "bright", "leftovers"]).mirror == (0, 1, 2)


@given(st.lists(st.lists(st.sampled_from(["left", "Right", "cw", "ccw", "_", "b", "up"]))))
def test_flipping_twice_restores_any_class(parts):
    label_set = named_classes(sorted({"".join(each) for each in parts}))
    for label in range(len(label_set.classes)):
        once = label_set.flipped(label)
        assert once is None or label_set.flipped(once) == label


def test_stated_pairs(tmp_path):
    paths = [f"{name}/x.mp4" for name in ("east", "west", "left", "right", "sit")]
    stated = dry_run(tmp_path, paths, mirror_pairs=[("East", "west")])
    assert stated["mirrored_pairs"] == [["east", "west"], ["left", "right"]]
    none = dry_run(tmp_path, paths, mirror_pairs=[])
    assert none["mirrored_pairs"] == none["never_flipped"] == []
    assert dry_run(tmp_path, paths, classes=["left", "sit"])["never_flipped"] == ["left"]
    with pytest.raises(vidpipe.UsageError, match="two mirrored pairs"):
        dry_run(tmp_path, paths, mirror_pairs=[("east", "west"), ("east", "sit")])


def test_a_later_ingest_remembers_stated_pairs(source):
    ingest_folder(source, mirror_pairs=[("a", "b")])
    assert vidpipe.info(ingest_folder(source))["mirrored_pairs"] == [["a", "b"]]


def test_numbered_classes_are_not_flipped_until_pairs_are_stated(tmp_path):
    paths = ["10/x.mp4", "2/x.mp4", "1/x.mp4"]
    assert dry_run(tmp_path, paths)["never_flipped"] == ["1", "2", "10"]
    assert dry_run(tmp_path, paths, mirror_pairs=[("1", "10")])["never_flipped"] == []


def test_split_folders_share_one_list_of_classes(tmp_path):
    paths = ["Train/Run/1.mp4", "Train/Walk/1.MOV", "validation/walk/1.mp4", "test/1.mp4"]
    summary = dry_run(tmp_path, [*paths, "Train/Run/._1.mp4", ".DS_Store", "test/Thumbs.db"])
    assert listed(summary) == {"train": 2, "val": 1, "test": 1}
    assert summary["classes"] == ["Run", "Walk"] and summary["notes"] == []


def test_a_class_may_be_called_train(tmp_path):
    assert dry_run(tmp_path, ["car/1.mp4", "train/1.mp4"])["classes"] == ["car", "train"]


def test_linked_folders_are_followed_once(source):
    (source / "c").symlink_to(source / "a")
    (source / "b/loop").symlink_to(source)
    assert sorted(rows(ingest_folder(source))) == [f"{c}/{n}" for c in "abc" for n in range(3)]


@pytest.mark.parametrize(
    ("paths", "message"),
    [
        (["x.mp4"], "should hold <class>/<video>"),
        (["a/x.mp4", "a/x.avi"], "a/x.avi and a/x.mp4"),
        (["train/a/x.mp4", "extra/a/x.mp4"], "could be a class or a split"),
        (["train/x.mp4", "test/x.mp4"], "in no class"),
        (["videos/a/x.mp4", "videos/b/x.mp4"], "videos as SOURCE"),
    ],
)
def test_ambiguous_layouts_are_refused(tmp_path, paths, message):
    with pytest.raises(vidpipe.SourceError, match=message):
        dry_run(tmp_path, paths)
