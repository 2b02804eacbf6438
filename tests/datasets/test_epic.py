import math
import pickle
import tarfile
from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

import vidpipe
from tests.stores import as_excel_saves_it, dry_run, ingest_into, rows, write_text
from tests.videos import barcodes, read_barcodes, write_frames, write_video
from vidpipe.build import opening
from vidpipe.datasets.annotations import Annotation
from vidpipe.datasets.pickles import read_pickled_table

HEADER = "uid,video_id,start_timestamp,stop_timestamp,verb_class,noun_class"
SPANS = [(0, 0.5), (0.31, 2.07), (1.5, 1.62), (41.23, 42.0), (41.9, 43.33), (69.01, 70.01)]
RATES = [Fraction(30000, 1001), Fraction(48000, 1001), Fraction(60000, 1001), 90]


def stamp(seconds):
    return f"00:{int(seconds // 60):02d}:{seconds % 60:05.2f}"


def write_list(folder, spans, name="EPIC_train_action_labels.csv", video="P01_01"):
    lines = [
        f"{n},{video},{stamp(a)},{stamp(b)},{n % 3},{9 - n % 2}" for n, (a, b) in enumerate(spans)
    ]
    return write_text(folder / name, HEADER, *lines)


def write_long_video(folder, fps, seconds=70):
    frames = barcodes(round(seconds * fps), width=64, height=16)
    write_video(folder / "P01/P01_01.MP4", frames, fps=fps, options={"g": "50"})


@pytest.mark.parametrize("fps", RATES)
def test_segments_are_cut_by_time_at_any_rate(tmp_path, fps):
    write_list(tmp_path / "d", SPANS)
    write_long_video(tmp_path / "d", fps)
    store = ingest_into(tmp_path, "epic55", tmp_path / "d")
    for number, (start, end) in enumerate(SPANS):
        codes = read_barcodes(store.read(str(number)))
        assert abs(codes[0] - start * fps) < 1 and abs(codes[-1] + 1 - min(end, 70) * fps) <= 1
        assert codes == list(range(codes[0], codes[-1] + 1))


def test_variable_rates_are_cut_by_time_too(tmp_path):
    write_list(tmp_path / "d", [(2.0, 2.5)])
    times = [*range(0, 1000, 10), *range(1000, 3000, 100)]
    write_video(tmp_path / "d/P01_01.mkv", barcodes(120), milliseconds=times)
    store = ingest_into(tmp_path, "epic55", tmp_path / "d")
    assert read_barcodes(store.read("0")) == [110, 111, 112, 113, 114]


def test_a_video_is_not_decoded_once_for_each_segment(tmp_path, monkeypatch):
    opened, open_video = [], opening.open_video
    monkeypatch.setattr(opening, "open_video", lambda *x: opened.append(x[1]) or open_video(*x))
    write_list(tmp_path / "d", [(n / 4, n / 4 + 1) for n in range(20)] + [(6, 9), (9, 10)])
    write_long_video(tmp_path / "d", 30, seconds=7)
    found = rows(ingest_into(tmp_path, "epic55", tmp_path / "d"))
    assert opened == [0]
    errors = [row["error"] for row in found.values()]
    assert errors == [None] * 20 + ["its video ends early, at 7.00 s"] * 2


@pytest.mark.parametrize("packed", [False, True])
@pytest.mark.parametrize(("video", "rate"), [("P01_01", 60), ("P01_101", 50)])
def test_published_frames(tmp_path, packed, video, rate):
    write_list(tmp_path / "d", [(0.5, 1.0)], video=video)
    write_frames(tmp_path / "d/flow" / video, 70, first=500)
    folder = write_frames(tmp_path / ("x" if packed else "d") / video, 70, 0, "frame_{:010d}.jpg")
    if packed:
        with tarfile.open(tmp_path / f"d/{video}.tar", "w") as tar:
            for path in sorted(folder.iterdir(), reverse=True):
                tar.add(path, f"./{path.name}")
    store = ingest_into(tmp_path, "epic55", tmp_path / "d")
    assert read_barcodes(store.read("0")) == list(range(rate // 2, rate))


def test_the_loader_chooses_verb_noun_or_action(tmp_path):
    path = write_list(tmp_path / "d", SPANS[:3])
    write_long_video(tmp_path / "d", 30, seconds=3)
    store = ingest_into(tmp_path, "epic55", tmp_path / "d")
    names = {}
    for label in (None, "noun", "action"):
        dataset = vidpipe.ClipDataset(store, "train", train=False, label=label)
        names[label] = dataset.classes[dataset[1]["label"]]
    assert names == {None: "put", "noun": "cupboard", "action": "put cupboard"}
    assert (rows(store)["1"]["participant"], rows(store)["1"]["unseen"]) == ("P01", False)
    as_excel_saves_it(path)
    assert ingest_into(tmp_path, "epic55", tmp_path / "d").manifest == store.manifest
    path.write_text(path.read_text().replace("00:00:00.31", "00:00.3"))
    with pytest.raises(vidpipe.SourceError, match=r"line 6: '00:00\.3' is not a time"):
        dry_run("epic55", tmp_path / "d")


def test_domains_are_resampled_to_30_fps(tmp_path):
    write_list(tmp_path / "d", [(1.01, 2.01)], "D2_test.csv")
    write_long_video(tmp_path / "d", 90, seconds=3)
    store = ingest_into(tmp_path, "epic-domains", tmp_path / "d")
    assert read_barcodes(store.read("0")) == list(range(90, 180, 3))
    assert store.splits == ["D2/test"] and rows(store)["0"]["fps"] == 30


def test_untrimmed_stores_keep_whole_videos_and_their_actions(tmp_path):
    write_list(tmp_path / "d", SPANS, "D2_test.csv")
    write_long_video(tmp_path / "d", RATES[2])
    store = ingest_into(tmp_path, "epic-domains", tmp_path / "d", untrimmed=True)
    assert list(rows(store)) == ["P01_01"] and abs(rows(store)["P01_01"]["num_frames"] - 2100) <= 1
    actions = store.actions.to_pylist()
    assert [(x["clip"], x["label"]) for x in actions] == [("P01_01", n % 3) for n in range(6)]
    for action, (start, end) in zip(actions, SPANS, strict=True):
        frames = [action["start_frame"], action["end_frame"] - 1]
        first, last = (
            code / RATES[2] for code in read_barcodes(store.read("P01_01", "rgb", frames))
        )
        assert math.isclose(first, start, abs_tol=1 / 30) and math.isclose(
            last, end, abs_tol=2 / 30
        )
    assert vidpipe.info(store)["splits"]["D2/test"]["actions"] == 6


def test_a_pickle_runs_nothing(tmp_path):
    class Touch:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    (tmp_path / "D1_train.pkl").write_bytes(pickle.dumps(Touch()))
    with pytest.raises(vidpipe.SourceError, match=r"refers to _?io\.open"):
        dry_run("epic-domains", tmp_path)
    assert not (tmp_path / "ran").exists()


@given(st.binary(max_size=40) | st.just(b"\x80\x04Nr\xff\xff\xff\x7f."))
def test_malformed_pickles_get_our_error(data):
    with pytest.raises(vidpipe.SourceError):
        read_pickled_table(Annotation("D1_train.pkl", data))
