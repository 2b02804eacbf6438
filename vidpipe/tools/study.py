"""Stimuli and trial lists for a study with people, after Kumar and Giese."""

import csv
import io
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from tqdm import tqdm

from vidpipe.datasets.mirror import class_index
from vidpipe.errors import StoreError, require
from vidpipe.locations import Location, PathLike
from vidpipe.media.encode import write_for_browsers
from vidpipe.records import clip_rng
from vidpipe.store.store import Store, open_store
from vidpipe.store.writing import digest_of, draft, publish, require_empty, write_text

SUB_BLOCKS = 5


class _Stimulus(NamedTuple):
    clip: str
    class_name: str
    stream: str

    def path(self, seed: int) -> str:
        """Neither its name nor its place among the files tells its class."""
        return f"stimuli/{digest_of(seed, self.clip, self.stream)[:16]}.mp4"


def export_study(
    store: PathLike | Store | None,
    output: PathLike,
    *,
    participants: int = 1,
    classes: Sequence[str] | None = None,
    streams: Sequence[str] | None = None,
    split: str | None = None,
    train_clips: int = 4,
    test_clips: int = 15,
    seed: int = 0,
    progress: bool = True,
) -> dict[str, Any]:
    """A labelled RGB block, then a test block for each stream, all on the same test clips.

    The first stream is always tested first, and the order of the others rotates.
    """
    store, target = open_store(store), Location.of(output)
    streams = list(streams or ["rgb", "afd", "aff"])
    require(1 <= participants <= 10_000, f"participants is {participants}; use 1 to 10,000")
    require(train_clips >= 1, "train_clips must be at least 1")
    require(
        test_clips > 0 == test_clips % SUB_BLOCKS, f"test_clips must be a multiple of {SUB_BLOCKS}"
    )
    require(not store.contents.label_set().multi_label, "a study needs one label for each clip")
    for name in streams:
        require(store.stream(name).kind not in ("flow", "skeleton"), f"{name} is not a video")
    require_empty(target)
    names = store.classes
    labels = sorted({class_index(names, x) for x in classes} if classes else range(len(names)))
    train_split, test_split = _splits(store, split)
    training = _chosen(store, train_split, [store.root], labels, train_clips, seed)
    tests = _chosen(store, test_split, streams, labels, test_clips, seed)

    lists = {}
    for number in range(participants):
        rng, turn = clip_rng("participant", seed, number), number % max(len(streams) - 1, 1)
        folder = f"participant_{number + 1:0{max(len(str(participants)), 2)}d}"
        lists[f"{folder}/block_0_training.csv"] = list(_trials(training, store.root, 1, rng))
        for block, name in enumerate([streams[0], *streams[1 + turn :], *streams[1 : 1 + turn]], 1):
            lists[f"{folder}/block_{block}_{name}.csv"] = list(
                _trials(tests, name, SUB_BLOCKS, rng)
            )
    stimuli = {each.path(seed): each for trials in lists.values() for _, each in trials}
    for path in tqdm(sorted(stimuli), desc="study", unit=" videos", disable=not progress):
        reader = store.reader(stimuli[path].clip, stimuli[path].stream)
        with draft(target, "stimuli") as file:
            write_for_browsers(reader.pictures(), file, reader.encoding.fps, doubled=True)
            publish(target, file, path)
    for path, trials in lists.items():
        write_text(target, path, _conditions(trials, seed))
    return {"output": str(target), "videos": len(stimuli), "lists": list(lists)}


def _splits(store: Store, test: str | None) -> tuple[str, str]:
    usual = [name for name in ("split1/test", "test", "val") if name in store.splits]
    require(bool(test or usual), f"name the test clips with --split: {', '.join(store.splits)}")
    test = test or usual[0]
    train = test[: test.rfind("/") + 1] + "train"
    require(train != test, "the test clips cannot be the training clips")
    return train, test


def _chosen(
    store: Store, split: str, streams: Sequence[str], labels: Sequence[int], count: int, seed: int
) -> dict[str, list[str]]:
    """By class. Clips of one group look alike, so each group gives one before any gives two."""
    table = store.manifest.select(["id", "label", "group"]).take(store.usable(split, streams).rows)
    rows, chosen = table.sort_by("id").to_pylist(), {}
    for label in labels:
        name, seen = store.classes[label], dict[str, int]()
        ranked: list[tuple[int, int, str]] = []
        own = [row for row in rows if row["label"] == label]
        if len(own) < count:
            raise StoreError(
                f"{name} has {len(own)} usable clips in {split}, and the study needs {count}. "
                "Choose --classes, or fewer clips."
            )
        for row in (own[i] for i in clip_rng(name, seed).permutation(len(own))):
            group = row["group"] or row["id"]
            seen[group] = seen.get(group, 0) + 1
            ranked.append((seen[group], len(ranked), row["id"]))
        chosen[name] = [clip_id for _, _, clip_id in sorted(ranked)[:count]]
    return chosen


def _trials(
    clips: dict[str, list[str]], stream: str, sub_blocks: int, rng: np.random.Generator
) -> Iterator[tuple[int, _Stimulus]]:
    """Each sub-block has every class equally often."""
    dealt = {name: rng.permutation(ids).tolist() for name, ids in clips.items()}
    for part in range(sub_blocks):
        own = [
            _Stimulus(x, name, stream) for name, ids in dealt.items() for x in ids[part::sub_blocks]
        ]
        yield from ((part + 1, own[i]) for i in rng.permutation(len(own)))


def _conditions(trials: Sequence[tuple[int, _Stimulus]], seed: int) -> str:
    writer = csv.writer(text := io.StringIO())
    writer.writerow(["trial", "sub_block", "video", "condition", "correct_class", "clip"])
    for number, (part, each) in enumerate(trials, 1):
        names = _as_text(each.class_name), _as_text(each.clip)
        writer.writerow([number, part, each.path(seed), each.stream, *names])
    return text.getvalue()


def _as_text(cell: str) -> str:
    """Spreadsheets take these starts for a formula, and PsychoPy evaluates `[...]` and `$...`."""
    return f"'{cell}" if cell.startswith(tuple("=+-@[$\t\r")) else cell
