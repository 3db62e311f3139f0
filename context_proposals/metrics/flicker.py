"""How often a verdict changes from one frame to the next, on the same thing."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from context_proposals.core.boxes import Boxes, iou
from context_proposals.io.kitti_text import Labels
from context_proposals.metrics.filtering import TRUE_OVERLAP, Outcomes


def flips(
    outcomes: Outcomes, detections: Sequence[Boxes], labels: Sequence[Labels]
) -> dict[str, int]:
    """Changes between rejected and not, along labelled objects and along false alarms.

    An object's box is the counted true detection that overlaps it most. A false alarm continues the
    one of the frame before that it overlaps most, from an IoU of 0.5.
    """
    true, false, rejected = outcomes.true, outcomes.false, outcomes.rejected
    along_objects = along_alarms = 0
    last_objects: dict[int, bool] = {}
    last_alarms, last_rejected = np.zeros((0, 4)), np.zeros(0, bool)
    for frame, (boxes, truth) in enumerate(zip(detections, labels, strict=True)):
        here = outcomes.frame == frame
        known, found, alarms = truth.boxes[truth.boxes.ids >= 0], true[here], false[here]
        rows, columns = _best(known.xyxy, boxes.xyxy[found])
        objects = dict(zip(known.ids[rows], rejected[here][found][columns], strict=True))
        along_objects += sum(last_objects.get(id_, now) != now for id_, now in objects.items())
        rows, columns = _best(boxes.xyxy[alarms], last_alarms)
        along_alarms += (rejected[here][alarms][rows] != last_rejected[columns]).sum()
        last_objects, last_alarms, last_rejected = (
            objects,
            boxes.xyxy[alarms],
            rejected[here][alarms],
        )
    return {"true flips": int(along_objects), "false flips": int(along_alarms)}


def _best(a: np.ndarray, b: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows of `a` that a box of `b` overlaps enough, and the one that overlaps each most."""
    overlaps = np.pad(iou(a, b), ((0, 0), (0, 1)))
    rows = np.flatnonzero(overlaps.max(axis=1) >= TRUE_OVERLAP)
    return rows, overlaps.argmax(axis=1)[rows]
