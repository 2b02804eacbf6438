"""Timing whole commands, and printing tables."""

import contextlib
import statistics
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import psutil


@dataclass(frozen=True)
class Bench:
    data: Path
    scratch: Path
    workers: int


@dataclass(frozen=True)
class Measured:
    seconds: float
    peak_megabytes: float
    """Resident memory of the largest process."""


def measure(*command: object) -> Measured:
    start, peak = time.perf_counter(), 0
    process = psutil.Popen([str(word) for word in command], stdout=subprocess.DEVNULL)
    while True:
        with contextlib.suppress(psutil.Error):
            family = [process, *process.children(recursive=True)]
            peak = max(peak, *(each.memory_info().rss for each in family))
        with contextlib.suppress(psutil.TimeoutExpired):
            if status := process.wait(0.2):
                raise SystemExit(f"{command} ended with status {status}")
            return Measured(time.perf_counter() - start, peak / 1e6)


def race(contenders: Mapping[str, Callable[[], object]], rounds: int = 5) -> dict[str, float]:
    """The median seconds of each. They take turns, after one run that warms caches."""
    seconds: dict[str, list[float]] = {name: [] for name in contenders}
    for _round in range(rounds + 1):
        for name, contender in contenders.items():
            start = time.perf_counter()
            contender()
            seconds[name].append(time.perf_counter() - start)
    return {name: statistics.median(each[1:]) for name, each in seconds.items()}


def print_table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    for row in [header, ["---"] * len(header), *rows]:
        print("|", " | ".join(map(str, row)), "|")
    print(flush=True)
