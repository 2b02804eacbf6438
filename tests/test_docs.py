"""Runs the manual's Python on a small store in UCF101's layout."""

import os
import re
import shlex
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pytest

import vidpipe
from tests.stores import write_text
from tests.videos import HERE, moving_texture, write_clip, write_video
from vidpipe.cli.main import main

ROOT = Path(__file__).parents[1]
PAGES = [
    str(path.relative_to(ROOT))
    for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    if "```python" in path.read_text() and path.name != "training.md"
]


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
    for number, side in enumerate(["train", "test"], 1):
        write_clip(folder / f"kitchen/P08_0{number}.mp4", 0, count=60, fps=30)
        rows = [f"{number}{n},P08_0{number},00:00:00.{n}0,00:00:01.{n}0,{n}" for n in (1, 7)]
        header = "uid,video_id,start_timestamp,stop_timestamp,verb_class"
        write_text(folder / f"kitchen/D1_{side}.csv", header, *rows)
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


def manual():
    return {path: path.read_text() for path in [ROOT / "README.md", *ROOT.glob("docs/*.md")]}


def test_the_commands_of_the_manual_and_of_each_help_parse():
    lines = re.findall(
        r"^vidpipe ([a-z][^#\n]*)",
        "".join(re.findall(r"```sh\n(.*?)```", "".join(manual().values()), re.DOTALL)),
        re.MULTILINE,
    )
    for name, command in main.commands.items():
        examples = re.findall(r"vidpipe ([^;]*)", command.epilog)
        assert examples[0].startswith(name)
        lines += examples
    assert len(lines) > 30
    for name, *words in (shlex.split(line) for line in lines if "[" not in line):
        main.commands[name].make_context(name, words)


def test_links_lead_somewhere():
    for path, text in manual().items():
        for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
            target = path.parent / name if name else path
            assert target.exists(), (path, name)
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
                assert anchor in [x.replace(" ", "-") for x in headings], (path, anchor)


def test_every_public_name_is_in_the_api_page():
    text = (ROOT / "docs/api.md").read_text()
    assert [name for name in vidpipe.__all__ if f"`{name}`" not in text] == []


@pytest.mark.parametrize("page", ["README.md", "docs/jobs.md", "docs/preview.md"])
def test_the_commands_run(page, template, tmp_path, cli):
    shutil.copytree(template, tmp_path, dirs_exist_ok=True)
    text = (ROOT / page).read_text()
    lines = re.findall(r"^vidpipe ([a-z-]+ (?:ucf|-)[^#\n]*)", text, re.MULTILINE)
    assert lines
    for line in lines:
        assert cli(*line.replace("~/Downloads", "download").split()).exit_code == 0, line
