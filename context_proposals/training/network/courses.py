"""The two runs that make the network: first its stem, then the whole."""

from __future__ import annotations

from pathlib import Path
from typing import TypeVar

import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional

from context_proposals.training.network.architecture import Network, ResNetFront
from context_proposals.training.network.crops import Crops
from context_proposals.training.network.descent import DEVICE, Course, descend
from context_proposals.training.network.losses import losses
from context_proposals.training.network.photometry import blind, normalised, relight

IMAGENET = "timm/resnet18.a1_in1k"
# Those weights are so large that Adam would hardly move them. Batch normalisation follows each,
# so their scale is free.
IMAGENET_SCALE = 1 / 6

Module = TypeVar("Module", bound=nn.Module)


def _placed(module: Module) -> Module:
    return module.to(DEVICE, memory_format=torch.channels_last)


def _degraded(batch: dict[str, Tensor]) -> tuple[Tensor, Tensor]:
    """The network's input, half of it in other light, and the cells where it shows nothing."""
    images = batch["image"].movedim(3, 1).contiguous().float()
    images[::2] = relight(images[::2])
    images, unseen = blind(images)
    return normalised(images), unseen | batch["outside"]


def _load_leading(module: nn.Module, tensors: dict[str, Tensor]) -> None:
    """Fill each tensor of the module from its namesake, whose first channels serve if wider."""
    for name, own in module.state_dict().items():
        if name in tensors:
            own.copy_(tensors[name][tuple(slice(side) for side in own.shape)])


def imagenet_network(crops: Crops, course: Course, work: Path) -> Network:
    """A network with ImageNet's weights, whose stem has learned to stand in for ResNet's."""
    torch.manual_seed(crops.seed)
    network, front = _placed(Network()), _placed(ResNetFront()).eval()
    tensors = load_file(hf_hub_download(IMAGENET, "model.safetensors"))
    _load_leading(front, tensors)
    _load_leading(
        network, {k: v * IMAGENET_SCALE if v.ndim == 4 else v for k, v in tensors.items()}
    )

    def loss(batch: dict[str, Tensor]) -> dict[str, Tensor]:
        images, _ = _degraded(batch)
        with torch.autocast(DEVICE.type, torch.bfloat16):
            with torch.no_grad():
                wanted = front(images)
            ours = network.stem(Network.packed(images))
        return {"stem": functional.mse_loss(ours.float(), wanted.float())}

    descend(network.stem, loss, crops, course, work)
    return network


def fit_network(network: Network, crops: Crops, course: Course, work: Path) -> None:
    def loss(batch: dict[str, Tensor]) -> dict[str, Tensor]:
        images, unseen = _degraded(batch)
        with torch.autocast(DEVICE.type, torch.bfloat16):
            outputs = network(images)
        return losses(outputs, batch, unseen)

    descend(_placed(network), loss, crops, course, work)
