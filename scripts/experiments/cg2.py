"""CG2-X3D (Kumar and Giese): a stream for pixels and one for flow colour, joined at the end."""

from collections.abc import Mapping

import torch
from torch import nn

EMBEDDING = 512


class TwoStreams(nn.Module):
    """Takes a backbone and its width for each key of a batch. An ablation has only one."""

    def __init__(self, backbones: Mapping[str, tuple[nn.Module, int]], classes: int) -> None:
        super().__init__()
        self.streams = nn.ModuleDict(
            {
                key: nn.Sequential(backbone, nn.Linear(width, EMBEDDING))
                for key, (backbone, width) in backbones.items()
            }
        )
        self.classifier = nn.Linear(EMBEDDING * len(backbones), classes)

    def forward(self, batch: Mapping[str, torch.Tensor]) -> torch.Tensor:
        vectors = [nn.functional.normalize(net(batch[key])) for key, net in self.streams.items()]
        return self.classifier(torch.cat(vectors, dim=1))


def x3d(key: str, pretrained: bool) -> tuple[nn.Module, int]:
    """PyTorchVideo's X3D-M for pixels and X3D-S for motion, up to the pooled vector."""
    try:
        from pytorchvideo.models.hub import x3d_m, x3d_s
    except ModuleNotFoundError as error:
        raise SystemExit('Error: X3D needs the extra: pip install ".[experiments]"') from error
    model = (x3d_m if key == "pixels" else x3d_s)(pretrained=pretrained)
    head = model.blocks[-1]
    width, head.proj, head.activation = head.proj.in_features, nn.Identity(), None
    return model, width


def three_layers() -> tuple[nn.Module, int]:
    """Small enough to train from scratch on a processor."""
    layers = []
    for inputs, outputs, stride in [(3, 16, (1, 2, 2)), (16, 32, 2), (32, 64, 2)]:
        convolution = nn.Conv3d(inputs, outputs, 3, stride, 1, bias=False)
        layers += [convolution, nn.BatchNorm3d(outputs), nn.ReLU()]
    return nn.Sequential(*layers, nn.AdaptiveAvgPool3d(1), nn.Flatten()), 64
