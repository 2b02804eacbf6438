"""What whole datasets would take, from the time and size of each frame of a few real clips."""

import time

import cv2

import vidpipe
from benchmarks.measuring import Bench, print_table
from benchmarks.scaling import linked

# The files at hand and their spacing; the published clips; an assumed mean number of frames.
DATASETS = {
    "UCF101": ("ucf101/**/*.avi", 26, 13_320, 180),
    "SSv2": ("ssv2/**/*.webm", 1, 220_847, 48),
    "Kinetics-400": ("kinetics/**/*.mp4", 1, 306_245, 280),
}
HERE = {"workers": 0, "progress": False}


def run(bench: Bench) -> None:
    cv2.setNumThreads(1)
    rows = []
    for number, (name, (pattern, spacing, clips, mean_frames)) in enumerate(
        [("", DATASETS["SSv2"]), *DATASETS.items()]  # the first loads the kernels
    ):
        videos, store = (
            sorted(bench.data.glob(pattern))[::spacing],
            bench.scratch / f"{number}.store",
        )
        source, cells = linked(bench.scratch / str(number), videos), []
        steps = {
            "rgb": lambda store, source=source, **x: vidpipe.ingest("folder", source, store, **x),
            "flow": vidpipe.compute_flow,
            "aff": vidpipe.render_aff,
            "afd": vidpipe.render_afd,
            "hsv": lambda store, **x: vidpipe.render_hsv(store, scale=2, **x),
        }
        for stream, step in steps.items():
            start = time.perf_counter()
            size_bytes = step(store, **HERE)["streams"][stream]["size_bytes"]
            seconds = time.perf_counter() - start
            factor = (
                clips * mean_frames / sum(vidpipe.open(store).manifest["num_frames"].to_pylist())
            )
            hours, gigabytes = (
                float(f"{x * factor:.2g}") for x in (seconds / 3600, size_bytes / 1e9)
            )
            cells.append(f"{hours:,g} h, {gigabytes:,g} GB")
        rows.append([name, f"{clips:,} of {mean_frames} frames", len(videos), *cells])
    print_table(["Core hours, disk", "Clips", "Measured on", *(f"`{x}`" for x in steps)], rows[1:])
