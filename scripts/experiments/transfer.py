"""Train on ordinary video, and test on renderings that show only its motion.

STORE holds UCF101, of which the UCF5 classes of split 1 are used. They are copied into two stores
under --work, so that only test clips are ever rendered. A later run reuses those.

Example: python scripts/experiments/transfer.py ucf.vidpipe --small
"""

import functools
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import cg2
import click
import numpy as np
import torch
from reporting import json_option, launch, log, mean_and_range, show, table
from torch import nn

import vidpipe

UCF5 = ("JumpingJack", "Lunges", "PullUps", "PushUps", "Swing")
CONDITIONS = ("rgb", "afd", "aff")
# Whether it sees pixels, which flow colour it sees, and the published accuracies.
MODELS = {
    "cg2": (True, "hsv", "0.95 / 0.68 / 0.64"),
    "no_gate": (True, "hsv_ungated", "0.96 / 0.61 / 0.33"),
    "rgb_only": (True, None, "0.96 / 0.25 / 0.20"),
    "flow_only": (False, "hsv", "0.77 / 0.68 / 0.61"),
    "flow_only_no_gate": (False, "hsv_ungated", ""),
}
SAMPLERS = {"pixels": vidpipe.Dense(16, 5), "motion": vidpipe.Dense(13, 6)}
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


def copy_side(store: vidpipe.Store, side: str, work: Path) -> vidpipe.Store:
    """The stored bitstreams, as they are."""
    clips = vidpipe.ClipDataset(store, f"split1/{side}", train=False).clips.to_pylist()
    clips = [clip for clip in clips if store.classes[clip["label"]] in UCF5]
    if not clips:
        raise click.UsageError(f"split1/{side} of this store has no clip of {', '.join(UCF5)}")
    videos, copy = work / side, work / f"{side}.vidpipe"
    for clip in clips:
        path = videos / side / store.classes[clip["label"]] / f"{Path(clip['id']).name}.mp4"
        path.parent.mkdir(parents=True, exist_ok=True)
        data = store.open(clip["id"]).getvalue()
        if not path.exists() or path.read_bytes() != data:
            path.write_bytes(data)
    vidpipe.ingest("folder", videos, copy, keep_bitstream=True)
    return vidpipe.open(copy)


def build_streams(train: vidpipe.Store, test: vidpipe.Store, raft: bool) -> dict[str, str]:
    """Returns each condition's picture stream. The scale is fitted on training clips alone."""
    pictures = {"rgb": "rgb", "afd": "afd" + "_raft" * raft, "aff": "aff" + "_raft" * raft}
    vidpipe.render_afd(test, name=pictures["afd"], paper=raft)
    vidpipe.render_aff(test, name=pictures["aff"], paper=raft)
    for colour in ("hsv", "hsv_ungated"):
        summary = vidpipe.render_hsv(train, name=colour, gate=colour == "hsv")
        options = {"gate": colour == "hsv", "scale": summary["streams"][colour]["recipe"]["scale"]}
        for picture in pictures.values():
            vidpipe.render_hsv(test, parent=picture, name=colour_stream(picture, colour), **options)
    return pictures


def colour_stream(picture: str, colour: str) -> str:
    return colour if picture == "rgb" else f"{picture}_{colour}"


def streams_of(model: str, picture: str) -> dict[str, str]:
    has_pixels, colour, _ = MODELS[model]
    motion = {"motion": colour_stream(picture, colour)} if colour else {}
    return ({"pixels": picture} if has_pixels else {}) | motion


def labels_of(store: vidpipe.Store) -> dict[str, int]:
    """Of the clips that have every stream, numbered as in UCF5 whichever classes are there."""
    clips = vidpipe.ClipDataset(store, train=False, streams=list(store.streams)).clips.to_pylist()
    return {clip["id"]: UCF5.index(store.classes[clip["label"]]) for clip in clips}


@dataclass(frozen=True)
class Paper:
    """X3D at full size, on the protocol `cg2-x3d`."""

    stores: dict[str, vidpipe.Store]
    labels: dict[str, dict[str, int]]
    batch_size: int
    pretrained: bool = True
    epochs, rate, seeds = 10, 3e-4, 5

    def backbone(self, key: str) -> tuple[nn.Module, int]:
        return cg2.x3d(key, self.pretrained)

    def batches(self, side: str, streams: dict[str, str], seed: int, epochs: int) -> Iterator[dict]:
        dataset = vidpipe.ClipDataset(
            self.stores[side],
            train=side == "train",
            protocol="cg2-x3d",
            streams=streams,
            sampler={key: SAMPLERS[key] for key in streams},
            sizes={"motion": 182} if "motion" in streams else {},
            ids=self.labels[side],
            seed=seed,
        )
        loader = vidpipe.Loader(dataset, self.batch_size, num_workers=torch.get_num_threads())
        for _epoch in range(epochs):
            yield from loader


@dataclass(frozen=True, eq=False)
class Small:
    """Three layers on 48 px. At that size decoding would dominate, so clips are held in memory."""

    stores: dict[str, vidpipe.Store]
    labels: dict[str, dict[str, int]]
    batch_size: int
    epochs, rate, seeds, size, margin = 30, 3e-3, 3, 48, 8

    def backbone(self, key: str) -> tuple[nn.Module, int]:
        return cg2.three_layers()

    @functools.cache  # noqa: B019 (there is one instance)
    def clips(self, side: str, stream: str, flip: int) -> list[np.ndarray]:
        """vidpipe does the flip, and so turns the hue of flow colour too."""
        dataset = vidpipe.ClipDataset(
            self.stores[side],
            train=False,
            streams=[stream],
            sampler=vidpipe.WholeClip(),
            crop=vidpipe.CenterCrop(self.size + self.margin, self.size + self.margin),
            flip=flip,
            ids=self.labels[side],
        )
        batches = vidpipe.Loader(dataset, num_workers=torch.get_num_threads())
        return [batch[stream][0].numpy().copy() for batch in batches]

    def batches(self, side: str, streams: dict[str, str], seed: int, epochs: int) -> Iterator[dict]:
        ids, rng = list(self.labels[side]), np.random.default_rng(seed)
        for _epoch in range(epochs):
            order = rng.permutation(len(ids))
            for part in np.array_split(order, -(-len(ids) // self.batch_size)):
                samples = [self.sample(side, streams, index, rng) for index in part]
                yield torch.utils.data.default_collate(samples) | {"id": [ids[i] for i in part]}

    def sample(self, side: str, streams: dict[str, str], index: int, rng: np.random.Generator):
        is_training = side == "train"
        flip, seed = int(is_training and rng.random() < 0.5), rng.integers(1 << 32)
        x, y = rng.integers(self.margin + 1, size=2) if is_training else [self.margin // 2] * 2
        arrays = {}
        for key, stream in streams.items():
            clip = self.clips(side, stream, flip)[index]
            shared = np.random.default_rng(seed) if is_training else None
            frames = SAMPLERS[key].indices(vidpipe.Draw(clip.shape[1], rng=shared))
            arrays[key] = clip[:, frames, y : y + self.size, x : x + self.size]
        return arrays


def logits_and_labels(model: nn.Module, batch: dict, labels: dict[str, int]):
    inputs = vidpipe.normalize(batch, DEVICE, mean=[0.45] * 3, std=[0.225] * 3)
    return model(inputs), torch.tensor([labels[clip_id] for clip_id in batch["id"]], device=DEVICE)


def train(setting: Paper | Small, name: str, seed: int, epochs: int) -> nn.Module:
    torch.manual_seed(seed)
    streams = streams_of(name, "rgb")
    model = cg2.TwoStreams({key: setting.backbone(key) for key in streams}, len(UCF5)).to(DEVICE)
    optimizer = torch.optim.Adam(model.parameters(), setting.rate)
    steps = epochs * -(-len(setting.labels["train"]) // setting.batch_size)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, steps)
    for batch in setting.batches("train", streams, seed, epochs):
        outputs = logits_and_labels(model, batch, setting.labels["train"])
        optimizer.zero_grad()
        nn.functional.cross_entropy(*outputs, label_smoothing=0.1).backward()
        nn.utils.clip_grad_norm_(model.parameters(), 5)
        optimizer.step()
        if isinstance(setting, Small):  # the paper keeps its rate
            schedule.step()
    return model.eval()


@torch.no_grad()
def accuracy(setting: Paper | Small, model: nn.Module, streams: dict[str, str]) -> float:
    labels, right = setting.labels["test"], 0
    for batch in setting.batches("test", streams, 0, 1):
        logits, truth = logits_and_labels(model, batch, labels)
        right += int((logits.argmax(dim=1) == truth).sum())
    return right / len(labels)


@click.command(help=__doc__, context_settings={"show_default": True})
@click.argument("store", required=False)
@click.option("--work", type=click.Path(path_type=Path), default="transfer-work")
@click.option("--small", is_flag=True, help="Three layers from scratch, on DIS renderings.")
@click.option("--dis", is_flag=True, help="Drive the renderings by DIS, and not by RAFT.")
@click.option("--from-scratch", is_flag=True, help="Download no Kinetics weights.")
@click.option("--seeds", type=click.IntRange(1), help="From 42.  [default: 5, or 3 if small]")
@click.option("--epochs", type=click.IntRange(1), help="[default: 10, or 30 if small]")
@click.option("--batch-size", type=click.IntRange(1), default=8)
@click.option("--model", "models", type=click.Choice(list(MODELS)), multiple=True, default=MODELS)
@json_option
def main(store, work, small, dis, from_scratch, seeds, epochs, batch_size, models, as_json) -> None:
    store, start = vidpipe.open(store), time.perf_counter()
    work = work / vidpipe.info(store)["fingerprint"]
    stores = {side: copy_side(store, side, work) for side in ("train", "test")}
    pictures = build_streams(*stores.values(), raft=not (small or dis))
    data = stores, {side: labels_of(each) for side, each in stores.items()}, batch_size
    setting = Small(*data) if small else Paper(*data, pretrained=not from_scratch)
    built, runs = time.perf_counter(), {name: {x: [] for x in CONDITIONS} for name in models}
    for name in models:
        for seed in range(42, 42 + (seeds or setting.seeds)):
            model = train(setting, name, seed, epochs or setting.epochs)
            for condition, values in runs[name].items():
                values.append(accuracy(setting, model, streams_of(name, pictures[condition])))
            log(f"{name}, seed {seed}: " + ", ".join(f"{x[-1]:.2f}" for x in runs[name].values()))
    report(
        runs,
        setting.labels,
        {"streams": built - start, "training": time.perf_counter() - built},
        as_json,
    )


def report(runs: dict, labels: dict, seconds: dict, as_json: bool) -> None:
    largest = max(Counter(labels["test"].values()).values()) / len(labels["test"])
    counts = {side: len(each) for side, each in labels.items()}
    results, rows = {"clips": counts, "largest_class": largest, "seconds": seconds}, []
    for name, by_seed in runs.items():
        means = {condition: float(np.mean(values)) for condition, values in by_seed.items()}
        transfer = (means["afd"] + means["aff"]) / 2
        results[name] = {**means, "transfer": transfer, "by_seed": by_seed}
        rows.append([name, *map(mean_and_range, by_seed.values()), transfer, MODELS[name][2]])
    header = ["Accuracy", "RGB", "AFD", "AFF", "Transfer score", "Published RGB / AFD / AFF"]
    about = (
        f"{counts['train']} training and {counts['test']} test clips, of which the largest class "
        f"is {largest:.2f}. Streams took {seconds['streams']:.0f} s, and training and testing "
        f"{seconds['training']:.0f} s."
    )
    show(results, f"{table(header, rows)}\n\n{about}", as_json)


if __name__ == "__main__":
    launch(main)
