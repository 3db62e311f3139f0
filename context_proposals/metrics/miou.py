"""Intersection over union of label images, with road markings counted as road."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from context_proposals.core.classes import LABELS

# Most ground truth does not tell the two apart.
_SCORED_AS = np.array([LABELS.index("road" if name == "road_marking" else name) for name in LABELS])


def class_ious(pairs: Iterable[tuple[np.ndarray, np.ndarray]]) -> dict[str, float]:
    """Percent for each class seen in (estimate, truth) pairs of (H, W) ids. 255 is ignored."""
    count = len(LABELS)
    confusion = np.zeros((count, count), np.int64)
    for estimate, truth in pairs:
        known = truth < count
        cells = _SCORED_AS[truth[known]] * count + _SCORED_AS[estimate[known]]
        confusion += np.bincount(cells, minlength=count * count).reshape(count, count)
    shared = confusion.diagonal()
    union = confusion.sum(axis=0) + confusion.sum(axis=1) - shared
    return {name: float(100 * shared[i] / union[i]) for i, name in enumerate(LABELS) if union[i]}


def mean_iou(pairs: Iterable[tuple[np.ndarray, np.ndarray]]) -> float:
    return float(np.mean(list(class_ious(pairs).values())))
