"""Drawn stand-ins for the three EPIC kitchens: long videos, and lists in the published form."""

from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np

import vidpipe

FPS, SIDE = 30, 48
OVERLAPPING = 0.28
# The participant; the darkest and lightest colour of the room; the size of its pattern; the noise.
DOMAINS = {
    "D1": ("P08", (20, 30, 60), (70, 90, 130), 4, 10),
    "D2": ("P01", (60, 40, 20), (140, 110, 70), 8, 14),
    "D3": ("P22", (30, 60, 30), (90, 140, 100), 16, 18),
}


def pose(verb: int, time: np.ndarray, share: np.ndarray) -> tuple:
    """The x, y and radius of a disc. Each verb is a way of moving."""
    still, swing, size = 0 * time, 3 * np.sin(time * 0.7), 5 + 0 * time
    return [
        (still, -0.6 * time, size),  # take
        (still, 0.6 * time, size),  # put
        (still, still, 3 + 8 * share),  # open
        (still, still, 11 - 8 * share),  # close
        (3 * np.cos(time * 0.7), swing, size),  # wash
        (still, swing, size),  # cut
        (swing, still, size),  # mix
        (0.6 * time, still, size),  # pour
    ][verb]


def schedule(count: int, rng: np.random.Generator) -> list[tuple[int, int, int]]:
    """Verbs with their first and end frames. Between them lies background, or they overlap."""
    actions, end = [], 30
    for verb in rng.permutation(np.arange(count) % 8):
        gap = -rng.integers(10, 31) if rng.random() < OVERLAPPING else rng.integers(0, 60)
        start = int(end + gap)
        end = start + int(rng.integers(45, 100))
        actions.append((int(verb), start, end))
    return actions


def draw(domain: str, actions: list, rng: np.random.Generator) -> Iterator[np.ndarray]:
    _, dark, light, cells, noise = DOMAINS[domain]
    pattern = cv2.resize(rng.random((cells, cells)), (SIDE, SIDE))[..., None]
    room = np.array(dark) + pattern * np.subtract(light, dark)
    discs = {}
    for verb, start, end in actions:
        # Hands pause and tremble, so that one window alone often tells little.
        moving = np.repeat(rng.random(end - start) < 0.7, 8)[: end - start]
        time = np.cumsum(moving).astype(float)
        x, y, radius = pose(verb, time, time / max(time[-1], 1))
        centres = np.c_[x, y] + rng.uniform(0, SIDE, 2) + rng.normal(0, 0.3, (end - start, 2))
        colour = rng.uniform(150, 255, 3)
        for frame, centre, size in zip(range(start, end), centres, radius, strict=True):
            discs.setdefault(frame, []).append((centre, size, colour))
    for frame in range(actions[-1][2] + 30):
        picture = room
        for centre, size, colour in discs.get(frame, []):
            x, y = ((np.arange(SIDE) - c + SIDE / 2) % SIDE - SIDE / 2 for c in centre)
            cover = np.clip(size + 0.5 - np.hypot(x, y[:, None]), 0, 1)[..., None]
            picture = picture + cover * (colour - picture)
        yield np.clip(picture + rng.normal(0, noise, (SIDE, SIDE, 1)), 0, 255).astype(np.uint8)


def timestamp(frame: int) -> str:
    minutes, seconds = divmod(frame / FPS, 60)
    return f"{int(minutes) // 60:02d}:{int(minutes) % 60:02d}:{seconds:05.2f}"


def write_kitchens(folder: Path, actions_per_video: int) -> None:
    rng, uid = np.random.default_rng(0), 0
    for domain, (participant, *_) in DOMAINS.items():
        for side, numbers in {"train": (1, 2, 3), "test": (4, 5)}.items():
            lines = ["uid,video_id,start_timestamp,stop_timestamp,verb_class"]
            for video in (f"{participant}_{number:02d}" for number in numbers):
                actions = schedule(actions_per_video, rng)
                vidpipe.save_video(draw(domain, actions, rng), folder / f"{video}.mp4", fps=FPS)
                for verb, start, end in actions:
                    uid += 1
                    lines.append(f"{uid},{video},{timestamp(start)},{timestamp(end)},{verb}")
            (folder / f"{domain}_{side}.csv").write_text("\n".join(lines) + "\n")
