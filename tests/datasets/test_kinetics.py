import pytest

import vidpipe
from tests.stores import as_excel_saves_it, dry_run, first_codes, ingest_into, rows, write_text
from tests.videos import write_clip

HEADER = "label,youtube_id,time_start,time_end,split"
SKIING = "skiing (not slalom or crosscountry)"
LIST = [HEADER, f"{SKIING},-a_b-c_d-e_,7,17,val", "abseiling,ZZZZZZZZZZZ,0,10,validate"]
FIRST, SECOND = "-a_b-c_d-e__000007_000017", "ZZZZZZZZZZZ_000000_000010"


@pytest.mark.parametrize(
    "path",
    [
        f"val/{FIRST}.mp4",
        f"{SKIING}/{FIRST}.mp4",
        f"videos_val/{SKIING.replace(' ', '_')}/{FIRST}.mp4",
        f"val/skiing_not_slalom_or_crosscountry/{FIRST}.mp4",
        "-a_b-c_d-e_.mp4",
    ],
)
def test_every_layout_gives_the_same_clip(tmp_path, path):
    write_text(tmp_path / "d/annotations/val.csv", *LIST)
    write_clip(tmp_path / "d" / path, 5)
    write_clip(tmp_path / "d/val/unlisted___.mp4", 9)
    store = ingest_into(tmp_path, "kinetics", tmp_path / "d")
    assert first_codes(store) == {FIRST: 5}
    assert store.manifest["label"].to_pylist() == [308, 0] and store.classes[308] == SKIING
    assert "Left out 1 file in no list" in vidpipe.info(store)["notes"][-1]


def test_replacements_win(tmp_path):
    write_text(tmp_path / "d/val.csv", *LIST)
    write_clip(tmp_path / f"d/val/{FIRST}.mp4", 5)
    write_clip(tmp_path / "d/replacement/replacement_for_corrupted_k400/-a_b-c_d-e__0_1.mp4", 70)
    assert first_codes(ingest_into(tmp_path, "kinetics", tmp_path / "d")) == {FIRST: 70}


def test_a_video_with_two_clips_is_never_guessed(tmp_path):
    write_text(tmp_path / "d/k600/val.csv", *LIST, "archery,ZZZZZZZZZZZ,50,60,val")
    path = write_clip(tmp_path / "d/ZZZZZZZZZZZ.mp4", 5)
    failures = dry_run("kinetics", tmp_path / "d", edition="400")["failures"]
    assert [each["error"][-35:] for each in failures] == ["uld be any of 2 clips of that video"] * 2
    (tmp_path / "d/archery").mkdir()
    path.rename(tmp_path / "d/archery" / path.name)
    store = ingest_into(tmp_path, "kinetics", tmp_path / "d", edition="400")
    assert first_codes(store) == {"ZZZZZZZZZZZ_000050_000060": 5}
    assert rows(store)[SECOND]["status"] == "missing"


@pytest.mark.parametrize(
    ("folder", "label", "edition"),
    [
        ("d", "abseiling", "400"),
        ("k600", "abseiling", "600"),
        ("kinetics700_2020", "abseiling", "700-2020"),
        ("d", "walking on stilts", "700"),
    ],
)
def test_the_edition_comes_from_names_and_labels(tmp_path, folder, label, edition):
    write_text(tmp_path / folder / "val.csv", HEADER, f"{label},ZZZZZZZZZZZ,0,10,val")
    summary = dry_run("kinetics", tmp_path)
    assert (summary["edition"], len(summary["classes"])) == (edition, int(edition[:3]))


def test_complete_text_lists_win_and_tests_may_be_unlabelled(tmp_path):
    write_text(tmp_path / "d/val.csv", *LIST[:2])
    write_text(tmp_path / "d/val.txt", *LIST)
    write_text(tmp_path / "d/test.csv", "youtube_id,time_start,time_end", "AAAAAAAAAAA,1,11")
    write_clip(tmp_path / "d/test/AAAAAAAAAAA_000001_000011.mp4", 1)
    store = ingest_into(tmp_path, "kinetics", tmp_path / "d")
    assert vidpipe.ClipDataset(store, "test", train=False)[0]["label"] == -1
    assert vidpipe.info(store)["splits"]["val"]["listed"] == 2


def test_a_list_saved_by_excel_gives_the_same_manifest(tmp_path):
    path = write_text(tmp_path / "val.csv", *LIST)
    expected = dry_run("kinetics", tmp_path)
    as_excel_saves_it(path)
    assert dry_run("kinetics", tmp_path) == expected


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("archery,#NAME?,0,10,val", "'#NAME.' is not a YouTube id"),
        ("juggling cats,AAAAAAAAAAA,0,10,val", "'juggling cats' is not a class"),
        ("archery,AAAAAAAAAAA,0.5,10,val", "'0.5' to '10' are not whole seconds"),
        ("archery,ZZZZZZZZZZZ,0,10,val", f"{SECOND} is listed before as abseiling"),
        ("archery,AAAAAAAAAAA,0", "it has 3 cells"),
        ('"archery,AAAAAAAAAAA,0,10,val', "a quoted cell is malformed"),
    ],
)
def test_bad_rows_are_reported_with_file_and_line(tmp_path, line, message):
    write_text(tmp_path / "val.csv", *LIST, line)
    with pytest.raises(vidpipe.SourceError, match=f"val.csv, line 4: {message}"):
        dry_run("kinetics", tmp_path)
