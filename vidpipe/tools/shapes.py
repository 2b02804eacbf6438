"""A drawn dataset of six classes: two that one frame shows, and four that only motion does."""

from collections.abc import Iterator, Mapping
from pathlib import Path

import cv2
import numpy as np

from vidpipe.build.arrays import save_video
from vidpipe.locations import PathLike
from vidpipe.media.pixels import Picture
from vidpipe.records import clip_rng

CLASSES = ("square", "ring", "left", "right", "grow", "shrink")
NUM_FRAMES = 40
CHANGING_FRAMES = 10

_SIDE = 16  # shapes are measured in sixteenths of the frame, which wraps at its edges


def write_shapes(
    folder: PathLike,
    videos_per_class: Mapping[str, int],
    size: int = 192,
    noise: float | None = None,
) -> None:
    """Writes `<split>/<class>/<n>.mp4`, leaving the files that are already there.

    With `noise`, frames are grey and plain, plus noise of that deviation in units of the contrast.
    """
    for split, count in videos_per_class.items():
        for clip_id in (f"{split}/{name}/{n:03d}" for name in CLASSES for n in range(count)):
            if not (path := Path(folder, f"{clip_id}.mp4")).exists():
                save_video(
                    draw_clip(path.parent.name, size, noise, clip_rng(clip_id)), path, fps=15
                )


def draw_clip(
    name: str, size: int, noise: float | None, rng: np.random.Generator
) -> Iterator[Picture]:
    """Shape and background are textured, so that optical flow has something to follow."""
    background = _texture(size, rng, (20, 30, 50), (70, 90, 120))
    paint = _texture(size, rng, (200, 90, 20), (255, 240, 160))
    origin = rng.uniform(0, _SIDE, 2)
    heading = rng.uniform(0, 2 * np.pi)
    start = rng.integers(NUM_FRAMES - CHANGING_FRAMES)
    axis = ((np.arange(size) + 0.5) * _SIDE / size).astype(np.float32)
    for frame in range(NUM_FRAMES):
        steps = np.clip(frame - start, 0, CHANGING_FRAMES)
        drift = frame * np.array([np.cos(heading), np.sin(heading)]) * (name in ("square", "ring"))
        centre = origin + drift + [{"left": -0.8, "right": 0.8}.get(name, 0) * steps, 0]
        arm = {"grow": 1.5 + 0.4 * steps, "shrink": 5.5 - 0.4 * steps}.get(name, 3.5)
        x, y = np.meshgrid(*((axis - c + _SIDE / 2) % _SIDE - _SIDE / 2 for c in centre))
        cover = np.clip(0.5 - _distance(name, x, y, arm) * size / _SIDE, 0, 1)[..., None]
        if noise is not None:
            level = cover[..., 0] + rng.normal(0, noise, (size, size))
            yield np.clip(78 + 100 * level, 0, 255).astype(np.uint8)
            continue
        columns, rows = (((v * 3.5 / arm / _SIDE + 0.5) * size).astype(np.float32) for v in (x, y))
        painted = cv2.remap(paint, columns, rows, cv2.INTER_LINEAR, borderMode=cv2.BORDER_WRAP)
        yield (background + cover * (painted - background)).astype(np.uint8)


def _distance(name: str, x: np.ndarray, y: np.ndarray, arm: float) -> np.ndarray:
    """Negative inside the shape."""
    far, near = np.maximum(abs(x), abs(y)), np.minimum(abs(x), abs(y))
    if name == "square":
        return far - 3
    if name == "ring":
        return abs(np.hypot(x, y) - 3) - 0.9
    return np.maximum(far - arm, near - arm / 3.5)


def _texture(
    size: int, rng: np.random.Generator, dark: tuple[int, ...], light: tuple[int, ...]
) -> np.ndarray:
    noise = cv2.resize(rng.random((32, 32), np.float32), (size, size))[..., None]
    return (np.array(dark) + noise * np.subtract(light, dark)).astype(np.float32)
