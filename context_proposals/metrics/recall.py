"""The share of labelled objects that a frame's best proposals overlap."""

from __future__ import annotations

from collections.abc import Collection, Sequence

import numpy as np

from context_proposals.core.boxes import Boxes, iou
from context_proposals.io.kitti_text import Labels
from context_proposals.metrics.difficulty import SCORED_CLASSES, counted


def best_overlaps(
    proposals: Sequence[Boxes],
    labels: Sequence[Labels],
    counts: Sequence[int],
    level: str = "moderate",
    classes: Collection[str] = SCORED_CLASSES,
) -> np.ndarray:
    """(objects, counts): each object's best IoU with that many of its frame's top proposals."""
    rows = [np.empty((0, len(counts)))]
    for boxes, truth in zip(proposals, labels, strict=True):
        top = boxes.xyxy[np.argsort(-boxes.scores, kind="stable")[: max(counts)]]
        overlaps = np.nan_to_num(iou(truth.boxes.xyxy[counted(truth, level, classes)], top))
        so_far = np.maximum.accumulate(np.pad(overlaps, ((0, 0), (1, 0))), axis=1)
        rows.append(so_far[:, np.minimum(counts, len(top))])
    return np.concatenate(rows)


def recall(
    proposals: Sequence[Boxes],
    labels: Sequence[Labels],
    count: int = 100,
    overlap: float = 0.5,
    level: str = "moderate",
    classes: Collection[str] = SCORED_CLASSES,
) -> float:
    """Percent, whatever class the proposals name. NaN if there is no object."""
    return percent(best_overlaps(proposals, labels, [count], level, classes) >= overlap)


def percent(flags: np.ndarray) -> float:
    """How many of the flags are set, in percent. NaN if there are none."""
    return 100 * float(flags.mean()) if flags.size else np.nan
