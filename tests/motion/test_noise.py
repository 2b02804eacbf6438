import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from vidpipe import dense_noise


def pan(dx, dy, count):
    return np.full((count, 48, 64, 2), (dx, dy), np.float32)


@pytest.mark.parametrize("grain", [1, 3])
def test_a_slow_pan_accumulates(grain):
    frames = dense_noise(pan(0.3, -0.6, 10), grain=grain)
    assert np.array_equal(frames[10, :-6, 3:], frames[0, 6:, :-3])
    assert (frames[0, :grain, :grain] == frames[0, 0, 0]).all() and frames.shape == (11, 48, 64, 3)


@given(st.integers(0, 99), st.sampled_from([0.3, 3, 1e9]))
def test_no_value_is_used_twice(seed, speed):
    flows = np.random.default_rng(seed).normal(size=(6, 12, 16, 2)) * speed
    for frame in dense_noise(flows, seed=seed):
        assert len(np.unique(frame.reshape(-1, 3), axis=0)) >= 12 * 16 - 1  # one chance repeat


def test_the_fastest_wins_a_pixel():
    flows = pan(0, 0, 1)
    flows[0, 5, 5], flows[0, 5, 9] = (1, 0), (-3, 0)
    first, second = dense_noise(flows)
    assert np.array_equal(second[5, 6], first[5, 9]) and not np.array_equal(
        second[5, 5], first[5, 5]
    )


def test_the_original_rule_shows_a_steady_pan_as_still():
    frames = dense_noise(pan(2, 0, 3), rule="original", grey=True)
    assert np.array_equal(frames[1, :, :-2], frames[0, :, 2:])
    assert np.array_equal(frames[1, :, -2:], frames[0, :, -2:])
    assert np.array_equal(frames[3], frames[1]) and not np.ptp(frames, axis=-1).any()
