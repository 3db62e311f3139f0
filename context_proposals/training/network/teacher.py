"""The large network that labels every training crop for the shipped one. It is never shipped."""

from __future__ import annotations

import torch
from torch import Tensor, nn
from torch.nn import functional

from context_proposals.classes import LABELS
from context_proposals.semantics.layout import BOX, DENSE_CHANNELS
from context_proposals.training.network.architecture import (
    RARE,
    Outputs,
    ResNetFront,
    conv,
    imagenet_input,
    load_leading,
    pretrained,
    stage,
)

DINO = "facebook/dinov2-small"
DETR = "facebook/detr-resnet-50"
# DINOv2 sees the image enlarged, so that three of its 14-pixel patches cover 32 of our pixels.
PATCH, PATCHES_IN_32 = 14, 3


def resized(grid: Tensor, like: Tensor) -> Tensor:
    return functional.interpolate(grid, like.shape[2:], mode="bilinear")


class Teacher(nn.Module):
    """DINOv2, which knows what things are, beside DETR's ResNet-50, which knows where they end."""

    DEEP = 384
    WIDTH = 192

    def __init__(self) -> None:
        super().__init__()
        from transformers import Dinov2Model  # Training without a teacher does not need it.

        self.dino = Dinov2Model.from_pretrained(DINO, dtype=torch.float32)
        self.dino.embeddings.requires_grad_(False)
        self.front = ResNetFront(stage(64, 256, 1, 3, True)).requires_grad_(False)
        self.trunk = nn.ModuleDict(
            {
                "layer2": stage(256, 512, 2, 4, True),
                "layer3": stage(512, 1024, 2, 6, True),
                "layer4": stage(1024, 2048, 2, 3, True),
            }
        )
        tensors = pretrained(DETR, "model.backbone.conv_encoder.model.")
        load_leading(self.front, tensors)
        load_leading(self.trunk, tensors)
        self.tokens = conv(2 * self.DEEP, self.WIDTH, 1)
        self.laterals = nn.ModuleList(conv(w, self.WIDTH, 1) for w in (2048, 1024, 512, 256))
        self.merges = nn.ModuleList(conv(self.WIDTH, self.WIDTH) for _ in self.laterals)
        self.labels = nn.Conv2d(self.WIDTH, len(LABELS), 1)
        self.dense = nn.Sequential(conv(self.WIDTH, 96), nn.Conv2d(96, DENSE_CHANNELS, 3, 1, 1))
        self.dense[1].bias = nn.Parameter(RARE * (torch.arange(DENSE_CHANNELS) < BOX))

    def train(self, mode: bool = True) -> Teacher:
        """As DETR was trained, the ResNet keeps its batch statistics."""
        super().train(mode)
        self.front.eval()
        self.trunk.eval()
        return self

    def forward(self, images: Tensor) -> Outputs:
        rows, columns = (side // 32 * PATCHES_IN_32 for side in images.shape[2:])
        size = (rows * PATCH, columns * PATCH)
        enlarged = functional.interpolate(imagenet_input(images), size, mode="bilinear")
        answer = self.dino(enlarged, output_hidden_states=True)
        middle, last = (
            tokens[:, 1:].unflatten(1, (rows, columns)).movedim(3, 1)
            for tokens in (self.dino.layernorm(answer.hidden_states[8]), answer.last_hidden_state)
        )
        tokens = self.tokens(torch.cat([middle, last], 1))

        levels = [self.front(images)]
        for layer in self.trunk.values():
            levels.insert(0, layer(levels[0]))
        merged = tokens
        for depth, level in enumerate(levels):
            summed = self.laterals[depth](level) + resized(merged, level)
            if depth in (1, 2):
                summed = summed + resized(tokens, level)
            merged = self.merges[depth](summed)
        return Outputs(self.labels(merged), self.dense(merged), resized(last, levels[1]))
