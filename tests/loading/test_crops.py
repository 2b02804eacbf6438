import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.stores import ingest_folder
from tests.videos import moving_texture, write_video
from vidpipe import (
    CenterCrop,
    ClipDataset,
    CornerCrop,
    Dense,
    RandomCrop,
    RandomResizedCrop,
    TenCrop,
    ThreeCrop,
)
from vidpipe.loading.crops import Window

CROPS = [CenterCrop(96), RandomCrop(64, 80, None, 99), RandomResizedCrop(), CornerCrop(), TenCrop()]
CROPS += [ThreeCrop(64, codebase=name) for name in (None, "tsm", "mmaction2", "slowfast")]


def corners(crop, width=341, height=256):
    return [crop.window(width, height, None, view)[:2] for view in range(crop.views)]


@pytest.mark.parametrize(
    ("codebase", "three", "centre"),
    [
        ("slowfast", [0, 43, 85], 59),
        ("videomae", [0, 42, 85], 58),
        ("mmaction2", [0, 84, 42], 58),
        ("tsm", [0, 84, 42], 58),
    ],
)
def test_published_offsets(codebase, three, centre):
    assert corners(ThreeCrop(256, codebase=codebase)) == [(x, 0) for x in three]
    assert corners(CenterCrop(224, 256, codebase)) == [(centre, 16)]
    if codebase != "tsm":
        assert corners(ThreeCrop(256, codebase=codebase), 256, 341) == [(0, y) for y in three]


def test_ten_crops():
    assert corners(TenCrop())[::2] == [(0, 0), (116, 0), (0, 32), (116, 32), (58, 16)]
    assert [TenCrop().window(341, 256, None, v).mirrored for v in range(4)] == [False, True] * 2


def test_scale_jitter_uses_tsns_sizes_and_positions():
    rng = np.random.default_rng(0)
    windows = [CornerCrop().window(340, 256, rng) for _ in range(2000)]
    sizes = {(each.width, each.height) for each in windows}
    assert len(sizes) == 10 and {width for width, _ in sizes} == {256, 224, 192, 168}
    assert len({each[:2] for each in windows if each[2:4] == (168, 168)}) == 13


@given(st.integers(1, 900), st.integers(1, 900), st.sampled_from(CROPS), st.integers(0, 99))
def test_crops_stay_inside_the_frame(width, height, crop, seed):
    window = crop.window(width, height, np.random.default_rng(seed), seed % crop.views)
    assert 0 <= window.left < window.left + window.width <= width + 1e-9
    assert 0 <= window.top < window.top + window.height <= height + 1e-9


class Fixed:
    views = 1

    def __init__(self, *window):
        self.window = lambda *_: Window(*window)


@pytest.fixture(scope="module", params=[{}, {"intra": True}, {"keep_bitstream": True}])
def colours(request, tmp_path_factory):
    source = tmp_path_factory.mktemp("colours") / "source"
    still = [(0, 0)] * 30
    write_video(source / "a/601.mp4", moving_texture(still, 96, 64))
    write_video(source / "a/709.mp4", moving_texture(still, 96, 64), colour=("ITU709", "JPEG"))
    write_video(source / "a/odd.mp4", moving_texture(still, 97, 65), pix_fmt="yuv444p")
    return ingest_folder(source, **request.param)


@given(
    st.integers(0, 2), st.integers(0, 30), st.integers(0, 20), st.integers(25, 130), st.booleans()
)
def test_the_fused_kernel_agrees_with_opencv(colours, index, left, top, size, flip):
    crop = Fixed(left, top, 66 - left // 2, 44, size + 9, size)
    sample = ClipDataset(colours, train=False, sampler=Dense(1), crop=crop, flip=flip)[index]
    frame = colours.read(sample["id"], "rgb", sample["frames"])[0]
    expected = cv2.resize(frame[top : top + 44, left : left + 66 - left // 2], (size + 9, size))
    error = (sample["rgb"][0, :, :: -1 if flip else 1] - expected.astype(int))[2:-2, 2:-2]
    assert np.abs(error).mean() < 1.6 and np.abs(error.mean(axis=(0, 1))).max() < 1.1


def test_intra_stores_keep_colours_and_odd_sizes(colours):
    for name, size in [("709", (96, 64)), ("odd", (97, 65))]:
        original = next(moving_texture([], *size)).astype(int)
        assert np.abs((colours.read(f"a/{name}")[7] - original).mean(axis=(0, 1))).max() < 3
        assert np.abs(colours.read(f"a/{name}")[7] - original).mean() < 5


def test_a_plain_crop_has_the_stored_pixels(motion_store):
    sample = ClipDataset(motion_store, train=False, crop=CenterCrop(100))[0]
    stored = motion_store.read(sample["id"], "rgb", sample["frames"])
    assert np.array_equal(sample["rgb"], stored[:, 22:122, 54:154])


@pytest.mark.parametrize("size", [200, 100, 24])
def test_resized_dots_stay_grey_and_keep_their_light(motion_store, size):
    options = {"train": False, "streams": ["aff"]}
    dots = ClipDataset(motion_store, crop=CenterCrop(size, size), **options)[0]["aff"]
    whole = ClipDataset(motion_store, crop=CenterCrop(144), **options)[0]["aff"]
    assert (dots == dots[..., :1]).all()
    assert dots.mean((1, 2, 3)) == pytest.approx(whole.mean((1, 2, 3)), rel=0.05)
