"""The road users that the network is sure of: a second view of the scene, beside the detector's."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from context_proposals.fusion.groups import HEAD_CLASSES
from context_proposals.proposals.candidates import peaks
from context_proposals.proposals.soft_nms import soft_nms
from context_proposals.semantics.network_output import NetworkOutput

PEAKS, MOST_OBJECTS, OVERLAPS = 60, 12, (0.3, 0.5)
LEAST_SCORE, SURE_SCORE = 0.25, 0.5


class OwnObjects(NamedTuple):
    """(M, 4) boxes in image pixels, (M,) groups, and (M,) weights that rise to 1 with the score."""

    xyxy: np.ndarray
    groups: np.ndarray
    weights: np.ndarray


def own_objects(scene: NetworkOutput) -> OwnObjects:
    xyxy, scores = peaks(scene, PEAKS)
    rows, best = soft_nms(xyxy, scores.max(axis=1, initial=0), MOST_OBJECTS, OVERLAPS)
    rows, best = rows[best > LEAST_SCORE], best[best > LEAST_SCORE]
    groups = scores[rows][:, HEAD_CLASSES].max(axis=2).argmax(axis=1)
    return OwnObjects(xyxy[rows], groups, np.minimum(best / SURE_SCORE, 1))
