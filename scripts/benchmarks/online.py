"""vidpipe's part of an online step, over an hour at 30 frames a second."""

import itertools
import time

import numpy as np
import psutil

from benchmarks.measuring import Bench, print_table
from vidpipe import online

STEPS = 108_000


def run(bench: Bench) -> None:
    rng, process = np.random.default_rng(0), psutil.Process()
    frames = rng.integers(256, size=(32, 224, 224, 3), dtype=np.uint8)
    features, logits = (rng.random((64, size), np.float32) for size in (1024, 400))
    rows = []
    for name, delta in {"Dynamic": None, "Dynamic, two-fold": 20}.items():
        outputs = itertools.cycle(zip(features, logits, strict=True))
        recognizer = online.Recognizer(
            lambda _, x=outputs: next(x), online.Dynamic(0.175), delta=delta
        )
        start, megabytes = time.perf_counter(), []
        for step, window in enumerate(online.windows(frames[n % 32] for n in range(STEPS)), 1):
            recognizer.step(window)
            if step in (1800, STEPS):
                megabytes.append(f"{process.memory_info().rss / 1e6:.0f} MB")
        rows.append([name, f"{1000 * (time.perf_counter() - start) / STEPS:.3f} ms", *megabytes])
    print_table(["Aggregator", "A step", "Process after a minute", "After an hour"], rows)
