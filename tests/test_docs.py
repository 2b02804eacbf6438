"""Runs the manual's Python on a small store in UCF101's layout."""

import os
import re
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pytest

import vidpipe
from tests.videos import HERE, moving_texture, write_clip, write_video

ROOT = Path(__file__).parents[1]
PAGES = ["README.md", *(f"docs/{x}.md" for x in ("datasets", "streams", "loading", "evaluation"))]


@pytest.fixture(scope="module")
def template(tmp_path_factory):
    folder = tmp_path_factory.mktemp("docs")
    for name in ("Lunges", "Swing"):
        for group in (1, 2, 8, 9, 22):
            frames = moving_texture([(1, 0)] * 11, 64, 48, seed=group)
            write_video(folder / f"download/v_{name}_g{group:02d}_c01.avi", frames, codec="mpeg4")
    vidpipe.ingest("ucf101", folder / "download", folder / "ucf.vidpipe", subset="ucf5", **HERE)
    vidpipe.render_aff(folder / "ucf.vidpipe", **HERE)
    write_clip(folder / "recordings/wave-anna-3.mp4", 0)
    return folder


def run_page(page, template, folder, *launcher):
    shutil.copytree(template, folder, dirs_exist_ok=True)
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)
    assert blocks
    (folder / "page.py").write_text("\n".join(blocks))
    environment = os.environ | {"GLOO_SOCKET_IFNAME": "lo"} if sys.platform == "linux" else None
    command = [sys.executable, *launcher, "page.py"]
    return subprocess.check_output(command, cwd=folder, env=environment, text=True, timeout=300)


@pytest.mark.parametrize("page", PAGES)
def test_the_examples_run(page, template, tmp_path):
    run_page(page, template, tmp_path)


def test_the_training_loop_runs_alone_and_under_ddp(template, tmp_path):
    assert re.fullmatch(
        r"top-1 [.\d]+ on 4 of 4 clips\n", run_page("docs/training.md", template, tmp_path)
    )
    checkpoint = tmp_path / "checkpoint.pt"
    assert checkpoint.exists()
    checkpoint.unlink()
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    torchrun = ["-m", "torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1"]
    output = run_page("docs/training.md", template, tmp_path, *torchrun, f"--master-port={port}")
    assert output.endswith("on 4 of 4 clips\n")
