"""How many of a detector's misses are found, and at the cost of how many false additions."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from context_proposals.core.boxes import Boxes, areas, intersections, iou
from context_proposals.io.kitti_text import Labels
from context_proposals.metrics.difficulty import DONT_CARE, counted, named
from context_proposals.metrics.filtering import (
    FALSE,
    IGNORED,
    MIN_SCORE,
    MOSTLY_INSIDE,
    PEOPLE_LABELS,
    TRUE_OVERLAP,
    verdicts_against,
)
from context_proposals.metrics.recall import percent

SEEN_OVERLAP = 0.3


def misses(detections: Boxes, labels: Labels) -> Boxes:
    """The moderate objects of one frame that no confident detection, of any class, overlaps."""
    objects = labels.boxes[counted(labels)]
    return objects[~_is_detected(objects.xyxy, detections)]


def _is_detected(xyxy: np.ndarray, detections: Boxes) -> np.ndarray:
    return (
        np.nan_to_num(iou(xyxy, detections.xyxy[detections.scores >= MIN_SCORE])).max(
            axis=1, initial=0
        )
        >= SEEN_OVERLAP
    )


def misses_found(
    detections: Sequence[Boxes], additions: Sequence[Boxes], labels: Sequence[Labels]
) -> dict[str, float]:
    """The number of misses, the percent that additions find, and false additions a frame.

    `with_parts` also counts as false each addition that is a part of a detected person.
    """
    found, false, parts = [], 0, 0
    for given, added, truth in zip(detections, additions, labels, strict=True):
        found.append((iou(misses(given, truth).xyxy, added.xyxy) >= TRUE_OVERLAP).any(axis=1))
        vague, xyxy = named(truth.boxes, (DONT_CARE,)), truth.boxes.xyxy
        kinds = verdicts_against(added.xyxy, xyxy[~vague], xyxy[vague])
        people = xyxy[named(truth.boxes, PEOPLE_LABELS) & _is_detected(xyxy, given)]
        inside = intersections(added.xyxy, people).max(axis=1, initial=0)
        false += int((kinds == FALSE).sum())
        parts += int(((kinds == IGNORED) & (inside >= MOSTLY_INSIDE * areas(added.xyxy))).sum())
    flags = np.concatenate(found)
    return {
        "misses": len(flags),
        "found": percent(flags),
        "false_a_frame": false / len(labels),
        "with_parts": (false + parts) / len(labels),
    }
