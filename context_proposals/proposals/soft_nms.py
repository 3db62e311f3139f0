"""Non-maximum suppression that keeps neighbours."""

from __future__ import annotations

import numpy as np

from context_proposals.proposals import dense
from context_proposals.proposals.dense import overlap
from context_proposals.runtime.compiled import depends_on, kernel, read_only


def soft_nms(
    xyxy: np.ndarray, scores: np.ndarray, count: int, overlaps: tuple[float, float]
) -> tuple[np.ndarray, np.ndarray]:
    """The rows and the new scores of the best `count` boxes, best first.

    As in Soft-NMS (Bodla et al.), a box loses score for each better one that it overlaps: nothing
    up to the first of the two IoUs, and nearly all from the second.
    """
    return _soft_nms(read_only(xyxy, float), np.array(scores, float), count, *overlaps)


@kernel
@depends_on(dense)
def _soft_nms(
    xyxy: np.ndarray, scores: np.ndarray, count: int, apart: float, same: float
) -> tuple[np.ndarray, np.ndarray]:
    count = min(count, len(scores))
    rows, kept = np.empty(count, np.int64), np.empty(count)
    left, top, right, bottom = xyxy.T.copy()
    for rank in range(count):
        best = np.argmax(scores)
        rows[rank], kept[rank], scores[best] = best, scores[best], -np.inf
        box = left[best], top[best], right[best], bottom[best]
        for n in range(len(scores)):
            iou = overlap(box, (left[n], top[n], right[n], bottom[n]))
            scores[n] *= min(max((same - iou) / (same - apart), 0.03), 1.0) ** 2
    return rows, kept
