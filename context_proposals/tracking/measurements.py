"""One box for each object of a frame, from the detector's boxes and our own."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from context_proposals.fusion import Verdict
from context_proposals.runtime.compiled import depends_on, kernel, read_only
from context_proposals.tracking import appearance, overlaps
from context_proposals.tracking.observations import Observations

# A detection repeats a better one from this IoU on, and one of our objects shows the same thing.
REPEAT, SAME = 0.6, 0.5
# Our objects' scores count so much beside the detector's.
OWN_WEIGHT = 0.5
# A detection's score is a geometric mean in which the fused score has this share. Alone, that one
# overrates the weak boxes that hold a part of a real object.
FUSED_SHARE = 2 / 3


@dataclass(eq=False)
class Measurements(Observations):
    """Best first, the detector's before our own. Scores are from 0.01 to 1.

    Attributes:
        detected: whether the detector saw it.
        missed: whether this frame alone reports it as missed.
        colours: float32 unit descriptors, zero without an image.
    """

    detected: np.ndarray
    missed: np.ndarray
    colours: np.ndarray

    @classmethod
    def coloured(
        cls, seen: Observations, detected: np.ndarray, missed: np.ndarray, image: np.ndarray | None
    ) -> Measurements:
        colours = np.zeros((len(seen), appearance.COLOUR_COUNT), np.float32)
        if image is not None:
            shares = seen.xyxy / (image.shape[1::-1] * 2)
            appearance.count_colours(read_only(np.atleast_3d(image)), shares, colours)
        return cls(**vars(seen), detected=detected, missed=missed, colours=colours)

    @classmethod
    def merge(
        cls,
        detections: Observations,
        verdict: Verdict,
        objects: Observations,
        missed: np.ndarray,
        image: np.ndarray | None,
    ) -> Measurements:
        """The detections that the verdict keeps, and the `objects`, of which some are `missed`.

        Where several boxes show one thing, its box is their mean.
        """
        both, count = detections.joined(objects), len(detections)
        detected = np.arange(len(both)) < count
        both.scores = _bounded(both.scores)
        both.scores[:count] **= 1 - FUSED_SHARE
        both.scores[:count] *= _bounded(verdict.scores[detections.rows]) ** FUSED_SHARE
        weights = np.where(detected, 1, OWN_WEIGHT) * both.scores
        rejected = np.concatenate([verdict.margins[detections.rows] < 0, np.zeros_like(missed)])
        order = np.argsort(-weights - detected, kind="stable")
        missed = np.concatenate([np.zeros(count, bool), missed])
        rows = _merge(both.xyxy, weights, both.families, detected, order[~rejected[order]], missed)
        return cls.coloured(both[rows], detected[rows], missed[rows], image)


def _bounded(scores: np.ndarray) -> np.ndarray:
    return np.fmin(np.fmax(scores, 0.01), 1)


@kernel
@depends_on(overlaps)
def _merge(
    xyxy: np.ndarray,
    weights: np.ndarray,
    families: np.ndarray,
    detected: np.ndarray,
    order: np.ndarray,
    missed: np.ndarray,
) -> np.ndarray:
    """The rows that remain. Their `xyxy`, `weights` and `missed` take in those of the others."""
    kept, count = np.empty(len(order), np.int64), 0
    for n in order:
        host, most = -1, REPEAT if detected[n] else SAME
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
