"""Flow against JPEG files, multi-view tests, workers, and a store of a million clips."""

import functools
import shutil
import subprocess
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

import cv2
import numpy as np
import pyarrow as pa
from PIL import Image

import vidpipe
from benchmarks.flow_quality import denseflow_jpegs
from benchmarks.loading import (
    CROP,
    both_layouts,
    ingested,
    our_cells,
    our_epoch,
    resized_kinetics,
    spread,
)
from benchmarks.measuring import Bench, print_table, race
from vidpipe import ClipDataset, Dense, Draw, Loader
from vidpipe.store.manifest import Manifest, write_manifest
from vidpipe.store.writing import write_table

SAMPLES = 36
MILLION = 1_000_000

Box = tuple[int, int, int, int]


def with_opencv(path: str, box: Box) -> np.ndarray:
    image = cv2.imread(path, cv2.IMREAD_COLOR_RGB if "_i" in path[-12:] else cv2.IMREAD_GRAYSCALE)
    return cv2.resize(image[box[1] : box[3], box[0] : box[2]], (224, 224))


def with_pillow(path: str, box: Box) -> np.ndarray:
    return np.asarray(Image.open(path).resize((224, 224), Image.BILINEAR, box))


def jpeg_epoch(
    read: Callable[[str, Box], np.ndarray],
    folder: Path,
    clips: list[tuple[int, ...]],
    sampler: Dense,
) -> None:
    """One JPEG for each frame and two for each field, to the same arrays as vidpipe's."""
    rng = np.random.default_rng(0)
    for number in spread(len(clips), SAMPLES):
        count, height, width = clips[number]
        left, top, across, down = map(int, CROP.window(width, height, rng)[:4])
        box, flip = (left, top, left + across, top + down), rng.random() < 0.5
        scales = [(-224 if flip else 224) / across, 224 / down]
        tables = [np.linspace(-20 * scale, 20 * scale, 256, dtype=np.float32) for scale in scales]
        rgb, flow = np.empty((16, 224, 224, 3), np.uint8), np.empty((16, 224, 224, 2), np.float32)
        for slot, frame in enumerate(sampler.indices(Draw(count, rng=rng))):
            images = [read(f"{folder}/{number}_{kind}{frame}.jpg", box) for kind in "ixy"]
            rgb[slot], *planes = [cv2.flip(image, 1) for image in images] if flip else images
            cv2.merge(list(map(cv2.LUT, planes, tables)), flow[slot])


def with_flow(bench: Bench, name: str, paths: Sequence[Path]) -> list[list[str]]:
    stores, folder = both_layouts(bench, name, paths), bench.scratch / "jpegs"
    for store in stores.values():
        vidpipe.compute_flow(store, progress=False)
    folder.mkdir()
    store, clips, rows = stores["default"], [], []
    for number, clip_id in enumerate(store.manifest["id"].to_pylist()):
        flows = store.read(clip_id, "flow")
        clips.append(flows.shape[:3])
        for frame, (picture, flow) in enumerate(zip(store.read(clip_id), flows, strict=False)):
            images = cv2.imencode(".jpg", picture[..., ::-1])[1], *denseflow_jpegs(flow)
            for kind, image in zip("ixy", images, strict=True):
                image.tofile(folder / f"{number}_{kind}{frame}.jpg")
    for stride in (1, 4):
        options = {"streams": ["rgb", "flow"], "sampler": Dense(16, stride), "crop": CROP}
        contenders = {
            layout: functools.partial(our_epoch, ClipDataset(each, train=True, **options), SAMPLES)
            for layout, each in stores.items()
        }
        for peer, read in {"OpenCV": with_opencv, "Pillow": with_pillow}.items():
            contenders[peer] = functools.partial(
                jpeg_epoch, read, folder, clips, options["sampler"]
            )
        seconds = race(contenders)
        peers = [f"{SAMPLES / seconds[peer]:.0f}" for peer in ("OpenCV", "Pillow")]
        rows.append([name, f"16x{stride}", *our_cells(seconds, SAMPLES), *peers])
    shutil.rmtree(folder)
    return rows


def multi_view(store: vidpipe.Store) -> list[str]:
    dataset = ClipDataset(store, train=False, protocol="x3d")
    seconds = race(
        {
            "together": lambda: sum(1 for _ in Loader(dataset, 30)),
            "apart": lambda: sum(1 for _ in map(dataset.sample, range(len(dataset)))),
        },
        rounds=3,
    )
    together, apart = (1000 * each / len(dataset.clips) for each in seconds.values())
    return ["X3D's 30 test views of a clip", f"{together:.0f} ms; one by one, {apart:.0f} ms"]


def enlarged(store: vidpipe.Store, count: int) -> str:
    """Lists each stored clip many times over, under new ids."""
    ids = pa.array([f"{number * 7919:011d}_000010_000020" for number in range(count)])
    picks = np.arange(count) % len(store.manifest)
    tables = store.manifest, store.catalog("rgb")
    manifest, catalog = (each.sort_by("id").take(picks).set_column(0, "id", ids) for each in tables)
    splits = pa.ListArray.from_arrays(np.arange(count + 1), pa.repeat("train", count))
    manifest = manifest.set_column(manifest.column_names.index("splits"), "splits", splits)
    order = np.random.default_rng(0).permutation(count)
    write_table(store.location, store.stream("rgb").catalog_path, catalog.take(order))
    write_manifest(store.location, Manifest(manifest, store.contents.description), None)
    return store.location.url


def million(path: str) -> list[list[str]]:
    """In a new process: memory that this one frees would count as its workers' own."""
    command = [sys.executable, "-m", "benchmarks.million", path]
    opening, memory = subprocess.check_output(command, text=True).splitlines()
    return [["Opening a million clips", opening], ["A worker's private memory there", memory]]


def workers(path: str) -> list[str]:
    dataset = ClipDataset(path, train=True, sampler=Dense(16, 4), crop=CROP)
    loaders = {count: Loader(dataset, 8, num_workers=count) for count in (1, 2)}
    seconds = race({n: lambda each=each: sum(1 for _ in each) for n, each in loaders.items()}, 3)
    one, two = (len(dataset) / each for each in seconds.values())
    return [
        "Loader, 16x4",
        f"{one:.0f} clips a second on one worker, {two:.0f} on two ({two / one:.2f}x)",
    ]


def run(bench: Bench) -> None:
    kinetics, ucf101 = resized_kinetics(bench), sorted((bench.data / "ucf101").rglob("*.avi"))
    rows = with_flow(bench, "Kinetics, 256p", kinetics) + with_flow(bench, "UCF101", ucf101[::7])
    header = ["RGB and flow, clips per second", "View", "vidpipe", "With `--intra`"]
    print_table([*header, "JPEGs with OpenCV", "JPEGs with Pillow"], rows)
    store = ingested(bench, "copies", kinetics)
    rows = [multi_view(store), workers(enlarged(store, 480))]
    print_table(["Kinetics, 256p", "Result"], [*rows, *million(enlarged(store, MILLION))])
