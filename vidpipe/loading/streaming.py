"""A store as a WebDataset pipeline, for code that is built on one."""

import functools
import random
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import webdataset as wds

from vidpipe.loading.dataset import ClipDataset, Readers, Sample
from vidpipe.locations import PathLike
from vidpipe.store.store import Store
from vidpipe.store.tars import sample_key


def webdataset(
    store: Store | PathLike,
    split: str | None = None,
    streams: Sequence[str] | Mapping[str, str] | None = None,
    *,
    train: bool | None = None,
    shuffle_buffer: int = 256,
    **options: Any,
) -> Any:
    """Reads shard after shard, and yields ClipDataset's samples. `options` are that class's.

    `train` defaults to whether the split's name ends in "train". Shards are dealt to ranks and
    workers whole, so ranks may differ in length; `Loader` has no such flaw.
    """
    train = (split or "").endswith("train") if train is None else train
    dataset = ClipDataset(store, split, train=train, streams=streams, **options)
    shards = dataset.clips["shard"].to_numpy()
    order = np.argsort(shards, kind="stable")
    by_shard = np.split(order, np.flatnonzero(np.diff(shards[order])) + 1)
    pipeline = wds.FluidWrapper(by_shard).compose(wds.split_by_node, wds.split_by_worker)
    pipeline = pipeline.compose(functools.partial(_read, dataset))
    if train:
        pipeline = pipeline.shuffle(shuffle_buffer, initial=shuffle_buffer)
    return pipeline.compose(functools.partial(_render, dataset))


def _read(dataset: ClipDataset, shards: Iterable[np.ndarray]) -> Iterator[tuple[int, Readers]]:
    shards = list(shards)
    if dataset.train:
        random.SystemRandom().shuffle(shards)
    for clip in (clip for shard in shards for clip in shard.tolist()):
        readers = dataset.readers(clip)
        for reader in readers.values():
            reader.prefetch()
        yield clip, readers


def _render(dataset: ClipDataset, clips: Iterable[tuple[int, Readers]]) -> Iterator[Sample]:
    for clip, readers in clips:
        keys = [dataset.fresh_key(clip * dataset.views + view) for view in range(dataset.views)]
        for sample in dataset.render(keys, readers):
            yield {"__key__": sample_key(sample["id"]), **sample}
