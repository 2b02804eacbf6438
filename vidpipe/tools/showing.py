"""One clip, or one sample as a loader made it, as a picture or a video."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow.compute as pc

from vidpipe.errors import require
from vidpipe.evaluation.evaluating import as_array
from vidpipe.loading.crops import Window
from vidpipe.loading.dataset import ClipDataset, Sample
from vidpipe.loading.samplers import Dense, Sampler, Uniform
from vidpipe.locations import PathLike
from vidpipe.media.encode import write_for_browsers
from vidpipe.media.pixels import Picture, fit_short_side
from vidpipe.store.manifest import label_column
from vidpipe.store.store import Store, open_store
from vidpipe.store.writing import output_file
from vidpipe.tools import drawing

_SHEET_FRAMES = 6
_MAX_VIDEO_FRAMES = 300
_ENDINGS = (".png", ".mp4")


@dataclass(frozen=True)
class _WholeFrame:
    """A crop that only scales large frames down."""

    views = 1

    def window(self, width: int, height: int, rng: object = None, view: int = 0) -> Window:
        return Window(0, 0, width, height, *fit_short_side(width, height, 256))


def ready_streams(store: Store) -> list[str]:
    """Parents come first."""
    ready = (name for name in store.streams if store.state(name) == "ready")
    return sorted(ready, key=lambda name: (len(store.ancestry(name)), name))


def one_clip(
    store: Store, clip_id: str, streams: Sequence[str] | None, sampler: Sampler, flip: bool
) -> ClipDataset:
    """Without `streams`, all those that have the clip."""
    store.reader(clip_id, store.root)  # says why, if it is missing or failed
    if streams is None:
        streams = [x for x in ready_streams(store) if len(store.usable(None, [x], [clip_id]).rows)]
    options: Any = {"sampler": sampler, "crop": _WholeFrame(), "flip": int(flip), "ids": [clip_id]}
    return ClipDataset(store, train=False, streams=streams, **options)


def preview_clip(
    store: PathLike | Store | None,
    clip_id: str,
    output: PathLike,
    *,
    streams: Sequence[str] | None = None,
    flip: bool = False,
    overwrite: bool = False,
) -> None:
    """A PNG of six frames of each stream, or an MP4 of up to the middle 300."""
    store = store if isinstance(store, Store) else open_store(store)
    count = store.reader(clip_id, store.root).encoding.num_frames
    sampler: Sampler = Uniform(min(count, _SHEET_FRAMES))
    if not _is_png(output):
        sampler = Dense(min(count, _MAX_VIDEO_FRAMES))
    dataset = one_clip(store, clip_id, streams, sampler, flip)
    sample = dataset[0]
    require(sample["flipped"] == flip, f"{clip_id} is never flipped: its mirror image has no class")
    preview_sample(dataset, sample, output, overwrite=overwrite)


def preview_sample(
    dataset: ClipDataset,
    sample: Mapping[str, Any],
    output: PathLike,
    *,
    index: int = 0,
    overwrite: bool = False,
) -> None:
    """Draws a sample of the dataset, or item `index` of a batch, before `normalize`."""
    target = output_file(output, _ENDINGS, overwrite)
    is_sample = isinstance(dataset, ClipDataset) and isinstance(sample, Mapping)
    require(is_sample, "give a ClipDataset, and a sample or batch of it")
    own = dict(sample) if isinstance(sample["id"], str) else _item(dataset, sample, index)
    own |= {key: np.asarray(own[key]) for key in dataset.outputs}
    streams = {key: each.stream for key, each in dataset.outputs.items()}
    for key, stream in streams.items():
        is_raw = stream.kind in ("flow", "skeleton") or own[key].dtype == np.uint8
        require(is_raw, f"{key} is not uint8. Give the batch as it was before `normalize`.")
    tiles, frames = (
        drawing.drawn(own, streams, dataset.align_skeleton),
        own.get("frames_by_stream", {}),
    )
    title = f"{own['id']}: {label_text(dataset, own)}{', flipped' * bool(own['flipped'])}"
    with target as file:
        if _is_png(output):
            rows = {}
            for key, (name, pictures) in zip(streams, tiles.items(), strict=True):
                shown = np.unique(np.linspace(0, len(pictures) - 1, _SHEET_FRAMES).round()).astype(
                    int
                )
                numbers = ", ".join(map(str, frames.get(key, own["frames"])[shown]))
                rows[f"{name}, frames {numbers}"] = pictures[shown]
            file.write(drawing.png(drawing.sheet(title, rows)))
        else:
            fps = dataset.store.reader(own["id"], dataset.store.root).encoding.fps
            longest = max(frames.values(), key=len, default=own["frames"])
            stride = np.diff(longest).mean() if len(longest) > 1 else 1
            write_for_browsers(_side_by_side(title, tiles), file, max(fps / max(stride, 1), 2))


def label_text(dataset: ClipDataset, sample: Sample) -> str:
    """Of an untrimmed clip: the classes of the actions within the sample's frames."""
    store, label_set, labels = dataset.store, dataset.label_set, np.atleast_1d(sample["label"])
    if "actions" in store.manifest.column_names:
        is_shown = (pc.field("clip") == sample["id"]) & (
            pc.field("end_frame") > min(sample["frames"])
        )
        shown = store.actions.filter(is_shown & (pc.field("start_frame") <= max(sample["frames"])))
        labels = shown[label_column(list(store.label_sets.values()), label_set)].to_numpy()
        if not len(labels):
            return "background"
        labels = np.take(label_set.mirror, labels[labels >= 0]) if sample["flipped"] else labels
    elif label_set.multi_label:
        labels = np.flatnonzero(labels > 0)
    return ", ".join(dict.fromkeys(dataset.classes[x] for x in labels if x >= 0)) or "unlabelled"


def _is_png(output: PathLike) -> bool:
    return os.fspath(output).lower().endswith(".png")


def _side_by_side(title: str, tiles: Mapping[str, drawing.Frames]) -> Iterator[Picture]:
    """A stream with fewer frames is stretched over the same time."""
    count, heading = max(map(len, tiles.values())), drawing.caption(title, 0.6)
    captions = {name: drawing.caption(name, 0.45) for name in tiles}
    for t in range(count):
        columns = [
            drawing.joined([captions[name], frames[t * len(frames) // count]], axis=0)
            for name, frames in tiles.items()
        ]
        yield drawing.joined([heading, drawing.joined(columns, axis=1, gap=drawing.GAP)], axis=0)


def _item(dataset: ClipDataset, batch: Mapping[str, Any], index: int) -> Sample:
    """Undoes the collation of a Loader, or of torch's DataLoader."""
    require(0 <= index < len(batch["id"]), f"index is {index}, in a batch of {len(batch['id'])}")

    def pick(value: Any) -> Any:
        if isinstance(value, Mapping):
            return {key: pick(each) for key, each in value.items()}
        item = value[index]
        is_float = hasattr(item, "is_floating_point") and item.is_floating_point()
        return as_array(item) if is_float or not hasattr(item, "cpu") else item.cpu().numpy()

    sample = pick(batch) | {"id": batch["id"][index]}
    for key, output in dataset.outputs.items():
        kind = output.stream.kind
        if sample[key].shape[-1] != (2 if kind == "flow" else 3):
            sample[key] = sample[key].transpose(1, *((3, 2) if kind == "skeleton" else (2, 3)), 0)
        sample[key] = np.ascontiguousarray(sample[key])
    return sample
