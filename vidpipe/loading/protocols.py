"""Published ways of training and testing, by name."""

import dataclasses
import functools
import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from vidpipe.errors import UsageError, require
from vidpipe.loading.crops import (
    CenterCrop,
    CornerCrop,
    Crop,
    RandomCrop,
    RandomResizedCrop,
    TenCrop,
    ThreeCrop,
)
from vidpipe.loading.published.dmvr import DmvrClip
from vidpipe.loading.published.mmaction2 import SampleFrames, UniformSample, UniformSampleFrames
from vidpipe.loading.published.slowfast import SlowFastClip, SlowPathway
from vidpipe.loading.published.tsn import TsmDense, TsnSegments
from vidpipe.loading.published.videomae import VideoMaeClip, VideoMaeSegments
from vidpipe.loading.samplers import Dense, Sampler, Segments


@dataclass(frozen=True)
class Setup:
    """Arguments of ClipDataset. Where a mapping is given, its keys are those of the sample."""

    sampler: Sampler | Mapping[str, Sampler] = Dense()  # noqa: RUF009 (frozen)
    crop: Crop | None = None
    flip: float = 0.5
    streams: Sequence[str] | Mapping[str, str] | None = None
    sizes: Mapping[str, int] | None = None
    grey: float = 0
    jitter: int = 0


@dataclass(frozen=True)
class Protocol:
    train: Setup
    test: Setup


def _both(train: Setup, test_crop: Crop | None, test_sampler: Sampler | None = None) -> Protocol:
    sampler = test_sampler or train.sampler
    return Protocol(train, Setup(sampler, test_crop, 0, train.streams, train.sizes))


def _test_crop(crops: int, size: int, short_side: int, codebase: str | None) -> Crop:
    kinds = {1: CenterCrop, 3: ThreeCrop, 10: TenCrop}
    require(crops in kinds, f"crops is {crops}; use 1, 3 or 10")
    return kinds[crops](size, short_side, codebase)


def _scaled(size: int) -> int:
    """256 for 224."""
    return size * 256 // 224


def _i3d(length: int = 64, stride: int = 1, views: int = 1, size: int = 224) -> Protocol:
    crop = RandomCrop(size, _scaled(size))
    return _both(Setup(DmvrClip(length, stride, views), crop), crop)


def _tsn(
    segments: int = 3,
    test_segments: int | None = 25,
    stack: int = 1,
    views: int | None = None,
    crops: int = 10,
    size: int = 224,
    dense: bool = False,
    validation: bool = False,
) -> Protocol:
    require(not (dense and validation), "dense validation is random: use train=True, flip=0")
    train, test = (
        TsmDense(count, stack, views or 10)
        if dense
        else TsnSegments(count, stack, views or 1, validation)
        for count in (segments, segments if validation else test_segments or segments)
    )
    crop = CornerCrop(size, (1, 0.875, 0.75) if stack > 1 else CornerCrop.scales)  # flow has stacks
    test_size = _scaled(size) if crops == 3 else size  # TSM's "full resolution"
    test_crop = _test_crop(1 if validation else crops, test_size, _scaled(size), "tsm")
    return _both(Setup(train, crop), test_crop, test)


def _mmaction2(
    length: int = 32,
    stride: int = 2,
    clips: int = 1,
    views: int | None = None,
    crops: int = 3,
    size: int = 224,
    **options: Any,
) -> Protocol:
    """Training joins `clips`, and tests have `views` of them. `options` are SampleFrames'."""
    once = {name: value for name, value in options.items() if name != "twice_sample"}
    train = SampleFrames(length, stride, clips, **once)
    test_crop = _test_crop(crops, _scaled(size) if crops == 3 else size, _scaled(size), "mmaction2")
    test = SampleFrames(length, stride, views or (clips if length == 1 else 10), **options)
    return _both(Setup(train, RandomResizedCrop(size)), test_crop, test)


def _mmaction2_uniform(
    length: int = 16, views: int = 1, crops: int = 3, size: int = 224
) -> Protocol:
    setup = Setup(UniformSample(length, views), RandomResizedCrop(size))
    return _both(setup, _test_crop(crops, size, size, "mmaction2"))


def _mmaction2_skeleton(length: int = 100, views: int = 10, seed: int = 255) -> Protocol:
    return _both(Setup(UniformSampleFrames(length, views, seed), flip=0), None)


def _x3d(
    length: int = 16,
    stride: int = 5,
    views: int = 10,
    crops: int = 3,
    size: int = 224,
    test_size: int | None = None,
    **options: Any,
) -> Protocol:
    """`options` are SlowFastClip's."""
    crop = RandomCrop(size, _scaled(size), "slowfast", size * 320 // 224)
    test_size = test_size or (size if crops == 1 else _scaled(size))
    test_crop = _test_crop(crops, test_size, _scaled(size) if crops == 1 else test_size, "slowfast")
    return _both(Setup(SlowFastClip(length, stride, views, **options), crop), test_crop)


def _slowfast(
    length: int = 32, stride: int = 2, alpha: int = 4, stream: str = "rgb", **options: Any
) -> Protocol:
    """`options` are those of "x3d"."""
    single = _x3d(length, stride, **options)
    fast: Any = single.train.sampler
    pathways: dict[str, Any] = {
        "sampler": {"slow": SlowPathway(fast, alpha), "fast": fast},
        "streams": {"slow": stream, "fast": stream},
    }
    return Protocol(*(dataclasses.replace(x, **pathways) for x in (single.train, single.test)))


def _slowfast_ssv2(length: int = 16, crops: int = 3, size: int = 224) -> Protocol:
    spatial = _x3d(crops=crops, size=size)
    setup = Setup(UniformSample(length, midpoints=True), spatial.train.crop, flip=0)
    return _both(setup, spatial.test.crop)


def _videomae(
    length: int = 16, stride: int = 4, views: int = 5, crops: int = 3, size: int = 224
) -> Protocol:
    setup = Setup(VideoMaeClip(length, stride, views), RandomResizedCrop(size))
    return _both(setup, _test_crop(crops, size, size, "videomae"))


def _videomae_ssv2(length: int = 16, crops: int = 3, size: int = 224) -> Protocol:
    setup = Setup(VideoMaeSegments(length), RandomResizedCrop(size), flip=0)
    return _both(setup, _test_crop(crops, size, size, "videomae"))


def _egowild(sampler: Any, length: int, views: int = 5, size: int = 224) -> Protocol:
    crop = CornerCrop(size)
    return _both(Setup(sampler(length, views=views), crop), crop)


def _cg2_x3d(picture: str = "rgb", motion: str = "hsv", size: int = 224) -> Protocol:
    crop = RandomCrop(size, _scaled(size))
    samplers = {picture: Dense(16, 5), motion: Dense(13, 6)}
    sizes = {motion: size * 182 // 224}
    return _both(Setup(samplers, crop, 0.5, [picture, motion], sizes, grey=0.2, jitter=1), crop)


PROTOCOLS: dict[str, Callable[..., Protocol]] = {
    "i3d": _i3d,
    "tsn": _tsn,
    "tsm": functools.partial(_tsn, segments=8, test_segments=None, crops=1),
    "mmaction2": _mmaction2,
    "mmaction2-uniform": _mmaction2_uniform,
    "mmaction2-skeleton": _mmaction2_skeleton,
    "slowfast": _slowfast,
    "slowfast-ssv2": _slowfast_ssv2,
    "x3d": _x3d,
    "mvit": functools.partial(_x3d, stride=4, views=5, crops=1, offset_sampling=True),
    "videomae": _videomae,
    "videomae-ssv2": _videomae_ssv2,
    "egowild-dense": functools.partial(_egowild, Dense, length=16),
    "egowild-uniform": functools.partial(_egowild, Segments, length=5),
    "cg2-x3d": _cg2_x3d,
}


def protocol(name: str, **options: Any) -> Protocol:
    """The released configuration, with any of its numbers changed."""
    name = name.lower().replace("_", "-")
    require(name in PROTOCOLS, f"no protocol {name!r}; choose from {', '.join(PROTOCOLS)}")
    try:
        return PROTOCOLS[name](**options)
    except TypeError as error:
        known = ", ".join(inspect.signature(PROTOCOLS[name]).parameters)
        raise UsageError(f"{name} takes {known}: {error}") from error
