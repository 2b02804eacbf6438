import itertools

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import vidpipe
from tests.videos import MOTIONS, decode, moving_texture

PARAMETERS = [
    (0.5, 3, 15, 3, 5, 1.2),
    (0.8, 5, 8, 2, 7, 1.5),
    (0.3, 1, 25, 1, 3, 0.9),
    (0.5, 0, 3, 4, 5, 1.1),
]
NAMES = ("pyr_scale", "levels", "winsize", "iterations", "poly_n", "poly_sigma")


def difference(frames, parameters=PARAMETERS[0]):
    greys = [cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY) for frame in frames]
    theirs = [
        cv2.calcOpticalFlowFarneback(*x, None, *parameters, 0) for x in itertools.pairwise(greys)
    ]
    ours = vidpipe.optical_flow(frames, "farneback", **dict(zip(NAMES, parameters, strict=True)))
    return np.linalg.norm(ours - theirs, axis=-1).mean()


@given(
    st.integers(1, 12) | st.integers(1, 200),
    st.integers(1, 12) | st.integers(1, 150),
    st.sampled_from(PARAMETERS),
)
def test_any_size_and_parameters_match_opencv(width, height, parameters):
    assert difference(list(moving_texture(MOTIONS[:2], width, height)), parameters) < 0.001


@pytest.mark.parametrize("pattern", ["v_PullUps_g01_c01.avi", "YABnJL_bDzw.mp4", "5JzkrOVhPOw*"])
def test_real_clips_match_opencv(data, pattern):
    assert difference(decode(next(data.rglob(pattern)))[40:46]) < 0.001
