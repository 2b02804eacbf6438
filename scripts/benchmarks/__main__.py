import os
import platform
import tempfile
from importlib import metadata
from pathlib import Path

import click

from benchmarks import (
    extrapolation,
    flow_quality,
    ingesting,
    loader,
    loading,
    motion,
    online,
    pipelines,
    scaling,
    sweep,
)
from benchmarks.measuring import Bench

SECTIONS = {
    "pipelines": pipelines.run,
    "flow-quality": flow_quality.run,
    "motion": motion.run,
    "ingest": ingesting.run,
    "scaling": scaling.run,
    "extrapolation": extrapolation.run,
    "loading": loading.run,
    "loader": loader.run,
    "online": online.run,
    "sweep": sweep.run,
}
LIBRARIES = [
    "vidpipe",
    "av",
    "opencv-python-headless",
    "numba",
    "numpy",
    "distributed",
    "torch",
    "torchcodec",
    "decord",
]


def processor() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    lines = cpuinfo.read_text().splitlines() if cpuinfo.exists() else []
    names = (line.partition(": ")[2] for line in lines if line.startswith("model name"))
    return next(names, platform.processor())


@click.command()
@click.argument("sections", nargs=-1, type=click.Choice(list(SECTIONS)))
@click.option(
    "--data",
    envvar="VIDPIPE_TEST_DATA",
    required=True,
    type=click.Path(exists=True, path_type=Path, resolve_path=True),
    help="The folder of real data.  [default: $VIDPIPE_TEST_DATA]",
)
@click.option("--workers", default=2, show_default=True, help="For both sides of each comparison.")
def main(sections: tuple[str, ...], data: Path, workers: int) -> None:
    """Print the benchmark tables as Markdown: all of them, or the named sections."""
    versions = ", ".join(f"{name} {metadata.version(name)}" for name in LIBRARIES)
    print(f"{processor()}, {os.cpu_count()} cores; Python {platform.python_version()}, {versions}")
    for name in sections or SECTIONS:
        with tempfile.TemporaryDirectory() as scratch:
            print(f"\n## {name}\n", flush=True)
            SECTIONS[name](Bench(data, Path(scratch), workers))


if __name__ == "__main__":
    main()
