"""Which measurement continues which track."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment

from context_proposals.runtime.compiled import kernel


class Weights(NamedTuple):
    bias: float = 9.0
    overlap: float = 1.5
    look: float = 30.0
    depth: float = 1.0
    score: float = 1.5
    tail: float = 4.0
    tentative: float = 5.0
    spread: float = 1.0
    weak: float = 1.3


W = Weights()


def assign(affinity: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows and columns of the pairs with the highest sum of (T, N) positive affinities."""
    rows, columns = linear_sum_assignment(affinity, maximize=True)
    likely = affinity[rows, columns] > 0
    return rows[likely], columns[likely]


@kernel
def affinities(
    mean: np.ndarray,
    variance: np.ndarray,
    confirmed: np.ndarray,
    age: np.ndarray,
    expected: np.ndarray,
    boxes: np.ndarray,
    noise: np.ndarray,
    scores: np.ndarray,
    disparities: np.ndarray,
    similarity: np.ndarray,
    w: Weights,
) -> np.ndarray:
    out = np.zeros(similarity.shape)
    for t in range(len(mean)):
        x, y, width, height = mean[t]
        for n in range(len(boxes)):
            if similarity[t, n] < 0:
                continue
            dx, dy = abs(boxes[n, 0] - x), abs(boxes[n, 1] - y)
            if dx * dx > 36 * (variance[t, 0] + noise[n, 0] ** 2) + width * width:
                continue
            misfit = spread = 1.0
            for k in range(4):
                total = variance[t, k] + noise[n, k] ** 2
                misfit *= 1 + (boxes[n, k] - mean[t, k]) ** 2 / (w.tail * total)
                spread *= total / (0.1 * mean[t, 2 + k % 2]) ** 2
            across = max(min((width + boxes[n, 2]) / 2 - dx, width, boxes[n, 2]), 0.0)
            down = max(min((height + boxes[n, 3]) / 2 - dy, height, boxes[n, 3]), 0.0)
            iou = across * down / (width * height + boxes[n, 2] * boxes[n, 3] - across * down)
            value = (
                w.bias
                + w.overlap * iou
                - (w.tail + 1) / 2 * np.log(misfit)
                - w.spread * np.log(spread) / 2
            )
            value += w.score * np.log(scores[n]) - w.look * (1 - similarity[t, n])
            value -= w.tentative * (not confirmed[t]) + w.weak * age[t] * (1 - scores[n])
            gap = abs(disparities[n] - expected[t]) / (1 + 0.15 * expected[t])
            if gap > 1:
                value -= w.depth * min(gap - 1, 3.0)
            out[t, n] = max(value, 0.0)
    return out
