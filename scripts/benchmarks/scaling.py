"""How a job's time and memory grow with clips, their length, workers and shards."""

import functools
import io
import shutil
import subprocess
import time
from pathlib import Path

import numpy as np

from benchmarks.measuring import Bench, Measured, measure, print_table
from vidpipe.build.packing import update_shard
from vidpipe.build.runner import Runner, Task
from vidpipe.locations import Location
from vidpipe.store.shards import Entry
from vidpipe.store.skeleton_codec import write_skeleton

CLIPS, SHARDS = 40, 10_000


def both_steps(source: Path, workers: int) -> list[Measured]:
    store, option = source.with_suffix(".vidpipe"), ["--workers", workers]
    ingest = measure("vidpipe", "ingest", "folder", source, store, *option)
    render = measure("vidpipe", "render-aff", store, *option)
    shutil.rmtree(store)
    return [ingest, render]


def linked(folder: Path, videos: list[Path]) -> Path:
    (folder / "a").mkdir(parents=True)
    for number, video in enumerate(videos):
        (folder / f"a/{number}{video.suffix}").symlink_to(video)
    return folder


def looped(folder: Path, video: Path, times: int) -> Path:
    (folder / "a").mkdir(parents=True)
    command = ["ffmpeg", "-v", "error", "-stream_loop", str(times - 1), "-i", video, "-an"]
    subprocess.run([*command, "-preset", "ultrafast", folder / "a/long.mp4"], check=True)
    return folder


def tiny_shard(store: Location, shard: int) -> None:
    def make(_entry: Entry) -> list:
        file = io.BytesIO()
        return [(file, write_skeleton(np.ones((1, 1, 1, 3), np.float32), file, 30))]

    update_shard(store, "tiny", shard, [Entry(str(shard), "", "{}")], make)


def seconds_per_shard(bench: Bench) -> float:
    store, start = Location.of(bench.scratch / "tiny"), time.perf_counter()
    with Runner(bench.workers, None, progress=False) as runner:
        runner.hold(store)
        tasks = [Task(functools.partial(tiny_shard, store, n), 1) for n in range(SHARDS)]
        runner.run(tasks, title="", unit="")
    return (time.perf_counter() - start) / SHARDS


def row(name: str, small: list[Measured], large: list[Measured]) -> list[str]:
    cells = [name]
    for a, b in zip(small, large, strict=True):
        cells.append(f"{a.seconds:.1f} to {b.seconds:.1f} s")
        growth = b.peak_megabytes / a.peak_megabytes - 1
        cells.append(f"{a.peak_megabytes:.0f} to {b.peak_megabytes:.0f} MB ({growth:+.0%})")
    return cells


def run(bench: Bench) -> None:
    videos = sorted((bench.data / "ucf101").rglob("*.avi"))
    some, scratch = videos[:: len(videos) // CLIPS][:CLIPS], bench.scratch
    few = both_steps(linked(scratch / "few", some), bench.workers)
    many = both_steps(linked(scratch / "many", some * 10), bench.workers)
    alone = both_steps(scratch / "many", 1)
    short, long = (both_steps(looped(scratch / f"loop{n}", some[0], n), 1) for n in (8, 80))
    header = ["From, to", "`ingest`", "Largest process", "`render-aff`", "Largest process"]
    rows = [
        row(f"{CLIPS} to {10 * CLIPS} clips", few, many),
        row("One clip, to one ten times as long", short, long),
        row(f"1 to {bench.workers} workers, {10 * CLIPS} clips", alone, many),
    ]
    print_table(header, rows)
    speedups = [f"{a.seconds / b.seconds:.2f}x" for a, b in zip(alone, many, strict=True)]
    print(f"{bench.workers} workers give {speedups[0]} for `ingest` and {speedups[1]} for", end=" ")
    print(
        f"`render-aff`. {SHARDS:,} tiny shards take {1000 * seconds_per_shard(bench):.1f} ms each."
    )
