"""The whole pipeline on drawn videos, ending in a picture."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from vidpipe.build.commands import render_aff
from vidpipe.build.ingest import ingest
from vidpipe.errors import StoreError
from vidpipe.loading.dataset import ClipDataset, Sample
from vidpipe.loading.samplers import Dense
from vidpipe.locations import PathLike
from vidpipe.media.pixels import Picture
from vidpipe.store.summary import Summary
from vidpipe.tools import drawing
from vidpipe.tools.previewing import preview
from vidpipe.tools.shapes import NUM_FRAMES, write_shapes

_STREAMS = ["rgb", "flow", "aff"]
_MARKER = ".vidpipe-demo"


class Demo(NamedTuple):
    summary: Summary
    batch_shapes: dict[str, tuple[int, ...]]
    picture: Path
    page: str


def run_demo(folder: PathLike, *, workers: int | None = None) -> Demo:
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    if any(folder.iterdir()) and not (folder / _MARKER).exists():
        raise StoreError(f"{folder} is not empty. Name a new folder for the demo.")
    (folder / _MARKER).touch()
    store = folder / "shapes.vidpipe"
    write_shapes(folder / "videos", {"train": 4, "test": 2})
    ingest("folder", folder / "videos", store, workers=workers)
    summary = render_aff(store, workers=workers)

    training = ClipDataset(store, "train", train=True, streams=_STREAMS, sampler=Dense(8, stride=2))
    samples = [training[index] for index in range(8)]
    shapes = {name: np.stack([each[name] for each in samples]).shape for name in _STREAMS}
    picture = folder / "demo.png"
    picture.write_bytes(drawing.png(_flip_sheet(store)))
    return Demo(summary, shapes, picture, preview(store, folder / "preview.html"))


def _flip_sheet(store: Path) -> Picture:
    plain, flipped = (
        ClipDataset(store, train=False, streams=_STREAMS, sampler=Dense(NUM_FRAMES), flip=flip)
        for flip in (0, 1)
    )
    leftward = [i for i, clip_id in enumerate(plain.ids) if "/left/" in clip_id]
    # The shape wraps around, so take the clip in which it stays furthest from the edges.
    index = min(leftward, key=lambda i: _motion_near_edges(plain[i]))
    speeds = np.abs(plain[index]["flow"]).mean(axis=(1, 2, 3))
    frames = np.flatnonzero(speeds > speeds.max() / 3)[[0, 3, 6]]
    panels = [_panel(each[index], frames, plain) for each in (plain, flipped)]
    return np.hstack(panels)


def _motion_near_edges(sample: Sample) -> float:
    speed = np.abs(sample["flow"]).sum(axis=(0, 3))
    return float(speed.sum() - speed[16:-16, 16:-16].sum())


def _panel(sample: Sample, frames: np.ndarray, dataset: ClipDataset) -> Picture:
    rgb, flow, dots = drawing.drawn(sample, {x: dataset.store.stream(x) for x in _STREAMS}).values()
    fading = np.reshape([0.3, 0.55, 1], (3, 1, 1, 1))
    rows = {
        "rgb": rgb[frames],
        "flow (cyan is leftward, red rightward)": flow[frames],
        "aff (three frames overlaid)": np.array(
            [np.max(dots[t : t + 3] * fading, axis=0) for t in frames], np.uint8
        ),
    }
    state = "flipped" if sample["flipped"] else "as stored"
    return drawing.sheet(f"{state}: label {dataset.classes[sample['label']]}", rows)
