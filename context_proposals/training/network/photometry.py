"""Other cameras and other light, and cameras that see nothing, on batches of images."""

from __future__ import annotations

import torch
from torch import Tensor
from torch.nn import functional

from context_proposals.semantics.layout import PIXEL_CENTRE, PIXEL_SPREAD, STRIDE

BLIND_SHARE = 0.04


def normalised(images: Tensor) -> Tensor:
    """(N, 3, H, W) values from 0 to 255 as the network's input."""
    return ((images - PIXEL_CENTRE) / PIXEL_SPREAD).contiguous(memory_format=torch.channels_last)


def _draw(images: Tensor, low: float, high: float, chance: float = 1, channels: int = 1) -> Tensor:
    """For each image a uniform value, or zero with probability 1 - `chance`."""
    values = images.new_empty(len(images), channels, 1, 1).uniform_(low, high)
    return values * (torch.rand_like(values[:, :1]) < chance)


def _smooth(coarse: Tensor, like: Tensor) -> Tensor:
    return functional.interpolate(coarse, like.shape[2:], mode="bilinear")


def relight(images: Tensor) -> Tensor:
    """Random colour, tone, exposure, focus and noise for (N, 3, H, W) values from 0 to 255."""
    light = images / 255
    grey = light.mean(1, keepdim=True)
    mixed = torch.lerp(light, light.flip(1), _draw(light, 0, 1, 0.12))
    saturation = (1 + _draw(light, -0.6, 0.4, 0.7)) * (1 - _draw(light, 1, 1, 0.14))
    light = torch.lerp(grey, mixed * _draw(light, -0.14, 0.14, 0.6, 3).exp(), saturation)
    light = light.clamp(1e-4, 1) ** _draw(light, -0.5, 0.45, 0.7).exp()
    patches = _smooth(torch.randn_like(light[:, :1, :4, :7]), light).clamp(-0.2, 0.6)
    shadows = patches * _draw(light, -2.5, 0, 0.35)
    light = light * (_draw(light, -0.35, 0.35, 0.7) + shadows).exp()
    light = torch.lerp(light, light.new_full((), 0.6), _draw(light, 0, 0.35, 0.15)).clamp(0, 1)
    blurred = functional.avg_pool2d(light[::2], 3, 1, 1, count_include_pad=False)
    light[::2] = torch.lerp(light[::2], blurred, _draw(blurred, -0.7, 1, 0.8))
    light = light * _draw(light, -1.6, -0.3, 0.16).exp()
    light = light + torch.randn_like(grey) * _draw(light, 0, 0.025, 0.3)
    return (light * 255).round().clamp(0, 255)


def blind(images: Tensor) -> tuple[Tensor, Tensor]:
    """Cover, blacken, blind or smear a part of a few images, or all of them, in place.

    Returns the images, and (N, H / STRIDE, W / STRIDE) bool: where nothing can be seen.
    """
    count = int((torch.rand(len(images)) < BLIND_SHARE).sum())
    unseen = torch.zeros_like(images[:, 0, ::STRIDE, ::STRIDE], dtype=torch.bool)
    if count:
        images[:count], unseen[:count] = _covered(images[:count])
    return images, unseen


def _covered(images: Tensor) -> tuple[Tensor, Tensor]:
    field = _smooth(torch.randn_like(images[:, :1, :3, :4]), images) + _draw(images, -1, 2)
    cover = (field * _draw(images, 1, 4).exp()).clamp(0, 1)
    smear = _smooth(functional.avg_pool2d(images, 32), images)
    shade = _draw(images, -120, 375).clamp(0, 255) + _draw(images, -50, 50, 0.4, 3)
    veil = torch.lerp(shade.expand_as(smear), smear, _draw(images, 0.3, 1, 0.4))
    veil = veil + torch.randn_like(images) * _draw(images, 0, 4, 0.5).exp().sub(1)
    covered = torch.lerp(images, veil.clamp(0, 255), cover * (1 - _draw(images, 0, 0.04, 0.4)))
    return covered.round(), functional.avg_pool2d(cover, STRIDE)[:, 0] > 0.85
