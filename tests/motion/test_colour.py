import colorsys

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.ndimage import uniform_filter

from vidpipe import flow_colour
from vidpipe.motion.colour import mirrored_colours, percentile_of_counts, speed_counts


def by_the_formulas(flows, scale, gate, beta):
    smooth = None
    for flow in flows.astype(float):
        speed = np.linalg.norm(flow, axis=2)
        own = max(0.5 * scale + 0.5 * np.percentile(speed, 95), 0.5)
        directions = uniform_filter(flow / (speed[..., None] + 1e-6), (9, 9, 1), mode="mirror")
        coherent = np.clip((np.linalg.norm(directions, axis=2) - 0.3) / 0.7, 0, 1)
        ratio = np.clip(speed / own, 0, 1)
        mask = np.where(ratio < 0.02, 0, ratio) * coherent**beta
        smooth = mask if smooth is None else 0.8 * smooth + 0.2 * mask
        value = np.clip((speed - 0.03 * own) / own, 0, 1) * (smooth if gate else 1)
        hue = np.arctan2(flow[..., 1], flow[..., 0]) / (2 * np.pi) % 1
        yield np.rint(255 * np.dstack(np.vectorize(colorsys.hsv_to_rgb)(hue, 1.0, value)))


def random_flows(seed):
    noise = np.random.default_rng(seed).normal(size=(5, 21, 30, 2)).astype(np.float32)
    return np.stack([8 * cv2.GaussianBlur(each, (0, 0), 2) for each in noise])


@given(st.integers(0, 99), st.sampled_from([0, 1, 6]), st.booleans(), st.sampled_from([1, 2]))
def test_the_gate_follows_its_formulas(seed, scale, gate, beta):
    ours = flow_colour(random_flows(seed), scale=scale, gate=gate, beta=beta)
    assert np.abs(ours - list(by_the_formulas(random_flows(seed), scale, gate, beta))).max() <= 1


def test_rightward_is_red_and_still_video_black():
    flows = np.full((2, 16, 16, 2), (5, 0), np.float32)
    assert flow_colour(flows, scale=1)[1, 8, 8].tolist() == [255, 0, 0]
    assert not flow_colour(flows / 500).any()


@given(st.integers(0, 99))
def test_mirrored_colours_are_the_colours_of_mirrored_flow(seed):
    flows = random_flows(seed)
    colours = np.ascontiguousarray(flow_colour(flows, scale=1)[:, :, ::-1])
    mirrored_colours(colours)
    assert (
        np.abs(colours - flow_colour(flows[:, :, ::-1] * (-1, 1), scale=1).astype(int)).max() <= 1
    )


def test_summed_counts_give_the_percentile():
    flows = random_flows(0)
    expected = np.percentile(np.linalg.norm(flows, axis=-1), 95)
    assert percentile_of_counts(sum(map(speed_counts, flows))) == pytest.approx(expected, rel=0.01)
