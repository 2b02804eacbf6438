"""Against sequences worked out by hand."""

import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import vidpipe
from vidpipe import online


def given_pair(pair):
    return [pair[0]], [pair[1]]


class RunningMean:
    """A stateful model. Its features depend on its state, as MoViNet's do."""

    def __init__(self):
        self.seen = [99]

    def reset(self):
        self.seen = []

    def __call__(self, pair):
        self.seen.append(pair[1])
        return [pair[0] + 100 * (len(self.seen) == 1)], [np.mean(self.seen)]


def outputs(logits, boundaries=None, features=None, model=given_pair, **options):
    recognizer = online.Recognizer(model, boundaries, **options)
    pairs = zip(features or [0] * len(logits), logits, strict=True)
    return [float(recognizer.step(pair)[0]) for pair in pairs]


def test_without_boundaries_it_is_the_running_mean():
    assert outputs([2, 4, 9, 1]) == [2, 3, 5, 4]


def test_static_boundaries():
    assert outputs([2, 4, 9, 1, 3, 8, 7], online.Static(3)) == [2, 3, 5, 1, 2, 4, 7]


def test_true_boundaries():
    assert outputs([2, 4, 9, 1, 5], online.TrueBoundaries([0, 2, 4])) == [2, 3, 9, 5, 5]


def test_a_dynamic_boundary_drops_its_step_with_the_old_segment():
    features = [0, 1, 3, 3, 4]  # changes: none, 1, 4, 0, 1
    assert outputs([2, 4, 9, 1, 5], online.Dynamic(4), features) == [2, 3, 5, 1, 3]
    assert outputs([2, 4, 9, 1, 5], online.Dynamic(4.01), features) == [2, 3, 5, 4, 4.2]


def test_the_change_is_a_mean_of_squares():
    recording = online.Recording([[0, 0], [3, 1], [3, 1]], [[0]] * 3)
    assert recording.changes[1:] == [5, 0]


def test_two_fold():
    # With logits that are powers of ten, each digit counts the aggregators that hold that step.
    # After step 1 the first is cleared by force. The boundary after step 2 comes too soon, the one
    # after step 3 clears the second, the one after 4 is too soon, and the one after 6 is not.
    boundaries = online.TrueBoundaries([3, 4, 5, 7])
    expected = [2, 22, 211, 2211, 21100, 221100, 2221100, 21110000]
    assert outputs([10**n for n in range(8)], boundaries, delta=2) == expected


def test_a_stateful_model_is_its_own_aggregator():
    logits = [2, 4, 9, 1, 3, 8, 7]
    assert outputs(logits, online.Static(3), model=RunningMean()) == [2, 3, 5, 1, 2, 4, 7]
    two_fold = outputs(logits, online.Static(1), model=RunningMean(), delta=2)
    assert two_fold == pytest.approx(outputs(logits, online.Static(1), delta=2))


def test_the_jump_that_a_reset_causes_is_not_taken_for_a_boundary():
    class Settling(RunningMean):
        def __call__(self, pair):
            _, logits = super().__call__(pair)
            return [sum(self.seen) > 10], logits

    assert outputs([2, 4, 9, 1, 3], online.Dynamic(1), model=Settling()) == [2, 3, 5, 1, 2]


@given(
    st.lists(st.tuples(st.integers(0, 3), st.integers(-9, 9)), min_size=1, max_size=40),
    st.none()
    | st.builds(online.Static, st.integers(1, 9))
    | st.builds(online.Dynamic, st.integers(0, 9)),
    st.none() | st.integers(1, 6),
)
def test_a_replay_equals_the_live_run(steps, boundaries, delta):
    features, logits = zip(*steps, strict=True)
    replayed = online.Recording(np.c_[[*features]], np.c_[[*logits]]).replay(
        boundaries, delta=delta
    )
    assert replayed[:, 0] == pytest.approx(outputs(logits, boundaries, features, delta=delta))


@given(st.integers(1, 5), st.integers(0, 45))
def test_windows_end_at_each_frame_and_stay_valid(length, count):
    found = list(online.windows(([n, -n] for n in range(count)), length))
    expected = [[max(n - back, 0) for back in reversed(range(length))] for n in range(count)]
    assert [window[:, 0].tolist() for window in found] == expected
    assert not any(window.flags.writeable for window in found)


def test_a_model_that_reuses_its_arrays_is_recorded_right():
    out = np.zeros(1)

    def model(window):
        out[:] = window[-1]
        return out, out

    assert online.record(model, [1.0, 4.0, 2.0], 2).changes[1:] == [9, 4]
    recognizer = online.Recognizer(model, online.Dynamic(9))
    assert [recognizer.step([x])[0] for x in (1, 4, 2)] == [1, 2.5, 2]


@pytest.mark.parametrize(
    "result", [np.zeros(3), ([0], [np.nan]), ([0], np.zeros((2, 3))), ([], [1]), ([0], 1.0)]
)
def test_unusable_outputs_are_refused(result):
    with pytest.raises(vidpipe.ScoresError):
        online.Recognizer(lambda _window: result).step(None)


def test_frames_of_another_shape_or_type_are_refused():
    for second in (np.zeros(1, np.uint8), np.zeros(3)):
        with pytest.raises(vidpipe.UsageError, match="unlike"):
            list(online.windows([np.zeros(3, np.uint8), second]))


def test_memory_stays_constant():
    frame, pair = np.zeros((32, 32, 3), np.uint8), (np.ones(64), np.ones(8))
    recognizer, used = online.Recognizer(lambda _: pair, online.Static(), delta=20), []
    tracemalloc.start()
    for step, window in enumerate(online.windows(frame for _ in range(20_001))):
        recognizer.step(window)
        if step in (1000, 20_000):
            used.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert used[1] - used[0] < 10_000


def test_a_recording_survives_saving(tmp_path):
    actions = [online.Action("a", np.int64(1), 0, 2)]
    first = online.Recording(np.eye(3), np.eye(3), actions, "v", "D1/test", ["b"])
    first.save(tmp_path / "v.npz")
    assert online.evaluate([online.Recording.load(tmp_path / "v.npz")]) == online.evaluate([first])
    np.savez(tmp_path / "other.npz", features=np.array([{}]))
    with pytest.raises(vidpipe.ScoresError, match="not a saved recording"):
        online.Recording.load(tmp_path / "other.npz")
