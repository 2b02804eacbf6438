import os
import shutil
from pathlib import Path

import pytest
from click.testing import CliRunner
from hypothesis import HealthCheck, settings

import vidpipe
from tests.videos import HERE, MOTIONS, barcodes, moving_texture, write_video
from vidpipe.cli.main import main

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=60,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    if "VIDPIPE_TEST_DATA" not in os.environ:
        pytest.skip("VIDPIPE_TEST_DATA is not set")
    return Path(os.environ["VIDPIPE_TEST_DATA"]).resolve()


@pytest.fixture
def cli(tmp_path, monkeypatch):
    """Runs a command in `tmp_path`. An exception that would show a traceback fails the test."""
    monkeypatch.chdir(tmp_path)
    return lambda *words: CliRunner().invoke(main, list(map(str, words)), catch_exceptions=False)


@pytest.fixture
def source(tmp_path):
    """Six barcoded clips, of 20, 21 and 22 frames, in each of the classes `a` and `b`."""
    for offset, name in enumerate("ab"):
        for number in range(3):
            frames = barcodes(20 + number, first=100 * (3 * offset + number))
            write_video(tmp_path / "source" / name / f"{number}.mp4", frames)
    return tmp_path / "source"


@pytest.fixture(scope="session")
def motion_store(tmp_path_factory):
    """Every clip shows a texture that moves by MOTIONS. Tests must not change this store."""
    folder = tmp_path_factory.mktemp("motion")
    for split in ("train", "test"):
        for seed, name in enumerate(["swipe_left", "swipe_right", "wave", "turn_clockwise"]):
            path = folder / "videos" / split / name / "clip.v1.mp4"
            write_video(path, moving_texture(MOTIONS, seed=seed))
    vidpipe.ingest("folder", folder / "videos", folder / "store", **HERE)
    vidpipe.render_aff(folder / "store", **HERE)
    return vidpipe.open(folder / "store")


@pytest.fixture(scope="session")
def many(tmp_path_factory):
    """`source` has 96 clips, which fill 24 shards. `store` is their undisturbed result."""
    folder = tmp_path_factory.mktemp("many")
    for number in range(96):
        write_video(folder / f"source/{'ab'[number % 2]}/{number}.mp4", barcodes(30, 100 * number))
    vidpipe.ingest("folder", folder / "source", folder / "ingested", **HERE)
    shutil.copytree(folder / "ingested", folder / "store")
    vidpipe.render_aff(folder / "store", **HERE)
    return folder
