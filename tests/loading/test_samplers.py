import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import vidpipe
from vidpipe import Dense, Draw, Segments, Uniform, WholeClip
from vidpipe.loading.protocols import PROTOCOLS
from vidpipe.loading.published.mmaction2 import SampleFrames, UniformSampleFrames


def views_of(sampler, num_frames, fps=30):
    return [sampler.indices(Draw(num_frames, fps, None, v)).tolist() for v in range(sampler.views)]


def draws(sampler, num_frames, count=600):
    rng = np.random.default_rng(0)
    return np.array([sampler.indices(Draw(num_frames, 30, rng)) for _ in range(count)])


def numbers(text):
    return [int(word) for word in text.split()]


@pytest.mark.parametrize("num_frames", [1, 5, 15, 50])
@pytest.mark.parametrize(
    "sampler", [Dense(4, 5), Dense(8, 3, short="loop"), Segments(8), Segments(3, 5), Uniform(8)]
)
def test_our_samplers_reach_every_frame(sampler, num_frames):
    assert set(draws(sampler, num_frames).ravel()) == set(range(num_frames))


def test_our_test_views():
    assert views_of(Dense(3, 2, views=3), 21) == [[0, 2, 4], [8, 10, 12], [16, 18, 20]]
    assert views_of(Dense(4, 2, fps=30), 11, fps=50) == [[0, 3, 7, 10]]
    assert views_of(Segments(2, stack=3), 22) == [[5, 6, 7, 15, 16, 17]]
    assert views_of(Uniform(2, views=2), 40) == [[5, 25], [15, 35]]
    assert views_of(WholeClip(3), 8) == [[0, 3, 6]]


def test_rules_for_short_clips():
    found = {x: views_of(Dense(4, 2, short=x), 5)[0] for x in ("hold", "loop", "stretch")}
    assert found == {"hold": [0, 2, 4, 4], "loop": [0, 2, 4, 1], "stretch": [0, 1, 3, 4]}
    with pytest.raises(vidpipe.UsageError, match="has 5 frames"):
        views_of(Dense(4, 2, short="error"), 5)


@pytest.mark.parametrize(
    ("name", "options", "num_frames", "expected"),
    [
        ("tsm", {}, 300, ["18 56 93 131 168 206 243 281"]),
        ("tsm", {}, 5, ["0 0 1 2 2 3 4 4"]),
        ("tsm", {"validation": True}, 5, ["0 0 0 0 0 0 0 0"]),
        ("tsm", {"views": 2}, 45, ["2 8 14 19 25 30 36 42", "0 5 11 16 22 28 33 39"]),
        ("videomae-ssv2", {"length": 8}, 45, ["0 5 11 16 22 28 33 39", "2 8 14 19 25 30 36 42"]),
        ("mmaction2", {"length": 1, "stride": 1, "views": 8}, 45, ["2 8 14 19 25 30 36 42"]),
        ("mmaction2", {"length": 8, "stride": 4, "views": 1}, 20, ["0 4 8 12 16 0 4 8"]),
        (
            "mmaction2",
            {"length": 8, "stride": 4, "views": 1, "out_of_bound": "repeat_last"},
            20,
            ["0 4 8 12 16 16 16 16"],
        ),
        ("mmaction2-uniform", {"length": 8}, 45, ["2 8 13 18 24 30 35 40"]),
        ("slowfast-ssv2", {"length": 8}, 45, ["3 8 13 19 25 30 35 41"]),
        ("x3d", {"length": 8, "stride": 8, "views": 1}, 300, ["0 9 18 27 36 45 54 63"]),
        ("videomae", {"views": 2}, 30, ["0 4 8 12 16 20 24" + " 28" * 9] * 2),
        ("i3d", {"length": 4, "stride": 2}, 21, ["6 8 10 12"]),
        ("i3d", {"length": 4, "stride": 2}, 5, ["0 2 4 1"]),
        ("mmaction2-skeleton", {"length": 5, "views": 2}, 4, ["0 1 2 3 0", "2 3 0 1 2"]),
    ],
)
def test_published_test_views(name, options, num_frames, expected):
    sampler = vidpipe.protocol(name, **options).test.sampler
    assert views_of(sampler, num_frames) == list(map(numbers, expected))


@pytest.mark.parametrize(
    ("name", "options", "expected"),
    [
        ("tsm", {"dense": True}, "0 26 52 78 104 131 157 183 209 236"),
        ("mmaction2", {"version": 0}, "11 35 59 82 106 130 154 177 201 225"),
        ("mmaction2", {}, "0 26 53 79 105 132 158 184 211 237"),
        ("x3d", {"length": 32, "stride": 2}, "0 23 47 70 94 118 141 165 188 212"),
        ("mvit", {}, "0 59 118 177 236"),
        ("videomae", {}, "0 56 116 176 236"),
    ],
)
def test_published_first_frames(name, options, expected):
    views = views_of(vidpipe.protocol(name, **options).test.sampler, 300)
    assert [view[0] for view in views] == numbers(expected)


def test_published_quirks():
    assert views_of(vidpipe.protocol("tsn").test.sampler, 30)[0][12] == 14  # exactly, 15
    eight = vidpipe.protocol("x3d", length=8, stride=8).test.sampler
    assert views_of(eight, 300, fps=25)[0] == numbers("0 7 14 22 29 37 44 52")
    pathways = vidpipe.protocol("slowfast").test.sampler
    fast = views_of(pathways["fast"], 300)[0]
    assert fast == [*range(0, 62, 2), 63]
    assert views_of(pathways["slow"], 300)[0] == [fast[i] for i in (0, 4, 8, 13, 17, 22, 26, 31)]


def test_published_training_draws():
    def training(name, num_frames, **options):
        return draws(vidpipe.protocol(name, **options).train.sampler, num_frames)

    assert (training("tsm", 15) == range(8)).all()
    assert (training("videomae", 30) == numbers("0 5 10 15 20 25" + " 29" * 10)).all()
    assert set(training("videomae", 70)[:, -1]) == set(range(63, 69))
    assert set(training("mmaction2", 70)[:, 0]) == set(range(7))
    assert set(training("tsm", 70, dense=True)[:, 0]) == set(range(6))
    assert set(training("i3d", 70)[:, 0]) == set(range(7))
    assert set(training("mmaction2-uniform", 45, length=8)[:, 1]) == set(range(6, 12))
    assert (draws(SampleFrames(1, 1, 8), 5) == numbers("0 1 1 2 2 3 4 4")).all()


def test_skeleton_views_follow_numpys_legacy_generator():
    legacy, sampler = np.random.RandomState(255), UniformSampleFrames(10, views=3)
    assert views_of(sampler, 50) == [
        (np.arange(0, 50, 5) + legacy.randint([5] * 10)).tolist() for _ in range(3)
    ]
    legacy.seed(255)
    skips = legacy.choice(11, 4, replace=False)
    assert views_of(sampler, 14)[0] == [j + (skips <= j).sum() for j in range(10)]


@given(st.sampled_from(list(PROTOCOLS)), st.integers(1, 400), st.sampled_from([12, 29.97, 60]))
def test_every_protocol_stays_inside_any_clip(name, num_frames, fps):
    for setup, rng in zip(
        vars(vidpipe.protocol(name)).values(), (np.random.default_rng(0), None), strict=True
    ):
        for sampler in (
            setup.sampler.values() if isinstance(setup.sampler, dict) else [setup.sampler]
        ):
            frames = sampler.indices(Draw(num_frames, fps, rng, 0 if rng else sampler.views - 1))
            assert frames.dtype == np.int64 and 0 <= frames.min() <= frames.max() < num_frames
            assert len(frames) == len(sampler.indices(Draw(1000, fps, rng)))
