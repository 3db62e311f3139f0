"""The three runs that make the network: the teacher, the stem, then the whole under the teacher."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import torch
from torch import Tensor, nn
from torch.nn import functional

from context_proposals.training.corpus import Corpus
from context_proposals.training.network import losses
from context_proposals.training.network.architecture import (
    IMAGENET,
    Network,
    ResNetFront,
    load_leading,
    pretrained,
    stage,
)
from context_proposals.training.network.crops import Crops
from context_proposals.training.network.descent import DEVICE, Course, descend
from context_proposals.training.network.photometry import blind, normalised, relight
from context_proposals.training.network.teacher import Teacher

TEACHER_RATES = {"dino": 3e-5, "trunk": 6e-5, "": 1e-3}
NETWORK_RATES = {"network.layer": 1e-3, "": 2e-3}
# The published weights are so large that Adam would hardly move them. Batch normalisation follows
# each, so their scale is free.
IMAGENET_SCALE = 1 / 6

Module = TypeVar("Module", bound=nn.Module)


def _placed(module: Module) -> Module:
    torch.backends.cudnn.benchmark = True
    return module.to(DEVICE, memory_format=torch.channels_last)  # type: ignore[call-overload]


def _half_precision() -> torch.autocast:
    return torch.autocast(DEVICE.type, torch.bfloat16)


def _pixels(batch: dict[str, Tensor]) -> Tensor:
    return batch["image"].movedim(3, 1).contiguous().float()


def _degraded(batch: dict[str, Tensor]) -> tuple[Tensor, Tensor]:
    images = _pixels(batch)
    images[::2] = relight(images[::2])
    images, unseen = blind(images)
    return normalised(images), unseen | batch["outside"]


def train_teacher(corpus: Corpus, course: Course, work: Path, seed: int) -> Teacher:
    torch.manual_seed(seed)
    teacher = _placed(Teacher())

    def loss(batch: dict[str, Tensor]) -> dict[str, Tensor]:
        images, unseen = _degraded(batch)
        with _half_precision():
            outputs = teacher(images)
        return losses.supervised(outputs, batch, unseen)

    descend(teacher, loss, Crops(corpus, [], seed), course, work)
    return teacher.requires_grad_(False)


def imagenet_network(corpus: Corpus, course: Course, work: Path, seed: int) -> Network:
    """A network with ImageNet's weights, whose stem has learned to stand in for ResNet's."""
    torch.manual_seed(seed)
    network, front = _placed(Network()), _placed(ResNetFront(stage(64, 64, 1))).eval()
    tensors = pretrained(IMAGENET)
    load_leading(network, {k: v * IMAGENET_SCALE if v.ndim == 4 else v for k, v in tensors.items()})
    load_leading(front, tensors)

    def loss(batch: dict[str, Tensor]) -> dict[str, Tensor]:
        images, _ = _degraded(batch)
        with _half_precision():
            with torch.no_grad():
                wanted = front(images)
            ours = network.stem(Network.packed(images))
        return {"stem": functional.mse_loss(ours.float(), wanted.float())}

    descend(network.stem, loss, Crops(corpus, [], seed + 1), course, work)
    return network


def train_network(
    network: Network, teacher: Teacher | None, crops: Crops, course: Course, work: Path
) -> None:
    """Fit the network, on degraded crops, to the labels and the teacher's view of clean ones."""
    torch.manual_seed(crops.seed)
    projection = nn.Conv2d(Network.DEEP, Teacher.DEEP, 1)
    module = _placed(nn.ModuleDict({"network": network, "projection": projection}))

    def loss(batch: dict[str, Tensor], images: Tensor, unseen: Tensor) -> dict[str, Tensor]:
        with _half_precision():
            ours = network(images)
            ours = ours._replace(deep=projection(ours.deep))
            theirs = teacher(normalised(_pixels(batch))) if teacher else None
        parts = losses.supervised(ours, batch, unseen)
        return parts | losses.distilled(ours, theirs, unseen) if theirs else parts

    step: Callable[..., dict[str, Tensor]] = torch.compile(loss, disable=DEVICE.type != "cuda")
    descend(module, lambda batch: step(batch, *_degraded(batch)), crops, course, work)
