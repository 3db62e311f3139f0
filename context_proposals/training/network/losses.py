"""How far a network's outputs are from the labels."""

from __future__ import annotations

import torch
from torch import Tensor
from torch.nn import functional

from context_proposals.semantics.layout import BLIND, BOX, OFFSET_UNIT, SIZE_UNIT, STRIDE
from context_proposals.training.network.architecture import Outputs
from context_proposals.training.network.partial_labels import NOBODY, label_tables
from context_proposals.training.network.trainer import DEVICE

# Where this much of the view is lost, nothing else is taught.
ALL_LOST = 0.95
ALLOWED, LABEL_WEIGHTS = (torch.from_numpy(table).to(DEVICE) for table in label_tables())


def decoded(dense: Tensor) -> Tensor:
    """(N, 4, h, w): each cell's box, as corners in input pixels."""
    ys, xs = (torch.arange(side, device=dense.device) for side in dense.shape[2:])
    cells = (torch.stack(torch.meshgrid(xs, ys, indexing="xy")) + 0.5) * STRIDE
    sides = dense[:, BOX + 2 :].clamp(-4, 4).exp() * SIZE_UNIT
    centres = cells + dense[:, BOX : BOX + 2] * OFFSET_UNIT * sides
    return torch.cat([centres - sides / 2, centres + sides / 2], 1)


def _area(sides: Tensor) -> Tensor:
    return sides[:, 0].clamp(min=0) * sides[:, 1].clamp(min=0)


def _box_loss(ours: Tensor, theirs: Tensor, weight: Tensor) -> tuple[Tensor, Tensor]:
    """The weighted generalised-IoU loss (Rezatofighi et al.), and each cell's plain IoU."""
    low, high = torch.minimum(ours, theirs), torch.maximum(ours, theirs)
    shared, hull = _area(low[:, 2:] - high[:, :2]), _area(high[:, 2:] - low[:, :2])
    union = _area(ours[:, 2:] - ours[:, :2]) + _area(theirs[:, 2:] - theirs[:, :2]) - shared
    loss = 2 - shared / union - union / hull
    return (loss * weight).sum() / weight.sum().clamp(min=10), (shared / union).detach()


def _score_loss(logits: Tensor, wanted: Tensor, weight: Tensor) -> Tensor:
    """The quality focal loss (Li et al.): a score should be its box's IoU with the object."""
    entropy = functional.binary_cross_entropy_with_logits(logits, wanted, reduction="none")
    loss = (entropy * (logits.sigmoid() - wanted) ** 2).sum(1)
    return (loss * weight).sum() / (wanted.sum(1) * weight).sum().clamp(min=100)


def _label_loss(logits: Tensor, labels: Tensor, seen: Tensor) -> Tensor:
    """The cross-entropy of giving any allowed answer."""
    # Channels first: a softmax along so short a last axis is four times as slow on a CPU.
    chances = functional.interpolate(logits.contiguous(), scale_factor=2, mode="bilinear").softmax(
        1
    )
    allowed = functional.embedding(labels.int(), ALLOWED).movedim(3, 1).contiguous()
    right = ((chances * allowed).sum(1) + 1e-12).log()
    weight = LABEL_WEIGHTS[labels.int()] * seen.repeat_interleave(2, 1).repeat_interleave(2, 2)
    # Most pixels say only that nobody is there. That is easy, and must not dilute the others.
    telling = (weight * (labels != NOBODY)).sum()
    return -(right * weight).sum() / telling.clamp(min=0.4 * weight.numel())


def losses(ours: Outputs, batch: dict[str, Tensor]) -> dict[str, Tensor]:
    dense, seen = ours.dense.float().contiguous(), batch["lost"] < ALL_LOST
    box, overlap = _box_loss(decoded(dense), batch["box"], batch["box_weight"] * seen)
    classes = torch.arange(BLIND, device=dense.device)[:, None, None]
    wanted = (batch["object"][:, None] == classes) * overlap.clamp(min=0.2)[:, None]
    blind = functional.binary_cross_entropy_with_logits(dense[:, BLIND], batch["lost"])
    return {
        "labels": 2 * _label_loss(ours.labels.float(), batch["labels"], seen),
        "scores": 1.5 * _score_loss(dense[:, :BLIND], wanted, batch["score_weight"] * seen),
        "boxes": 2 * box,
        "blind": 1.0 * blind,
    }
