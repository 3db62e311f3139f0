"""Which labelled objects count: KITTI's classes and levels of difficulty."""

from __future__ import annotations

from collections.abc import Collection

import numpy as np

from context_proposals.core.boxes import Boxes
from context_proposals.io.kitti_text import Labels

SCORED_CLASSES = ("Car", "Pedestrian", "Cyclist")
DONT_CARE = "DontCare"
# From KITTI's development kit: least height in pixels, most occlusion, most truncation.
LEVELS = {"easy": (40, 0, 0.15), "moderate": (25, 1, 0.3), "hard": (25, 2, 0.5)}


def named(boxes: Boxes, names: Collection[str]) -> np.ndarray:
    """(N,) which boxes have one of these class names, in any letter case."""
    wanted = {name.lower() for name in names}
    return np.array([name.lower() in wanted for name in boxes.names], bool)


def counted(
    labels: Labels, level: str = "moderate", classes: Collection[str] = SCORED_CLASSES
) -> np.ndarray:
    """(N,) which labels are of these classes and no harder than the level."""
    height, occlusion, truncation = LEVELS[level]
    return (
        named(labels.boxes, classes)
        & (labels.boxes.heights >= height)
        & (labels.occlusion <= occlusion)
        & (labels.truncation <= truncation)
    )
