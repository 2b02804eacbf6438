"""Random training clips on one core, against the usual readers."""

import functools
import shutil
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
from benchmarks.flow_quality import denseflow_jpegs
from benchmarks.measuring import Bench, print_table, race
from vidpipe import ClipDataset, Dense, Draw, RandomResizedCrop

CROP = RandomResizedCrop(224)
SAMPLERS = {"16x4": Dense(16, 4), "8x8": Dense(8, 8)}
SAMPLES = 40

Read = Callable[[Path, list[int]], Sequence[np.ndarray]]


def torchcodec(mode: str, path: Path, frames: list[int]) -> Sequence[np.ndarray]:
    decoder = VideoDecoder(path, seek_mode=mode, num_ffmpeg_threads=1, dimension_order="NHWC")
    return decoder.get_frames_at(frames).data.numpy()


def with_decord(path: Path, frames: list[int]) -> Sequence[np.ndarray]:
    return decord.VideoReader(str(path), num_threads=1).get_batch(frames).asnumpy()


def with_pyav(path: Path, frames: list[int]) -> Sequence[np.ndarray]:
    """Seeks, trusts the timestamps, and converts only the wanted frames."""
    with av.open(str(path), metadata_errors="ignore") as container:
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


def peer_epoch(read: Read, clips: list[tuple[Path, int]], sampler: Dense) -> None:
    rng = np.random.default_rng(0)
    for index in np.linspace(0, len(clips), SAMPLES, endpoint=False).astype(int):
        path, num_frames = clips[index]
        # The peers miscount packed B-frames and skipped frames, so they stay clear of the end.
        augmented(read(path, sampler.indices(Draw(num_frames - 3, rng=rng)).tolist()), rng)


def our_epoch(dataset: ClipDataset) -> None:
    for index in np.linspace(0, len(dataset), SAMPLES, endpoint=False).astype(int):
        dataset[index]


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


def compare(bench: Bench, name: str, paths: Sequence[Path], **options: object) -> list[list[str]]:
    store, rows = ingested(bench, name, paths, **options), []
    clips = list(zip(paths, store.manifest["num_frames"].to_pylist(), strict=True))
    size = vidpipe.info(store)["streams"]["rgb"]["size_bytes"] / sum(
        x.stat().st_size for x in paths
    )
    for label, sampler in SAMPLERS.items():
        contenders = {x: functools.partial(peer_epoch, PEERS[x], clips, sampler) for x in PEERS}
        dataset = ClipDataset(store, train=True, sampler=sampler, crop=CROP)
        rounds = 1 if "720" in name else 3
        seconds = race({"ours": functools.partial(our_epoch, dataset)} | contenders, rounds)
        ratio = min(seconds[peer] for peer in PEERS) / seconds["ours"]
        rates = [f"{SAMPLES / each:.0f}" for each in seconds.values()]
        rows.append([name, label, *rates, f"{ratio:.1f}x", f"{size:.2f}x"])
    return rows


def with_flow(bench: Bench, name: str, paths: Sequence[Path]) -> list[str]:
    """The usual reader: one JPEG for each frame and two for each field, left as uint8."""
    store, folder = ingested(bench, f"{name} flow", paths), bench.scratch / "jpegs"
    vidpipe.compute_flow(store, progress=False)
    folder.mkdir()
    clips = []
    for number, clip_id in enumerate(store.manifest["id"].to_pylist()):
        flows = store.read(clip_id, "flow")
        for frame, (picture, flow) in enumerate(zip(store.read(clip_id), flows, strict=False)):
            images = cv2.imencode(".jpg", picture[..., ::-1])[1], *denseflow_jpegs(flow)
            for kind, image in zip("ixy", images, strict=True):
                image.tofile(folder / f"{number}_{kind}{frame}.jpg")
        clips.append(len(flows))

    def jpeg_epoch() -> None:
        rng = np.random.default_rng(0)
        for number in np.linspace(0, len(clips), SAMPLES, endpoint=False).astype(int):
            frames = SAMPLERS["16x4"].indices(Draw(clips[number], rng=rng))
            for kind in "ixy":
                mode = cv2.IMREAD_COLOR_RGB if kind == "i" else cv2.IMREAD_GRAYSCALE
                augmented(
                    [cv2.imread(f"{folder}/{number}_{kind}{x}.jpg", mode) for x in frames], rng
                )

    dataset = ClipDataset(
        store, train=True, streams=["rgb", "flow"], sampler=Dense(16, 4), crop=CROP
    )
    seconds = race({"ours": functools.partial(our_epoch, dataset), "peer": jpeg_epoch})
    shutil.rmtree(folder)
    rates = [f"{SAMPLES / each:.0f}" for each in seconds.values()]
    return [name, *rates, f"{seconds['peer'] / seconds['ours']:.1f}x"]


def run(bench: Bench) -> None:
    torch.set_num_threads(1)
    cv2.setNumThreads(1)
    kinetics, ucf101 = resized_kinetics(bench), sorted((bench.data / "ucf101").rglob("*.avi"))
    large = [x for x in (bench.data / "kinetics").rglob("*.mp4") if x.stat().st_size > 2e6]
    sources = {
        "Kinetics, 256p": kinetics,
        "Kinetics, 720p": sorted(large),
        "UCF101": ucf101,
        "HMDB51": sorted((bench.data / "hmdb51").rglob("*.avi")),
        "SSv2": sorted((bench.data / "ssv2").rglob("*.webm")),
    }
    rows = [row for name, paths in sources.items() for row in compare(bench, name, paths)]
    print_table(["Clips per second", "View", "vidpipe", *PEERS, "Ratio", "Store size"], rows)
    rows = [with_flow(bench, "Kinetics, 256p", kinetics), with_flow(bench, "UCF101", ucf101[::7])]
    print_table(["RGB and flow, 16x4", "vidpipe", "JPEG files", "Ratio"], rows)
