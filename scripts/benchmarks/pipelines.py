"""Whole commands against the plain script, on every UCF101 clip at hand."""

import functools
import shutil
import sys

import vidpipe
from benchmarks.measuring import Bench, Measured, measure, print_table


def run(bench: Bench) -> None:
    videos, base, output = bench.data / "ucf101", bench.scratch / "base", bench.scratch / "output"
    workers = ["--workers", bench.workers]
    ingest = measure("vidpipe", "ingest", "ucf101", videos, base, *workers)
    frames = [count for count in vidpipe.open(base).manifest["num_frames"].to_pylist() if count]
    print(f"{len(frames)} clips, {sum(frames):,} frames, {bench.workers} workers.", end=" ")
    print(f"Ingest took {ingest.seconds:.1f} s.\n")
    clip = next(videos.rglob("*.avi"))
    vidpipe.ingest("folder", clip.parents[1], output, classes=[clip.parent.name], progress=False)
    for render in (vidpipe.render_aff, functools.partial(vidpipe.render_hsv, scale=1)):
        render(output, progress=False)  # Numba compiles once for each installation
    shutil.rmtree(output)

    def ours(*command: str) -> Measured:
        shutil.copytree(base, output)
        measured = measure("vidpipe", *command, output, *workers)
        shutil.rmtree(output)
        return measured

    @functools.cache
    def plain(*options: str) -> float:
        script = [sys.executable, "-m", "benchmarks.plain_script"]
        measured = measure(*script, videos, output, *options, *workers)
        shutil.rmtree(output)
        return measured.seconds

    rows = []
    for command, options, has_dis in [
        ("flow", [], True),
        ("flow --method farneback", [], False),
        ("render-aff", ["--render", "aff"], True),
        ("render-hsv", ["--render", "hsv"], False),
    ]:
        own = ours(*command.split())
        peers = plain(*options), has_dis and plain(*options, "--method", "dis")
        cells = [f"{x:.1f} s ({x / own.seconds:.1f}x)" if x else "" for x in peers]
        rows.append(
            [f"`{command}`", f"{own.seconds:.1f} s", *cells, f"{own.peak_megabytes:.0f} MB"]
        )
    print_table(["Command", "vidpipe", "Plain script", "The same on DIS", "Largest process"], rows)
