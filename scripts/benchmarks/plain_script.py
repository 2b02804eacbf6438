"""What people write today: one process per core, OpenCV, NumPy and a tar for each process."""

import argparse
import io
import itertools
import multiprocessing
import os
import tarfile
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import av
import cv2
import numpy as np

from vidpipe.motion.dis import Dis

FARNEBACK = (0.5, 3, 15, 3, 5, 1.2, 0)


def greys(path: Path) -> Iterator[np.ndarray]:
    capture = cv2.VideoCapture(str(path), cv2.CAP_FFMPEG, [cv2.CAP_PROP_N_THREADS, 1])
    while (frame := capture.read()[1]) is not None:
        yield cv2.cvtColor(frame, cv2.COLOR_BGR2GRAY)


def flow_function(method: str) -> Callable[[Any, Any], Any]:
    if method == "farneback":
        return lambda a, b: cv2.calcOpticalFlowFarneback(a, b, None, *FARNEBACK)
    search: Any = Dis().search()
    search.setFinestScale(1)
    return lambda a, b: search.calc(a, b, None)


def dots(flows: list[np.ndarray]) -> Iterator[np.ndarray]:
    rng = np.random.default_rng(0)
    height, width, _ = flows[0].shape
    limits = np.array([width - 1, height - 1])
    positions, ages = rng.random((500, 2)) * limits, rng.integers(8, size=500)
    around = np.stack(np.meshgrid(range(-1, 2), range(-1, 2)), -1).reshape(-1, 2)
    for flow in [*flows, flows[-1]]:
        pixels = np.clip(np.rint(positions)[:, None] + around, 0, limits)
        shade = np.clip(1.5 - np.linalg.norm(pixels - positions[:, None], axis=2), 0, 1) * 255
        picture = np.zeros((height, width), np.uint8)
        np.maximum.at(picture, tuple(pixels.astype(int).T[::-1]), shade.T.astype(np.uint8))
        yield picture
        positions += cv2.remap(flow, positions[None].astype(np.float32), None, cv2.INTER_LINEAR)[0]
        ages += 1
        reborn = (ages >= 8) | ((positions < 0) | (positions > limits)).any(axis=1)
        positions[reborn], ages[reborn] = rng.random((reborn.sum(), 2)) * limits, 0


def gated_colour(flows: Iterable[np.ndarray], scale: float = 2.0) -> Iterator[np.ndarray]:
    """The formulas as they are written, in float32, with OpenCV for the filter and the colours."""
    gate = None
    for flow in flows:
        speed = np.sqrt(flow[..., 0] ** 2 + flow[..., 1] ** 2)
        own = max(0.5 * scale + 0.5 * float(np.percentile(speed, 95)), 0.5)
        mean = cv2.blur(flow / (speed[..., None] + 1e-6), (9, 9))
        coherent = np.clip((np.sqrt(mean[..., 0] ** 2 + mean[..., 1] ** 2) - 0.3) / 0.7, 0, 1)
        ratio = np.clip(speed / own, 0, 1)
        mask = np.where(ratio < 0.02, 0, ratio) * coherent
        gate = mask if gate is None else 0.8 * gate + 0.2 * mask
        value = np.clip((speed - 0.03 * own) / own, 0, 1) * gate
        hue = np.degrees(np.arctan2(flow[..., 1], flow[..., 0])) % 360
        rgb = cv2.cvtColor(cv2.merge([hue, np.ones_like(hue), value]), cv2.COLOR_HSV2RGB)
        yield np.rint(255 * rgb).astype(np.uint8)


def lossless_x264(pictures: Iterable[np.ndarray], layout: str = "gray") -> io.BytesIO:
    file = io.BytesIO()
    with av.open(file, "w", format="mp4") as container:
        options = {"qp": "0", "preset": "ultrafast", "threads": "1"}
        stream = container.add_stream(
            "libx264" if layout == "gray" else "libx264rgb", 25, options, pix_fmt=layout
        )
        for index, picture in enumerate(pictures):
            if index == 0:
                stream.codec_context.height, stream.codec_context.width = picture.shape[:2]
            container.mux(stream.encode(av.VideoFrame.from_ndarray(picture, layout)))
        container.mux(stream.encode())
    return file


def process(path: Path, options: argparse.Namespace) -> None:
    cv2.setNumThreads(1)
    flow = flow_function(options.method)
    flows = list(itertools.starmap(flow, itertools.pairwise(greys(path))))
    if options.render == "hsv":
        members = {"mp4": lossless_x264(gated_colour(flows), "rgb24")}
    else:
        members = {"npy": io.BytesIO()}
        np.save(members["npy"], np.array(flows, np.float16))
    if options.render == "aff":
        members["mp4"] = lossless_x264(dots(flows))
    with tarfile.open(options.output / f"{os.getpid()}.tar", "a") as tar:
        for extension, file in members.items():
            header = tarfile.TarInfo(f"{path.stem}.{extension}")
            header.size = file.seek(0, os.SEEK_END)
            file.seek(0)
            tar.addfile(header, file)


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("videos", type=Path)
    parser.add_argument("output", type=Path)
    parser.add_argument("--method", choices=["farneback", "dis"], default="farneback")
    parser.add_argument("--render", choices=["aff", "hsv"])
    parser.add_argument("--workers", type=int)
    options = parser.parse_args()
    options.output.mkdir()
    jobs = [(x, options) for x in sorted(options.videos.rglob("*")) if x.suffix in (".avi", ".mp4")]
    with multiprocessing.Pool(options.workers) as pool:
        pool.starmap(process, jobs, chunksize=1)


if __name__ == "__main__":
    main()
