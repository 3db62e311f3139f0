"""Showing each crop several times, for a GPU that outruns the CPUs that make them (Choi et al.)."""

from __future__ import annotations

import torch
from torch import Tensor

Batch = dict[str, Tensor]
# A crop takes 1 MB. Its echoes are spread over the time in which this many others arrive.
POOLED_CROPS = 4096
# The deviations of an echo's exposure, of each colour's, and of its gamma, as logarithms.
EXPOSURE, TINT, GAMMA = 0.12, 0.03, 0.1


class Pool:
    """The latest crops, on the device that they come on."""

    def __init__(self) -> None:
        self._crops: Batch = {}
        self._added = 0

    def echoed(self, fresh: Batch, count: int) -> Batch:
        """Keep the fresh crops, and draw `count` of all that are kept, each a little changed."""
        if not self._crops:
            self._crops = {k: v.new_empty(POOLED_CROPS, *v.shape[1:]) for k, v in fresh.items()}
        device, arrived = fresh["image"].device, len(fresh["image"])
        places = torch.arange(self._added, self._added + arrived, device=device) % POOLED_CROPS
        self._added += arrived
        rows = torch.randint(min(self._added, POOLED_CROPS), (count,), device=device)
        for name, kept in self._crops.items():
            kept[places] = fresh[name]
        batch = {name: kept[rows] for name, kept in self._crops.items()}
        for name, half in mirrored({k: v[::2] for k, v in batch.items()}).items():
            batch[name][::2] = half
        return batch | {"image": _relit(batch["image"])}


def mirrored(batch: Batch) -> Batch:
    flipped = {name: v.flip(2 if name == "image" else -1) for name, v in batch.items()}
    left, top, right, bottom = flipped["box"].unbind(1)
    width = batch["image"].shape[2]
    return flipped | {"box": torch.stack([width - right, top, width - left, bottom], 1)}


def _relit(images: Tensor) -> Tensor:
    def spread(deviation: float, colours: int) -> Tensor:
        return (deviation * torch.randn(len(images), 1, 1, colours, device=images.device)).exp()

    levels = (images / 255) ** spread(GAMMA, 1) * (255 * spread(EXPOSURE, 1) * spread(TINT, 3))
    return levels.clamp_(max=255)
