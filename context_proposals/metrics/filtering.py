"""What a filter costs in true detections, and what it gains in false ones."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from context_proposals.core.boxes import Boxes, areas, intersections, iou
from context_proposals.io.kitti_text import Labels
from context_proposals.metrics.difficulty import DONT_CARE, named
from context_proposals.metrics.recall import percent

TRUE, FALSE, IGNORED = 1, 0, -1
PEOPLE_LABELS = ("Pedestrian", "Person_sitting", "Cyclist")
VEHICLE_LABELS = ("Car", "Van", "Truck", "Bus", "Tram", "Misc")
PERSON_NAMES, CAR_NAMES = ("person", "pedestrian", "cyclist"), ("car",)
MIN_SCORE, YOLO_SCORE, MIN_HEIGHT = 0.5, 0.25, 25
TRUE_OVERLAP, FALSE_OVERLAP, MOSTLY_INSIDE = 0.5, 0.2, 0.5


def verdicts_against(xyxy: np.ndarray, objects: np.ndarray, dont_care: np.ndarray) -> np.ndarray:
    """(N,) TRUE, FALSE or IGNORED for (N, 4) boxes, given (M, 4) objects and (K, 4) regions."""
    overlap = iou(xyxy, objects).max(axis=1, initial=0)
    inside = intersections(xyxy, np.concatenate([objects, dont_care])).max(axis=1, initial=0)
    false = (overlap < FALSE_OVERLAP) & (inside < MOSTLY_INSIDE * areas(xyxy))
    return np.select([overlap >= TRUE_OVERLAP, false], [TRUE, FALSE], IGNORED)


def verdicts(detections: Boxes, labels: Labels) -> np.ndarray:
    """(N,) TRUE, FALSE or IGNORED for one frame's detections, whatever their score and size.

    People are compared with people and vehicles with vehicles. Other classes are IGNORED.
    """
    result = np.full(len(detections), IGNORED)
    dont_care = labels.boxes.xyxy[named(labels.boxes, (DONT_CARE,))]
    for names, group in ((PERSON_NAMES, PEOPLE_LABELS), (CAR_NAMES, VEHICLE_LABELS)):
        rows = named(detections, names + group)
        objects = labels.boxes.xyxy[named(labels.boxes, group)]
        result[rows] = verdicts_against(detections.xyxy[rows], objects, dont_care)
    return result


def usual_threshold(detector: str) -> float:
    """The score from which users keep a detector's boxes."""
    return YOLO_SCORE if "yolo" in detector.lower() else MIN_SCORE


@dataclass(frozen=True)
class Outcomes:
    """What became of each detection of many frames, as (N,) arrays."""

    frame: np.ndarray
    row: np.ndarray
    verdict: np.ndarray
    counted: np.ndarray  # a person or a car that is strong and large enough
    person: np.ndarray
    score: np.ndarray
    margin: np.ndarray  # negative if it was rejected, and infinite if it was not judged

    @classmethod
    def of(
        cls,
        detections: Sequence[Boxes],
        margins: Sequence[np.ndarray],
        labels: Sequence[Labels],
        threshold: float = MIN_SCORE,
    ) -> Outcomes:
        frames = []
        for index, (given, margin, truth) in enumerate(
            zip(detections, margins, labels, strict=True)
        ):
            large = named(given, PERSON_NAMES + CAR_NAMES) & (given.heights >= MIN_HEIGHT)
            frames.append(
                cls(
                    frame=np.full(len(given), index),
                    row=np.arange(len(given)),
                    verdict=verdicts(given, truth),
                    counted=large & (given.scores >= threshold),
                    person=named(given, PERSON_NAMES + PEOPLE_LABELS),
                    score=given.scores,
                    margin=margin,
                )
            )
        return cls.concatenate(frames)

    @classmethod
    def concatenate(cls, parts: Sequence[Outcomes]) -> Outcomes:
        return cls(*(np.concatenate([getattr(o, f.name) for o in parts]) for f in fields(cls)))

    @property
    def true(self) -> np.ndarray:
        return self.counted & (self.verdict == TRUE)

    @property
    def false(self) -> np.ndarray:
        return self.counted & (self.verdict == FALSE)

    @property
    def rejected(self) -> np.ndarray:
        return self.margin < 0

    @property
    def unjudged(self) -> np.ndarray:
        return self.margin == np.inf

    def summary(self) -> dict[str, Any]:
        """Sample sizes, and shares in percent."""
        weak = ~self.counted & (self.verdict == TRUE)
        return {
            "true": int(self.true.sum()),
            "true_people": int((self.true & self.person).sum()),
            "false": int(self.false.sum()),
            "true_lost": percent(self.rejected[self.true]),
            "true_people_lost": percent(self.rejected[self.true & self.person]),
            "false_rejected": percent(self.rejected[self.false]),
            "weak_true_rejected": percent(self.rejected[weak]),
            "unjudged": percent(self.unjudged[self.counted]),
        }


def trade_off(true_scores: np.ndarray, false_scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Percent of true lost and of false removed, as a threshold on the scores rises."""
    cuts = np.append(np.unique(true_scores), np.inf)
    lost, removed = (
        100 * np.searchsorted(np.sort(scores), cuts) / max(len(scores), 1)
        for scores in (true_scores, false_scores)
    )
    return lost, removed


def removed_at(true_scores: np.ndarray, false_scores: np.ndarray, loss: float = 1.2) -> float:
    """The percent of false ones that a threshold removes for at most `loss` percent of true."""
    lost, removed = trade_off(true_scores, false_scores)
    return float(removed[lost <= loss].max())
