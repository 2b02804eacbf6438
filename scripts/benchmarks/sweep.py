"""Every command and function that does real work, on inputs that nothing was tuned to."""

import functools
import itertools
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cv2
import numpy as np

import vidpipe
from benchmarks import plain_script
from benchmarks.ingesting import ffmpeg
from benchmarks.measuring import Bench, print_table, race

# A filter for a looped Kinetics clip, the frames of a clip, and how many copies there are.
INPUTS = {
    "Tiny": ("scale=320:240", 30, 1),
    "Long": ("scale=426:240", 1500, 1),
    "1080p": ("scale=1920:1080", 120, 2),
    "Portrait": ("transpose,scale=720:1280", 120, 2),
    "2,000 short": ("scale=96:96", 8, 2000),
}
MAX_ARRAY_FRAMES = 240

Timing = tuple[str, float, float | None]
"""A row's name, vidpipe's seconds and the alternative's."""


def make_input(bench: Bench, folder: Path, video_filter: str, frames: int, copies: int) -> None:
    source = max((bench.data / "kinetics").rglob("*.mp4"), key=lambda path: path.stat().st_size)
    first = folder / "test/c0/0.mp4"
    first.parent.mkdir(parents=True)
    command = ["ffmpeg", "-v", "error", "-stream_loop", "-1", "-i", source, "-an", "-vf"]
    command += [video_filter, "-frames:v", str(frames), "-preset", "veryfast", first]
    subprocess.run(command, check=True)
    for number in range(1, copies):
        (folder / f"test/c{number % 10}").mkdir(exist_ok=True)
        shutil.copy(first, folder / f"test/c{number % 10}/{number}.mp4")


def timed(call: Callable[[], object]) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def shell(*words: object) -> float:
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    return timed(lambda: subprocess.run(list(map(str, words)), check=True, **quiet))


def commands(bench: Bench, folder: Path) -> Iterator[Timing]:
    store, scaled, out = folder / "store", folder / "scaled", folder / "out"
    ours, workers = functools.partial(shell, "vidpipe"), ["--workers", bench.workers]
    videos = sorted(folder.glob("videos/**/*.mp4"))

    def transcode() -> None:
        scaled.mkdir()
        with ThreadPoolExecutor(bench.workers) as pool:
            list(pool.map(ffmpeg, videos, [scaled / video.name for video in videos]))

    def plain(*options: str) -> float:
        script = [sys.executable, "-m", "benchmarks.plain_script"]
        seconds = shell(*script, scaled, out, *options, *workers)
        shutil.rmtree(out)
        return seconds

    ingest = ours("ingest", "folder", folder / "videos", store, *workers)
    yield "`ingest`; `ffmpeg`", ingest, timed(transcode)
    yield "`flow`; plain script on DIS", ours("flow", store, *workers), plain("--method", "dis")
    yield "`render-afd`", ours("render-afd", store, *workers), None
    yield "`remove`", ours("remove", store, "afd", "flow"), None
    yield "`render-aff --dry-run`", ours("render-aff", store, "--dry-run"), None
    dots = plain("--method", "dis", "--render", "aff")
    yield "`render-aff`; plain script on DIS", ours("render-aff", store, *workers), dots
    colour = ours("render-hsv", store, "--fit-split", "test", *workers)
    yield "`render-hsv`; plain script", colour, plain("--render", "hsv")
    yield "`render-aff -o`, one clip", ours("render-aff", videos[0], "-o", folder / "a.mp4"), None
    yield "`info`", ours("info", store), None
    yield "`verify`; `sha256sum`", ours("verify", store), shell("sha256sum", *store.rglob("*.tar"))
    yield "`audit`", ours("audit", store), None
    yield "`diff`", ours("diff", store, store), None
    yield "`preview`", ours("preview", store, "-o", folder / "page.html"), None
    yield "`export`", ours("export", store, out), None
    dataset = vidpipe.ClipDataset(store, train=False)
    np.savez(folder / "s.npz", id=dataset.ids, scores=np.ones((len(dataset), len(dataset.classes))))
    yield "`evaluate`", ours("evaluate", store, folder / "s.npz"), None


def opencv_frames(path: Path) -> Iterator[np.ndarray]:
    capture = cv2.VideoCapture(str(path), cv2.CAP_FFMPEG, [cv2.CAP_PROP_N_THREADS, 1])
    while (frame := capture.read()[1]) is not None:
        yield cv2.cvtColor(frame, cv2.COLOR_BGR2RGB)


def opencv_flow(frames: np.ndarray) -> np.ndarray:
    greys = (cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY) for frame in frames)
    pairs = itertools.pairwise(greys)
    return np.stack(list(itertools.starmap(plain_script.flow_function("dis"), pairs)))


def functions(folder: Path) -> Iterator[Timing]:
    """On the first clip, and on one core."""
    store, name, source = (
        vidpipe.open(folder / "store"),
        "test/c0/0",
        folder / "videos/test/c0/0.mp4",
    )
    frames = store.read(name)[:MAX_ARRAY_FRAMES].copy()
    flows, count = vidpipe.optical_flow(frames), lambda items: sum(1 for _ in items)
    pairs = {
        "`Store.read`; OpenCV": (
            lambda: store.read(name),
            lambda: np.stack(list(opencv_frames(folder / "scaled/0.mp4"))),
        ),
        "`online.frames` of the file; OpenCV": (
            lambda: count(vidpipe.online.frames(source)),
            lambda: count(opencv_frames(source)),
        ),
        "`optical_flow`; OpenCV's DIS": (
            lambda: vidpipe.optical_flow(frames),
            lambda: opencv_flow(frames),
        ),
        "`random_dots`; NumPy": (
            lambda: vidpipe.random_dots(flows),
            lambda: np.stack([cv2.merge([x] * 3) for x in plain_script.dots(list(flows))]),
        ),
        "`flow_colour`; NumPy": (
            lambda: vidpipe.flow_colour(flows),
            lambda: np.stack(list(plain_script.gated_colour(flows))),
        ),
        "`dense_noise`": (lambda: vidpipe.dense_noise(flows), None),
        "`save_video`": (
            lambda: vidpipe.save_video(frames, folder / "b.mp4", overwrite=True),
            None,
        ),
    }
    for row, (ours, peer) in pairs.items():
        seconds = race({"ours": ours} | ({"peer": peer} if peer else {}), rounds=1)
        yield row, seconds["ours"], seconds.get("peer")


def cell(seconds: float, peer: float | None) -> str:
    text = f"{seconds:.1f} s" if seconds >= 0.1 else f"{1000 * seconds:.2g} ms"
    return f"{text} ({peer / seconds:.1f}x)" if peer else text


def run(bench: Bench) -> None:
    cv2.setNumThreads(1)
    rows: dict[str, list[str]] = {}
    for number, recipe in enumerate(
        [INPUTS["Tiny"], *INPUTS.values()]
    ):  # Numba compiles in the first
        folder = bench.scratch / str(number)
        make_input(bench, folder / "videos", *recipe)
        for name, seconds, peer in itertools.chain(commands(bench, folder), functions(folder)):
            rows.setdefault(name, []).append(cell(seconds, peer))
            print(f"{recipe[0]}, {name}: {rows[name][-1]}", file=sys.stderr, flush=True)
        shutil.rmtree(folder)
    print_table(["Task; alternative", *INPUTS], [[name, *x[1:]] for name, x in rows.items()])
    clip, output = min((bench.data / "ucf101").rglob("*PullUps*.avi")), bench.scratch / "one.mp4"
    starts = race(
        {
            "`--help`": lambda: shell("vidpipe", "--help"),
            "`render-aff` on one UCF101 clip": lambda: shell(
                "vidpipe", "render-aff", clip, "-o", output, "--overwrite"
            ),
        }
    )
    print(", and ".join(f"{name} takes {seconds:.2f} s" for name, seconds in starts.items()) + ".")
