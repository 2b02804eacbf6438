import contextlib
import hashlib

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.videos import decode
from vidpipe import DamagedError
from vidpipe.fields import Field
from vidpipe.motion.dis import Dis
from vidpipe.store.flow_codec import decode_field, encode_field


@st.composite
def flows(draw):
    rng = np.random.default_rng(draw(st.integers(0, 999)))
    flow = rng.uniform(-1, 1, (draw(st.integers(1, 70)), draw(st.integers(1, 70)), 2))
    if draw(st.booleans()):
        flow = cv2.GaussianBlur(flow, (0, 0), 3)
    flow *= draw(st.sampled_from([0.01, 0.2, 1, 30, 4000]))
    flow[rng.random(flow.shape) < draw(st.sampled_from([0, 0.3, 1]))] = 0
    return flow.astype(np.float32)


@given(flows())
def test_errors_are_bounded_and_zeros_exact(flow):
    read = decode_field(encode_field(Field.per_pixel(flow))).dense()
    error = np.linalg.norm(read - flow, axis=2)
    assert error.mean() <= 0.03 and error.max() <= 0.2
    assert not read[flow == 0].any()


@given(flows(), st.data())
def test_damage_gives_an_error_or_a_field_but_no_crash(flow, data):
    packet = bytearray(encode_field(Field.per_pixel(flow)))
    packet[data.draw(st.integers(0, len(packet) - 1))] = data.draw(st.integers(0, 255))
    with contextlib.suppress(DamagedError):
        assert np.isfinite(decode_field(bytes(packet)).dense()).all()
    with pytest.raises(DamagedError):
        decode_field(encode_field(Field.per_pixel(flow))[:-1])


@pytest.mark.parametrize("value", [np.nan, np.inf, 1e9])
def test_impossible_flow_is_refused(value):
    with pytest.raises(ValueError, match="finite"):
        encode_field(Field.per_pixel(np.full((4, 4, 2), value, np.float32)))


def test_decoded_values_are_pinned():
    y, x = np.mgrid[:37, :53]
    grid = (np.dstack([x * y % 97, x**2 - 9 * y]) / 32).astype(np.float32)
    read = decode_field(encode_field(Field(grid, 105, 74, 2))).dense()
    assert hashlib.sha256(read.astype("<f4").tobytes()).hexdigest()[:16] == "80d22d17a3c6392e"


def test_real_flow_is_smaller_than_denseflows_jpegs(data):
    ours = theirs = 0
    for path in sorted((data / "ucf101").rglob("*.avi"))[::26]:
        for field in Dis().fields(decode(path)[:30]):
            packet = encode_field(field)
            error = np.linalg.norm(decode_field(packet).dense() - field.dense(), axis=2)
            assert error.mean() <= 0.03 and error.max() <= 0.2
            levels = np.rint(255 * (field.dense().clip(-20, 20) + 20) / 40).astype(np.uint8)
            theirs += sum(len(cv2.imencode(".jpg", levels[..., axis])[1]) for axis in (0, 1))
            ours += len(packet)
    assert 0 < ours <= theirs
