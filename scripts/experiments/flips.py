"""Do views and flips matter? Six classes, of which two are each other's mirror image.

Example: python scripts/experiments/flips.py
"""

import tempfile
from pathlib import Path

import click
import torch
from reporting import json_option, launch, log, mean_and_range, show, table
from torch import nn

import vidpipe

# Whether frames are averaged, the chance of a flip, the store, and the reference for 1 and 5 views.
RUNS = {
    "frames_averaged": (True, 0, "swap", "0.58 to 0.65", "0.62 to 0.65"),
    "no_flip": (False, 0, "swap", "0.81 to 0.86", "0.95 to 0.98"),
    "flip_keep": (False, 0.5, "keep", "0.70 to 0.77", "0.79 to 0.80"),
    "flip_swap": (False, 0.5, "swap", "0.81 to 0.85", "0.97 to 0.98"),
}


def network(classes: int, averaged: bool) -> nn.Module:
    """With kernels one frame deep, the global mean averages the frames and sees no order."""
    depth = 1 if averaged else 3
    return nn.Sequential(
        nn.Conv3d(1, 8, (depth, 5, 5), (1, 2, 2), (depth // 2, 2, 2)),
        nn.BatchNorm3d(8),
        nn.ReLU(),
        nn.Conv3d(8, 16, (depth, 3, 3), 1, (depth // 2, 1, 1)),
        nn.BatchNorm3d(16),
        nn.ReLU(),
        nn.AdaptiveAvgPool3d(1),
        nn.Flatten(),
        nn.Linear(16, classes),
    )


def grey(batch: dict) -> torch.Tensor:
    return (batch["rgb"][:, :1].float() - 78) / 100


def train(store: Path, averaged: bool, flip: float, seed: int, epochs: int) -> nn.Module:
    torch.manual_seed(seed)
    sampler = vidpipe.Dense(8, stride=2)
    dataset = vidpipe.ClipDataset(store, "train", train=True, sampler=sampler, flip=flip, seed=seed)
    loader = vidpipe.Loader(dataset, batch_size=50, num_workers=2)
    model = network(len(dataset.classes), averaged)
    optimizer = torch.optim.Adam(model.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 3e-3, epochs * len(loader))
    for _epoch in range(epochs):
        for batch in loader:
            optimizer.zero_grad()
            nn.functional.cross_entropy(model(grey(batch)), batch["label"]).backward()
            optimizer.step()
            schedule.step()
    return model.eval()


@torch.no_grad()
def accuracy(model: nn.Module, store: Path, views: int) -> float:
    sampler = vidpipe.Dense(8, stride=2, views=views)
    dataset = vidpipe.ClipDataset(store, "test", train=False, sampler=sampler)
    evaluator = vidpipe.Evaluator(dataset)
    for batch in vidpipe.Loader(dataset, batch_size=100):
        evaluator.add(batch, model(grey(batch)))
    return evaluator.result()["top1"]


@click.command(help=__doc__, context_settings={"show_default": True})
@click.option("--seeds", type=click.IntRange(1), default=3)
@click.option("--epochs", type=click.IntRange(1), default=30)
@click.option("--videos", type=(int, int), default=(120, 100), help="Training and test, per class.")
@json_option
def main(seeds: int, epochs: int, videos: tuple[int, int], as_json: bool) -> None:
    torch.set_num_threads(1)
    runs = {name: {1: [], 5: []} for name in RUNS}
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        counts = dict(zip(("train", "test"), videos, strict=True))
        vidpipe.write_shapes(folder / "videos", counts, size=16, noise=0.2)
        # The names `left` and `right` are enough for the swap. Stating no pairs makes the mistake.
        vidpipe.ingest("folder", folder / "videos", folder / "swap")
        vidpipe.ingest("folder", folder / "videos", folder / "keep", mirror_pairs=[])
        for name, (averaged, flip, store, *_) in RUNS.items():
            for seed in range(seeds):
                model = train(folder / store, averaged, flip, seed, epochs)
                for views, values in runs[name].items():
                    values.append(accuracy(model, folder / store, views))
                log(f"{name}, seed {seed}: {runs[name][5][-1]:.3f} with five views")
    rows = [
        [name, mean_and_range(runs[name][1]), one, mean_and_range(runs[name][5]), five]
        for name, (*_, one, five) in RUNS.items()
    ]
    results = {name: sum(each[5]) / seeds for name, each in runs.items()}
    results["top1_by_views_and_seed"] = runs
    show(results, table(["Top-1", "1 view", "Reference", "5 views", "Reference"], rows), as_json)


if __name__ == "__main__":
    launch(main)
