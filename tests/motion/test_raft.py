import io

import cv2
import numpy as np
import pytest
import torch
from torchvision.models.optical_flow import raft_large, raft_small

import vidpipe
from tests.stores import ingest_folder
from tests.videos import HERE, MOTIONS, moving_texture, write_video
from vidpipe.motion import raft_weights


def random_model(build, path):
    torch.manual_seed(0)
    model = build().eval()
    torch.save(model.state_dict(), path)
    return model


@pytest.mark.parametrize("build", [raft_small, raft_large])
def test_batches_equal_torchvision_pair_by_pair(build, tmp_path):
    model = random_model(build, tmp_path / "w.pt")
    frames = np.stack(list(moving_texture(MOTIONS[:3], 144, 128)))
    images = torch.from_numpy(frames).permute(0, 3, 1, 2)[:, None] / 127.5 - 1
    with torch.no_grad():
        theirs = torch.cat([model(images[t], images[t + 1], 3)[-1] for t in range(3)])
    ours = vidpipe.optical_flow(frames, "raft", weights=tmp_path / "w.pt", iterations=3)
    assert (
        theirs.abs().mean() > 0.1
        and np.abs(ours - theirs.permute(0, 2, 3, 1).numpy()).mean() < 0.01
    )


def test_the_papers_recipe_runs_on_any_size_and_needs_its_weights_only_once(tmp_path, cli):
    random_model(raft_small, tmp_path / "w.pt")
    write_video(tmp_path / "source/a/x.mp4", moving_texture(MOTIONS[:2], 51, 33), pix_fmt="yuv444p")
    store = ingest_folder(tmp_path / "source")
    assert cli("render-aff", "store", "--paper", "--weights", "w.pt", "--workers", 0).exit_code == 0
    (tmp_path / "w.pt").unlink()
    streams = vidpipe.render_afd(store, paper=True, **HERE)["streams"]
    assert [streams[x]["parent"] for x in ("aff", "afd")] == ["flow_raft"] * 2
    assert streams["flow_raft"]["recipe"]["iterations"] == 12
    assert store.read("a/x", "flow_raft").shape == (2, 33, 51, 2)


def test_checkpoints_run_nothing(tmp_path):
    class Touch:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    torch.save({"model": Touch()}, file := io.BytesIO())
    with pytest.raises(vidpipe.SourceError, match="not a plain RAFT checkpoint"):
        raft_weights.load_model(file.getvalue())
    assert not (tmp_path / "ran").exists()


def test_a_failed_download_says_what_to_do(source, cli, monkeypatch, tmp_path):
    def offline(*_arguments, **_options):
        raise OSError("no network")

    monkeypatch.setenv("TORCH_HOME", str(tmp_path))
    monkeypatch.setattr(torch.hub, "download_url_to_file", offline)
    ingest_folder(source)
    result = cli("flow", "store", "--method", "raft")
    assert result.exit_code == 1 and "raft_large" in result.stderr and "--weights" in result.stderr


def test_the_authors_weights_reach_their_middlebury_error(data):
    errors = []
    for scene in (data / "middlebury").iterdir():
        pair = [cv2.imread(str(scene / f"frame1{i}.png"), cv2.IMREAD_COLOR_RGB) for i in (0, 1)]
        truth = cv2.readOpticalFlow(str(scene / "flow10.flo"))
        known = (np.abs(truth) < 1e9).all(axis=2)
        (flow,) = vidpipe.optical_flow(pair, "raft", weights=data / "raft/raft-small.pth")
        errors.append(np.linalg.norm(flow[known] - truth[known], axis=1).mean())
    assert np.mean(errors) == pytest.approx(0.471, abs=0.02)
