"""A split of a store as a map-style dataset."""

import dataclasses
import logging
import operator
import os
import secrets
import sys
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow.compute as pc

from vidpipe.errors import StoreError, require
from vidpipe.loading.crops import Crop
from vidpipe.loading.kinds import KINDS, View
from vidpipe.loading.samplers import Dense, Sampler
from vidpipe.locations import PathLike
from vidpipe.motion.skeletons import body_mask
from vidpipe.records import UNLABELLED, Label, clip_rng
from vidpipe.store.manifest import label_of
from vidpipe.store.store import Store

Sample = dict[str, Any]

_log = logging.getLogger("vidpipe")


class ClipDataset:
    """The clips of a split that have all the streams. `unavailable` names the others.

    One view is drawn for each sample, and applied to every stream and to the label.
    """

    def __init__(
        self,
        store: Store | PathLike,
        split: str | None = None,
        *,
        train: bool,
        streams: Sequence[str] | None = None,
        sampler: Sampler = Dense(),  # noqa: B008 (frozen)
        crop: Crop | None = None,
        flip: float | None = None,
        label: str | None = None,
        center_skeleton: bool = False,
        align_skeleton: bool = False,
        seed: int = 0,
    ) -> None:
        self.store = store if isinstance(store, Store) else Store(store)
        self.split, self.train, self.seed = split, train, seed
        self.sampler, self.crop = sampler, crop
        self._pose = center_skeleton, align_skeleton
        self.flip = (0.5 if train else 0.0) if flip is None else flip
        require(0 <= self.flip <= 1, f"flip is {flip}; it is a probability, from 0 to 1")
        streams = [streams] if isinstance(streams, str) else streams
        self.streams = [self.store.root] if streams is None else list(dict.fromkeys(streams))
        require(bool(self.streams), "streams cannot be empty")
        self._kinds = {name: self.store.stream(name).kind for name in self.streams}
        if unknown := set(self._kinds.values()) - set(KINDS):
            raise StoreError(f"this vidpipe does not know streams of kind {unknown.pop()!r}")
        self.label_set = self.store.contents.label_set(label)
        self._find_clips()
        self._creator_pid, self._draws = os.getpid(), 0

    def _find_clips(self) -> None:
        """Keeps Arrow and NumPy arrays only: forked workers share those without copying."""
        manifest = self.store.contents
        listed = manifest.rows(self.split)
        ids = manifest.table["id"].take(listed).combine_chunks()
        usable, rows = np.ones(len(listed), bool), {}
        for name in self.streams:
            catalog = self.store.catalog(name)
            found = pc.index_in(ids, catalog["id"].combine_chunks())
            usable &= catalog["tar"].is_valid().take(found).fill_null(False).to_numpy()
            rows[name] = found.fill_null(-1).to_numpy()
        self._catalog_rows = {name: found[usable] for name, found in rows.items()}
        self._clips = manifest.table.select(["id", "num_frames", "width", "height"]).append_column(
            "label", manifest.labels(self.label_set)
        )
        self._clips = self._clips.take(listed[usable])
        self._unavailable = ids.filter(~usable)
        counts = len(self._unavailable), len(listed), self.split or "the store"
        if not usable.any():
            raise StoreError("{} of the {} clips of {} are missing or failed".format(*counts))
        if counts[0]:
            _log.warning("vidpipe: %d of the %d clips of %s are missing or failed", *counts)

    @property
    def classes(self) -> list[str]:
        return list(self.label_set.classes)

    @property
    def ids(self) -> list[str]:
        return self._clips["id"].to_pylist()

    @property
    def unavailable(self) -> list[str]:
        return self._unavailable.to_pylist()

    def __len__(self) -> int:
        return len(self._clips)

    def __getitem__(self, index: int) -> Sample:
        if not self.train:
            return self.sample(index)
        self._draws += 1
        return self._sample(index, self._process_seed(), self._draws)

    def sample(self, index: int, epoch: int = 0) -> Sample:
        """Depends only on the seed, the epoch and the clip."""
        return self._sample(index, epoch if self.train else 0)

    def _process_seed(self) -> int:
        """Workers start as copies, so each needs something of its own to draw different views."""
        torch_data = sys.modules.get("torch.utils.data")
        if worker := torch_data and torch_data.get_worker_info():
            return worker.seed
        return 0 if os.getpid() == self._creator_pid else secrets.randbits(63)

    def _sample(self, index: int, *draw: int) -> Sample:
        index = range(len(self))[operator.index(index)]
        clip = self._clips.slice(index, 1).to_pylist()[0]
        rng = clip_rng(clip["id"], self.seed, *draw)
        label = label_of(clip["label"])
        mirrored = self.label_set.flipped(label) if rng.random() < self.flip else None
        chance = rng if self.train else None
        view = View(
            self.sampler.indices(clip["num_frames"], chance),
            self.crop.window(clip["width"], clip["height"], chance) if self.crop else None,
            mirrored is not None,
            *self._pose,
        )
        sample: Sample = {}
        for name in self.streams:
            reader = self.store.reader_at(name, self._catalog_rows[name][index])
            frames = np.minimum(view.frames, reader.encoding.num_frames - 1)  # flow is one shorter
            own = dataclasses.replace(view, frames=frames)
            sample[name] = KINDS[self._kinds[name]](reader, own, self.store.streams[name])
            if self._kinds[name] == "skeleton":
                sample[f"{name}_mask"] = body_mask(sample[name])
            sample.setdefault("frames", frames)
        label = label if mirrored is None else mirrored
        return sample | {"label": self._target(label), "id": clip["id"], "flipped": view.flipped}

    def _target(self, label: Label) -> Any:
        if not self.label_set.multi_label:
            return label
        target = np.full(len(self.label_set.classes), -1 if label == UNLABELLED else 0, np.float32)
        if not isinstance(label, int):
            target[list(label)] = 1
        return target
