"""The whole pipeline on drawn videos, ending in a picture."""

from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from vidpipe.build.arrays import flow_colour
from vidpipe.build.commands import render_aff
from vidpipe.build.ingest import ingest
from vidpipe.errors import StoreError
from vidpipe.loading.dataset import ClipDataset, Sample
from vidpipe.loading.samplers import Dense
from vidpipe.locations import PathLike
from vidpipe.media.pixels import Picture
from vidpipe.store.summary import Summary
from vidpipe.tools.shapes import NUM_FRAMES, write_shapes

_STREAMS = ["rgb", "flow", "aff"]
_MARKER = ".vidpipe-demo"
_GAP = 6


class Demo(NamedTuple):
    summary: Summary
    batch_shapes: dict[str, tuple[int, ...]]
    picture: Path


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
    picture.write_bytes(cv2.imencode(".png", _flip_sheet(store)[..., ::-1])[1].tobytes())
    return Demo(summary, shapes, picture)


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
    panels = [_panel(each[index], frames, plain.classes) for each in (plain, flipped)]
    return np.hstack(panels)


def _motion_near_edges(sample: Sample) -> float:
    speed = np.abs(sample["flow"]).sum(axis=(0, 3))
    return float(speed.sum() - speed[16:-16, 16:-16].sum())


def _panel(sample: Sample, frames: np.ndarray, classes: list[str]) -> Picture:
    trails = [np.max(sample["aff"][t : t + 3] * np.c_[[0.3, 0.55, 1]][..., None, None], axis=0)
              for t in frames]  # fmt: skip
    rows = {
        "rgb": sample["rgb"][frames],
        "flow (cyan is leftward, red rightward)": flow_colour(sample["flow"][frames], gate=False),
        "aff (three frames overlaid)": np.array(trails, np.uint8),
    }
    margins = [(0, 0), (_GAP, 0), (0, 0)]
    strips = [np.hstack([np.pad(x, margins, constant_values=255) for x in row])
              for row in rows.values()]  # fmt: skip
    width = strips[0].shape[1]
    title = f"{'flipped' if sample['flipped'] else 'as stored'}: label {classes[sample['label']]}"
    parts = [_caption(title, width, 0.8)]
    for name, strip in zip(rows, strips, strict=True):
        parts += [_caption(name, width, 0.5), strip]
    return np.pad(np.vstack(parts), [(0, 2 * _GAP), (_GAP, 2 * _GAP), (0, 0)], constant_values=255)


def _caption(text: str, width: int, scale: float) -> Picture:
    band = np.full((round(52 * scale), width, 3), 255, np.uint8)
    corner = _GAP, round(38 * scale)
    cv2.putText(band, text, corner, cv2.FONT_HERSHEY_SIMPLEX, scale, (0, 0, 0), 1, cv2.LINE_AA)
    return band
