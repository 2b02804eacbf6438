"""RAFT checkpoints: torchvision's, or the original authors' under torchvision's names."""

import io
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from vidpipe.errors import SourceError, UsageError

try:
    import torch
    from torchvision.models import optical_flow
except ModuleNotFoundError as error:
    raise UsageError("RAFT needs torchvision: pip install torch torchvision") from error

_OFFICIAL = {
    "large": optical_flow.Raft_Large_Weights.C_T_SKHT_V1,  # the authors' Sintel weights
    "small": optical_flow.Raft_Small_Weights.C_T_V1,
}
_RENAMES = [
    (r"^module\.", ""),
    (r"^fnet\.", "feature_encoder."),
    (r"^cnet\.", "context_encoder."),
    (r"(?<=_encoder\.)conv1\.", "convnormrelu.0."),
    (r"(?<=_encoder\.)norm1\.", "convnormrelu.1."),
    (r"(?<=_encoder\.)conv2\.", "conv."),
    (r"(?<=layer\d\.\d\.)conv(\d)\.", r"convnormrelu\1.0."),
    (r"(?<=layer\d\.\d\.)norm([12])\.", r"convnormrelu\1.1."),
    (r"\.encoder\.convc(\d)\.", r".motion_encoder.convcorr\1.0."),
    (r"\.encoder\.convf(\d)\.", r".motion_encoder.convflow\1.0."),
    (r"\.encoder\.conv\.", ".motion_encoder.conv.0."),
    (r"\.gru\.conv([zrq])\.", r".recurrent_block.convgru1.conv\1."),
    (r"\.gru\.conv([zrq])(\d)\.", r".recurrent_block.convgru\2.conv\1."),
    (r"^update_block\.mask\.0\.", "mask_predictor.convrelu.0."),
    (r"^update_block\.mask\.2\.", "mask_predictor.conv."),
]
_SECOND_NAME = re.compile(r".*layer\d\.\d\.norm[34]\.")  # of `downsample.1`


def official_weights(size: str) -> bytes:
    """Through torch's own download cache."""
    weights = _OFFICIAL[size]
    try:
        weights.get_state_dict(progress=True, check_hash=True, weights_only=True)
    except (OSError, RuntimeError) as error:
        raise SourceError(
            f"RAFT's weights cannot be downloaded ({error}). Fetch {weights.url} elsewhere, "
            "and name the file with --weights."
        ) from error
    return Path(torch.hub.get_dir(), "checkpoints", weights.url.rpartition("/")[2]).read_bytes()


def load_model(checkpoint: bytes) -> Any:
    """The size follows from the weights. Nothing in the file can run."""
    try:
        saved = torch.load(io.BytesIO(checkpoint), "cpu", weights_only=True)
        state = _renamed(saved.get("model", saved))
        is_large = any(name.startswith("mask_predictor") for name in state)
        model = optical_flow.raft_large() if is_large else optical_flow.raft_small()
        model.load_state_dict(state)
    except Exception as error:  # torch.load raises errors of many types on other files
        raise SourceError(
            "the weights are not a plain RAFT checkpoint of torchvision's or the authors'"
        ) from error
    return model.eval()


def _renamed(state: Mapping[str, Any]) -> dict[str, Any]:
    renamed = {}
    for name, tensor in state.items():
        if not _SECOND_NAME.match(name):
            for pattern, replacement in _RENAMES:
                name = re.sub(pattern, replacement, name)
            renamed[name] = tensor
    return renamed
