"""Drawing the view of a sample: one window, crop and flip for all of its streams."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from vidpipe.errors import UsageError, require
from vidpipe.loading.crops import window_of
from vidpipe.loading.kinds import View
from vidpipe.loading.protocols import Setup
from vidpipe.loading.samplers import Draw, Sampler
from vidpipe.records import Label, LabelSet
from vidpipe.store.manifest import label_of
from vidpipe.store.streams import Stream


class Output(NamedTuple):
    """One array of a sample."""

    stream: Stream
    sampler: Sampler
    size: int | None


class Drawn(NamedTuple):
    views: dict[str, View]
    label: Label
    flipped: bool


@dataclass(frozen=True)
class Viewer:
    setup: Setup
    outputs: Mapping[str, Output]
    label_set: LabelSet
    train: bool
    center_skeleton: bool
    align_skeleton: bool

    def __post_init__(self) -> None:
        setup = self.setup
        require(setup.crop is None or hasattr(setup.crop, "window"), f"{setup.crop!r} is no crop")
        for output in self.outputs.values():
            require(hasattr(output.sampler, "indices"), f"{output.sampler!r} is no sampler")
        require(0 <= setup.flip <= 1, f"flip is {setup.flip}; it is a probability, from 0 to 1")
        require(0 <= setup.grey <= 1, f"grey is {setup.grey}; it is a probability, from 0 to 1")
        require(setup.jitter >= 0, f"jitter is {setup.jitter}; it cannot be negative")
        require(not setup.sizes or setup.crop is not None, "sizes need a crop")
        counts = {output.sampler.views for output in self.outputs.values()}
        require(self.train or len(counts) == 1, "all samplers need the same number of views")
        is_for_tests = self.train and setup.crop and setup.crop.views > 1
        require(not is_for_tests, f"{type(setup.crop).__name__} is for tests; use train=False")

    @property
    def views(self) -> int:
        crops = self.setup.crop.views if self.setup.crop else 1
        return 1 if self.train else next(iter(self.outputs.values())).sampler.views * crops

    @property
    def shares_frames(self) -> bool:
        outputs = list(self.outputs.values())
        jittered = {bool(self.setup.jitter) and x.stream.kind == "picture" for x in outputs}
        return len(jittered) == 1 and all(x.sampler == outputs[0].sampler for x in outputs)

    def draw(
        self,
        clip: Mapping[str, Any],
        lengths: Mapping[str, int],
        view: int,
        rng: np.random.Generator,
    ) -> Drawn:
        """`clip` is a row of the manifest. `lengths` has each stream's number of frames."""
        setup, size = self.setup, (clip["width"], clip["height"])
        flip_chance, grey_chance = rng.random(2)
        temporal, spatial = divmod(view, setup.crop.views if setup.crop else 1)
        window = window_of(setup.crop, *size, rng if self.train else None, spatial)
        label = label_of(clip["label"])
        wants_flip = bool(flip_chance < setup.flip) != window.mirrored
        mirrored = self.label_set.flipped(label) if wants_flip else None
        state, views = rng.bit_generator.state, {}
        for name, (stream, sampler, out_size) in self.outputs.items():
            rng.bit_generator.state = state  # the same numbers give every sampler the same window
            draw = Draw(clip["num_frames"], clip["fps"], rng if self.train else None, temporal)
            try:
                frames = np.asarray(sampler.indices(draw))
            except UsageError as error:
                raise UsageError(f"{clip['id']}: {error}") from error
            if setup.jitter and stream.kind == "picture":
                frames = frames + rng.integers(-setup.jitter, setup.jitter + 1, len(frames))
            views[name] = View(
                frames.clip(0, lengths[stream.name] - 1),  # flow has one field fewer
                window._replace(out_width=out_size, out_height=out_size) if out_size else window,
                mirrored is not None,
                grey_chance < setup.grey and stream.kind == "picture",
                self.center_skeleton,
                self.align_skeleton,
            )
        return Drawn(views, label if mirrored is None else mirrored, mirrored is not None)
