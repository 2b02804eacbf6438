import csv

import numpy as np
import pytest

import vidpipe
from tests.stores import ingest_into, write_text
from tests.videos import MOTIONS, barcodes, read_barcodes, write_video
from vidpipe import online
from vidpipe.store import members

# The class, the first frame and the end frame. The second and third overlap by six frames.
ACTIONS = [(1, 9, 30), (2, 45, 75), (3, 69, 90), (1, 99, 102)]


def stamp(frame):
    return f"00:00:{frame / 30:05.2f}"


@pytest.fixture(scope="module")
def download(tmp_path_factory):
    folder = tmp_path_factory.mktemp("kitchen")
    write_video(folder / "P08_01.MP4", barcodes(120), fps=30)
    lines = [f"{n},P08_01,{stamp(a)},{stamp(b)},{verb}" for n, (verb, a, b) in enumerate(ACTIONS)]
    header = "uid,video_id,start_timestamp,stop_timestamp,verb_class"
    write_text(folder / "D1_train.csv", header, *lines, f"9,P08_02,{stamp(0)},{stamp(9)},0")
    return folder


@pytest.fixture(scope="module")
def whole(download, tmp_path_factory):
    return ingest_into(tmp_path_factory.mktemp("whole"), "epic-domains", download, untrimmed=True)


def oracle(window):
    """Votes for the actions that its last frame shows, and else for class 7."""
    (frame,), logits = read_barcodes(window[-1:]), np.zeros(8)
    logits[[verb for verb, start, end in ACTIONS if start <= frame < end] or 7] = 1
    return logits, logits


class StatefulOracle:
    def reset(self):
        self.seen = []

    def __call__(self, window):
        self.seen.append(oracle(window)[1])
        return self.seen[-1], np.mean(self.seen, axis=0)


def test_untrimmed_videos_play_whole_and_decode_each_frame_once(whole, monkeypatch):
    fed, decode = [], members.decode_packets
    monkeypatch.setattr(
        members, "decode_packets", lambda e, p: decode(e, (fed.append(1) or x for x in p))
    )
    video, missing = online.videos(whole, "D1/train")
    assert [x[1:] for x in video.actions] == ACTIONS and missing.unavailable == ["9"]
    codes = [read_barcodes(window) for window in online.windows(video.frames(), 3)]
    assert codes == [[max(n - 2, 0), max(n - 1, 0), n] for n in range(120)] and len(fed) == 120


def test_trimmed_videos_are_the_same_from_either_kind_of_store(whole, download, tmp_path):
    expected = [frame for _, start, end in ACTIONS for frame in range(start, end)]
    for store in (whole, ingest_into(tmp_path, "epic-domains", download)):
        (video,) = [each for each in online.videos(store, trimmed=True) if each.actions]
        assert read_barcodes(list(video.frames())) == expected
        assert [x[2:] for x in video.actions] == [(0, 21), (21, 51), (51, 72), (72, 75)]
    with pytest.raises(vidpipe.UsageError, match="--untrimmed"):
        online.videos(store, trimmed=False)


def test_frames_of_a_file_are_those_that_an_ingest_would_store(tmp_path):
    path = write_video(tmp_path / "source/a/0.mp4", barcodes(50), fps=60)
    assert read_barcodes(list(online.frames(path))) == list(range(50))
    store = ingest_into(tmp_path, "folder", tmp_path / "source", fps=25)
    assert read_barcodes(list(online.frames(path, fps=25))) == read_barcodes(store.read("a/0"))
    assert next(online.frames(path, crop=vidpipe.CenterCrop(24, 24))).shape == (24, 24, 3)


def test_cropped_flow_is_what_a_loader_gives(motion_store):
    options = {"train": False, "sampler": vidpipe.WholeClip(), "crop": vidpipe.CenterCrop(64, 72)}
    sample = vidpipe.ClipDataset(motion_store, streams=["flow", "rgb"], **options)[0]
    for stream in ("flow", "rgb"):
        frames = list(
            online.frames(motion_store, sample["id"], stream=stream, crop=options["crop"])
        )
        late = int(stream == "flow")  # no step may see the next frame
        assert np.array_equal(frames[late:], sample[stream][: len(MOTIONS) + 1 - late])


@pytest.mark.parametrize("model", [oracle, StatefulOracle()], ids=["stateless", "stateful"])
@pytest.mark.parametrize(
    ("boundaries", "delta", "predictions"),
    [
        ("true", None, [1, 2, 3, 1]),
        (None, None, [1, 2, 2, 7]),  # background has had 24 steps at frame 89, and 33 at 101
        (online.Static(64), None, [1, 2, 3, 3]),
        (online.Dynamic(0.1), None, [1, 2, 3, 1]),
        (online.Dynamic(0.1), 20, [1, 2, 3, 3]),  # the two hold from frames 70 and 91
    ],
)
def test_each_action_is_scored_at_its_last_step(whole, model, boundaries, delta, predictions):
    result = online.evaluate(online.videos(whole), boundaries, delta=delta, model=model, length=2)
    assert list(result["predictions"].values()) == predictions
    assert result["top1"] == np.mean(np.equal(predictions, [1, 2, 3, 1]))
    assert (result["scored"], result["unavailable"]) == (4, 1) and result["frames_per_second"] > 0


def test_offline_views_lie_within_their_action(whole):
    seen = []

    def model(window):
        seen.append(read_barcodes(window))
        return oracle(window)

    result = online.evaluate_offline(online.videos(whole), model, vidpipe.Dense(4, views=2))
    assert seen[:2] == [[9, 10, 11, 12], [26, 27, 28, 29]] and seen[-1] == [99, 100, 101, 101]
    assert result["predictions"] == {"0": 1, "1": 2, "2": 3, "3": 1}


def test_accuracy_against_the_share_seen():
    logits = [[1, 0]] * 6 + [[0, 2]] * 14  # class 1 leads from the tenth step on
    recording = online.Recording(np.zeros((20, 1)), logits, [("a", 1, 0, 20)])
    curve = online.evaluate([recording], "true")["top1_by_share"]
    assert curve == {n / 10: float(n >= 5) for n in range(1, 11)}


def test_mistakes_in_scoring_are_refused(whole):
    recording = online.record(oracle, online.videos(whole)[0])
    with pytest.raises(vidpipe.ScoresError, match="scored 2 times"):
        online.evaluate([recording, recording])
    with pytest.raises(vidpipe.ScoresError, match="9 logits for 8 classes"):
        online.evaluate(online.videos(whole), model=lambda _window: ([0], np.zeros(9)))
    with pytest.raises(vidpipe.UsageError, match="cannot be replayed"):
        online.record(StatefulOracle(), [])
    with pytest.raises(vidpipe.UsageError, match="single crop"):
        online.frames(whole, "P08_01", crop=vidpipe.ThreeCrop(32))
    with pytest.raises(vidpipe.UsageError, match="of this recording"):
        recording.replay(steps=[-2])

    def closure(window):
        return oracle(window)

    closure.reset = list
    with pytest.raises(vidpipe.UsageError, match="as a class"):
        online.Recognizer(closure, delta=5)
    with pytest.raises(vidpipe.UsageError, match="flatter"):
        online.calibrate_threshold([online.Recording([[0]], [[0]], split="D1/test")])


def test_calibration_finds_the_planted_boundaries_and_overlap(whole):
    rng, labels = np.random.default_rng(0), np.arange(600) // 20 % 3
    features = np.eye(3)[labels] + rng.normal(0, 0.05, (600, 3))  # changes: 0.005, and 0.67
    logits = np.eye(3)[labels] + rng.normal(0, 1, (600, 3))
    actions = [(str(n), labels[n], n, n + 20) for n in range(0, 600, 20)]
    assert 0.015 < online.calibrate_threshold([online.Recording(features, logits, actions)]) < 0.8
    assert online.calibrate_delta(online.videos(whole)) == 6
    for model in (oracle, StatefulOracle()):
        assert online.calibrate_threshold(online.videos(whole), model=model, length=1) <= 0.25


def test_seen_and_unseen():
    table = {"D1": {"D1": 0.9, "D2": 0.1}, "D2": {"D1": {"top1": 0.3}, "D2": 0.5}}
    result = online.seen_unseen(table)
    assert (result["seen"], result["unseen"]) == pytest.approx((0.7, 0.2))
    with pytest.raises(vidpipe.UsageError, match="every pair"):
        online.seen_unseen({"D1": {"D1": 1.0}, "D2": table["D2"]})


@pytest.mark.parametrize(("domain", "count"), [("D1", 435), ("D2", 750), ("D3", 974)])
def test_every_real_test_action_is_scored_once(data, tmp_path, domain, count):
    """Blank videos, at one frame a second, stand in for the real ones."""
    table = data / f"epic_mmsada/{domain}_test.csv"
    truth = {row["uid"]: row for row in csv.DictReader(table.read_text().splitlines())}
    for name in {row["video_id"] for row in truth.values()}:
        end = max(int(row["stop_frame"]) for row in truth.values() if row["video_id"] == name)
        write_video(tmp_path / f"{name}.mp4", np.zeros((end // 60 + 2, 16, 16, 3), np.uint8), fps=1)
    store = ingest_into(tmp_path, "epic-domains", tmp_path, annotations=table, untrimmed=True)
    recordings, covered = [], set()
    for video in online.videos(store, f"{domain}/test"):
        logits = np.zeros((video.num_steps, 8))
        for action in video.actions:
            row = truth[action.id]
            assert abs(action.end - int(row["stop_frame"]) / 2) <= 1.5
            logits[action.start : action.end, int(row["verb_class"])] = 1
        # Where another verb spans the whole action, one-hot logits cannot tell the two apart.
        covered |= {x.id for x in video.actions if logits[x.start : x.end].all(axis=0).sum() > 1}
        recordings.append(online.Recording(logits, logits, video.actions))
    for boundaries, delta in [(None, None), (online.Static(), None), (online.Dynamic(0.1), 20)]:
        result = online.evaluate(recordings, boundaries, delta=delta)
        assert result["scored"] == count and result["predictions"].keys() == truth.keys()
    predictions = online.evaluate(recordings, "true")["predictions"]
    assert len(covered) < count / 20
    assert all(predictions[x] == int(truth[x]["verb_class"]) for x in truth.keys() - covered)


def test_test_videos_are_not_calibrated_on_under_any_name(motion_store):
    with pytest.raises(vidpipe.UsageError, match="flatter"):
        online.calibrate_delta(online.videos(motion_store))


def test_a_torch_model_that_has_run_can_be_copied(whole):
    import torch

    class Recurrent(torch.nn.GRUCell):
        def reset(self):
            self.state = None

        def forward(self, window):
            self.state = super().forward(torch.tensor(window).float().mean((1, 2)) / 99, self.state)
            return self.state, self.state

    model = Recurrent(3, 8)
    runs = [online.evaluate(online.videos(whole), "true", model=model, length=1)]
    online.evaluate(online.videos(whole), online.Static(), delta=5, model=model, length=1)
    runs.append(online.evaluate(online.videos(whole), "true", model=model, length=1))
    assert runs[0]["predictions"] == runs[1]["predictions"]
