"""A store as one HTML page that needs no other file."""

import base64
import io
import secrets
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from vidpipe import pages
from vidpipe.errors import StoreError, require
from vidpipe.loading.samplers import Dense
from vidpipe.locations import PathLike
from vidpipe.media.encode import COMPACT, write_for_browsers
from vidpipe.store.store import Store, open_store
from vidpipe.store.summary import info
from vidpipe.store.writing import output_file
from vidpipe.tools import drawing
from vidpipe.tools.audit import audit
from vidpipe.tools.showing import label_text, one_clip

MAX_CLIPS = 100

_FRAMES = 48
_MAX_FAILURES = 500
_MAX_DECODED_BY_AUDIT = 1000
_MARK = b"<!doctype html><!-- vidpipe preview -->"


def preview(
    store: PathLike | Store | None = None,
    output: PathLike | None = None,
    *,
    clips: int = 6,
    overwrite: bool = False,
) -> str:
    """Writes the page, by default to `./<store's name>.html`, and returns its path.

    An earlier preview is replaced. Any other file needs `overwrite`.
    """
    require(0 <= clips <= MAX_CLIPS, f"clips is {clips}; use 0 to {MAX_CLIPS}")
    store = open_store(store)
    title = str(store.location).rpartition("/")[2]
    output = output or f"{title.removesuffix('.vidpipe')}.html"
    target = output_file(output, [".html", ".htm"], overwrite or _is_preview(output))
    try:
        report = audit(store, max_decoded=_MAX_DECODED_BY_AUDIT, progress=False)
    except StoreError as error:  # the page is of most use when something is wrong
        problem = {"level": "problem", "message": f"The audit could not run: {error}", "clips": []}
        report = {"findings": [problem], "class_counts": {}}
    counts = (
        np.array([*report["class_counts"].values()], int).reshape(-1, len(store.classes) or 1).T
    )
    rows = [x for x in zip(store.classes, counts.tolist(), strict=False) if any(x[1])]
    page = pages.render(
        "preview.html",
        title=title,
        summary=info(store),
        clips=[_player(store, clip_id) for clip_id in _chosen(store, clips)],
        findings=report["findings"],
        class_counts=report["class_counts"],
        class_rows=rows,
        largest=counts.max(initial=1),
        unused_classes=(len(store.classes) - len(rows)) * bool(report["class_counts"]),
        max_failures=_MAX_FAILURES,
        nonce=secrets.token_hex(16),
    )
    with target as file:
        file.write(_MARK + page.encode())
    return str(output)


def _is_preview(output: PathLike) -> bool:
    if not Path(output).is_file():
        return False
    with Path(output).open("rb") as file:
        return file.read(len(_MARK)) == _MARK


def _chosen(store: Store, count: int) -> list[str]:
    """From as many classes as possible, and first from those that a flip changes."""
    if store.root not in store.streams or store.state(store.root) != "ready":
        return []
    rows = store.manifest.select(["id", "label"]).take(store.usable(None, [store.root]).rows)
    rows = rows.take(np.random.default_rng(0).permutation(len(rows)))
    if pa.types.is_list(rows["label"].type):
        return rows["id"][:count].to_pylist()
    labels, mirror = rows["label"].to_numpy(), store.contents.label_set().mirror
    _, firsts = np.unique(labels, return_index=True)
    firsts.sort()
    swapped = [x for x in firsts if labels[x] >= 0 and mirror[labels[x]] not in (labels[x], -1)]
    order = dict.fromkeys([*swapped[: -(-count // 2)], *firsts, *range(min(count, len(rows)))])
    return [rows["id"][row].as_py() for row in list(order)[:count]]


def _player(store: Store, clip_id: str) -> dict[str, Any]:
    encoding = store.reader(clip_id, store.root).encoding
    sampler, labels, videos = Dense(min(encoding.num_frames, _FRAMES)), [], []
    try:
        for flip in (False, True):
            dataset = one_clip(store, clip_id, None, sampler, flip)
            sample = dataset[0]
            if sample["flipped"] != flip:
                break
            tiles = drawing.drawn(sample, {k: x.stream for k, x in dataset.outputs.items()})
            # Tiles start on the encoder's blocks, so that none bleeds into the next.
            gap = -next(iter(tiles.values())).shape[2] % 16
            frames = (drawing.joined(x, axis=1, gap=gap) for x in zip(*tiles.values(), strict=True))
            write_for_browsers(frames, file := io.BytesIO(), encoding.fps, options=COMPACT)
            labels.append(label_text(dataset, sample))
            videos.append(base64.b64encode(file.getvalue()).decode())
    except StoreError as error:
        return {"id": clip_id, "label": "", "flipped_label": "", "error": str(error)}
    shapes = {name: (frames.shape[2], frames.shape[1]) for name, frames in tiles.items()}
    return {
        "id": clip_id,
        "label": labels[0],
        "flipped_label": labels[1] if labels[1:] else None,
        "fps": encoding.fps,
        "first": sample["frames"][0],
        "last": sample["frames"][-1],
        "tiles": [(k, n * (x[0] + gap), *x) for n, (k, x) in enumerate(shapes.items())],
        "videos": videos,
    }
