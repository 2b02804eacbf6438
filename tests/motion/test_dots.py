import itertools

import cv2
import numpy as np
import pytest

from vidpipe.motion.dots import Dots


def render(flows, seed=0, **options):
    return np.stack(list(Dots(**options).pictures(flows, np.random.default_rng(seed))))


def steady(dx, dy, count, width=320, height=200):
    return [np.full((height, width, 2), (dx, dy), np.float32)] * count


def centre(picture):
    moments = cv2.moments(picture)
    return np.array([moments["m10"], moments["m01"]]) / moments["m00"]


def test_a_dot_follows_flow_that_varies_in_space():
    y, x = np.mgrid[:200, :320].astype(np.float32)
    flow = np.dstack([(160 - x) / 10, (100 - y) / 20])
    path = [centre(picture) for picture in render([flow] * 6, dots=1, lifetime=10**6)]
    for before, after in itertools.pairwise(path):
        assert after - before == pytest.approx(((160, 100) - before) / (10, 20), abs=0.1)


def test_a_slow_pan_accumulates():
    pictures = render(steady(0.3, 0, 10), dots=1, lifetime=10**6)
    assert centre(pictures[-1]) - centre(pictures[0]) == pytest.approx((3, 0), abs=0.1)


@pytest.mark.parametrize("lifetime", [3, 8])
def test_a_dot_stays_for_its_lifetime(lifetime):
    pictures = render(steady(0, 0, 60), dots=1, lifetime=lifetime)
    stays = [len(list(run)) for _, run in itertools.groupby(pictures, key=bytes)]
    assert set(stays[1:-1]) == {lifetime}


def test_dots_do_not_all_jump_together():
    lit = render(steady(0, 0, 16, 640, 480)) > 128
    kept = (lit[1:] & lit[:-1]).sum(axis=(1, 2)) / lit[:-1].sum(axis=(1, 2))
    assert kept == pytest.approx(7 / 8, abs=0.06)


def test_dots_that_leave_the_frame_come_back():
    pictures = render(steady(150, -40, 12, 640, 480))
    counts = [cv2.connectedComponents((each > 0).astype(np.uint8))[0] - 1 for each in pictures]
    assert len(pictures) == 13 and min(counts) >= 450 and max(counts) <= 500
