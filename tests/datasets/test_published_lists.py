"""The real annotation files against the published counts."""

import csv
import shutil

import pytest

import vidpipe
from tests.stores import dry_run, ingest_into, listed, rows
from vidpipe.datasets.annotations import Annotation
from vidpipe.datasets.pickles import read_pickled_table

HMDB = {f"split{k}/{side}": n for k in "123" for side, n in [("train", 3570), ("test", 1530)]}
DOMAINS = {"D1": (1543, 435), "D2": (2495, 750), "D3": (3897, 974)}
DOMAIN_COUNTS = {
    f"{name}/{side}": count
    for name, counts in DOMAINS.items()
    for side, count in zip(("train", "test"), counts, strict=True)
}


@pytest.mark.parametrize(
    ("dataset", "path", "counts", "classes"),
    [
        ("hmdb51", "hmdb51", HMDB, 51),
        ("kinetics", "kinetics/cvdf/k400", {"val": 19906, "test": 39805}, 400),
        ("kinetics", "kinetics/activitynet_crawler", {"test": 38685}, 400),
        ("kinetics", "kinetics/deepmind/kinetics700_2020", {"val": 34198, "test": 67767}, 700),
        ("kinetics", "kinetics/deepmind/kinetics700_2020/test.csv", {"test": 67767}, 700),
        ("kinetics", "kinetics/third_party/k400_train_20000.csv", {"train": 20000}, 400),
        ("ssv2", "ssv2", {"val": 24777, "test": 27157}, 174),
        ("ssv2", "ssv2/something-something-v2-validation.json", {"val": 24777}, 174),
        ("diving48", "diving48", {"train": 15027, "test": 1970}, 48),
        ("epic55", "epic_kitchens_55", {"train": 28472, "test_s1": 8047, "test_s2": 2929}, 125),
        ("epic100", "epic_kitchens_100", {"val": 9668, "test": 13092}, 97),
        ("epic-domains", "epic_mmsada", DOMAIN_COUNTS, 8),
        ("epic-domains", "epic_mmsada/D2_test.pkl", {"D2/test": 750}, 8),
    ],
)
def test_counts(data, tmp_path, dataset, path, counts, classes):
    summary = dry_run(dataset, tmp_path, annotations=data / path)
    assert listed(summary) == counts and len(summary["classes"]) == classes


def test_diving48_v1_is_by_request(data):
    assert listed(dry_run("diving48", data / "diving48", edition="V1")) == {
        "train": 15943,
        "test": 2096,
    }


def test_ssv2_swaps_exactly_three_pairs(data):
    summary = dry_run("ssv2", data / "ssv2")
    pairs = [[summary["classes"].index(name) for name in x] for x in summary["mirrored_pairs"]]
    assert pairs == [[86, 87], [93, 94], [166, 167]] and summary["never_flipped"] == []


@pytest.mark.parametrize("name", [name.replace("/", "_") for name in DOMAIN_COUNTS])
def test_pickles_hold_the_rows_of_their_csv(data, name):
    path = data / "epic_mmsada" / name
    table = read_pickled_table(Annotation(name, path.with_suffix(".pkl").read_bytes()))
    expected = list(csv.DictReader(path.with_suffix(".csv").read_text().splitlines()))
    assert [dict(zip(table.columns, cells, strict=True)) for _, cells in table.rows] == expected


def test_epic_class_subsets(data):
    def sizes(dataset, folder, subset):
        label_sets = dry_run(dataset, data / folder)["label_sets"].values()
        return [len(each["class_subsets"][subset]) for each in label_sets]

    assert sizes("epic55", "epic_kitchens_55", "many_shot") == [26, 71, 819]
    assert sizes("epic100", "epic_kitchens_100", "tail")[:2] == [86, 228]


def test_ntu_counts_hold_with_the_excluded_samples_present(data, tmp_path):
    names = (data / "ntu_rgbd/third_party/ntu120_skes_available_name.txt").read_text().split()
    names += (data / "ntu_rgbd/NTU_RGBD120_samples_with_missing_skeletons.txt").read_text().split()
    for name in names:
        (tmp_path / f"{name}.skeleton").touch() if name.startswith("S0") else None
    summary = dry_run("ntu", tmp_path)
    assert listed(summary) == {
        **{"xset120/train": 54468, "xset120/test": 59477, "xsub/train": 40091, "xsub/test": 16487},
        **{"xsub120/train": 63026, "xsub120/test": 50919, "xview/train": 37646},
        "xview/test": 18932,
    }
    assert summary["clips"]["missing"] == 0 and "535 files" in summary["notes"][0]
    shutil.rmtree(tmp_path)


def test_hmdb51_groups_and_audit(data, tmp_path):
    store = ingest_into(tmp_path, "hmdb51", data / "hmdb51")
    found = rows(store).values()
    assert len(found) == 6766 and len({row["group"] for row in found}) == 1407
    assert sum(not row["splits"] for row in found) == 395
    assert sum(row["status"] == "ok" for row in found) == 8
    leaks = [x for x in vidpipe.audit(store)["findings"] if x["check"] == "leak"]
    assert [(x["level"], x["message"].split()[0]) for x in leaks] == [
        ("note", count) for count in ("457", "527", "529")
    ]


def test_kinetics_clips_as_they_are_named(data, tmp_path):
    summary = dry_run("kinetics", data / "kinetics/cvdf/k400")
    assert summary["splits"]["val"]["ok"] == 8 and "1 file in no list" in summary["notes"][0]
