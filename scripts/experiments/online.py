"""Offline, streaming and online recognition in three kitchens, seen and unseen.

STORE comes from `vidpipe ingest epic-domains --untrimmed`. Without it, drawn videos are used.

Example: python scripts/experiments/online.py
"""

import tempfile
from pathlib import Path

import click
import numpy as np
import torch
from kitchens import DOMAINS, write_kitchens
from reporting import json_option, launch, log, show, table
from torch import nn

import vidpipe
from vidpipe import online

LENGTH, CROP = 8, vidpipe.CenterCrop(24, short_side=24)
# I3D on the real kitchens, seen / unseen. The untrimmed figures were read from a plot.
PUBLISHED = {
    "offline": "0.67 / 0.42",
    "streaming": "0.63 / 0.41",
    "dynamic": "0.52 / -",
    "two_fold": "0.60 / -",
    "true": "0.64 / -",
}


class Network(nn.Module):
    def __init__(self, classes: int) -> None:
        super().__init__()
        layers = []
        for inputs, outputs, stride in [(3 * LENGTH, 32, 2), (32, 48, 2), (48, 64, 1)]:
            layers += [nn.Conv2d(inputs, outputs, 3, stride, 1), nn.BatchNorm2d(outputs), nn.ReLU()]
        self.body, self.head = nn.Sequential(*layers), nn.Linear(64, classes)

    def forward(self, windows: np.ndarray) -> tuple[torch.Tensor, torch.Tensor]:
        """Takes (T, H, W, 3), or a batch of those. Frames are stacked as channels."""
        x = torch.from_numpy(windows / np.float32(64)).reshape(-1, *windows.shape[-4:])
        x = (x - x.mean(dim=1, keepdim=True) * 0.8).permute(0, 1, 4, 2, 3).flatten(1, 2)
        features = self.body(x).mean(dim=(2, 3))
        return features, self.head(features)


def train(store: vidpipe.Store, split: str, steps: int) -> Network:
    """On windows from within the actions."""
    clips, labels = [], []
    for video in online.videos(store, split, trimmed=True, crop=CROP):
        frames = video.frames()
        for action in video.actions:
            clips.append(np.stack([next(frames) for _ in range(action.start, action.end)]))
            labels.append(action.label)
    if not clips:
        raise click.UsageError(f"the store has no video of {split}")
    torch.manual_seed(0)
    model, rng, sampler = (
        Network(len(store.classes)),
        np.random.default_rng(0),
        vidpipe.Dense(LENGTH),
    )
    optimizer = torch.optim.Adam(model.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 5e-3, steps)
    for _step in range(steps):
        chosen = rng.integers(len(clips), size=64)
        batch = [clips[i][sampler.indices(vidpipe.Draw(len(clips[i]), rng=rng))] for i in chosen]
        targets = torch.tensor([labels[i] for i in chosen])
        optimizer.zero_grad()
        nn.functional.cross_entropy(
            model(np.stack(batch))[1], targets, label_smoothing=0.1
        ).backward()
        optimizer.step()
        schedule.step()
    return model.eval()


@torch.inference_mode()
def test(store: vidpipe.Store, source: str, model: Network) -> tuple[dict, dict]:
    """Returns results by protocol and domain, and what was calibrated on the training videos."""

    def recorded(split: str, trimmed: bool) -> list[online.Recording]:
        videos = online.videos(store, split, trimmed=trimmed, crop=CROP)
        return [online.record(model, video, LENGTH) for video in videos]

    training = recorded(f"{source}/train", trimmed=False)
    delta = online.calibrate_delta(training)
    one, two = (online.calibrate_threshold(training, delta=each) for each in (None, delta))
    results = {}
    for target in DOMAINS:
        videos = online.videos(store, f"{target}/test", crop=CROP)
        trimmed, whole = (recorded(f"{target}/test", each) for each in (True, False))
        protocols = {
            "offline": online.evaluate_offline(videos, model, vidpipe.Dense(LENGTH, views=5)),
            "streaming": online.evaluate(trimmed, "true"),
            "online_trimmed": online.evaluate(trimmed, online.Dynamic(one)),
            "no_clearing": online.evaluate(whole),
            "static": online.evaluate(whole, online.Static(64)),
            "dynamic": online.evaluate(whole, online.Dynamic(one)),
            "two_fold": online.evaluate(whole, online.Dynamic(two), delta=delta),
            "true": online.evaluate(whole, "true"),
        }
        for name, result in protocols.items():
            results.setdefault(name, {})[target] = result
    return results, {"delta": delta, "threshold": one, "two_fold_threshold": two}


def report(runs: dict, calibrated: dict, as_json: bool) -> None:
    results, rows = {}, []
    for name, by_source in runs.items():
        results[name] = summary = online.seen_unseen(by_source)
        cells = [summary["table"][source][target] for source in DOMAINS for target in DOMAINS]
        rows.append([name, summary["seen"], summary["unseen"], PUBLISHED.get(name, ""), *cells])
    seen = [runs["true"][domain][domain] for domain in DOMAINS]
    shares = {
        x: float(np.mean([r["top1_by_share"][x] for r in seen])) for x in seen[0]["top1_by_share"]
    }
    speed = {
        "latency_ms": float(np.mean([each["latency_ms"]["median"] for each in seen])),
        "frames_per_second": float(np.mean([each["frames_per_second"] for each in seen])),
    }
    counts = {key: sum(each[key] for each in seen) for key in ("scored", "unavailable")}
    results |= {"top1_by_share": shares, **speed, **counts, "calibrated": calibrated}
    header = [
        "Top-1",
        "Seen",
        "Unseen",
        "Published",
        *(f"{a}>{b}" for a in DOMAINS for b in DOMAINS),
    ]
    curve = table(["Share seen", *(f"{x:.0%}" for x in shares)], [["true, seen", *shares.values()]])
    about = (
        f"{counts['scored']:,} test actions, and {counts['unavailable']:,} unavailable. "
        f"A step takes {speed['latency_ms']:.2f} ms; with decoding, that is "
        f"{speed['frames_per_second']:,.0f} frames a second."
    )
    show(results, f"{table(header, rows)}\n\n{curve}\n\n{about}", as_json)


@click.command(help=__doc__, context_settings={"show_default": True})
@click.argument("store", required=False)
@click.option("--steps", type=click.IntRange(2), default=1500, help="Of training, in each kitchen.")
@click.option("--actions", type=click.IntRange(8), default=48, help="In each drawn video.")
@json_option
def main(store: str | None, steps: int, actions: int, as_json: bool) -> None:
    torch.set_num_threads(1)
    runs, calibrated = {}, {}
    with tempfile.TemporaryDirectory() as scratch:
        if store is None:
            write_kitchens(Path(scratch), actions)
            store = f"{scratch}/store"
            vidpipe.ingest("epic-domains", scratch, store, untrimmed=True)
        opened = vidpipe.open(store)
        log(f"{len(opened.actions):,} actions")
        for source in DOMAINS:
            results, calibrated[source] = test(
                opened, source, train(opened, f"{source}/train", steps)
            )
            log(f"trained on {source}: {calibrated[source]}")
            for name, by_target in results.items():
                runs.setdefault(name, {})[source] = by_target
    report(runs, calibrated, as_json)


if __name__ == "__main__":
    launch(main)
