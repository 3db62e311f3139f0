"""Average precision, by the 2D protocol of KITTI's development kit."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from context_proposals.core.boxes import Boxes, areas, intersections, iou
from context_proposals.io.kitti_text import Labels
from context_proposals.metrics.difficulty import DONT_CARE, LEVELS, counted, named

MIN_OVERLAP = {"Car": 0.7, "Pedestrian": 0.5, "Cyclist": 0.5}
# Labels so like the class that a detection on one is neither right nor wrong.
NEIGHBOURS = {"Car": ("Van",), "Pedestrian": ("Person_sitting",), "Cyclist": ()}
DETECTOR_NAMES = {"Car": ("car",), "Pedestrian": ("pedestrian", "person"), "Cyclist": ("cyclist",)}
RECALL_STEPS = 40


def average_precision(
    detections: Sequence[Boxes],
    labels: Sequence[Labels],
    name: str,
    level: str = "moderate",
    points: int = 40,
    dont_care: Collection[str] = (),
) -> float:
    """AP in percent for Car, Pedestrian or Cyclist, over 40 or 11 recall points.

    Labels of the classes in `dont_care` are taken as DontCare regions. NaN if there is no object.
    """
    frames = [
        _Frame.of(boxes, truth, name, level, dont_care)
        for boxes, truth in zip(detections, labels, strict=True)
    ]
    objects = sum(int(frame.counts.sum()) for frame in frames)
    if not objects:
        return np.nan
    thresholds = _thresholds([score for frame in frames for score in frame.hit_scores()], objects)
    true, false = np.sum([frame.tally(thresholds) for frame in frames], axis=0)
    precision = np.zeros(RECALL_STEPS + 1)
    precision[: len(thresholds)] = true / np.maximum(true + false, 1)
    envelope = np.maximum.accumulate(precision[::-1])[::-1]
    return 100 * float({40: envelope[1:], 11: envelope[::4]}[points].mean())


def fusion_precision(detections: Sequence[Boxes], labels: Sequence[Labels]) -> float:
    """The AP40 by which fusion's gain is measured: the mean of Car and Pedestrian, if labelled.

    Cyclists are DontCare, as otherwise suppressing real riders would count as a gain.
    """
    both = np.array(
        [
            average_precision(detections, labels, n, dont_care=("Cyclist",))
            for n in ("Car", "Pedestrian")
        ]
    )
    return np.nan if np.isnan(both).all() else float(np.nanmean(both))


@dataclass(frozen=True)
class _Frame:
    """One class's G labels and D detections in one frame."""

    overlaps: np.ndarray  # (G, D) IoU, or zero where it is too little for a match
    counts: np.ndarray  # (G,) False for a label that is too hard or of a neighbouring class
    scores: np.ndarray  # (D,)
    small: np.ndarray  # (D,) too small to be right or wrong
    excused: np.ndarray  # (D,) inside a DontCare region

    @classmethod
    def of(
        cls, boxes: Boxes, labels: Labels, name: str, level: str, dont_care: Collection[str]
    ) -> _Frame:
        small = boxes.heights < LEVELS[level][0]
        # As in the development kit, a small detection of any class may use up a label.
        rows = small | named(boxes, DETECTOR_NAMES[name])
        xyxy = boxes.xyxy[rows]
        relevant = named(labels.boxes, (name, *NEIGHBOURS[name]))
        overlaps = iou(labels.boxes.xyxy[relevant], xyxy)
        regions = labels.boxes.xyxy[named(labels.boxes, (DONT_CARE, *dont_care))]
        return cls(
            overlaps=np.where(overlaps > MIN_OVERLAP[name], overlaps, 0),
            counts=counted(labels, level, (name,))[relevant],
            scores=boxes.scores[rows],
            small=small[rows],
            excused=(intersections(regions, xyxy) > MIN_OVERLAP[name] * areas(xyxy)).any(axis=0),
        )

    def hit_scores(self) -> list[float]:
        """The scores of the true detections when each label takes its most confident one."""
        free, scores = np.ones(len(self.scores), bool), []
        for overlaps, counts in zip(self.overlaps, self.counts, strict=True):
            candidates = np.flatnonzero(free & (overlaps > 0))
            if len(candidates):
                best = candidates[self.scores[candidates].argmax()]
                free[best] = False
                if counts and not self.small[best]:
                    scores.append(self.scores[best])
        return scores

    def tally(self, thresholds: np.ndarray) -> np.ndarray:
        """(2, T) true and false detections at each threshold. A label takes its closest one."""
        free = (self.scores >= thresholds[:, None]) & ~self.small
        true = np.zeros(len(thresholds), np.int64)
        for overlaps, counts in zip(self.overlaps, self.counts, strict=True):
            if overlaps.any():
                offered = free * overlaps
                matched = offered.any(axis=1)
                free[matched, offered.argmax(axis=1)[matched]] = False
                true += matched & counts
        return np.stack([true, (free & ~self.excused).sum(axis=1)])


def _thresholds(hit_scores: list[float], objects: int) -> np.ndarray:
    """The scores at which recall comes closest to each of its steps."""
    chosen: list[float] = []
    for hits, score in enumerate(sorted(hit_scores, reverse=True), 1):
        if hits == len(hit_scores) or (hits + 0.5) / objects >= len(chosen) / RECALL_STEPS:
            chosen.append(score)
    return np.array(chosen)
