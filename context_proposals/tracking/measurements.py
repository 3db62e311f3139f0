"""One box for each object of a frame, from the detector's boxes and our own."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from context_proposals.runtime.compiled import depends_on, kernel
from context_proposals.tracking import overlaps
from context_proposals.tracking.observations import Observations

# A detection repeats a better one from this IoU on, and one of our objects shows the same thing.
REPEAT, SAME = 0.6, 0.5
# Our objects' scores count so much beside the detector's.
OWN_WEIGHT = 0.7


@dataclass(eq=False)
class Measurements(Observations):
    """Best first, the detector's before our own.

    Attributes:
        detected: whether the detector saw it.
        missed: whether this frame alone reports it as missed.
    """

    detected: np.ndarray
    missed: np.ndarray

    @classmethod
    def merge(
        cls, detections: Observations, objects: Observations, missed: np.ndarray
    ) -> Measurements:
        """`missed` marks rows of `objects`. Where both saw a thing, its box is their mean."""
        both = detections.joined(objects)
        detected = np.arange(len(both)) < len(detections)
        both.scores = np.fmin(np.fmax(both.scores, 0.01), 1)
        weights = np.where(detected, 1, OWN_WEIGHT) * both.scores
        order = np.argsort(-weights - detected, kind="stable")
        missed = np.concatenate([np.zeros(len(detections), bool), missed])
        kept = _merge(both.xyxy, weights, both.families, detected, order, missed, REPEAT, SAME)
        return cls(**vars(both), detected=detected, missed=missed)[kept]


@kernel
@depends_on(overlaps)
def _merge(
    xyxy: np.ndarray,
    weights: np.ndarray,
    families: np.ndarray,
    detected: np.ndarray,
    order: np.ndarray,
    missed: np.ndarray,
    repeat: float,
    same: float,
) -> np.ndarray:
    """The rows that remain. Their `xyxy`, `weights` and `missed` take in those of the others."""
    kept, count = np.empty(len(order), np.int64), 0
    for n in order:
        host, most = -1, repeat if detected[n] else same
        for m in kept[:count]:
            if families[m] == families[n]:
                shared = overlaps.iou(xyxy, n, xyxy, m)
                if shared >= most:
                    host, most = m, shared
        if host < 0:
            kept[count], count = n, count + 1
        else:
            missed[host] |= missed[n]
            weights[host] += weights[n]
            for k in range(4):
                xyxy[host, k] += (xyxy[n, k] - xyxy[host, k]) * weights[n] / weights[host]
    return kept[:count]
