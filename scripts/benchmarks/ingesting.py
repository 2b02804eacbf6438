"""Listing, parsing and transcoding at ingest."""

import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from benchmarks.measuring import Bench, measure, print_table, race
from vidpipe.build.preparing import VideoRecipe
from vidpipe.datasets.cards import card
from vidpipe.media.encode import for_seeking
from vidpipe.media.kinect import parse_skeleton

LIST_ROWS = 650_000
KINETICS_COPIES = 8
HEADER = "label,youtube_id,time_start,time_end,split\n"


def dry_run(bench: Bench, *, with_files: bool) -> list[str]:
    folder = bench.scratch / f"k700-{with_files}"
    folder.mkdir()
    classes = card("kinetics")["edition_classes"]["700"]
    with (folder / "train.csv").open("w") as file:
        file.write(HEADER)
        for row in range(LIST_ROWS):
            start = row % 500
            file.write(f"{classes[row % 700]},{row * 7919:011d},{start},{start + 10},train\n")
            if with_files:
                (folder / f"{row * 7919:011d}_{start:06d}_{start + 10:06d}.mp4").touch()
    result = measure("vidpipe", "ingest", "kinetics", folder, bench.scratch / "none", "--dry-run")
    task = f"Dry run, {LIST_ROWS:,} Kinetics rows, {'every' if with_files else 'no'} file present"
    return [task, f"{result.seconds:.1f} s, {result.peak_megabytes:.0f} MB", "", ""]


def parse_line_by_line(data: bytes) -> np.ndarray:
    """Converts only x, y and z, which is less than the usual parsers do."""
    lines, joints = iter(data.splitlines()), []
    for _frame in range(int(next(lines))):
        for _body in range(int(next(lines))):
            int(next(lines).split()[0])
            for _joint in range(int(next(lines))):
                x, y, z, _ = next(lines).split(None, 3)
                joints += float(x), float(y), float(z)
    return np.array(joints, np.float32).reshape(-1, 25, 3)


def skeletons(bench: Bench) -> list[str]:
    files = [path.read_bytes() for path in (bench.data / "ntu_rgbd").rglob("*.skeleton")] * 20
    seconds = race(
        {
            "ours": lambda: list(map(parse_skeleton, files)),
            "peer": lambda: list(map(parse_line_by_line, files)),
        }
    )
    ours, peer = (f"{1000 * seconds[name] / len(files):.2f} ms" for name in ("ours", "peer"))
    ratio = f"{seconds['peer'] / seconds['ours']:.1f}x"
    return ["Parsing an NTU file", ours, f"{peer}, line by line", ratio]


def ffmpeg(source: Path, target: Path) -> None:
    scale = "scale=w='if(gt(iw,ih),-2,min(iw,256))':h='if(gt(iw,ih),min(ih,256),-2)'"
    options = [
        x for name, value in for_seeking(VideoRecipe.crf).items() for x in (f"-{name}", value)
    ]
    command = ["ffmpeg", "-v", "error", "-threads", "1", "-i", source, "-an", "-vf", scale]
    command += ["-filter_threads", "1", "-c:v", "libx264", "-threads", "1", *options, target]
    subprocess.run(command, check=True, stdin=subprocess.DEVNULL)


def kinetics(bench: Bench) -> list[str]:
    folder, output = bench.scratch / "k400", bench.scratch / "ffmpeg"
    folder.mkdir(), output.mkdir()
    clips = sorted((bench.data / "kinetics").rglob("*.mp4")) * KINETICS_COPIES
    links = [folder / f"{number:011d}.mp4" for number in range(len(clips))]
    for link, clip in zip(links, clips, strict=True):
        link.symlink_to(clip)
    (folder / "val.csv").write_text(HEADER + "".join(f"yoga,{x.stem},0,10,val\n" for x in links))
    store = bench.scratch / "store"
    ours = measure(
        "vidpipe", "ingest", "kinetics", folder, store, "--workers", bench.workers
    ).seconds
    start = time.perf_counter()
    with ThreadPoolExecutor(bench.workers) as pool:
        list(pool.map(ffmpeg, links, [output / link.name for link in links]))
    peer = time.perf_counter() - start
    task = f"Ingest of {len(clips)} Kinetics clips, {bench.workers} workers"
    return [task, f"{ours:.1f} s", f"{peer:.1f} s, one `ffmpeg` a file", f"{peer / ours:.2f}x"]


def run(bench: Bench) -> None:
    rows = [dry_run(bench, with_files=False), dry_run(bench, with_files=True)]
    print_table(["Task", "vidpipe", "Peer", "Ratio"], [*rows, skeletons(bench), kinetics(bench)])
