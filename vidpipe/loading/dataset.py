"""A split of a store as a map-style dataset."""

import dataclasses
import functools
import hashlib
import itertools
import logging
import operator
import os
import secrets
import sys
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import cv2
import numpy as np

from vidpipe.errors import StoreError, require
from vidpipe.loading import protocols
from vidpipe.loading.crops import Crop
from vidpipe.loading.kinds import KINDS
from vidpipe.loading.samplers import Sampler
from vidpipe.loading.views import Drawn, Output, Viewer
from vidpipe.locations import PathLike
from vidpipe.motion.skeletons import body_mask
from vidpipe.records import UNLABELLED, Label, clip_rng
from vidpipe.store.members import MemberReader
from vidpipe.store.store import Store, row_of
from vidpipe.store.streams import SAMPLE_KEYS

Sample = dict[str, Any]
Readers = dict[str, MemberReader]

_log = logging.getLogger("vidpipe")


class Key(NamedTuple):
    """A sample: its index in the dataset, and the numbers that seed its view."""

    item: int
    draw: tuple[int, ...]


class ClipDataset:
    """The clips of a split that have all the streams. `unavailable` names the others.

    One view is drawn for each sample, and applied to every stream and to the label. In tests a
    clip's `views` samples follow each other. Arguments that are given override the protocol's.
    """

    def __init__(
        self,
        store: Store | PathLike,
        split: str | None = None,
        *,
        train: bool,
        protocol: str | protocols.Protocol | None = None,
        streams: Sequence[str] | Mapping[str, str] | None = None,
        sampler: Sampler | Mapping[str, Sampler] | None = None,
        crop: Crop | None = None,
        sizes: Mapping[str, int] | None = None,
        flip: float | None = None,
        grey: float | None = None,
        jitter: int | None = None,
        label: str | None = None,
        ids: Collection[str] | None = None,
        center_skeleton: bool = False,
        align_skeleton: bool = False,
        seed: int = 0,
    ) -> None:
        self.store = store if isinstance(store, Store) else Store(store)
        self.split, self.train, self.seed = split, train, seed
        self.align_skeleton = align_skeleton
        self.label_set = self.store.contents.label_set(label)
        given = {"streams": streams, "sampler": sampler, "crop": crop, "sizes": sizes}
        given |= {"flip": flip, "grey": grey, "jitter": jitter}  # type: ignore[dict-item]
        setup = _setup(protocol, train, {k: v for k, v in given.items() if v is not None})
        self.outputs = outputs = _outputs(self.store, setup)
        self._viewer = Viewer(
            setup, outputs, self.label_set, train, center_skeleton, align_skeleton
        )
        self.streams = list(dict.fromkeys(output.stream.name for output in outputs.values()))
        self.views = self._viewer.views
        self._find_clips(ids)
        self._creator_pid, self._draws = os.getpid(), 0
        self._last_clip: tuple[int, list[Sample | None]] = -1, []
        self.__setstate__({})

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        cv2.setNumThreads(1)  # workers are the parallelism, and OpenCV's threads hang after a fork

    def _find_clips(self, ids: Collection[str] | None) -> None:
        """Keeps Arrow and NumPy arrays only: forked workers share those without copying."""
        manifest, found = self.store.contents, self.store.usable(self.split, self.streams, ids)
        self._catalog_rows, self._unavailable = found.catalog_rows, found.unavailable
        columns = manifest.table.select(["id", "shard", "num_frames", "width", "height", "fps"])
        self.clips = columns.append_column("label", manifest.labels(self.label_set)).take(
            found.rows
        )
        missing = len(self._unavailable)
        counts = missing, missing + len(self.clips), self.split or "the store"
        if not len(self.clips):
            raise StoreError("{} of the {} clips of {} are missing or failed".format(*counts))
        if missing:
            _log.warning("vidpipe: %d of the %d clips of %s are missing or failed", *counts)

    @property
    def classes(self) -> list[str]:
        return list(self.label_set.classes)

    @property
    def ids(self) -> list[str]:
        return self.clips["id"].to_pylist()

    @property
    def unavailable(self) -> list[str]:
        return self._unavailable.to_pylist()

    @functools.cached_property
    def digest(self) -> str:
        """Identifies the clips and their order."""
        return hashlib.sha256("\n".join(self.ids).encode()).hexdigest()[:16]

    def __len__(self) -> int:
        return len(self.clips) * self.views

    def __iter__(self) -> Iterator[Sample]:
        return map(self.__getitem__, range(len(self)))

    def __getitem__(self, index: int) -> Sample:
        if self.views == 1:
            return self.samples([self.fresh_key(index)])[0]
        # The next calls usually ask for this clip's other views, so make them in the same decode.
        clip, view = divmod(self._checked(index), self.views)
        held, samples = self._last_clip
        if held != clip or samples[view] is None:
            samples = [*self.__getitems__(range(clip * self.views, (clip + 1) * self.views))]
            self._last_clip = clip, samples
        sample, samples[view] = samples[view], None
        assert sample is not None
        return sample

    def __getitems__(self, indices: Sequence[int]) -> list[Sample]:
        """torch's DataLoader asks for a batch with this."""
        return self.samples(list(map(self.fresh_key, indices)))

    def sample(self, index: int, epoch: int = 0) -> Sample:
        """Depends only on the seed, the epoch and the clip."""
        return self.samples([Key(self._checked(index), (epoch,) if self.train else ())])[0]

    def fresh_key(self, index: int) -> Key:
        self._draws += 1
        draw = (-1, self._process_seed(), self._draws) if self.train else ()
        return Key(self._checked(index), draw)

    def samples(self, keys: Sequence[Key]) -> list[Sample]:
        """Neighbouring keys of one clip share a decode, and remote reads overlap."""
        groups = [list(x) for _, x in itertools.groupby(keys, lambda key: key.item // self.views)]
        readers = [self.readers(group[0].item // self.views) for group in groups]
        if self.store.cache or not self.store.location.is_local:
            members = (reader for each in readers for reader in each.values())
            list(self.store.location.map(MemberReader.prefetch, members))
        return [
            sample for each in zip(groups, readers, strict=True) for sample in self.render(*each)
        ]

    def readers(self, clip: int) -> Readers:
        return {x: self.store.reader_at(x, self._catalog_rows[x][clip]) for x in self.streams}

    def render(self, keys: Sequence[Key], readers: Readers) -> list[Sample]:
        """Takes keys of one clip."""
        clip = row_of(self.clips, keys[0].item // self.views)
        lengths = {name: reader.encoding.num_frames for name, reader in readers.items()}
        drawn = [
            self._viewer.draw(
                clip, lengths, item % self.views, clip_rng(clip["id"], self.seed, *draw)
            )
            for item, draw in keys
        ]
        samples: list[Sample] = [dict.fromkeys(self.outputs) for _ in keys]
        for stream_name, reader in readers.items():
            names = [k for k, x in self.outputs.items() if x.stream.name == stream_name]
            stream = self.outputs[names[0]].stream
            views = [each.views[name] for each in drawn for name in names]
            arrays = KINDS[stream.kind](reader, views, stream)
            for (sample, name), array in zip(
                itertools.product(samples, names), arrays, strict=True
            ):
                sample[name] = array
                if stream.kind == "skeleton":
                    sample[f"{name}_mask"] = body_mask(array)
        return [
            sample | self._description(clip["id"], key.item % self.views, each)
            for sample, key, each in zip(samples, keys, drawn, strict=True)
        ]

    def _description(self, clip_id: str, view: int, drawn: Drawn) -> Sample:
        frames = {name: each.frames for name, each in drawn.views.items()}
        sample = {"label": self._target(drawn.label), "id": clip_id, "flipped": drawn.flipped}
        sample["frames"] = next(iter(frames.values()))
        if not self._viewer.shares_frames:
            sample["frames_by_stream"] = frames
        return sample if self.train else sample | {"view": view}

    def _checked(self, index: int) -> int:
        return range(len(self))[operator.index(index)]

    def _process_seed(self) -> int:
        """Workers start as copies, so each needs something of its own to draw different views."""
        torch_data = sys.modules.get("torch.utils.data")
        if worker := torch_data and torch_data.get_worker_info():
            return worker.seed
        return 0 if os.getpid() == self._creator_pid else secrets.randbits(63)

    def _target(self, label: Label) -> Any:
        if not self.label_set.multi_label:
            return label
        target = np.full(len(self.label_set.classes), -1 if label == UNLABELLED else 0, np.float32)
        if not isinstance(label, int):
            target[list(label)] = 1
        return target


def _setup(
    protocol: str | protocols.Protocol | None, train: bool, given: dict[str, Any]
) -> protocols.Setup:
    protocol = protocols.protocol(protocol) if isinstance(protocol, str) else protocol
    protocol = protocol or protocols.Protocol(protocols.Setup(), protocols.Setup(flip=0))
    return dataclasses.replace(protocol.train if train else protocol.test, **given)


def _outputs(store: Store, setup: protocols.Setup) -> dict[str, Output]:
    streams, sampler, sizes = setup.streams, setup.sampler, setup.sizes or {}
    if streams is None:
        streams = list(sampler) if isinstance(sampler, Mapping) else [store.root]
    if not isinstance(streams, Mapping):
        streams = {name: name for name in ([streams] if isinstance(streams, str) else streams)}
    samplers = sampler if isinstance(sampler, Mapping) else dict.fromkeys(streams, sampler)
    require(bool(streams), "streams cannot be empty")
    require(
        streams.keys().isdisjoint(SAMPLE_KEYS), f"samples use the keys {SAMPLE_KEYS} themselves"
    )
    require(
        samplers.keys() == streams.keys() >= sizes.keys(),
        f"the samplers are for {list(samplers)} and the sizes for {list(sizes)}, "
        f"but the streams are {list(streams)}",
    )
    outputs = {k: Output(store.stream(v), samplers[k], sizes.get(k)) for k, v in streams.items()}
    if unknown := {output.stream.kind for output in outputs.values()} - set(KINDS):
        raise StoreError(f"this vidpipe does not know streams of kind {unknown.pop()!r}")
    return outputs
