"""How many of a detector's misses are found, and at the cost of how many false additions."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from context_proposals.core.boxes import Boxes, iou
from context_proposals.io.kitti_text import Labels
from context_proposals.metrics.difficulty import DONT_CARE, counted, named
from context_proposals.metrics.filtering import FALSE, MIN_SCORE, TRUE_OVERLAP, verdicts_against
from context_proposals.metrics.recall import percent

SEEN_OVERLAP = 0.3


def misses(detections: Boxes, labels: Labels) -> Boxes:
    """The moderate objects of one frame that no confident detection, of any class, overlaps."""
    objects = labels.boxes[counted(labels)]
    confident = detections.xyxy[detections.scores >= MIN_SCORE]
    return objects[~(iou(objects.xyxy, confident) >= SEEN_OVERLAP).any(axis=1)]


def misses_found(
    detections: Sequence[Boxes], additions: Sequence[Boxes], labels: Sequence[Labels]
) -> dict[str, float]:
    """The number of misses, the percent that additions find, and false additions a frame."""
    found, false = [], 0
    for given, added, truth in zip(detections, additions, labels, strict=True):
        found.append((iou(misses(given, truth).xyxy, added.xyxy) >= TRUE_OVERLAP).any(axis=1))
        vague, xyxy = named(truth.boxes, (DONT_CARE,)), truth.boxes.xyxy
        false += int((verdicts_against(added.xyxy, xyxy[~vague], xyxy[vague]) == FALSE).sum())
    flags = np.concatenate(found)
    return {"misses": len(flags), "found": percent(flags), "false_a_frame": false / len(labels)}
