"""Detectors' messages as boxes, and what looks wrong in a detector's output."""

from __future__ import annotations

import copy
import math
from typing import Any

from context_proposals.core.boxes import Boxes
from context_proposals.core.class_list import ClassList, numeric_id
from context_proposals.core.classes import PEOPLE, VEHICLES
from context_proposals.messages.stamps import stamp_ns

STANDARD, YOLO, SPATIAL = DETECTION_TYPES = (
    "vision_msgs/Detection2DArray",
    "yolo_msgs/DetectionArray",  # yolo_ros
    "vision_msgs/Detection3DArray",  # depthai_ros_driver, which puts pixels into `bbox`
)
_NAMES_SHOWN = 8


def to_boxes(message: Any, classes: ClassList) -> Boxes:
    """One row for each detection of any of `DETECTION_TYPES`, in the detector's own pixels."""
    corners, scores, names = [], [], []
    for detection in message.detections:
        (x, y, across, down), (name, score) = extent(detection), best_class(detection)
        corners.append((x - across / 2, y - down / 2, x + across / 2, y + down / 2))
        scores.append(score)
        names.append(classes.name(name))
    return Boxes(corners, scores, names)


def extent(detection: Any) -> tuple[float, float, float, float]:
    """The box's centre x and y, width and height."""
    box = detection.bbox
    size = (box.size.x, box.size.y) if hasattr(box, "size") else (box.size_x, box.size_y)
    return box.center.position.x, box.center.position.y, *size


def best_class(detection: Any) -> tuple[str, float]:
    """The likeliest class and its score. Without a hypothesis: no name, and a NaN score."""
    if hasattr(detection, "class_name"):
        return detection.class_name or str(detection.class_id), detection.score
    best = best_hypothesis(detection)
    return (best.class_id, best.score) if best else ("", math.nan)


def best_hypothesis(detection: Any) -> Any | None:
    hypotheses = [result.hypothesis for result in detection.results]
    return max(
        hypotheses, key=lambda h: -math.inf if math.isnan(h.score) else h.score, default=None
    )


def rescored(message: Any, boxes: Boxes) -> Any:
    """A copy of the array with the detections that `boxes.ids` name, and their new scores.

    Every other field stays, and `message` is not changed.
    """
    answer = copy.copy(message)
    answer.detections = [
        _with_score(message.detections[row], score)
        for row, score in zip(boxes.ids.tolist(), boxes.scores.tolist(), strict=True)
    ]
    return answer


def detections_stamp_ns(message: Any) -> int:
    """The array's stamp or, where that is empty, its first detection's."""
    stamped = [each for each in (message, *message.detections[:1]) if hasattr(each, "header")]
    return next(filter(None, (stamp_ns(each.header) for each in stamped)), 0)


def complaints(boxes: Boxes) -> list[str]:
    """Faults in the detector's set-up, with remedies.

    The texts hold nothing that changes from frame to frame, so repeats can be dropped.
    """
    found = []
    if any(numeric_id(name) is not None for name in set(boxes.names)):
        found.append(
            "Detections have numeric class ids that no class list names, so they pass unjudged: "
            "set classes to coco_yolo, coco_detr, voc, kitti or a file of names."
        )
    if ((boxes.scores < 0) | (boxes.scores > 1)).any():
        found.append(
            "Detections have scores outside 0 to 1, so they pass unjudged: divide percentages "
            "by 100, and put margins through a sigmoid."
        )
    return found


def is_judged_class(name: str) -> bool:
    return name.strip().lower() in PEOPLE | VEHICLES


class ClassCheck:
    """Notices a detector that has yet to send a class that the fusion judges."""

    def __init__(self) -> None:
        self._names: list[str] = []
        self._is_satisfied = False

    def add(self, boxes: Boxes) -> None:
        names = {str(name).strip() for name in boxes.names}
        self._is_satisfied |= any(map(is_judged_class, names))
        self._names = [*dict.fromkeys([*self._names, *sorted(names)])][:_NAMES_SHOWN]

    def warning(self) -> str:
        """Empty for numeric ids too, of which `complaints` speaks."""
        names = [f"{name!r:.30}" for name in self._names if numeric_id(name) is None]
        if self._is_satisfied or not names:
            return ""
        return (
            f"No detection so far has a class that is judged. The detector sent {', '.join(names)}"
            f", and the judged ones are {', '.join(sorted(PEOPLE | VEHICLES))}: if it does find "
            "those, give them these names, or correct classes."
        )


def _with_score(detection: Any, score: float) -> Any:
    best = best_hypothesis(detection)
    if best is None or best.score == score or math.isnan(score):
        return detection
    changed = copy.copy(detection)
    changed.results = [copy.copy(result) for result in detection.results]
    # The others fall with the best, or the detection would change its class.
    fall = score / best.score if 0 <= score < best.score else 1.0
    for result in changed.results:
        is_best, result.hypothesis = result.hypothesis is best, copy.copy(result.hypothesis)
        result.hypothesis.score = score if is_best else result.hypothesis.score * fall
    return changed
