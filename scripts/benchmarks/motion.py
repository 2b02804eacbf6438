"""The motion kernels on one core, and the evidence that renderings keep motion and hide shape."""

import collections
import functools
import itertools
import shutil
import time
from collections.abc import Iterable

import cv2
import numpy as np
import torch

import vidpipe
from benchmarks.loading import ingested
from benchmarks.measuring import Bench, print_table, race
from benchmarks.plain_script import FARNEBACK, gated_colour, greys
from vidpipe.motion.colour import FlowColour
from vidpipe.motion.farneback import Farneback
from vidpipe.motion.raft import RaftModel
from vidpipe.motion.raft_weights import load_model


def exhaust(items: Iterable[object]) -> None:
    collections.deque(items, 0)


def row(task: str, seconds: dict[str, float], count: int, remark: str = "") -> list[str]:
    ours, peer = (f"{1000 * each / count:.2f}" for each in seconds.values())
    return [task, ours, peer, f"{seconds['peer'] / seconds['ours']:.1f}x", remark]


def farneback(frames: list[np.ndarray]) -> list[str]:
    def peer() -> Iterable[np.ndarray]:
        return (
            cv2.calcOpticalFlowFarneback(*x, None, *FARNEBACK) for x in itertools.pairwise(frames)
        )

    ours = functools.partial(Farneback().fields, frames)
    seconds = race({"ours": lambda: exhaust(ours()), "peer": lambda: exhaust(peer())}, rounds=1)
    pairs = itertools.islice(zip(ours(), peer(), strict=True), 30)
    error = np.mean([np.linalg.norm(a.grid - b, axis=2).mean() for a, b in pairs])
    task = f"Farneback, {len(frames[0])}p, against OpenCV"
    return row(task, seconds, len(frames) - 1, f"mean difference {error:.0e} px")


def gate(flows: np.ndarray) -> list[str]:
    ours = functools.partial(FlowColour(scale=2).pictures, flows)
    seconds = race({"ours": lambda: exhaust(ours()), "peer": lambda: exhaust(gated_colour(flows))})
    pairs = zip(ours(), gated_colour(flows), strict=True)
    worst = max(cv2.absdiff(*pair).max() for pair in pairs)
    return row("The gate, against NumPy", seconds, len(flows), f"at most {worst} level apart")


def raft(bench: Bench, frames: np.ndarray) -> list[str]:
    checkpoint = (bench.data / "raft/raft-small.pth").read_bytes()
    device = "cuda" if torch.cuda.is_available() else "cpu"
    ours, theirs = RaftModel(checkpoint, device), load_model(checkpoint).to(device)
    frames = frames if device == "cuda" else frames[:9]

    @torch.inference_mode()
    def peer() -> None:
        images = torch.from_numpy(frames).to(device).permute(0, 3, 1, 2)[:, None] / 127.5 - 1
        exhaust(theirs(*pair, 12)[-1].cpu() for pair in itertools.pairwise(images))

    seconds = race({"ours": lambda: exhaust(ours.fields(frames, 12)), "peer": peer}, rounds=2)
    return row("RAFT-small, against torchvision pair by pair", seconds, len(frames) - 1, device)


def afd(store: vidpipe.Store) -> list[str]:
    start = time.perf_counter()
    vidpipe.render_afd(store, name="timed", workers=0, progress=False)
    milliseconds = (
        1000 * (time.perf_counter() - start) / sum(store.manifest["num_frames"].to_pylist())
    )
    shutil.rmtree(f"{store.location}/timed")
    return ["`render_afd` from stored flow, written to disk", f"{milliseconds:.2f}", "", "", ""]


def run(bench: Bench) -> None:
    cv2.setNumThreads(1)
    torch.set_num_threads(1)
    ucf101 = sorted((bench.data / "ucf101").rglob("*.avi"))[4::8]
    store = ingested(bench, "ucf101", ucf101)
    vidpipe.render_afd(store, progress=False)
    vidpipe.render_afd(store, name="afd_original", rule="original", progress=False)
    vidpipe.render_aff(store, progress=False)
    kinetics = (next(bench.data.rglob(f"{name}*.mp4")) for name in ("YABnJL_bDzw", "5JzkrOVhPOw"))
    rows = [farneback(list(greys(path))) for path in (ucf101[3], *kinetics)]
    frames = store.read("all/0003")
    rows += [gate(vidpipe.optical_flow(frames, "farneback")), raft(bench, frames), afd(store)]
    print_table(["ms a frame", "vidpipe", "Peer", "Ratio", ""], rows)
    rows = []
    for name, found in vidpipe.audit(store, progress=False)["renderings"].items():
        size = vidpipe.info(store)["streams"][name]["size_bytes"]
        per_frame = size / sum(store.manifest["num_frames"].to_pylist()) / 1000
        rows.append([name, *(f"{x:.3f}" for x in list(found.values())[1:]), f"{per_frame:.0f} kB"])
    header = [
        "Rendering",
        "Flow cosine",
        "Neighbours, moving",
        "Neighbours, still",
        "One-frame AUC",
    ]
    print_table([*header, "Size a frame"], rows)
