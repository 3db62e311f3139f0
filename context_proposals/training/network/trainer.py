"""Gradient descent over crops, seeded and resumable."""

from __future__ import annotations

import itertools
import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import torch
from torch import Tensor, nn
from torch.utils.data import DataLoader
from tqdm import tqdm

from context_proposals.training.network.crops import Crops
from context_proposals.training.network.echoing import Pool

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")
# A CPU without instructions for bfloat16 is many times slower in it than in float32.
PRECISION = (
    torch.bfloat16
    if DEVICE.type == "cuda" or torch.cpu._is_avx512_bf16_supported()
    else torch.float32
)
STEPS_A_CHECKPOINT = 1000 if DEVICE.type == "cuda" else 200
DECAYING_SHARE = 0.5
WEIGHT_DECAY = 0.05
LEAST_MUON_ROWS = 32


@dataclass
class Schedule:
    """One run of training.

    Attributes:
        rates: from the start of a parameter's name to its peak rate.
        echoes: how often a crop is shown, on average.
    """

    name: str
    steps: int
    batch: int
    rates: dict[str, float]
    echoes: int = 1

    def share_of_peak(self, step: int) -> float:
        """A short warm-up, a plateau, and a linear decay to nothing."""
        warm_up = min(150, self.steps / 10)
        return min((step + 1) / warm_up, 1, (1 - step / self.steps) / DECAYING_SHARE)


def mixed_precision() -> torch.autocast:
    return torch.autocast(DEVICE.type, torch.bfloat16, enabled=torch.bfloat16 == PRECISION)


def _matrix(kernel: Tensor) -> Tensor:
    """A row for each output channel. Of a channels-last kernel, this is a view."""
    return kernel.movedim(1, 3).flatten(1)


class _Optimisers:
    """Muon (Jordan et al.) for the 3x3 kernels, which it fits in fewer steps; AdamW elsewhere."""

    def __init__(self, module: nn.Module, rates: dict[str, float]) -> None:
        self._matrices: dict[Tensor, Tensor] = {}
        groups: dict[tuple[bool, float, bool], list[Tensor]] = {}
        for name, tensor in module.named_parameters():
            rate = next(rate for start, rate in rates.items() if name.startswith(start))
            if tensor.requires_grad:
                square = tensor.shape[2:] == (3, 3) and len(tensor) >= LEAST_MUON_ROWS
                if square:
                    self._matrices[tensor] = _matrix(tensor.detach())
                group = groups.setdefault((square, rate, tensor.ndim > 1), [])
                group.append(self._matrices.get(tensor, tensor))

        def of(kind: bool) -> list[dict[str, Any]]:
            return [
                {"params": tensors, "peak": rate, "weight_decay": WEIGHT_DECAY * decays}
                for (square, rate, decays), tensors in groups.items()
                if square == kind
            ]

        self.both = (
            torch.optim.Muon(of(True), adjust_lr_fn="match_rms_adamw"),
            torch.optim.AdamW(of(False), fused=True),
        )

    def step(self, share_of_peak: float) -> None:
        for kernel, matrix in self._matrices.items():
            matrix.grad = None if kernel.grad is None else _matrix(kernel.grad)
        for optimiser in self.both:
            for group in optimiser.param_groups:
                group["lr"] = group["peak"] * share_of_peak
            optimiser.step()


def _single_threaded(_worker: int) -> None:
    cv2.setNumThreads(0)


def optimise(
    module: nn.Module,
    losses: Callable[[dict[str, Tensor]], dict[str, Tensor]],
    crops: Crops,
    schedule: Schedule,
    work: Path,
) -> None:
    """Minimise the sum of `losses(batch)`, going on from any checkpoint in `work`."""
    torch.backends.cudnn.benchmark = True
    optimisers = _Optimisers(module.to(memory_format=torch.channels_last).train(), schedule.rates)
    checkpoint, step = work / f"{schedule.name}.pt", 0
    if checkpoint.exists():
        saved = torch.load(checkpoint, DEVICE, weights_only=True)
        module.load_state_dict(saved["module"])
        for optimiser, state in zip(optimisers.both, saved["optimisers"], strict=True):
            optimiser.load_state_dict(state)
        step = saved["step"]
    pool, fresh = Pool(), max(schedule.batch // schedule.echoes, 1)
    workers = min((os.cpu_count() or 1) - 1, 14)
    batches = DataLoader(
        crops,
        fresh,
        sampler=itertools.count(step * fresh),
        num_workers=workers,
        # Python 3.14 would otherwise give each worker its own copy of the frames and the sprites.
        multiprocessing_context="fork" if workers else None,
        pin_memory=DEVICE.type == "cuda",
        worker_init_fn=_single_threaded,
    )
    with tqdm(desc=schedule.name, total=schedule.steps, initial=step, mininterval=2) as progress:
        for batch in batches if step < schedule.steps else ():
            torch.manual_seed(crops.seed << 32 | step)
            batch = {k: v.to(DEVICE, non_blocking=True) for k, v in batch.items()}
            parts = losses(pool.echoed(batch, schedule.batch) if schedule.echoes > 1 else batch)
            module.zero_grad()
            torch.stack(list(parts.values())).sum().backward()
            nn.utils.clip_grad_norm_(module.parameters(), 5)
            optimisers.step(schedule.share_of_peak(step))
            step += 1
            progress.update()
            if step % 50 == 0:
                progress.set_postfix({k: f"{v.item():.3f}" for k, v in parts.items()}, False)
            if step % STEPS_A_CHECKPOINT == 0 or step >= schedule.steps:
                states = [optimiser.state_dict() for optimiser in optimisers.both]
                saved = {"module": module.state_dict(), "optimisers": states, "step": step}
                torch.save(saved, checkpoint.with_suffix(".part"))
                checkpoint.with_suffix(".part").replace(checkpoint)
            if step >= schedule.steps:
                break
    module.eval()
