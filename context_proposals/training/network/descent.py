"""Gradient descent over crops, seeded and resumable."""

from __future__ import annotations

import itertools
import math
import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import cv2
import torch
from torch import Tensor, nn
from torch.utils.data import DataLoader
from tqdm import tqdm

from context_proposals.training.network.crops import Crops

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")
STEPS_A_CHECKPOINT = 500


@dataclass
class Course:
    """One run of training. `rates` maps the start of a parameter's name to its peak rate."""

    name: str
    steps: int
    batch: int
    rates: dict[str, float]

    def share_of_peak(self, step: int) -> float:
        warm_up = min(300, self.steps / 10)
        return min((step + 1) / warm_up, 1) * (1 + math.cos(math.pi * step / self.steps)) / 2


def _optimiser(module: nn.Module, rates: dict[str, float]) -> torch.optim.Optimizer:
    groups: dict[tuple[float, bool], list[Tensor]] = {}
    for name, tensor in module.named_parameters():
        rate = next(rate for start, rate in rates.items() if name.startswith(start))
        if tensor.requires_grad and rate:
            groups.setdefault((rate, tensor.ndim > 1), []).append(tensor)
    return torch.optim.AdamW(
        [
            {"params": tensors, "peak": rate, "weight_decay": 0.05 * decays}
            for (rate, decays), tensors in groups.items()
        ],
        fused=True,
    )


def _single_threaded(_worker: int) -> None:
    cv2.setNumThreads(0)


def descend(
    module: nn.Module,
    losses: Callable[[dict[str, Tensor]], dict[str, Tensor]],
    crops: Crops,
    course: Course,
    work: Path,
) -> None:
    """Minimise the sum of `losses(batch)`, going on from any checkpoint in `work`."""
    optimiser = _optimiser(module.train(), course.rates)
    checkpoint, step = work / f"{course.name}.pt", 0
    if checkpoint.exists():
        saved = torch.load(checkpoint, DEVICE, weights_only=True)
        module.load_state_dict(saved["module"])
        optimiser.load_state_dict(saved["optimiser"])
        step = saved["step"]
    batches = DataLoader(
        crops,
        course.batch,
        sampler=itertools.count(step * course.batch),
        num_workers=min((os.cpu_count() or 1) - 1, 14),
        pin_memory=DEVICE.type == "cuda",
        worker_init_fn=_single_threaded,
    )
    with tqdm(desc=course.name, total=course.steps, initial=step, mininterval=2) as progress:
        for batch in batches if step < course.steps else ():
            torch.manual_seed(crops.seed << 32 | step)
            for group in optimiser.param_groups:
                group["lr"] = group["peak"] * course.share_of_peak(step)
            parts = losses({k: v.to(DEVICE, non_blocking=True) for k, v in batch.items()})
            optimiser.zero_grad()
            torch.stack(list(parts.values())).sum().backward()
            nn.utils.clip_grad_norm_(module.parameters(), 5)
            optimiser.step()
            step += 1
            progress.update()
            if step % 50 == 0:
                progress.set_postfix({k: f"{v.item():.3f}" for k, v in parts.items()}, False)
            if step % STEPS_A_CHECKPOINT == 0 or step >= course.steps:
                state = {"module": module.state_dict(), "optimiser": optimiser.state_dict()}
                torch.save({**state, "step": step}, checkpoint.with_suffix(".part"))
                checkpoint.with_suffix(".part").replace(checkpoint)
            if step >= course.steps:
                break
    module.eval()
