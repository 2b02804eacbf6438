import contextlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import vidpipe
from tests.stores import ingest_into, rows, write_text
from vidpipe.media.kinect import parse_skeleton

NAME = "S001C001P001R001A050"
ID = 72057594037931101  # its neighbours are the same number as floats
LEFT_RIGHT = {5: 9, 6: 10, 7: 11, 8: 12, 13: 17, 14: 18, 15: 19, 16: 20, 22: 24, 23: 25}


def person(seed, frames=30, speed=0.01, width=0.3):
    rng = np.random.default_rng(seed)
    pose = rng.uniform(-1, 1, (25, 3)) * (width, 0.9, 0.1) + (seed / 10, 0, 3)
    return (pose + speed * np.arange(frames)[:, None, None]).astype(np.float32)


def skeleton_lines(frames):
    """Each frame is a list of (id, joints)."""
    yield len(frames)
    for bodies in frames:
        yield len(bodies)
        for body, joints in bodies:
            yield from (f"{body} 0 1 1 1 1 0 0.1 -0.2 2", 25)
            yield from (f"{x:.9g} {y:.9g} {z:.9g} 1 2 3 4 0 0 0 0 2" for x, y, z in joints)


def skeleton_bytes(frames):
    return "\n".join(map(str, skeleton_lines(frames))).encode()


def ingest_frames(folder, frames):
    write_text(folder / f"d/{NAME}.skeleton", *skeleton_lines(frames))
    return ingest_into(folder, "ntu", folder / "d")


def test_bodies_are_tracked_ghosts_dropped_and_gaps_masked(tmp_path):
    slow, fast, table = person(1), person(2, speed=0.05), person(3, speed=0.09, width=5)
    frames = [[(ID, slow[t]), (ID + 1, fast[t])][:: (-1) ** t] for t in range(30)]
    frames = [[(ID + 2, table[t]), *bodies] for t, bodies in enumerate(frames)]
    frames[4].insert(0, (ID + 3, person(4)[0] * 9))
    frames[0] = frames[7] = []
    expected = np.stack([fast, slow], axis=1)
    expected[[0, 7]] = 0
    store = ingest_frames(tmp_path, frames)
    sample = vidpipe.ClipDataset(store, "xsub/train", train=False, sampler=vidpipe.Dense(30))[0]
    assert np.array_equal(sample["skeleton"], expected) and sample["label"] == 49
    assert sample["skeleton_mask"].tolist() == [[t not in (0, 7)] * 2 for t in range(30)]


def test_a_person_whose_id_changes_stays_one_body(tmp_path):
    walker = person(1, 40)
    store = ingest_frames(tmp_path, [[(ID + (t >= 20), walker[t])] for t in range(40)])
    read = store.read(NAME, "skeleton")
    assert np.array_equal(read[:, 0], walker) and not read[:, 1].any()


def test_a_flip_mirrors_x_and_swaps_sides(tmp_path):
    store = ingest_frames(tmp_path, [[(ID, pose)] for pose in person(1)])
    plain, flipped = (
        vidpipe.ClipDataset(store, train=False, flip=p)[0]["skeleton"] for p in (0, 1)
    )
    partner = LEFT_RIGHT | {right: left for left, right in LEFT_RIGHT.items()}
    for joint in range(1, 26):
        expected = plain[:, :, partner.get(joint, joint) - 1] * (-1, 1, 1)
        assert np.array_equal(flipped[:, :, joint - 1], expected)


@pytest.mark.parametrize("flip", [0, 1])
def test_centring_and_alignment(tmp_path, flip):
    walker = person(1)
    walker[:, 1], walker[:, 8] = walker[:, 0] + (0, 0.3, 0.4), walker[:, 4] + (0.12, 0.4, -0.3)
    store = ingest_frames(tmp_path, [[], *([(ID, pose)] for pose in walker)])
    options = {"center_skeleton": True, "align_skeleton": True, "sampler": vidpipe.Dense(31)}
    clip = vidpipe.ClipDataset(store, train=False, flip=flip, **options)[0]["skeleton"]
    pose = clip[1, 0]
    assert pose[1] == pytest.approx((0, 0, 0), abs=1e-5)
    assert pose[0] == pytest.approx((0, 0, -0.5), abs=1e-5)
    assert pose[8] - pose[4] == pytest.approx((np.hypot(0.12, 0.5), 0, 0), abs=1e-5)
    assert not clip[0].any() and not clip[:, 1].any()


@given(st.floats(-9, 9, width=32).filter(lambda x: abs(x) > 1e-12), st.sampled_from("gEf"))
def test_numbers_parse_as_python_parses_them(value, style):
    word = format(value, f".7{style}")
    text = skeleton_bytes([[(ID, np.full((25, 3), 77))]]).replace(b"77 ", word.encode() + b" ")
    for data in (text, b"\xef\xbb\xbf" + text.replace(b"\n", b" \r\n\r\n").replace(b" ", b"\t")):
        assert (parse_skeleton(data).joints == np.float32(float(word))).all()


@given(st.data())
def test_a_cut_off_file_is_reported_with_its_line(data):
    text = skeleton_bytes([[(ID, pose)] for pose in person(1, 2)])
    cut = text[
        : data.draw(st.integers(1, len(text) - 1) | st.integers(len(text) - 70, len(text) - 1))
    ]
    lines = cut.rstrip().count(b"\n") + 1
    with pytest.raises(vidpipe.BadClipError, match=f"line {lines}: the file is cut off"):
        parse_skeleton(cut)


@given(st.data())
def test_mangled_files_never_crash_the_parser(data):
    text = bytearray(skeleton_bytes([[(ID, pose)] for pose in person(1, 2)]))
    start = data.draw(st.integers(0, 80) | st.integers(0, len(text)))
    text[start : start + data.draw(st.integers(0, 9))] = data.draw(st.text("0129-.e \nx")).encode()
    with contextlib.suppress(vidpipe.BadClipError):
        assert np.isfinite(parse_skeleton(bytes(text)).joints).all()


def test_real_files_equal_a_line_by_line_reading(data, tmp_path):
    store = ingest_into(tmp_path, "ntu", data / "ntu_rgbd")
    usable = [row for row in rows(store).values() if row["status"] == "ok"]
    assert len(usable) == 12
    for row in usable:
        lines = [
            line.split() for line in (data / "ntu_rgbd" / row["source"]).read_text().splitlines()
        ]
        poses = np.array([x[:3] for x in lines if len(x) == 12], np.float32).reshape(-1, 25, 3)
        read = store.read(row["id"])
        stored = read[vidpipe.body_mask(read)]
        assert len(read) == int(lines[0][0])
        assert sorted(map(bytes, stored)) == sorted(map(bytes, poses)), row["id"]
