"""Random training clips on one core, against the usual readers."""

import functools
import subprocess
from collections.abc import Callable, Sequence
from pathlib import Path

import av
import cv2
import decord
import numpy as np
import torch
from torchcodec.decoders import VideoDecoder

import vidpipe
from benchmarks.measuring import Bench, print_table, race
from vidpipe import ClipDataset, Dense, Draw, RandomResizedCrop

CROP = RandomResizedCrop(224)
SAMPLERS = {"16x4": Dense(16, 4), "8x8": Dense(8, 8)}

Read = Callable[[Path, list[int]], Sequence[np.ndarray]]


def torchcodec(mode: str, path: Path, frames: list[int]) -> Sequence[np.ndarray]:
    decoder = VideoDecoder(path, seek_mode=mode, num_ffmpeg_threads=1, dimension_order="NHWC")
    return decoder.get_frames_at(frames).data.numpy()


def with_decord(path: Path, frames: list[int]) -> Sequence[np.ndarray]:
    return decord.VideoReader(str(path), num_threads=1).get_batch(frames).asnumpy()


def with_pyav(path: Path, frames: list[int]) -> Sequence[np.ndarray]:
    """Seeks, trusts the timestamps, and converts only the wanted frames."""
    with av.open(str(path)) as container:
        stream, found = container.streams.video[0], []
        stream.codec_context.thread_count = 1
        ticks, start = 1 / (stream.average_rate * stream.time_base), stream.start_time or 0
        container.seek(start + int(frames[0] * ticks), stream=stream)
        reformat = av.video.reformatter.VideoReformatter().reformat
        for frame in container.decode(stream):
            while (
                len(found) < len(frames) and frame.pts - start >= (frames[len(found)] - 0.5) * ticks
            ):
                found.append(reformat(frame, format="rgb24", threads=1).to_ndarray())
            if len(found) == len(frames):
                break
        return found


PEERS: dict[str, Read] = {
    "torchcodec exact": functools.partial(torchcodec, "exact"),
    "torchcodec approximate": functools.partial(torchcodec, "approximate"),
    "decord": with_decord,
    "PyAV": with_pyav,
}


def augmented(images: Sequence[np.ndarray], rng: np.random.Generator) -> np.ndarray:
    """With OpenCV, which is quicker at this than torch."""
    left, top, width, height, *_ = CROP.window(*images[0].shape[1::-1], rng)
    clip, flip = (
        np.empty((len(images), 224, 224, *images[0].shape[2:]), np.uint8),
        rng.random() < 0.5,
    )
    for image, out in zip(images, clip, strict=True):
        cv2.resize(
            image[int(top) : int(top + height), int(left) : int(left + width)], (224, 224), out
        )
        if flip:
            cv2.flip(out, 1, out)
    return clip


def peer_epoch(read: Read, clips: list[tuple[Path, int]], sampler: Dense, samples: int) -> None:
    rng = np.random.default_rng(0)
    for index in spread(len(clips), samples):
        path, num_frames = clips[index]
        # The peers miscount packed B-frames and skipped frames, so they stay clear of the end.
        augmented(read(path, sampler.indices(Draw(num_frames - 3, rng=rng)).tolist()), rng)


def our_epoch(dataset: ClipDataset, samples: int) -> None:
    for index in spread(len(dataset), samples):
        dataset[index]


def spread(count: int, samples: int) -> list[int]:
    return [count * sample // samples for sample in range(samples)]


def ingested(bench: Bench, name: str, paths: Sequence[Path], **options: object) -> vidpipe.Store:
    folder = bench.scratch / name
    (folder / "videos/all").mkdir(parents=True)
    for number, path in enumerate(paths):
        (folder / f"videos/all/{number:04d}{path.suffix}").symlink_to(path)
    vidpipe.ingest("folder", folder / "videos", folder / "store", progress=False, **options)
    return vidpipe.open(folder / "store")


def resized_kinetics(bench: Bench) -> list[Path]:
    """As people prepare it: short side 256, with x264's defaults."""
    paths = []
    for source in sorted((bench.data / "kinetics").rglob("*.mp4")):
        paths.append(bench.scratch / source.name)
        scale = ["-vf", r"scale=-2:min(256\,ih)"]
        subprocess.run(
            ["ffmpeg", "-v", "error", "-i", source, "-an", *scale, paths[-1]], check=True
        )
    return paths


def both_layouts(bench: Bench, name: str, paths: Sequence[Path]) -> dict[str, vidpipe.Store]:
    return {
        x: ingested(bench, f"{name} {x}", paths, intra=x == "intra") for x in ("default", "intra")
    }


def our_cells(seconds: dict[str, float], samples: int) -> list[str]:
    best = min(each for name, each in seconds.items() if name not in ("default", "intra"))
    return [f"{samples / seconds[x]:.0f} ({best / seconds[x]:.1f}x)" for x in ("default", "intra")]


def compare(bench: Bench, name: str, paths: Sequence[Path], samples: int) -> list[list[str]]:
    stores, rows = both_layouts(bench, name, paths), []
    clips = list(zip(paths, stores["default"].manifest["num_frames"].to_pylist(), strict=True))
    source_bytes = sum(path.stat().st_size for path in paths)
    sizes = [
        vidpipe.info(x)["streams"]["rgb"]["size_bytes"] / source_bytes for x in stores.values()
    ]
    for label, sampler in SAMPLERS.items():
        contenders = {
            x: functools.partial(peer_epoch, PEERS[x], clips, sampler, samples) for x in PEERS
        }
        for layout, store in stores.items():
            dataset = ClipDataset(store, train=True, sampler=sampler, crop=CROP)
            contenders[layout] = functools.partial(our_epoch, dataset, samples)
        seconds = race(contenders, rounds=3 if samples < 30 else 7)
        peers = [f"{samples / seconds[peer]:.0f}" for peer in PEERS]
        rows.append(
            [name, label, *our_cells(seconds, samples), *peers, "{:.2f}x, {:.1f}x".format(*sizes)]
        )
    return rows


def run(bench: Bench) -> None:
    torch.set_num_threads(1)
    large = [x for x in (bench.data / "kinetics").rglob("*.mp4") if x.stat().st_size > 2e6]
    sources = {
        "Kinetics, 256p": (resized_kinetics(bench), 18),
        "Kinetics, 720p": (sorted(large), 4),
        "UCF101": (sorted((bench.data / "ucf101").rglob("*.avi")), 65),
        "HMDB51": (sorted((bench.data / "hmdb51").rglob("*.avi")), 24),
        "SSv2": (sorted((bench.data / "ssv2").rglob("*.webm")), 10),
    }
    rows = [row for name, each in sources.items() for row in compare(bench, name, *each)]
    print_table(
        ["Clips per second", "View", "vidpipe", "With `--intra`", *PEERS, "Store size"], rows
    )
