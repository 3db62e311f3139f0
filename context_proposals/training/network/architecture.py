"""The shipped network: the middle of a ResNet-18 behind a cheap stem, and its heads."""

from __future__ import annotations

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from context_proposals.core.classes import LABELS
from context_proposals.semantics.layout import (
    BOX,
    FEATURE_CHANNELS,
    PIXEL_CENTRE,
    PIXEL_SPREAD,
    STRIDE,
)

IMAGENET_STATISTICS = ((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))
# Objects are rare, so their logits start low (Lin et al., focal loss).
RARE = -4.5


class Outputs(NamedTuple):
    """Label logits and the dense head at `STRIDE`."""

    labels: Tensor
    dense: Tensor


def normalised(images: Tensor) -> Tensor:
    """(N, H, W, 3) bytes as the network's (N, 3, H, W) input."""
    return (images.movedim(3, 1).float() - PIXEL_CENTRE) / PIXEL_SPREAD


def imagenet_input(images: Tensor) -> Tensor:
    """Our normalised BGR images as the RGB ones that pretrained networks expect."""
    rgb = (images.flip(1) * PIXEL_SPREAD + PIXEL_CENTRE) / 255
    mean, deviation = rgb.new_tensor(IMAGENET_STATISTICS)[..., None, None]
    return (rgb - mean) / deviation


def conv(inputs: int, outputs: int, size: int = 3, stride: int = 1) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False),
        nn.BatchNorm2d(outputs),
        nn.ReLU(inplace=True),
    )


def doubled(grid: Tensor) -> Tensor:
    return functional.interpolate(grid, scale_factor=2)


class Residual(nn.Module):
    """A block of ResNet-18, with the tensor names of the published checkpoints."""

    def __init__(self, inputs: int, outputs: int, stride: int) -> None:
        super().__init__()
        self.conv1, self.bn1, _ = conv(inputs, outputs, 3, stride)
        self.conv2, self.bn2, _ = conv(outputs, outputs)
        self.downsample = conv(inputs, outputs, 1, stride)[:2] if stride > 1 else nn.Identity()

    def forward(self, inputs: Tensor) -> Tensor:
        grid = self.bn2(self.conv2(self.bn1(self.conv1(inputs)).relu()))
        return (grid + self.downsample(inputs)).relu()


def stage(inputs: int, outputs: int, stride: int) -> nn.Sequential:
    return nn.Sequential(Residual(inputs, outputs, stride), Residual(outputs, outputs, 1))


class ResNetFront(nn.Module):
    """The part of ResNet-18 that our stem replaces, on our normalised BGR images."""

    def __init__(self) -> None:
        super().__init__()
        self.conv1, self.bn1, _ = conv(3, 64, 7, 2)
        self.layer1 = stage(64, 64, 1)

    def forward(self, images: Tensor) -> Tensor:
        grid = self.bn1(self.conv1(imagenet_input(images))).relu()
        return self.layer1(functional.max_pool2d(grid, 3, 2, 1))


class Network(nn.Module):
    """Labels, a dense box head and a feature map from one pass over (N, 3, H, W) images.

    ResNet's own stem and first stage are a third of its cost, so a light stem replaces them.
    The heads work at stride 8 and each answers for four cells of stride 4.
    """

    DEEP = 128

    def __init__(self) -> None:
        super().__init__()
        # An 8x12 window at stride 4, over pixels packed four to a column: see `packed`.
        first = nn.Conv2d(3 * STRIDE, 32, (8, 3), (STRIDE, 1), (2, 1), bias=False)
        self.stem = nn.Sequential(first, *conv(32, 32)[1:], conv(32, 64))
        self.layer2 = stage(64, 128, 2)
        self.layer3 = stage(128, 256, 2)
        self.layer4 = stage(256, 256, 2)
        self.lateral32 = conv(256, self.DEEP, 1)
        self.lateral16 = conv(256, self.DEEP, 1)
        self.merge16 = conv(self.DEEP, self.DEEP)
        self.lateral8 = conv(128, self.DEEP, 1)
        self.merge8 = conv(self.DEEP, 96)
        self.label_tower = conv(96, 48)
        self.box_tower = conv(96, FEATURE_CHANNELS)
        self.labels = nn.Conv2d(48, 4 * len(LABELS), 1)
        self.scores = nn.Conv2d(FEATURE_CHANNELS, 4 * BOX, 1)
        self.boxes = nn.Conv2d(FEATURE_CHANNELS, 4 * 4, 1)
        self.scores.bias = nn.Parameter(torch.full((4 * BOX,), RARE))

    @staticmethod
    def packed(images: Tensor) -> Tensor:
        """(N, 12, H, W / 4): in memory the interleaved image itself, so packing is free, and
        ONNX Runtime's int8 convolution is five times as fast on twelve channels as on three."""
        count, _, height, width = images.shape
        return images.permute(0, 2, 3, 1).reshape(count, height, width // STRIDE, -1).movedim(3, 1)

    def heads(self, packed: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """Labels, scores, boxes and features at stride 8."""
        at8 = self.layer2(self.stem(packed))
        at16 = self.layer3(at8)
        deep = self.merge16(self.lateral16(at16) + doubled(self.lateral32(self.layer4(at16))))
        merged = self.merge8(self.lateral8(at8) + doubled(deep))
        features = self.box_tower(merged)
        labels = self.labels(self.label_tower(merged))
        return labels, self.scores(features), self.boxes(features), features

    def forward(self, images: Tensor) -> Outputs:
        labels, scores, boxes, _ = self.heads(self.packed(images))
        dense = torch.cat([scores, boxes], 1)
        return Outputs(functional.pixel_shuffle(labels, 2), functional.pixel_shuffle(dense, 2))
