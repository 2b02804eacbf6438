"""How true the flow is, and what storing it costs."""

from collections.abc import Callable, Iterable
from pathlib import Path

import cv2
import numpy as np

from benchmarks.measuring import Bench, print_table
from benchmarks.plain_script import greys
from vidpipe.build.flow_methods import flow_function
from vidpipe.fields import Field
from vidpipe.motion.dis import Dis
from vidpipe.motion.farneback import Farneback
from vidpipe.store.flow_codec import decode_field, encode_field

Method = Callable[[list[np.ndarray]], Iterable[Field]]


def middlebury_error(folder: Path, method: Method) -> float:
    errors = []
    for scene in sorted(folder.iterdir()):
        pair = [cv2.imread(str(scene / f"frame1{i}.png"), cv2.IMREAD_COLOR_RGB) for i in (0, 1)]
        truth = cv2.readOpticalFlow(str(scene / "flow10.flo"))
        (field,) = method(pair)
        known = (np.abs(truth) < 1e9).all(axis=2)
        errors.append(np.linalg.norm(field.dense()[known] - truth[known], axis=1).mean())
    return float(np.mean(errors))


def denseflow_jpegs(flow: np.ndarray) -> list[np.ndarray]:
    levels = np.rint(255 * (np.clip(flow, -20, 20) + 20) / 40).astype(np.uint8)
    return [cv2.imencode(".jpg", levels[..., axis])[1] for axis in (0, 1)]  # quality 95


def storage_costs(field: Field) -> list[list[float]]:
    flow, packet = field.dense(), encode_field(field)
    jpegs = denseflow_jpegs(flow)
    levels = np.dstack([cv2.imdecode(jpeg, cv2.IMREAD_GRAYSCALE) for jpeg in jpegs])
    costs = []
    for size, read in [
        (len(packet), decode_field(packet).dense()),
        (sum(map(len, jpegs)), levels * (40 / 255) - 20),
    ]:
        error = np.linalg.norm(read - flow, axis=2)
        costs.append([size, error.mean(), error.max()])
    return costs


def run(bench: Bench) -> None:
    clips = sorted((bench.data / "ucf101").rglob("*.avi"))[::10]
    methods: dict[str, Method] = {"DIS (default)": Dis().fields, "Farneback": Farneback().fields}
    rows = []
    for name, method in methods.items():
        pictures = ([np.dstack([grey] * 3) for grey in greys(clip)] for clip in clips)
        costs = np.array([storage_costs(field) for each in pictures for field in method(each)])
        cells = [
            f"{size.mean() / 1000:.1f} kB, {mean.mean():.3f} px, {worst.max():.2f} px"
            for size, mean, worst in costs.transpose(1, 2, 0)
        ]
        rows.append([name, f"{middlebury_error(bench.data / 'middlebury', method):.3f} px", *cells])
    raft = flow_function("raft", {"weights": bench.data / "raft/raft-small.pth"})
    rows.append(
        ["RAFT-small", f"{middlebury_error(bench.data / 'middlebury', raft):.3f} px", "", ""]
    )
    header = ["Flow", "Middlebury error", "Stored: size, mean, worst error", "denseflow's JPEGs"]
    print_table(header, rows)
