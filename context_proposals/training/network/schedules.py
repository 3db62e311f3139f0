"""The two runs that make the network: first its stem, then the whole."""

from __future__ import annotations

from pathlib import Path
from typing import TypeVar

import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional

from context_proposals.training.network.architecture import Network, ResNetFront, normalised
from context_proposals.training.network.crops import Crops
from context_proposals.training.network.losses import losses
from context_proposals.training.network.trainer import DEVICE, Schedule, mixed_precision, optimise

IMAGENET = "timm/resnet18.a1_in1k"
# Those weights are so large that Adam would hardly move them. Batch normalisation follows each,
# so their scale is free.
IMAGENET_SCALE = 1 / 6

Module = TypeVar("Module", bound=nn.Module)


def _placed(module: Module) -> Module:
    return module.to(DEVICE, memory_format=torch.channels_last)


def _load_leading(module: nn.Module, tensors: dict[str, Tensor]) -> None:
    """Fill each tensor of the module from its namesake, whose first channels serve if wider."""
    for name, own in module.state_dict().items():
        if name in tensors:
            own.copy_(tensors[name][tuple(slice(side) for side in own.shape)])


def imagenet_network(crops: Crops, schedule: Schedule, work: Path) -> Network:
    """A network with ImageNet's weights, whose stem has learned to stand in for ResNet's."""
    torch.manual_seed(crops.seed)
    network, front = _placed(Network()), _placed(ResNetFront()).eval()
    tensors = load_file(hf_hub_download(IMAGENET, "model.safetensors"))
    _load_leading(front, tensors)
    _load_leading(
        network, {k: v * IMAGENET_SCALE if v.ndim == 4 else v for k, v in tensors.items()}
    )

    def loss(batch: dict[str, Tensor]) -> dict[str, Tensor]:
        images = normalised(batch["image"])
        with mixed_precision():
            with torch.no_grad():
                wanted = front(images)
            ours = network.stem(Network.packed(images))
        return {"stem": functional.mse_loss(ours.float(), wanted.float())}

    optimise(network.stem, loss, crops, schedule, work)
    return network


def fit_network(network: Network, crops: Crops, schedule: Schedule, work: Path) -> None:
    def loss(batch: dict[str, Tensor]) -> dict[str, Tensor]:
        with mixed_precision():
            outputs = network(normalised(batch["image"]))
        return losses(outputs, batch)

    optimise(_placed(network), loss, crops, schedule, work)
