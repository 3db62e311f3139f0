"""Detections made from labels, which stand in for detectors that the data lacks."""

from __future__ import annotations

import numpy as np

from context_proposals.core.boxes import Boxes
from context_proposals.metrics.difficulty import named
from context_proposals.metrics.filtering import PEOPLE_LABELS
from context_proposals.proposals.regression import shifted

SCORES = (0.6, 0.9)
# Deviations of a box's centre, in its own sizes, and of the logarithms of its sides.
NEAR, FAR = 0.05, (6, 0.6, 0.3, 0.3)


def jittered_labels(
    labelled: Boxes, rng: np.random.Generator, jitter: float | tuple[float, ...] = NEAR
) -> Boxes:
    """Near their labels, these are like a lidar's projected boxes: they include hidden objects."""
    boxes = labelled[named(labelled, (*PEOPLE_LABELS, "Car", "Van"))]
    return Boxes(
        shifted(boxes.xyxy, rng.normal(0, jitter, boxes.xyxy.shape)),
        rng.uniform(*SCORES, len(boxes)),
        np.where(named(boxes, PEOPLE_LABELS), "person", "car"),
    )
