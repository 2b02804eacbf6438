import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax
from sklearn import metrics as sk

import vidpipe
from tests.datasets.test_epic import HEADER, write_long_video
from tests.stores import as_excel_saves_it, ingest_folder, ingest_into, write_text
from tests.videos import write_clip
from vidpipe.datasets.cards import card
from vidpipe.evaluation import metrics

CLASSES = 7
pytestmark = pytest.mark.filterwarnings("ignore:y_pred contains classes")


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    source = tmp_path_factory.mktemp("scored") / "source"
    for number in range(40):
        split = "test" if number < 30 else "train"
        write_clip(source / split / f"c{number % CLASSES}/{number}.mp4", number, count=2)
    (source / "test/c0/broken.mp4").touch()
    return ingest_folder(source)


def truth(store, split="test"):
    dataset = vidpipe.ClipDataset(store, split, train=False)
    return dataset.ids, dataset.clips["label"].to_numpy()


@given(st.integers(0, 999), st.integers(1, 4))
def test_metrics_agree_with_scikit_learn(store, seed, views):
    ids, labels = truth(store)
    logits = np.random.default_rng(seed).normal(size=(30, views, CLASSES)) * 3
    means = softmax(logits, axis=2).mean(axis=1)
    for scores in (logits, softmax(logits, axis=2)):
        result = vidpipe.evaluate(store, {"id": ids, "scores": scores})
        assert result["top1"] == sk.accuracy_score(labels, means.argmax(1))
        assert result["top5"] == sk.top_k_accuracy_score(labels, means, k=5)
        balanced = sk.balanced_accuracy_score(labels, means.argmax(1))
        assert result["mean_class_accuracy"] == pytest.approx(balanced)
    counts = [result[key] for key in ("split", "listed", "scored", "unavailable", "views")]
    assert counts == ["test", 31, 30, 1, views]
    raw = vidpipe.evaluate(store, {"id": ids, "scores": logits}, average="logits")
    assert raw["top1"] == sk.accuracy_score(labels, logits.mean(1).argmax(1))


@given(st.integers(0, 999))
def test_average_precision_agrees_with_scikit_learn_on_ties(seed):
    rng = np.random.default_rng(seed)
    scores, targets = rng.integers(5, size=(30, 4)) / 4, rng.random((30, 4)) < 0.3
    targets[0] = True
    expected = sk.average_precision_score(targets, scores)
    assert metrics.mean_average_precision(scores, targets) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (
            lambda ids, x: {"id": ids[1:], "scores": x[1:]},
            "1 of the 30 usable clips of test have no",
        ),
        (lambda ids, x: {"id": [*ids, ids[0]], "scores": x[[*range(30), 0]]}, "scored twice"),
        (lambda ids, x: {"id": [*ids[1:], "other"], "scores": x}, "not usable clips of test"),
        (lambda ids, x: {"id": ids, "scores": x[:, 1:]}, r"shape \(30, 6\), not \(30, 7\)"),
        (lambda ids, x: {"id": ids, "scores": x * np.nan}, "not finite"),
        (lambda ids, x: dict(zip(ids, [x[:2], *x[1:]], strict=True)), "number of views"),
    ],
)
def test_scores_must_cover_the_split_exactly(store, change, message):
    with pytest.raises(vidpipe.ScoresError, match=message):
        vidpipe.evaluate(store, change(truth(store)[0], np.ones((30, CLASSES))))


def test_every_file_form_gives_the_same_result(store, tmp_path, cli):
    ids, _ = truth(store)
    scores = np.random.default_rng(0).normal(size=(30, CLASSES))
    expected = vidpipe.evaluate(store, {"id": ids, "scores": scores})
    np.savez(tmp_path / "a.npz", ids=ids, logits=scores)
    (tmp_path / "b.json").write_text(json.dumps(dict(zip(ids, scores.tolist(), strict=True))))

    def table(name, header, values):
        lines = [",".join(map(str, [i, *row])) for i, row in zip(ids, values.tolist(), strict=True)]
        return write_text(tmp_path / name, ",".join(map(str, ["id", *header])), *lines)

    table("c.csv", range(CLASSES), scores)
    table("d.csv", [f"score_{n + 1}" for n in range(CLASSES)], scores)
    as_excel_saves_it(table("e.csv", store.classes[::-1], scores[:, ::-1]))
    for name in ("a.npz", "b.json", "c.csv", "d.csv", "e.csv"):
        assert json.loads(cli("evaluate", store.location.url, name, "--json").stdout) == expected
    text = cli("evaluate", store.location.url, "a.npz").stdout
    assert expected["fingerprint"] in text and "31 listed, 30 scored, 1 unavailable" in text


def test_files_that_would_run_code_or_hide_a_repeat_are_refused(store, tmp_path, cli):
    np.savez(tmp_path / "a.npz", id=np.array(["x"], object), scores=np.ones((1, CLASSES)))
    (tmp_path / "b.json").write_text('{"x": [1], "x": [2]}')
    for name, message in [("a.npz", "plain arrays"), ("b.json", "scored twice")]:
        result = cli("evaluate", store.location.url, name)
        assert result.exit_code == 1 and message in result.stderr


def test_several_splits_give_their_mean(store):
    sets = []
    for split, shift in [("test", 0), ("train", 1)]:
        ids, labels = truth(store, split)
        sets.append({"id": ids, "scores": np.eye(CLASSES)[(labels + shift) % CLASSES]})
    result = vidpipe.evaluate(store, sets)
    assert [x["top1"] for x in result["splits"]] == [1, 0] and result["mean"]["top1"] == 0.5
    assert len({each["fingerprint"] for each in result["splits"]}) == 2


def test_mirrored_views_are_swapped_back(motion_store):
    dataset = vidpipe.ClipDataset(motion_store, "test", train=False, crop=vidpipe.TenCrop(8, 8))
    evaluator = vidpipe.Evaluator(dataset)
    for batch in vidpipe.Loader(dataset, 4):
        # Right about what it sees, and surer of the mirror images.
        evaluator.add(
            batch, np.eye(4)[batch["label"]] * (1 + 9 * batch["flipped"].numpy()[:, None])
        )
    assert evaluator.result()["top1"] == 1
    assert vidpipe.evaluate(motion_store, evaluator.scores())["top1"] == 1


def test_multi_label_data_gets_mean_average_precision(source, tmp_path):
    write_text(source / "t.csv", "path,labels", "a/0.mp4,x;y", "a/1.mp4,y", "a/2.mp4,z", "b/0.mp4,")
    scores = {"a/0": [2, -1, 3], "a/1": [0, 4, -2], "a/2": [3, 1, 0], "b/0": [0, 0, 0]}
    result = vidpipe.evaluate(ingest_into(tmp_path, "csv", source), scores)
    expected = sk.average_precision_score(
        [[1, 1, 0], [0, 1, 0], [0, 0, 1]], list(scores.values())[:3]
    )
    assert result["mean_average_precision"] == pytest.approx(expected) and result["unlabelled"] == 1


def test_epic_verbs_nouns_actions_and_subsets(tmp_path):
    rng = np.random.default_rng(0)
    verbs, nouns = rng.choice([0, 1, 2, 50], 40), rng.choice([0, 1, 250], 40)
    lines = [
        f"{n},P{18 if n < 10 else 11}_01,00:00:00.10,00:00:00.20,{verbs[n]},{nouns[n]}"
        for n in range(40)
    ]
    write_text(
        tmp_path / "d/EPIC_100_validation.csv", HEADER.replace("uid", "narration_id"), *lines
    )
    write_long_video(tmp_path, 30, seconds=1)
    for name in ("P18_01.MP4", "P11_01.MP4"):
        (tmp_path / "d" / name).symlink_to(tmp_path / "P01/P01_01.MP4")
    verb = rng.normal(size=(40, 97)) + 3 * np.eye(97)[verbs]
    noun = rng.normal(size=(40, 300)) + 3 * np.eye(300)[nouns]
    scores = {"id": list(map(str, range(40))), "verb": verb, "noun": noun}
    result = vidpipe.evaluate(ingest_into(tmp_path, "epic100", tmp_path / "d"), scores)[
        "label_sets"
    ]
    assert (
        vidpipe.evaluate(tmp_path / "store", scores, label="noun")["top1"] == result["noun"]["top1"]
    )
    both = (verb.argmax(1) == verbs) & (noun.argmax(1) == nouns)
    joint = (verb[:, :, None] + noun[:, None]).reshape(40, -1)
    top5 = (np.argsort(-joint)[:, :5] == (300 * verbs + nouns)[:, None]).any(axis=1)
    assert (result["action"]["top1"], result["action"]["top5"]) == (both.mean(), top5.mean())
    assert 0 < both.mean() < top5.mean() < 1
    assert result["action"]["unseen"]["top1"] == both[:10].mean()
    assert result["action"]["tail"]["top1"] == both[(verbs == 50) | (nouns == 250)].mean()
    assert 50 in card("epic100")["class_subsets"]["tail"]["verb"]
    expected = sk.precision_recall_fscore_support(
        verbs, verb.argmax(1), labels=[50], average="macro"
    )
    assert (result["verb"]["tail"]["precision"], result["verb"]["tail"]["recall"]) == expected[:2]


def test_flips_may_be_written_as_words(motion_store):
    ids, labels = truth(motion_store)
    scores = {"id": np.array(ids)[:, None], "scores": np.eye(4)[labels], "action": labels}
    assert vidpipe.evaluate(motion_store, scores | {"flipped": ["False"] * 4})["top1"] == 1
    assert vidpipe.evaluate(motion_store, scores | {"is_flipped": ["true"] * 4})["top1"] == 0.5
