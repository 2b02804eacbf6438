"""HMDB51, SSv2, Diving48 and a user's own adapter, on generated files."""

import json

import pytest

import vidpipe
from tests.stores import dry_run, first_codes, ingest_into, listed, rows, write_text
from tests.videos import write_clip
from vidpipe.datasets.cards import card


def test_hmdb51_flags_groups_and_awkward_names(tmp_path):
    names = [f"-A_(b)_[c]&d_climb_climb_stairs_f_cm_np1_le_med_{n}" for n in range(3)]
    lines = [f"{name}.avi {flag} " for flag, name in enumerate(names)]
    write_text(tmp_path / "d/climb_stairs_test_split2.txt", *lines)
    write_clip(tmp_path / f"d/climb_stairs/{names[1]}.avi", 3)
    store = ingest_into(tmp_path, "hmdb51", tmp_path / "d")
    assert store.manifest["splits"].to_pylist() == [[], ["split2/train"], ["split2/test"]]
    assert {(x["group"], x["label"]) for x in rows(store).values()} == {("-A_(b)_[c]&d_climb", 6)}
    assert first_codes(store) == {names[1]: 3}


@pytest.mark.parametrize("prefix", ["something-something-v2-", "labels/"])
def test_a_flipped_ssv2_clip_swaps_only_the_mirrored_labels(tmp_path, prefix):
    classes, video = card("ssv2")["classes"], write_clip(tmp_path / "clip.webm", 0, count=2)
    records = [
        {"id": str(label), "label": "a caption", "template": name.replace("some", "[some]")}
        for label, name in enumerate(classes)
    ]
    write_text(tmp_path / f"d/{prefix}validation.json", json.dumps(records))
    for label in range(len(classes)):
        (tmp_path / f"d/{label}.webm").symlink_to(video)
    store = ingest_into(tmp_path, "ssv2", tmp_path / "d")
    samples = list(vidpipe.ClipDataset(store, "val", train=False, flip=1))
    changed = {int(x["id"]): x["label"] for x in samples if int(x["id"]) != x["label"]}
    assert changed == {86: 87, 87: 86, 93: 94, 94: 93, 166: 167, 167: 166}
    assert len(samples) == 174 and all(x["flipped"] for x in samples)


def test_ssv2_test_answers(tmp_path):
    classes = card("ssv2")["classes"]
    label = next(i for i, name in enumerate(classes) if "," in name)
    write_text(tmp_path / "d/test.json", '[{"id": "7"}, {"id": "8"}]')
    write_text(tmp_path / "d/test-answers.csv", f"7;{classes[label]}")
    write_clip(tmp_path / "d/7.webm", 0)
    assert ingest_into(tmp_path, "ssv2", tmp_path / "d").manifest["label"].to_pylist() == [
        label,
        -1,
    ]
    write_text(tmp_path / "d/train.json", "[", '{"id": "9", "template": "Juggling"}]')
    with pytest.raises(vidpipe.SourceError, match=r"train\.json, line 2: the template 'Juggling'"):
        dry_run("ssv2", tmp_path / "d")


def test_diving48_keeps_its_ids_and_attributes(tmp_path):
    records = [{"vid_name": "-a_bcdefghi_00016", "label": 31, "start_frame": 0, "end_frame": 5}]
    write_text(tmp_path / "d/Diving48_V2_test.json", json.dumps(records))
    write_text(tmp_path / "d/Diving48_test.json", json.dumps([records[0] | {"label": 2}]))
    write_clip(tmp_path / "d/rgb/-a_bcdefghi_00016.mp4", 0)
    store = ingest_into(tmp_path, "diving48", tmp_path / "d")
    (row,) = rows(store).values()
    assert (row["label"], row["group"], len(store.classes)) == (31, "-a_bcdefghi", 48)
    attributes = [row[name] for name in ("takeoff", "somersaults", "twists", "position")]
    assert (
        "_".join(attributes) == store.classes[31] and store.classes[30] == "Forward_Dive_NoTwis_STR"
    )


def by_parity(request):
    clips = [
        vidpipe.Clip(file.path, file, (number % 2,), splits=("train",))
        for number, file in enumerate(request.source.videos())
    ]
    return vidpipe.Listing((vidpipe.named_classes(["turn left", "turn right"]),), clips)


def test_an_adapter_of_ones_own(source, tmp_path):
    assert ingest_into(tmp_path, by_parity, source).manifest["label"].to_pylist() == [0, 1] * 3
    assert listed(dry_run(f"{__name__}:by_parity", source)) == {"train": 6}
    with pytest.raises(vidpipe.SourceError, match="do not fit"):
        dry_run(
            lambda r: vidpipe.Listing((vidpipe.named_classes(["a"]),), by_parity(r).clips), source
        )
