"""RAFT (Teed and Deng 2020) on torchvision's modules, arranged for video."""

import itertools
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vidpipe.errors import BadClipError
from vidpipe.fields import Field
from vidpipe.motion.raft_weights import load_model

import torch  # isort: skip (after raft_weights, which says how to install it)
from torch.nn import functional  # isort: skip

MAX_PIXELS = 1920 * 1088  # the correlation volume then takes 6 GB

_CELL, _MIN_SIDE = 8, 128
_VOLUME_BYTES = {"cpu": 32 << 20, "cuda": 2 << 30}
_MAX_BATCH = 32


def gpu_count() -> int:
    return torch.cuda.device_count()


class RaftModel:
    def __init__(self, checkpoint: bytes, device: str) -> None:
        self._device = torch.device(device)
        self._model = load_model(checkpoint).to(self._device, memory_format=torch.channels_last)
        self.size = "small" if self._model.mask_predictor is None else "large"

    def fields(self, pictures: Iterable[NDArray[np.uint8]], iterations: int) -> Iterator[Field]:
        """N RGB pictures give N-1 fields. Each picture is encoded once, and pairs go in batches."""
        pictures = iter(pictures)
        first = next(pictures, None)
        if first is None:
            return
        height, width = first.shape[:2]
        if height * width > MAX_PIXELS:
            raise BadClipError(f"{width}x{height} is too large for RAFT; use a --short-side")
        rows, columns = (max(side + -side % _CELL, _MIN_SIDE) for side in (height, width))
        top, left = (rows - height) // 2, (columns - width) // 2
        margins = left, columns - width - left, top, rows - height - top
        pair_bytes = 4 * (rows * columns // _CELL**2) ** 2
        count = min(max(_VOLUME_BYTES[self._device.type] // pair_bytes, 1), _MAX_BATCH)
        last = self._encode([first], margins)
        while batch := list(itertools.islice(pictures, count)):
            encoded = self._encode(batch, margins)
            images, features = (torch.cat([a[-1:], b]) for a, b in zip(last, encoded, strict=True))
            flows = self._flows(images[:-1], features[:-1], features[1:], iterations)
            flows = flows[:, :, top : top + height, left : left + width].permute(0, 2, 3, 1)
            yield from map(Field.per_pixel, flows.contiguous().cpu().numpy())
            last = encoded

    def _half_precision(self) -> Any:
        return torch.autocast(self._device.type, enabled=self._device.type == "cuda")

    @torch.inference_mode()
    def _encode(self, pictures: list[NDArray[np.uint8]], margins: tuple[int, ...]) -> list[Any]:
        images = torch.from_numpy(np.stack(pictures)).to(self._device).permute(0, 3, 1, 2)
        images = functional.pad(images.float() / 127.5 - 1, margins, mode="replicate")
        with self._half_precision():
            return [images, self._model.feature_encoder(images).float()]

    @torch.inference_mode()
    def _flows(self, images: Any, before: Any, after: Any, iterations: int) -> Any:
        """Correlations and positions stay in full precision, as in the authors' code."""
        model, (count, _, rows, columns) = self._model, before.shape
        model.corr_block.build_pyramid(before, after)
        with self._half_precision():
            context = model.context_encoder(images)
            size = model.update_block.hidden_state_size
            hidden, context = context[:, :size].tanh(), context[:, size:].relu()
        axes = (torch.arange(side, device=self._device) for side in (columns, rows))
        origins = torch.stack(torch.meshgrid(*axes, indexing="xy")).float()
        flow = torch.zeros((count, 2, rows, columns), device=self._device)
        for _iteration in range(iterations):
            correlations = model.corr_block.index_pyramid(origins + flow)
            with self._half_precision():
                hidden, step = model.update_block(hidden, context, correlations, flow)
            flow = flow + step
        model.corr_block.corr_pyramid = []
        return self._upsampled(flow, hidden.float())

    def _upsampled(self, flow: Any, hidden: Any) -> Any:
        """The large model predicts each pixel as a mix of its cell's 3x3 neighbours."""
        if self._model.mask_predictor is None:
            options: Any = {"scale_factor": _CELL, "mode": "bilinear", "align_corners": True}
            return _CELL * functional.interpolate(flow, **options)
        count, _, rows, columns = flow.shape
        shares = (
            self._model.mask_predictor(hidden).reshape(count, 1, 9, -1, rows, columns).softmax(2)
        )
        around = functional.unfold(_CELL * flow, 3, padding=1).reshape(
            count, 2, 9, 1, rows, columns
        )
        return functional.pixel_shuffle((shares * around).sum(2).flatten(1, 2), _CELL)
