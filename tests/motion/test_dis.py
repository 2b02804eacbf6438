import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.videos import MOTIONS, moving_texture
from vidpipe.motion.dis import Dis


@pytest.mark.parametrize("size", [(208, 144), (209, 143), (96, 64)])
def test_known_motion_is_recovered(size):
    flows = np.stack([field.dense() for field in Dis().fields(moving_texture(MOTIONS, *size))])
    assert flows.shape == (len(MOTIONS), size[1], size[0], 2)
    assert np.abs(np.median(flows, axis=(1, 2)) - MOTIONS).max() < 0.15


@given(st.sampled_from([1, 2, 7, 8, 15, 31, 33, 127, 129, 700, 2000]), st.integers(1, 140))
def test_any_frame_size_works_and_still_frames_give_zero(side, other):
    for height, width in [(side, other), (other, side)]:
        picture = np.random.default_rng(0).integers(256, size=(height, width, 3), dtype=np.uint8)
        (field,) = Dis().fields([picture, picture])
        assert field.dense().shape == (height, width, 2)
        assert np.abs(field.dense()).max() < 1e-3


def test_middlebury_error(data):
    errors = []
    for scene in (data / "middlebury").iterdir():
        pair = [cv2.imread(str(scene / f"frame1{i}.png"), cv2.IMREAD_COLOR_RGB) for i in (0, 1)]
        truth = cv2.readOpticalFlow(str(scene / "flow10.flo"))
        known = (np.abs(truth) < 1e9).all(axis=2)
        (field,) = Dis().fields(pair)
        errors.append(np.linalg.norm(field.dense()[known] - truth[known], axis=1).mean())
    assert len(errors) == 8 and np.mean(errors) <= 0.70
